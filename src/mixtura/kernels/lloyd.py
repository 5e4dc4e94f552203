"""One pass of k-means over a block: find the nearest centres, and tally the rows that moved."""

import numpy as np

from mixtura.arrays import Array

from .centres import MASS, ROWS, SCATTER, has_gaps
from .jit import inline, kernel, stage
from .nearest import FloatScreen, screen_in_floats, search_directly
from .quantized import Codes, screen_in_bytes
from .tile import MAX_LANES, list_rows
from .vector import bits, epsilon, load_some, lowest_bit, store, wide, zeros


@inline
def _list_stale(
    first: int, stop: int, drift: Array, labels: Array, slack: Array, rows: Array
) -> int:
    """Take the centres' movement off the slack, and list the rows that have none left."""
    count, shrink = 0, slack.dtype.type(1 - 2 * epsilon(slack))
    for row in range(np.uintp(first), np.uintp(stop)):
        room = slack[row] * shrink - drift[np.uint32(labels[row])]
        slack[row] = room
        rows[np.uintp(count)] = row
        count += not room > 0
    return count


@inline
def _add_row(
    X: Array, row: int, weight: float, sign: int, means: Array, j: int, tally: Array
) -> None:
    d, distance, gaps = X.shape[1], 0.0, has_gaps(tally, means)
    i, cluster, weight = np.uintp(row), np.uintp(j), sign * weight
    for column in range(d):
        difference = X[i, column] - means[cluster, column]
        if gaps and difference != difference:
            tally[cluster, d + column] += weight
            continue
        tally[cluster, column] += weight * difference
        distance += difference * difference
    tally[cluster, ROWS] += sign
    tally[cluster, MASS] += weight
    tally[cluster, SCATTER] += weight * distance


@stage
def _tally_moves(
    X: Array,
    weights: Array,
    first: int,
    stop: int,
    before: Array,
    labels: Array,
    means: Array,
    tally: Array,
) -> None:
    """Move rows from cluster `before[row - first]`, if not -1, to `labels[row]`."""
    zero = wide(labels)
    for start in range(first, stop, zero.lanes):
        old = load_some(zero, before, start - first, stop - start)
        changed = bits(load_some(zero, labels, start, stop - start) != old)
        while changed:
            row = start + lowest_bit(changed)
            changed &= changed - 1
            weight = weights[row] if len(weights) else 1.0
            if weight > 0:
                _add_row(X, row, weight, 1, means, labels[row], tally)
                if before[row - first] >= 0:
                    _add_row(X, row, weight, -1, means, before[row - first], tally)


@kernel
def lloyd_pass(
    X: Array,
    weights: Array,
    means: Array,
    centres: Array,
    drift: Array,
    recount: bool,
    gaps: bool,
    labels: Array,
    slack: Array,
    tally: Array,
    screen: FloatScreen | None,
    coded: Codes | None,
    codes: Codes | None,
) -> None:
    """Update `labels` and `slack`, and add the moves to `tally` unless it is empty.

    `centres` is `means` in the type of `X`. `drift[j]` is the slack that cluster j's rows have
    lost since the last pass; it is empty if there was none. With `recount`, every row counts as
    new to its cluster. A screen that is None is not compiled.
    """
    n, d = X.shape
    chunk = max(512, min(4096, 2**16 // d // MAX_LANES * MAX_LANES))  # still in cache for the tally
    rows, before = zeros(labels, chunk + MAX_LANES), zeros(labels, chunk)
    zero = wide(labels)
    for first in range(0, n, chunk):
        stop = min(first + chunk, n)
        for start in range(first, stop, zero.lanes):
            old = zero - 1 if recount else load_some(zero, labels, start, stop - start)
            store(before, start - first, old)
        count = _list_stale(first, stop, drift, labels, slack, rows) if len(drift) else stop - first
        if count == stop - first:
            list_rows(rows, first, stop)
        if coded is not None and codes is not None and screen is not None:
            count = screen_in_bytes(X, rows, count, codes, centres, screen, coded, labels, slack)
        if screen is not None and count:
            count = screen_in_floats(X, rows, count, screen, labels, slack)
        if count:
            search_directly(X, rows, count, centres, gaps, labels, slack)
        if len(tally):
            _tally_moves(X, weights, first, stop, before, labels, means, tally)
