"""How good a k-means clustering is."""

import math
from collections.abc import Sequence

import numpy as np

from mixtura.arrays import Array
from mixtura.engine.centres import centre_distances, nearest_centres
from mixtura.engine.columns import filled
from mixtura.engine.coreset import coreset
from mixtura.engine.densities import weight_of_a_row
from mixtura.engine.kmeans import KMeansFit, KMeansPlan
from mixtura.engine.seeding import random_indices
from mixtura.sources.base import Source
from mixtura.sources.memory import MemorySource
from mixtura.sources.pool import ordered_map

#: The size of the samples that silhouettes and gaps are taken on.
SAMPLE_ROWS = 1400

#: Data sets without groups that the gap statistic compares with.
REFERENCES = 8


def silhouette_widths(distances: Array, labels: Array, weights: Array) -> Array:
    """From the distances between all rows. A row that is alone in its cluster has the width 0."""
    rows = np.arange(len(labels))
    members = (labels[:, None] == np.arange(labels.max() + 1)) * weights[:, None]
    sums, masses = distances @ members, members.sum(axis=0)
    companions = masses[labels] - np.minimum(weights, 1)
    within = sums[rows, labels] / np.maximum(companions, 1e-300)
    averages = np.where(masses > 0, sums / np.maximum(masses, 1e-300), np.inf)
    averages[rows, labels] = np.inf
    between = averages.min(axis=1)
    defined = (companions > 0) & np.isfinite(between) & (between > 0)
    widths = np.zeros(len(rows))
    np.divide(between - within, np.maximum(between, within), out=widths, where=defined)
    return widths


class Silhouettes:
    """Silhouette widths (Rousseeuw 1987), within a weighted sample if the rows are many."""

    def __init__(self, source: Source, rng: np.random.Generator) -> None:
        sample = coreset(source, SAMPLE_ROWS, 16, rng).source
        self._weights = sample.whole.every_weight() / weight_of_a_row(source)
        self.rows = MemorySource(filled(source, sample.whole.X), None, source.n_threads)
        self._distances = centre_distances(self.rows, self.rows.whole.X)

    def widths(self, means: Array) -> tuple[Array, Array]:
        """The sample's labels and widths."""
        labels = nearest_centres(self.rows, means)
        return labels, silhouette_widths(self._distances, labels, self._weights)

    def mean(self, means: Array) -> float:
        return float(np.average(self.widths(means)[1], weights=self._weights))


def calinski_harabasz(fit: KMeansFit, n: float) -> float:
    """The variance between the clusters over that within them. Higher is better."""
    k, within = len(fit.means), float(fit.within.sum())
    return (fit.total - within) / within * (max(n, k + 1) - k) / (k - 1) if within else math.inf


def davies_bouldin(fit: KMeansFit, source: MemorySource) -> float:
    """The mean of each cluster's worst ratio of two radii to their distance. Lower is better."""
    X, weights, k = source.whole.X, source.whole.every_weight(), len(fit.means)
    distances = np.sqrt(np.nansum(np.square(X - fit.means[fit.labels], dtype=np.float64), axis=1))
    radii = np.bincount(fit.labels, weights * distances, k) / np.bincount(fit.labels, weights, k)
    apart = centre_distances(MemorySource(fit.means), fit.means)
    np.fill_diagonal(apart, np.inf)
    return float(((radii + radii[:, None]) / apart).max(axis=1).mean())


def gap_statistic(source: Source, ks: Sequence[int], seed: int) -> tuple[Array, Array]:
    """How far the log inertia is below that of uniform rows in the same box, and its error.

    The box lies along the principal axes (Tibshirani, Walther and Hastie 2001).
    """
    count = min(SAMPLE_ROWS, source.n_weighted_rows)
    block = source.take(np.sort(random_indices(source, count, np.random.default_rng(seed))))
    # A part of the rows has been drawn by their weights, and the whole of them still needs them.
    weights = (
        block.weights / block.weights.mean()
        if count < SAMPLE_ROWS and block.weights.any()
        else None
    )
    X = filled(source, block.X).astype(np.float64)
    X -= X.mean(axis=0)
    left, lengths, _ = np.linalg.svd(X, full_matrices=False)
    sides = np.ptp(left * lengths, axis=0)

    def log_inertias(reference: int) -> Array:
        rng = np.random.default_rng([seed, 0, reference])
        rows = MemorySource(rng.random(left.shape) * sides if reference else X, weights)
        plans = (KMeansPlan(min(k, len(X)), search=0.25, tol=1e-3) for k in ks)
        least = 1e-30 * float(sides @ sides) + 1e-300
        return np.array([math.log(plan.fit(rows, rng).within.sum() + least) for plan in plans])

    own, *uniform = ordered_map(log_inertias, range(1 + REFERENCES), source.n_threads)
    return np.mean(uniform, axis=0) - own, np.std(uniform, axis=0) * math.sqrt(1 + 1 / REFERENCES)
