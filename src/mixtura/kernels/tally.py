"""Adding the rows that changed cluster to a tally, as `kernels.centres` lays it out."""

from typing import Any

import numpy as np

from mixtura.arrays import Array

from .centres import MASS, ROWS, SCATTER, has_gaps
from .jit import inline, kernel, stage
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
    store_some,
    total,
    view,
    where,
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


@inline
def _add_short_rows(
    X: Array, weights: Array, moved: Array, labels: Array, sign: float, pieces: int, lines: Array
) -> None:
    """`lines[j * pieces + piece]` has the mean, sums and squares of one register of columns."""
    d = X.shape[1]
    for i in range(len(moved)):
        row = np.uint32(moved[i])
        if pieces > 2:
            prefetch_rows(X, moved, i + 4, 1, 1024)
        weight, first = sign * weights[row] if len(weights) else sign, labels[row] * pieces
        for piece in range(pieces):
            line = view(lines, (first + piece, 0), 3)
            column = piece * line[0].lanes
            difference = load_some(line[0], X, (row, column), d - column) - line[0]
            weighted = difference * weight
            line[1] += weighted
            line[2] += weighted * difference


@stage
def _tally_short_rows(
    X: Array, weights: Array, moved: Array, before: Array, labels: Array, means: Array, tally: Array
) -> None:
    """In whole, aligned registers. One more column, whose differences are all 1, sums the mass."""
    (k, d), zero = means.shape, narrow(tally)
    pieces = d // zero.lanes + 1
    lines = zeros(zero, (k * pieces, 3))
    for line in range(len(lines)):
        j, column = line // pieces, line % pieces * zero.lanes
        mean = load_some(zero, means, (j, column), d - column)
        lines[line, 0] = where(lane_numbers(zero) == d - column, -1, mean)
    for side in range(2 if len(before) else 1):
        clusters, sign = before if side else labels, 1.0 - 2 * side
        if pieces == 1:  # a constant makes the loop half as long
            _add_short_rows(X, weights, moved, clusters, sign, 1, lines)
        else:
            _add_short_rows(X, weights, moved, clusters, sign, pieces, lines)
        for i in range(len(moved) if len(weights) else 0):
            tally[clusters[moved[i]], ROWS] += sign * (weights[moved[i]] > 0)
    for line in range(len(lines)):
        j, column = line // pieces, line % pieces * zero.lanes
        sums = load_some(zero, tally, (j, column), d - column) + lines[line, 1]
        store_some(tally, (j, column), sums, d - column)
        tally[j, SCATTER] += total(where(lane_numbers(zero) < d - column, lines[line, 2], 0))
        mass = total(where(lane_numbers(zero) == d - column, lines[line, 1], 0))
        tally[j, MASS] += mass
        tally[j, ROWS] += 0 if len(weights) else mass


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
    if (d < 32 or len(means) * d < 2**11) and count > 4 * len(means) and not has_gaps(tally, means):
        _tally_short_rows(X, weights, moved[:count], before, labels, means, tally)
        return
    for i in range(count):
        row = np.uint32(moved[i])
        weight = weights[row] if len(weights) else 1.0
        if d * item_bytes(X) >= 64:
            prefetch_rows(X, moved, i + (8 if d <= 64 else 2), 1, d * item_bytes(X))
        if weight > 0:
            _add_row(X, row, weight, means, np.uint32(labels[row]), tally)
            if len(before):
                _add_row(X, row, -weight, means, np.uint32(before[row]), tally)
