"""Adding the rows that changed cluster to a tally, as `kernels.centres` lays it out."""

from typing import Any

import numpy as np

from mixtura.arrays import Array

from .centres import MASS, ROWS, SCATTER, has_gaps
from .jit import inline, kernel
from .tile import SPARE_ROWS, prefetch_rows
from .vector import (
    bits,
    compress,
    count_bits,
    item_bytes,
    lane_numbers,
    load,
    load_some,
    narrow,
    store,
    total,
    zeros,
)


@inline
def _add_row(X: Array, row: Any, weight: float, means: Array, j: Any, tally: Array) -> None:
    d, zero, gaps, distance = X.shape[1], narrow(tally), has_gaps(tally, means), 0.0
    whole = 0 if gaps else d - d % zero.lanes
    if whole:
        squares = zero
        for column in range(0, whole, zero.lanes):
            difference = load(zero, X, (row, column)) - load(zero, means, (j, column))
            store(tally, (j, column), load(zero, tally, (j, column)) + difference * weight)
            squares += difference * difference
        distance = total(squares)
    for column in range(np.uintp(whole), np.uintp(d)):
        offset = X[row, column] - means[j, column]
        if offset == offset:
            tally[j, column] += weight * offset
            distance += offset * offset
        elif gaps:
            tally[j, np.uintp(d) + column] += weight
    tally[j, ROWS] += 1.0 if weight > 0 else -1.0
    tally[j, MASS] += weight
    tally[j, SCATTER] += weight * distance


@kernel
def tally_moves(
    X: Array, weights: Array, before: Array, labels: Array, means: Array, tally: Array
) -> None:
    """Move each row from cluster `before[row]` to `labels[row]`. If `before` is empty, add it."""
    (n, d), zero, count = X.shape, narrow(labels), 0
    moved = zeros(labels, n + SPARE_ROWS)
    for start in range(0, n, zero.lanes):
        new, rows = load_some(zero, labels, start, n - start), lane_numbers(zero) + start
        old = load_some(zero, before, start, n - start) if len(before) else new - 1
        changed = bits(new != old) & bits(rows < n)
        store(moved, count, compress(rows, changed))
        count += count_bits(changed)
    for i in range(count):
        row = np.uint32(moved[i])
        weight = weights[row] if len(weights) else 1.0
        if d * item_bytes(X) >= 64:
            prefetch_rows(X, moved, i + (8 if d <= 64 else 2), 1, d * item_bytes(X))
        if weight > 0:
            _add_row(X, row, weight, means, np.uint32(labels[row]), tally)
            if len(before):
                _add_row(X, row, -weight, means, np.uint32(before[row]), tally)
