"""Weighted moments of rows about a component's mean, in two layouts.

A component that takes much of a tile is summed with the rows across the lanes. Most
responsibilities are zero, though, so otherwise its few rows wait in a queue and are summed with
the columns across the lanes. Both end in a float64 table: see `kernels.table`.
"""

from mixtura.arrays import Array

from .jit import inline
from .table import WEIGHT, Space, covariance_of
from .vector import Vector, convert, fold, load_some, registers, scalars, splat, store_some, total

#: Rows of the scatter matrix summed at once.
STRIP = 8

#: A queue is summed when it is this long.
QUEUE = 96


@inline
def add_tile(
    tile: Array, r: Vector, means: Array, j: int, full: bool, centred: Array, sums: Array
) -> None:
    """Add to `sums[j]`: the mass, then for each column its first moment and its second ones."""
    sums[j, 0] = fold(sums[j, 0], r, splat(r, 1))
    term = 1
    for row in range(len(tile)):
        x = tile[row] - means[j, row]
        weighted = r * x
        sums[j, term] = fold(sums[j, term], r, x)
        sums[j, term + 1] = fold(sums[j, term + 1], weighted, x)
        term += 2
        if full:
            centred[row] = x
            for column in range(row):
                sums[j, term + column] = fold(sums[j, term + column], weighted, centred[column])
            term += row


@inline
def drain_tiles(sums: Array, space: Space, moments: Array) -> None:
    """Move what `add_tile` has summed to the moments."""
    for j in range(len(sums)):
        moments[j, WEIGHT] += total(sums[j, 0])
        term, second = 1, covariance_of(moments, j, space)
        for a in range(space.d):
            row = a if space.rows > 1 else 0
            moments[j, a] += total(sums[j, term])
            second[row, a] += total(sums[j, term + 1])
            for b in range(row):
                second[a, b] += total(sums[j, term + 2 + b])
            term += 2 + row
        for term in range(sums.shape[1]):
            sums[j, term] = splat(sums[j, 0], 0)


@inline
def _add_to(moments: Array, j: int, place: int, count: int, sums: Vector) -> None:
    exact = convert(sums, moments)
    store_some(moments, (j, place), exact + load_some(exact, moments, (j, place), count), count)


@inline
def drain_queue(
    X: Array,
    rows: Array,
    shares: Array,
    count: int,
    means: Array,
    j: int,
    space: Space,
    centred: Array,
    weighted: Array,
    moments: Array,
) -> None:
    """Add `X[rows[j, :count]]`, weighted by `shares[j]`, to the moments.

    The scratch arrays `centred` and `weighted` are indexed by (piece of a row, place in the queue).
    """
    d, full, zero, mass = space.d, space.rows > 1, splat(centred[0, 0], 0), 0.0
    for place in range(count):
        mass += shares[j, place]
    moments[j, WEIGHT] += mass
    for piece in range((d + zero.lanes - 1) // zero.lanes):
        column = piece * zero.lanes
        mean, first, second = load_some(zero, means, (j, column), d - column), zero, zero
        for place in range(count):
            x = load_some(zero, X, (rows[j, place], column), d - column) - mean
            product = x * shares[j, place]
            first += product
            if full:
                centred[piece, place], weighted[piece, place] = x, product
            else:
                second += product * x
        _add_to(moments, j, column, d - column, first)
        if not full:
            _add_to(moments, j, d + column, d - column, second)
    if not full:
        return

    sums, entries = registers(zero, STRIP), scalars(weighted)
    for strip in range((d + STRIP - 1) // STRIP):
        top = STRIP * strip
        for piece in range((min(top + STRIP, d) + zero.lanes - 1) // zero.lanes):
            column = piece * zero.lanes
            for i in range(STRIP):
                sums[i] = zero
            for place in range(count):
                x = centred[piece, place]
                for i in range(STRIP):
                    sums[i] += x * entries[(top + i) // zero.lanes, place, (top + i) % zero.lanes]
            for i in range(STRIP):
                if top + i < d:
                    _add_to(moments, j, (1 + top + i) * d + column, d - column, sums[i])
