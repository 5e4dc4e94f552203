"""Starting centres."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mixtura.arrays import UNWEIGHTED, Array, Block, Cost, dense
from mixtura.kernels.seeding import draw_rows
from mixtura.sources.base import Source
from mixtura.sources.memory import MemorySource, held

from .centres import group_means
from .columns import filled
from .coreset import Sample, coreset
from .plus_plus import plus_plus_centres


def seeding_sample(source: Source, k: int, rng: np.random.Generator) -> Sample:
    return coreset(source, max(4096, 8 * k), k, rng)


def rows_to_seed(source: Source, k: int, rng: np.random.Generator) -> Array:
    """For a user's own seeding: all the rows if they are in memory, and otherwise a sample."""
    rows = source if isinstance(source, MemorySource) else seeding_sample(source, k, rng).source
    X: Array = rows.whole.X
    return X


def first_rows(source: Source, k: int, rng: np.random.Generator) -> Array:
    return _as_centres(source, np.arange(k))


def random_indices(source: Source, count: int, rng: np.random.Generator) -> Array:
    """Distinct rows, drawn in proportion to their weights."""
    n = source.shape[0]
    if not len(source.take(np.arange(1)).weights):
        return rng.choice(n, count, replace=False)
    draw = functools.partial(_earliest, count, int(rng.integers(2**62)))
    return source.map_reduce(draw, Cost(30)).rows


@dataclass
class _Earliest:
    """The rows with the least exponential draws over their weights (Efraimidis, Spirakis 2006)."""

    count: int
    rows: Array
    times: Array

    def __post_init__(self) -> None:
        order = np.argsort(self.times, kind="stable")[: self.count]
        self.rows, self.times = self.rows[order], self.times[order]

    def __iadd__(self, other: "_Earliest") -> "_Earliest":
        rows, times = np.append(self.rows, other.rows), np.append(self.times, other.times)
        return _Earliest(self.count, rows, times)


def _earliest(count: int, seed: int, block: Block) -> _Earliest:
    n = len(block.X)
    rows, luck = np.empty(n, np.intp), np.empty(n)
    draw_rows(np.zeros(n), UNWEIGHTED, seed + block.start, 1.0, 0.0, rows, luck)
    with np.errstate(divide="ignore", over="ignore"):
        return _Earliest(count, rows + block.start, -np.log(luck) / block.every_weight())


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
