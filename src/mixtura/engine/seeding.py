"""Starting centres."""

from collections.abc import Callable

import numpy as np

from mixtura.arrays import Array, Block, Cost, dense
from mixtura.sources.base import Source
from mixtura.sources.memory import held

from .centres import group_means
from .columns import filled
from .coreset import Sample, coreset
from .plus_plus import plus_plus_centres


def seeding_sample(source: Source, k: int, rng: np.random.Generator) -> Sample:
    return coreset(source, max(4096, 8 * k), k, rng)


def first_rows(source: Source, k: int, rng: np.random.Generator) -> Array:
    return _as_centres(source, np.arange(k))


def random_indices(source: Source, count: int, rng: np.random.Generator) -> Array:
    """Distinct rows, drawn in proportion to their weights."""
    n = source.shape[0]
    if source.total_weight == n == source.n_weighted_rows:
        return rng.choice(n, count, replace=False)
    # The smallest of exponential draws over the weights (Efraimidis and Spirakis 2006).
    weights = np.concatenate(list(source.map(Block.every_weight, Cost(0))))
    with np.errstate(divide="ignore"):
        return np.argsort(rng.exponential(size=n) / weights)[:count]


def random_rows(source: Source, k: int, rng: np.random.Generator) -> Array:
    return _as_centres(source, random_indices(source, k, rng))


def random_partition(source: Source, k: int, rng: np.random.Generator) -> Array:
    """The means of k random groups of equal size."""
    rows = source.take(rng.permutation(source.spread_indices(max(2**16, 4 * k))))
    labels = np.cumsum(rows.every_weight() > 0, dtype=np.int32) % k
    return group_means(held(source, *rows[:2]), labels, np.repeat(first_rows(source, 1, rng), k, 0))


def plus_plus(source: Source, k: int, rng: np.random.Generator) -> Array:
    return plus_plus_centres(seeding_sample(source, k, rng).source, k, rng)


def _as_centres(source: Source, rows: Array) -> Array:
    return dense(filled(source, source.take(rows).X))


STARTS: dict[str, Callable[[Source, int, np.random.Generator], Array]] = {
    "k-means++": plus_plus,
    "random": random_rows,
    "first": first_rows,
    "random-partition": random_partition,
}
