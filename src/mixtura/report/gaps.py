"""Whether the rows thin out between clusters, or the clusters are slices of one cloud.

A Gaussian or uniform cloud has a log-concave density. So has its part within any tube, and that
part's shadow on the tube's axis (Prékopa 1973), which therefore has no valley. A valley between two
centres is thus evidence of two groups, whatever model drew the border.
"""

import math
from collections.abc import Iterator
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from mixtura.arrays import Array

#: The most that the chance of any false gap in one cloud may be.
LEVEL = 0.01

#: A valley is at most this dense, relative to the lower of its two peaks.
DEPTH = 0.8

_MOST_WHITENED = 200


class Half(NamedTuple):
    """Half of the rows, in coordinates and with centres that only the other half decided."""

    rows: Array
    labels: Array
    weights: Array
    centres: Array


def separate_groups(rows: Array, labels: Array, weights: Array) -> list[list[int]]:
    """The clusters, in sets that have a gap between them and none within.

    `rows` may have NaN. A cluster with fewer than two rows cannot be judged, and is in no set.
    """
    judged = np.flatnonzero(np.bincount(labels) >= 2)
    if len(judged) < 2:
        return [judged.tolist()]
    own, rng = np.isin(labels, judged), np.random.default_rng(0)
    rows = np.column_stack([smoothed(column, rng) for column in rows[own].T])
    halves = _halves(rows, np.searchsorted(judged, labels[own]), weights[own], rng)
    needed = NormalDist().inv_cdf(1 - LEVEL / (len(judged) - 1))
    group = np.full(len(judged), -1)
    for old, new in _spanning_tree(halves[0].centres, np.bincount(labels, weights)[judged]):
        group[new] = new if _valley(halves, old, new) > needed else group[old]
    return sorted(judged[group == it].tolist() for it in np.unique(group))


def smoothed(values: Array, rng: np.random.Generator) -> Array:
    """With rounding undone, and missing values drawn from the rest: neither may make a valley."""
    seen = ~np.isnan(values)
    values = np.where(seen, values, rng.choice(values[seen] if seen.any() else [0.0], len(values)))
    distinct, place = np.unique(values, return_inverse=True)
    if len(distinct) < 2:
        return values
    steps = np.r_[np.inf, np.diff(distinct), np.inf]
    width = np.minimum(steps[:-1], steps[1:])
    return np.asarray(values + width[place] * (rng.random(len(values)) - 0.5))


def _halves(rows: Array, labels: Array, weights: Array, rng: np.random.Generator) -> list[Half]:
    """A direction that was chosen on the same rows would part them, even in noise."""
    order = np.lexsort([rng.random(len(rows)), labels])
    halves, d = [], rows.shape[1]
    for taught, tested in ((order[::2], order[1::2]), (order[1::2], order[::2])):
        X, groups = rows[taught], labels[taught]
        centres = np.array([X[groups == j].mean(axis=0) for j in range(labels.max() + 1)])
        within = X - centres[groups]
        variances = within.var(axis=0) + 1e-3 * X.var(axis=0) + 1e-30
        scaled = [it / np.sqrt(variances) for it in (within, rows[tested], centres)]
        if d <= _MOST_WHITENED:
            covariance = scaled[0].T @ scaled[0] / len(X) + (1e-3 + 2 * d / len(X)) * np.eye(d)
            whitening = np.linalg.inv(np.linalg.cholesky(covariance)).T
            scaled = [it @ whitening for it in scaled]
        halves.append(Half(scaled[1], labels[tested], weights[tested], scaled[2]))
    return halves


def _spanning_tree(centres: Array, masses: Array) -> Iterator[tuple[int, int]]:
    """Prim's shortest links: each from a centre that is in the tree to one that joins it.

    Small clusters join last, lest a few rows in a valley bridge it.
    """
    k, new, small = len(centres), int(masses.argmax()), masses < masses.mean() / 2
    distance, nearest, waiting = np.full(k, np.inf), np.zeros(k, np.intp), np.arange(k) != new
    while waiting.any():
        from_new = np.square(centres - centres[new]).sum(axis=1)
        nearest[from_new < distance] = new
        distance = np.minimum(distance, from_new)
        new = int(np.lexsort([distance, small, ~waiting])[0])
        waiting[new] = False
        yield int(nearest[new]), new


def _tube(half: Half, first: int, second: int) -> Array:
    """The rows of any cluster near the line from one centre (0) to another (1)."""
    offsets, axis = half.rows - half.centres[first], half.centres[second] - half.centres[first]
    along = offsets @ axis / (axis @ axis or 1.0)
    across = np.einsum("ij,ij->i", offsets, offsets) - along**2 * (axis @ axis)
    radius = max(np.quantile(across[half.labels == j], 0.9) for j in (first, second))
    near = across <= radius + 1e-6 * (axis @ axis)
    return np.array([along, half.labels, half.weights])[:, near]


def _valley(halves: list[Half], first: int, second: int) -> float:
    """By how many standard errors the rows between two clusters are sparser than at both."""
    along, labels, weights = np.hstack([_tube(half, first, second) for half in halves])
    ends = [along[labels == j] for j in (first, second)]
    (start, end), spreads = map(np.median, ends), np.array([it.std() for it in ends])
    if not (length := end - start) > 0:
        return 0.0
    spreads = np.maximum(spreads, length / 1000)
    # The valley is what lies two deviations from both, but at least a quarter of the way.
    reach = spreads * min(2, 0.75 * length / spreads.sum())
    radii = np.minimum(spreads, reach)
    peaks = [weights[abs(along - at) <= it] for at, it in zip((start, end), radii, strict=True)]

    def depth(margins: Array) -> float:
        low, high = start + margins[0], end - margins[1]
        valley = weights[(along > low) & (along < high)]
        return min(_excess(peaks[i], 2 * radii[i], valley, high - low) for i in range(2))

    # The tail of a large cluster can outnumber a small one, so also look farther from both.
    return max(depth(reach), depth(2 * reach) if length > 3 * reach.sum() else 0.0)


def _excess(peak: Array, peak_width: float, valley: Array, valley_width: float) -> float:
    """The root of the likelihood ratio of two densities against one, from the rows' weights."""
    masses, widths = np.array([peak.sum(), valley.sum()]), np.array([peak_width, valley_width])
    if masses[1] / widths[1] >= DEPTH * masses[0] / widths[0]:
        return 0.0
    counts = masses * masses.sum() / (peak @ peak + valley @ valley)  # Kish's effective size
    expected = counts.sum() * widths / widths.sum()
    return math.sqrt(max(2 * counts @ np.log(np.maximum(counts, 1e-300) / expected), 0))
