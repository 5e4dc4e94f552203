"""k-means on compressed sparse rows. Time follows the stored values, not the columns."""

from typing import NamedTuple

import numpy as np

from mixtura.arrays import Array

from .algebra import assign, dot, fill
from .centres import MASS, ROWS, SCATTER, move_centres
from .jit import inline, kernel
from .vector import (
    bits,
    count_bits,
    largest,
    load,
    lowest_bit,
    minimum,
    prefetch,
    smallest,
    splat,
    store,
    wide,
    zeros,
)

#: No wide vector of float64 has more lanes, and so none reads further past a line.
OVERRUN = 32


class SparseCentres(NamedTuple):
    """Centres in float64, laid out for sparse rows."""

    k: int
    d: int
    by_column: Array  # (d + OVERRUN / 8, k padded to a multiple of 8)
    norms: Array  # (k + OVERRUN,) squared lengths, then infinity


@inline
def _estimate(
    values: Array, columns: Array, centres: SparseCentres, out: Array
) -> tuple[float, float]:
    """Fill `out[j]` with |x|² - 2x·c + |c|², and give |x|² and the least of those."""
    zero, norm = wide(out), 0.0
    least = splat(zero, np.inf)
    for first in range(0, centres.k, zero.lanes):
        products, squares = zero, zero
        for i in range(len(values)):
            value = splat(zero, values[i])
            products += load(zero, centres.by_column, (np.uintp(columns[i]), first)) * value
            squares += value * value
        scores = squares - products * 2 + load(zero, centres.norms, first)
        store(out, first, scores)
        norm, least = largest(squares), minimum(scores, least)
    return norm, smallest(least)


@inline
def _error(norm: float, centres: SparseCentres, j: int, stored: int) -> float:
    """Bounds the rounding error of an estimate."""
    bound: float = (stored + 64) * 2.0**-51 * (norm + centres.norms[j])
    return bound


@inline
def _direct(values: Array, columns: Array, centre: Array) -> float:
    """The squared distance by differences, over all columns. `columns` is in rising order."""
    distance, i = 0.0, 0
    for column in range(len(centre)):
        stored = i < len(values) and columns[i] == column
        distance += ((values[i] if stored else 0.0) - centre[column]) ** 2
        i += stored
    return distance


@inline
def _accurate(values: Array, columns: Array, centre: Array, norm: float, tail: Array) -> float:
    """The squared distance to a centre of squared length `norm`, to about ten digits."""
    distance = norm
    for i in range(len(values)):
        distance += (values[i] - centre[columns[i]]) ** 2 - centre[columns[i]] ** 2
    return distance if distance > 1e-5 * norm else _close(values, columns, centre, norm, tail)


@inline
def _close(values: Array, columns: Array, centre: Array, norm: float, tail: Array) -> float:
    """For a row so close that subtracting from `norm` has cancelled.

    It stores all the centre's large entries, so only the squares of the small ones need be
    subtracted from. `tail[0]` keeps their sum, once it is known, as a positive number.
    """
    if not tail[0]:
        tail[0] = 1e-300
        for column in range(len(centre)):
            tail[0] += centre[column] ** 2 if centre[column] ** 2 <= 2e-5 * norm else 0.0
    distance, unstored = 0.0, tail[0] - 1e-300
    for i in range(len(values)):
        entry = centre[columns[i]]
        distance += (values[i] - entry) ** 2
        unstored -= entry**2 if entry**2 <= 2e-5 * norm else 0.0
    sound = distance + unstored >= 1e-5 * (tail[0] - 1e-300)
    return distance + unstored if sound else _direct(values, columns, centre)


@kernel
def sparse_distances(
    data: Array, indices: Array, indptr: Array, centres: SparseCentres, out: Array
) -> None:
    """Fill `out[j, row]` with squared distances."""
    scores, tails = zeros(np.float64, len(centres.norms)), zeros(np.float64, (centres.k, 1))
    for row in range(len(indptr) - 1):
        stored = slice(indptr[row], indptr[row + 1])
        values, columns = data[stored], indices[stored]
        norm, _ = _estimate(values, columns, centres, scores)
        for j in range(centres.k):
            sound = scores[j] > 1e8 * _error(norm, centres, j, len(values))
            if not sound:
                centre = centres.by_column[: centres.d, j]
                scores[j] = _accurate(values, columns, centre, centres.norms[j], tails[j])
            out[j, row] = scores[j]


@inline
def _settle(
    values: Array, columns: Array, centres: SparseCentres, norm: float, scores: Array
) -> int:
    """The nearest centre. Those within the rounding error of the best are compared directly."""
    best, ceiling, rivals = 0, np.inf, 0
    for j in range(centres.k):
        if scores[j] < ceiling:
            best, ceiling = j, scores[j]
    error = _error(norm, centres, best, len(values))
    for j in range(centres.k):
        scores[j] -= _error(norm, centres, j, len(values))
        rivals += scores[j] <= ceiling + error
    # Ties that the estimate resolves to twelve digits are ties within rounding.
    if rivals > 1 and error > 1e-12 * ceiling:
        nearest = np.inf
        for j in range(centres.k):
            if scores[j] <= ceiling + error:
                distance = _direct(values, columns, centres.by_column[: centres.d, j])
                if distance < nearest:
                    best, nearest = j, distance
    return best


@inline
def _label_rows(
    data: Array, indices: Array, indptr: Array, centres: SparseCentres, scores: Array, labels: Array
) -> None:
    zero, longest = wide(scores), 0
    for j in range(centres.k):
        longest = j if centres.norms[j] > centres.norms[longest] else longest
    for row in range(len(labels)):
        start, stop = indptr[row], indptr[row + 1]
        values, columns = data[start:stop], indices[start:stop]
        norm, least = _estimate(values, columns, centres, scores)
        ceiling, best, rivals = least + 2 * _error(norm, centres, longest, len(values)), 0, 0
        for first in range(0, centres.k, zero.lanes):
            near = bits(load(zero, scores, first) <= ceiling)
            best, rivals = first + lowest_bit(near) if near else best, rivals + count_bits(near)
        labels[row] = best if rivals == 1 else _settle(values, columns, centres, norm, scores)


@kernel
def sparse_nearest(
    data: Array, indices: Array, indptr: Array, centres: SparseCentres, labels: Array
) -> None:
    """Fill `labels`."""
    _label_rows(data, indices, indptr, centres, zeros(np.float64, len(centres.norms)), labels)


@kernel
def pack_centres(centres: Array, packed: SparseCentres) -> None:
    (k, d), by_column = centres.shape, packed.by_column
    for first in range(0, d, 64):  # a strip of columns stays in the cache while it is transposed
        for j in range(by_column.shape[1]):
            norm = 0.0
            for column in range(np.uintp(first), np.uintp(min(first + 64, d))):
                entry = np.float64(centres[j, column]) if j < k else 0.0
                by_column[column, j] = entry
                norm += entry * entry
            if j < k:
                packed.norms[j] += norm


@kernel
def sparse_errors(
    data: Array, indices: Array, indptr: Array, means: Array, labels: Array, out: Array
) -> None:
    """Fill `out[row]` with the squared distance to the centre of the row's own cluster."""
    norms, tails = zeros(means, len(means)), zeros(means, (len(means), 1))
    for j in range(len(means)):
        norms[j] = dot(means[j], means[j])
    for row in range(len(labels)):
        stored, j = slice(indptr[row], indptr[row + 1]), labels[row]
        out[row] = _accurate(data[stored], indices[stored], means[j], norms[j], tails[j])


@inline
def _gather(
    data: Array,
    indices: Array,
    indptr: Array,
    weights: Array,
    rows: Array,
    mean: Array,
    stored: Array,
    tail: Array,
    line: Array,
) -> None:
    """Fill one cluster's line of a tally from its `rows`. `stored` is zero before and after."""
    norm, mass, scatter, count = dot(mean, mean), 0.0, 0.0, 0
    fill(line, 0.0)
    for place in range(len(rows)):
        later, soon = rows[min(place + 12, len(rows) - 1)], rows[min(place + 4, len(rows) - 1)]
        prefetch(indptr, later)
        prefetch(weights, later)
        prefetch(indices, indptr[soon])
        prefetch(data, indptr[soon])
        prefetch(data, indptr[soon + 1] - 1)
        row = rows[place]
        start, stop, weight, distance = indptr[row], indptr[row + 1], weights[row], norm
        values, columns = data[start:stop], indices[start:stop]
        for i in range(len(values)):
            column = np.uintp(columns[i])
            difference = values[i] - mean[column]
            distance += difference**2 - mean[column] ** 2
            line[column] += weight * difference
            stored[column] += weight
        if not distance > 1e-5 * norm:
            distance = _close(values, columns, mean, norm, tail)
        scatter += weight * distance
        mass, count = mass + weight, count + (weight > 0)
    for i in range(len(mean)):
        line[i] -= (mass - stored[i]) * mean[i]
        stored[i] = 0
    line[ROWS], line[MASS], line[SCATTER] = count, mass, scatter


@kernel
def sparse_move(
    data: Array,
    indices: Array,
    indptr: Array,
    weights: Array,
    rows: Array,
    starts: Array,
    means: Array,
    totals: Array,
    updated: Array,
) -> tuple[float, float, float, int]:
    """The M-step, as `move_centres`, from `sort_by_label`. `totals` is a tally with no columns.

    It takes one cluster at a time, whose sums stay in the cache and are never stored.
    """
    k, d = means.shape
    tally, stored, tails = zeros(means, (1, d + 3)), zeros(means, d), zeros(means, (k, 1))
    inertia = remaining = largest = 0.0
    empty = 0
    for j in range(k):
        members = rows[starts[j] : starts[j + 1]]
        _gather(data, indices, indptr, weights, members, means[j], stored, tails[j], tally[0])
        assign(totals[j], tally[0, d:])
        before, after, move, vacant = move_centres(tally, means[j : j + 1], updated[j : j + 1])
        inertia, remaining, empty = inertia + before, remaining + after, empty + vacant
        largest = max(largest, move)
    return inertia, remaining, largest, empty
