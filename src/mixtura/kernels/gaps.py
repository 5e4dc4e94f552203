"""Missing values in a mixture, with the components across the lanes.

With precision P = Σ⁻¹ and missing columns M, their conditional covariance is C = P[M, M]⁻¹, and
their conditional mean is mean[M] - C P[M, :] z, where z is x - mean with zeros in M. A row filled
with that has the Mahalanobis distance of its observed part, and the marginal density differs only
by a factor of √det(2πC). So complete rows and filled ones share one E-step. Rows are grouped by
their pattern of gaps, and C is found once for each group.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from mixtura.arrays import Array

from .elementary import log
from .jit import inline, stage
from .sorting import sort_by_label
from .table import Space, covariance_of
from .tile import prefetch_rows
from .vector import (
    Vector,
    bits,
    count_bits,
    load,
    load_some,
    lowest_bit,
    narrow,
    scalars,
    splat,
    store,
    view,
    wide,
    zeros,
)


class Completion(NamedTuple):
    """What some rows need besides their observed measurements. Components come in whole vectors."""

    offsets: Array  # (n, k) added to the log-densities
    starts: Array  # (n + 1,) where each row's missing cells begin in the next two arrays
    cells: Array  # (cells, 2) the column, and the place in the row's tile
    fills: Array  # (cells, k) the conditional means


class Patterns(NamedTuple):
    masks: Array  # (n, words) the missing columns of each row, as bits
    heads: Array  # one row of each pattern that has gaps
    following: Array  # (n,) the next row of the same pattern, or -1
    starts: Array


@stage
def across_components(table: Array, factors: Array, space: Space) -> tuple[Array, Array]:
    """The means (piece, d) and precisions (piece, rows, d), as vectors of components."""
    k, d, zero = len(table), space.d, narrow(np.float64)
    pieces = (k + space.noise + zero.lanes - 1) // zero.lanes
    means, precisions = zeros(zero, (pieces, d)), zeros(zero, (pieces, space.rows, d))
    entries = scalars(precisions)
    for j in range(pieces * zero.lanes):
        piece, lane = j // zero.lanes, j % zero.lanes
        for a in range(d):
            row = a if space.rows > 1 else 0
            if j >= k:  # a Gaussian whose peak is the noise's density, for the same bookkeeping
                entries[piece, row, a, lane] = 2 * math.pi * math.exp(-2 * space.log_ranges[a])
                continue
            scalars(means)[piece, a, lane] = table[j, a]
            for b in range(a - row, a + 1):
                entry = 0.0
                for c in range(row, space.rows):
                    entry += np.float64(factors[j, c, a]) * factors[j, c, b]
                entries[piece, row, b, lane] = entries[piece, b if row else 0, a, lane] = entry
    return means, precisions


@stage
def _by_size(heads: Array, starts: Array, d: int) -> Array:
    """Sorted by their number of gaps, so that the processor foresees the lengths of its loops."""
    sizes, order = zeros(heads, len(heads)), zeros(np.int64, len(heads))
    for i in range(len(heads)):
        sizes[i] = starts[heads[i] + 1] - starts[heads[i]]
    sort_by_label(sizes, zeros(order, d + 3), order)
    ordered: Array = zeros(heads, len(heads))
    for i in range(len(heads)):
        ordered[i] = heads[order[i]]
    return ordered


@stage
def find_patterns(X: Array, d: int) -> Patterns:
    n, zero, words, size = len(X), narrow(X), (d + 63) // 64, 4
    while size < 2 * n:
        size *= 2
    masks, slots, heads = zeros(np.int64, (n, words)), zeros(np.int32, size), zeros(np.int32, n)
    following, starts, count = zeros(np.int32, n), zeros(np.int32, n + 1), 0
    for row in range(n):
        missing = key = 0
        for column in range(0, d, zero.lanes):
            x = load_some(zero, X, (row, column), d - column)
            masks[row, column >> 6] |= (bits(x == x) ^ bits(zero == 0)) << (column & 63)
        for word in range(words):
            missing += count_bits(masks[row, word])
            key = (key ^ masks[row, word] ^ (masks[row, word] >> 32)) * 0x5851F42D4C957F2D
        starts[row + 1], slot = starts[row] + missing, (key >> 40) & (size - 1)
        while slots[slot]:
            difference = 0
            for word in range(words):
                difference |= masks[row, word] ^ masks[heads[slots[slot] - 1], word]
            if not difference:
                break
            slot = (slot + 1) & (size - 1)
        if not slots[slot]:
            heads[count] = -1
            slots[slot] = count = count + 1
        following[row], heads[slots[slot] - 1] = heads[slots[slot] - 1], row
    return Patterns(masks, _by_size(heads[:count], starts, d), following, starts)


@inline
def _list_columns(masks: Array, row: int, columns: Array) -> Any:
    count = 0
    for word in range(masks.shape[1]):
        mask = masks[row, word]
        while mask:
            columns[count] = 64 * word + lowest_bit(mask)
            mask &= mask - 1
            count += 1
    return np.uintp(count)


@inline
def _condition(precision: Array, columns: Array, m: Any, inverse: Array, pivots: Array) -> None:
    """Fill `inverse` with C (one row, if diagonal), and `pivots` with factors of det C."""
    one = np.uintp(1)  # unsigned, so that no index is checked for its sign
    if len(precision) == 1:
        for a in range(m):
            inverse[0, a] = pivots[a] = 1 / precision[0, columns[a]]
        return
    for a in range(m):
        # Border the inverse of the leading block with one more row and column.
        rest = precision[columns[a], columns[a]]
        for b in range(a):
            entry = splat(rest, 0)
            for c in range(a):
                entry -= inverse[b, c] * precision[columns[a], columns[c]]
            inverse[a, b] = entry
            rest += entry * precision[columns[a], columns[b]]
        inverse[a, a] = pivots[a] = scale = 1 / rest
        for b in range(a):
            entry = inverse[a, b] * scale
            for c in range(b + one):
                inverse[b, c] = inverse[c, b] = inverse[b, c] + entry * inverse[a, c]
            inverse[b, a] = entry
        for b in range(a):
            inverse[a, b] = inverse[b, a]


@inline
def _log_product(factors: Array, m: Any) -> Vector:
    """With one logarithm for several factors, while their product stays in range."""
    logs, product = splat(factors[0], 0), splat(factors[0], 1)
    for a in range(m):
        product *= factors[a]
        if bits(product < 1e-14) | bits(product > 1e14):
            logs, product = logs + log(product), splat(product, 1)
    return logs + log(product)


@inline
def _pull(precision: Array, column: Any, centred: Array) -> Vector:
    """A line of P times z, in four sums that do not wait for each other."""
    a = b = c = d = splat(centred[0], 0)
    for i in range(0, len(centred) & ~3, 4):
        a += precision[column, i] * centred[i]
        b += precision[column, i + 1] * centred[i + 1]
        c += precision[column, i + 2] * centred[i + 2]
        d += precision[column, i + 3] * centred[i + 3]
    for i in range(len(centred) & ~3, len(centred)):
        a += precision[column, i] * centred[i]
    return a + b + (c + d)


@stage
def complete(X: Array, means: Array, precisions: Array, patterns: Patterns) -> Completion:
    (pieces, rows, d), zero, starts = precisions.shape, narrow(np.float64), patterns.starts
    offsets = zeros(X, (len(X), pieces * zero.lanes))
    fills, cells = zeros(X, (starts[-1], pieces * zero.lanes)), zeros(np.int32, (starts[-1], 2))
    columns, inverse = zeros(np.uint32, d), zeros(zero, (rows, d))
    centred, pulls, lanes = zeros(zero, d), zeros(zero, d), wide(X).lanes
    for group in range(len(patterns.heads)):
        head = patterns.heads[group]
        prefetch_rows(X, patterns.heads, min(group + 2, len(patterns.heads) - 1), 1, 512)
        m = _list_columns(patterns.masks, head, columns)
        for piece in range(pieces * (m > 0)):
            precision = view(precisions, (piece, 0, 0), (rows, d))
            _condition(precision, columns, m, inverse, pulls)
            offset, row = (_log_product(pulls, m) + m * math.log(2 * math.pi)) * 0.5, head
            while row >= 0:
                prefetch_rows(X, patterns.following, row, 1, 512)
                store(offsets, (row, piece * zero.lanes), offset)
                if rows > 1:
                    for a in range(d):
                        centred[a] = X[row, a] - means[piece, a]
                    for a in range(m):
                        centred[columns[a]] = zero
                    for a in range(m):
                        pulls[a] = _pull(precision, columns[a], centred)
                for a in range(m):
                    value, cell = means[piece, columns[a]], np.uintp(starts[row]) + a
                    if rows > 1:
                        for b in range(m):
                            value -= inverse[a, b] * pulls[b]
                    store(fills, (cell, piece * zero.lanes), value)
                    cells[cell, 0], cells[cell, 1] = columns[a], columns[a] * lanes + row % lanes
                row = patterns.following[row]
    return Completion(offsets, starts, cells, fills)


@stage
def add_uncertainty(
    precisions: Array, patterns: Patterns, responsibilities: Array, space: Space, moments: Array
) -> None:
    """Add the conditional covariances, which the filled rows lack, to the second moments."""
    (pieces, rows, d), zero = precisions.shape, narrow(np.float64)
    columns, inverse, pivots = zeros(np.uint32, d), zeros(zero, (rows, d)), zeros(zero, d)
    sums = zeros(zero, (pieces, rows, d))
    for head in patterns.heads:
        m = _list_columns(patterns.masks, head, columns)
        for piece in range(pieces * (m > 0)):
            mass, row = zero, head
            while row >= 0:
                mass += load(zero, responsibilities, (row, piece * zero.lanes))
                row = patterns.following[row]
            if not bits(mass > 0):
                continue
            _condition(view(precisions, (piece, 0, 0), (rows, d)), columns, m, inverse, pivots)
            for a in range(m):
                if rows == 1:
                    sums[piece, 0, columns[a]] += mass * inverse[0, a]
                    continue
                for b in range(a + np.uintp(1)):
                    sums[piece, columns[a], columns[b]] += mass * inverse[a, b]
    for j in range(len(moments)):
        second = covariance_of(moments, j, space)
        for a in range(rows):
            for b in range(d):
                second[a, b] += scalars(sums)[j // zero.lanes, a, b, j % zero.lanes]
