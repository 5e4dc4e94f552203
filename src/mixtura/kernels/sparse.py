"""k-means on compressed sparse rows. Time follows the stored values, not the columns."""

from typing import NamedTuple

import numpy as np

from mixtura.arrays import Array

from .algebra import dot
from .centres import MASS, ROWS, SCATTER
from .jit import inline, kernel
from .vector import load, narrow, store, zeros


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
def sparse_tally(
    data: Array,
    indices: Array,
    indptr: Array,
    weights: Array,
    means: Array,
    labels: Array,
    sign: int,
    tally: Array,
    distances: Array,
) -> None:
    """Add each row whose label is not -1 to `tally`, and write its squared distance."""
    k, d = means.shape
    norms, masses, stored = zeros(means, k), zeros(means, k), zeros(means, (k, d))
    for j in range(k):
        norms[j] = dot(means[j], means[j])
    for row in range(len(labels)):
        j, weight = labels[row], sign * (weights[row] if len(weights) else 1.0)
        if j < 0 or weight == 0:
            continue
        first, stop = indptr[row], indptr[row + 1]
        distances[row] = _accurate(data[first:stop], indices[first:stop], means[j], norms[j])
        for i in range(first, stop):
            tally[j, indices[i]] += weight * (data[i] - means[j, indices[i]])
            stored[j, indices[i]] += weight
        tally[j, ROWS] += sign
        tally[j, SCATTER] += weight * distances[row]
        masses[j] += weight
    for j in range(k):
        tally[j, MASS] += masses[j]
        for column in range(d):
            tally[j, column] -= (masses[j] - stored[j, column]) * means[j, column]
