"""k-means on compressed sparse rows. Time follows the stored values, not the columns."""

from typing import NamedTuple

import numpy as np

from mixtura.arrays import Array

from .algebra import assign, dot, fill
from .centres import MASS, ROWS, SCATTER, move_centres
from .jit import inline, kernel
from .vector import load, narrow, prefetch, store, zeros


class SparseCentres(NamedTuple):
    """Centres in float64, laid out for sparse rows."""

    by_column: Array  # (d, k padded to whole registers)
    norms: Array  # (k,) squared lengths


@inline
def _estimate(values: Array, columns: Array, centres: SparseCentres, out: Array) -> float:
    """Fill `out[j]` with |x|² - 2x·c + |c|², and give |x|²."""
    zero, norm = narrow(out), 0.0
    for first in range(0, len(centres.norms), zero.lanes):
        even, odd = zero, zero
        for i in range(len(values)):
            even, odd = odd, even + load(zero, centres.by_column, (columns[i], first)) * values[i]
        store(out, first, even + odd)
    for i in range(len(values)):
        norm += np.float64(values[i]) ** 2
    for j in range(len(centres.norms)):
        out[j] = norm - 2 * out[j] + centres.norms[j]
    return norm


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
def _accurate(values: Array, columns: Array, centre: Array, norm: float) -> float:
    """The squared distance to a centre of squared length `norm`, to about ten digits."""
    distance, unstored = 0.0, norm
    for i in range(len(values)):
        entry = np.float64(centre[columns[i]])
        distance += (values[i] - entry) ** 2
        unstored -= entry**2
    distance += unstored
    return distance if distance > 1e-5 * norm else _direct(values, columns, centre)


@kernel
def sparse_distances(
    data: Array, indices: Array, indptr: Array, centres: SparseCentres, out: Array
) -> None:
    """Fill `out[j, row]` with squared distances."""
    scores = zeros(np.float64, centres.by_column.shape[1])
    for row in range(len(indptr) - 1):
        stored = slice(indptr[row], indptr[row + 1])
        values, columns = data[stored], indices[stored]
        norm = _estimate(values, columns, centres, scores)
        for j in range(len(centres.norms)):
            sound = scores[j] > 1e8 * _error(norm, centres, j, len(values))
            out[j, row] = scores[j] if sound else _direct(values, columns, centres.by_column[:, j])


@kernel
def sparse_nearest(
    data: Array, indices: Array, indptr: Array, centres: SparseCentres, labels: Array
) -> None:
    """Fill `labels`. Centres within the rounding error of the best are compared directly."""
    k = len(centres.norms)
    scores = zeros(np.float64, centres.by_column.shape[1])
    for row in range(len(labels)):
        stored = slice(indptr[row], indptr[row + 1])
        values, columns = data[stored], indices[stored]
        norm = _estimate(values, columns, centres, scores)
        best, ceiling, rivals = 0, np.inf, 0
        for j in range(k):
            if scores[j] < ceiling:
                best, ceiling = j, scores[j]
        error = _error(norm, centres, best, len(values))
        for j in range(k):
            scores[j] -= _error(norm, centres, j, len(values))
            rivals += scores[j] <= ceiling + error
        # Ties that the estimate resolves to twelve digits are ties within rounding.
        if rivals > 1 and error > 1e-12 * ceiling:
            nearest = np.inf
            for j in range(k):
                if scores[j] <= ceiling + error:
                    distance = _direct(values, columns, centres.by_column[:, j])
                    if distance < nearest:
                        best, nearest = j, distance
        labels[row] = best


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
    norms = zeros(means, len(means))
    for j in range(len(means)):
        norms[j] = dot(means[j], means[j])
    for row in range(len(labels)):
        stored, j = slice(indptr[row], indptr[row + 1]), labels[row]
        out[row] = _accurate(data[stored], indices[stored], means[j], norms[j])


@kernel
def sparse_move(
    data: Array,
    indices: Array,
    indptr: Array,
    weights: Array,
    labels: Array,
    means: Array,
    totals: Array,
    updated: Array,
) -> tuple[float, float, float, int]:
    """The M-step, as `move_centres`, from the rows' labels. `totals` is a tally with no columns.

    It takes one cluster at a time, whose sums stay in the cache and are never stored.
    """
    k, d = means.shape
    first, following = zeros(np.int64, k), zeros(np.int64, len(labels))  # lists of rows, from 1
    for row in range(len(labels) - 1, -1, -1):
        following[row], first[labels[row]] = first[labels[row]], row + 1
    tally, stored = zeros(means, (1, d + 3)), zeros(means, d)
    inertia = remaining = largest = 0.0
    empty = 0
    for j in range(k):
        mean, line, row = means[j], tally[0], first[j] - 1
        norm, mass, scatter, count = dot(mean, mean), 0.0, 0.0, 0
        while row >= 0:
            weight, entries = weights[row], slice(indptr[row], indptr[row + 1])
            values, columns, row = data[entries], indices[entries], following[row] - 1
            prefetch(data, indptr[max(row, 0)])
            prefetch(indices, indptr[max(row, 0)])
            scatter += weight * _accurate(values, columns, mean, norm)
            for i in range(len(values)):
                column = np.uintp(columns[i])
                line[column] += weight * (values[i] - mean[column])
                stored[column] += weight
            mass, count = mass + weight, count + (weight > 0)
        for column in range(d):
            line[column] -= (mass - stored[column]) * mean[column]
        line[ROWS], line[MASS], line[SCATTER] = count, mass, scatter
        assign(totals[j], line[d:])
        before, after, move, vacant = move_centres(tally, means[j : j + 1], updated[j : j + 1])
        inertia, remaining, empty = inertia + before, remaining + after, empty + vacant
        largest = max(largest, move)
        fill(line, 0.0)
        fill(stored, 0.0)
    return inertia, remaining, largest, empty
