"""Weighted moments of rows about a component's mean, in two layouts.

A component that takes much of a tile is summed with the rows across the lanes. Most
responsibilities are zero, though, so otherwise its few rows wait in a queue and are summed with
the columns across the lanes. Both end in a float64 table: see `kernels.table`.
"""

import numpy as np

from mixtura.arrays import Array

from .jit import inline
from .table import WEIGHT, Space, covariance_of
from .vector import (
    REGISTER_BYTES,
    REGISTER_COUNT,
    Vector,
    convert,
    fold,
    load,
    load_some,
    narrow,
    registers,
    splat,
    store,
    store_some,
    total,
    twofold,
    view,
    wide,
)

#: Rows of the scatter matrix summed at once.
STRIP = min(REGISTER_COUNT // 4, REGISTER_BYTES // 8)

#: A queue is summed when it is this long.
QUEUE = 64


@inline
def plan_moments(space: Space, k: int, like: Vector) -> tuple[int, int, int]:
    """The terms per component; the rows of a tile beyond which summing it whole is faster; and
    the length at which to sum a queue. Costs are in rough cycles."""
    d, full, lanes = space.d, space.rows > 1, like.lanes
    terms, pieces = 1 + d + (d * (d + 1) // 2 if full else d), (d + lanes - 1) // lanes
    per_row = 5 + 2 * pieces + ((pieces + 2) * (d + 4) // 3 if full else 0)
    per_tile = (3 if k * terms < 2**9 else 4) * terms + 4 * d
    crowd = per_tile // per_row if k * terms <= 2**13 else wide(like).lanes
    # Long rows are summed while they are still in cache.
    return terms, crowd, QUEUE if full or pieces <= 8 else 24


@inline
def add_tile(
    tile: Array, r: Vector, means: Array, j: int, full: bool, centred: Array, sums: Array
) -> None:
    """Add to `sums[j]`: the mass, then for each column its first moment and its second ones."""
    sums[j, 0] = fold(sums[j, 0], r, splat(r, 1))
    term, one = np.uintp(1), np.uintp(1)  # unsigned, so that no index is checked for its sign
    above, last = r, term
    for row in range(np.uintp(len(tile))):
        x = tile[row] - means[j, row]
        weighted = r * x
        sums[j, term] = fold(sums[j, term], weighted, splat(r, 1))
        sums[j, term + one] = fold(sums[j, term + one], weighted, x)
        term += one + one
        if full:
            centred[row] = x
            if row and (len(tile) - np.intp(row)) & 1:  # two rows of the matrix share their loads
                for column in range(row - one):
                    y = centred[column]
                    sums[j, last + column] = fold(sums[j, last + column], above, y)
                    sums[j, term + column] = fold(sums[j, term + column], weighted, y)
                sums[j, term + row - one] = fold(sums[j, term + row - one], above, x)
            above, last = weighted, term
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
def _add_variances(
    zero: Vector, X: Array, rows: Array, shares: Array, means: Array, j: int, d: int, moments: Array
) -> None:
    for column in range(0, d, zero.lanes):
        mean, first, second = load_some(zero, means, (j, column), d - column), zero, zero
        for place in range(len(shares)):
            x = load_some(zero, X, (np.uint32(rows[place]), column), d - column) - mean
            product = x * shares[place]
            first += product
            second += product * x
        _add_to(moments, j, column, d - column, first)
        _add_to(moments, j, d + column, d - column, second)


@inline
def _add_scatter(
    zero: Vector,
    X: Array,
    rows: Array,
    shares: Array,
    means: Array,
    j: int,
    d: int,
    scratch: Array,
    moments: Array,
) -> None:
    count, pieces = len(shares), (d + zero.lanes - 1) // zero.lanes
    # An odd length, so that a row's pieces fall in different cache sets.
    centred = view(scratch, (0, 0), (pieces, count | 1, zero.lanes))
    weighted = view(scratch, (1, 0), (pieces, count | 1, zero.lanes))
    for piece in range(pieces):
        column = piece * zero.lanes
        mean, first = load_some(zero, means, (j, column), d - column), zero
        for place in range(count):
            x = load_some(zero, X, (np.uint32(rows[place]), column), d - column) - mean
            product = x * shares[place]
            store(centred, (piece, place, 0), x)
            store(weighted, (piece, place, 0), product)
            first += product
        _add_to(moments, j, column, d - column, first)

    sums = registers(zero, STRIP)
    for top in range(0, d, STRIP):
        entries = view(weighted, (top // zero.lanes, 0, top % zero.lanes), (count, zero.lanes))
        for piece in range((min(top + STRIP, d) + zero.lanes - 1) // zero.lanes):
            column = piece * zero.lanes
            for i in range(STRIP):
                sums[i] = zero
            for place in range(count):
                x = load(zero, centred, (piece, place, 0))
                for i in range(STRIP):
                    sums[i] += x * entries[place, i]
            for i in range(STRIP):
                if top + i < d:
                    _add_to(moments, j, (1 + top + i) * d + column, d - column, sums[i])


@inline
def drain_queue(
    X: Array,
    rows: Array,
    shares: Array,
    means: Array,
    j: int,
    space: Space,
    scratch: Array,
    moments: Array,
) -> None:
    """Add `X[rows]`, weighted by `shares`, to the moments of component j."""
    d, zero, mass = space.d, narrow(X), 0.0
    for place in range(len(shares)):
        mass += shares[place]
    moments[j, WEIGHT] += mass
    if space.rows == 1 and d > 2 * zero.lanes:
        _add_variances(wide(zero), X, rows, shares, means, j, d, moments)
    elif space.rows == 1:
        _add_variances(zero, X, rows, shares, means, j, d, moments)
    elif d > zero.lanes:
        _add_scatter(twofold(zero), X, rows, shares, means, j, d, scratch, moments)
    else:
        _add_scatter(zero, X, rows, shares, means, j, d, scratch, moments)
