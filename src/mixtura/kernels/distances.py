"""Squared distances by direct differences: the reference that every shortcut must agree with."""

from typing import Any

import numpy as np

from mixtura.arrays import Array

from .jit import inline, kernel
from .tile import MAX_LANES, SPARE_ROWS, list_rows, transpose
from .vector import (
    Vector,
    epsilon,
    fold,
    load,
    load_some,
    narrow,
    scalars,
    splat,
    sqrt,
    store_some,
    total,
    where,
    wide,
    zeros,
)


@inline
def _observed(difference: Vector, gaps: bool) -> Vector:
    """A missing value adds nothing to a distance."""
    return where(difference == difference, difference, 0) if gaps else difference


@inline
def tile_distances(tile: Array, centres: Array, first: int, gaps: bool) -> tuple[Vector, Vector]:
    """From a tile's rows to centre `first` and to the next one (itself again, at the end)."""
    second = min(first + 1, len(centres) - 1)
    a = b = splat(tile[0], 0)
    for column in range(len(tile)):
        u = _observed(tile[column] - centres[first, column], gaps)
        v = _observed(tile[column] - centres[second, column], gaps)
        a += u * u
        b += v * v
    return a, b


@inline
def pair_distance(X: Array, row: int, centres: Array, j: Any, gaps: bool) -> float:
    """From one row to one centre, with the columns across the lanes, in the centres' type."""
    d, i, centre = X.shape[1], np.uintp(row), np.uintp(j)
    sums, rest = wide(centres), narrow(centres)
    whole = d - d % sums.lanes
    if whole:
        for column in range(0, whole, sums.lanes):
            difference = load(sums, X, (i, column)) - load(sums, centres, (centre, column))
            difference = _observed(difference, gaps)
            sums += difference * difference
        rest = fold(rest, sums, splat(sums, 1))
    for column in range(whole, d, rest.lanes):
        x = load_some(rest, X, (i, column), d - column)
        tail = _observed(x - load_some(rest, centres, (centre, column), d - column), gaps)
        rest += tail * tail
    distance: float = total(rest)
    return distance


@inline
def pair_rounding(like: Vector, d: int) -> float:
    """Bounds the relative error of `pair_distance` twice over. Its sums are short."""
    bound: float = 2 * (d / wide(like).lanes + 24) * epsilon(like)
    return bound


@kernel
def all_distances(X: Array, centres: Array, gaps: bool, for_seeding: bool, out: Array) -> None:
    """Fill `out[row, j]` with distances or, for seeding, `out[j, row]` with their squares."""
    n, k = len(X), len(centres)
    zero = wide(X)
    batch = 16  # centres whose distances fill a cache line of a row
    tile, found = zeros(zero, X.shape[1]), zeros(zero, batch)
    rows, lanes = zeros(np.int32, SPARE_ROWS), scalars(found)
    for start in range(0, n, zero.lanes):
        list_rows(rows, start, min(start + 2 * MAX_LANES, n))
        transpose(X, rows, 0, tile)
        for first in range(0, k, batch):
            count = min(batch, k - first)
            for j in range(0, count, 2):
                a, b = tile_distances(tile, centres, first + j, gaps)
                found[j], found[j + 1] = (a, b) if for_seeding else (sqrt(a), sqrt(b))
            if for_seeding:
                for j in range(count):
                    store_some(out, (first + j, start), found[j], n - start)
                continue
            for lane in range(min(zero.lanes, n - start)):
                for j in range(count):
                    out[start + lane, np.uintp(first + j)] = lanes[j, lane]


@kernel
def own_distances(X: Array, centres: Array, labels: Array, out: Array) -> None:
    """Fill `out[row]` with the squared distance to the centre of the row's own cluster."""
    for row in range(len(X)):
        out[row] = pair_distance(X, row, centres, labels[row], True)
