"""A weighted sample that stands for all the rows in any clustering.

Half of it is drawn by weight and half by squared distance to a rough clustering (Bachem, Lucic and
Krause 2017), so a rare, distant group is in the sample. A row's luck depends on its number alone,
so the sample is the same however the rows are cut into blocks.
"""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from mixtura.arrays import Array, Block, SparseRows
from mixtura.kernels.centres import MASS, ROWS, SCATTER
from mixtura.kernels.seeding import draw_rows
from mixtura.models.kmeans import KMeansModel
from mixtura.sources.base import Source
from mixtura.sources.memory import MemorySource, held

from .centres import kmeans_model, one_pass
from .columns import Scales
from .plus_plus import plus_plus_centres


class Sample(NamedTuple):
    source: MemorySource
    rows: Array | None  # their numbers; None if they are all the rows


def coreset(
    source: Source,
    size: int,
    k: int,
    rng: np.random.Generator,
    scales: Scales | None = None,
) -> Sample:
    """About `size` rows, or all of them up to twice that. Distances are taken after `scales`."""
    n = source.shape[0]
    if source.n_weighted_rows <= 2 * size and n <= 8 * size:
        whole = source if isinstance(source, MemorySource) else None
        return Sample(whole or held(source, *source.take(np.arange(n))[:2]), None)

    block = source.take(source.spread_indices(1024))
    block = scales.apply(block) if scales else block
    weights = block.weights if block.weights.any() else None
    pilot = held(source, block.X, weights)
    pilot.has_gaps &= not scales
    rough = _rough_clustering(pilot, min(k, 32), rng)
    typical = np.median(rough.errors(block)) * source.total_weight
    rates = _Rates(size / 2, source.total_weight, float(typical), int(rng.integers(2**62)))
    draw = functools.partial(_draw, rough, scales, rates)
    drawn = source.map_reduce(draw, rough.model.cost(len(rough.bonuses) + 8))
    rows, weights, chances, X = drawn.survivors()
    X = X if X is not None else source.take(rows).X
    return Sample(held(source, X, weights / np.minimum(chances, 1)), rows)


class _Rates(NamedTuple):
    each_way: float  # the rows to draw in each of the two ways
    total_weight: float
    least_error: float  # the total error is taken to be at least this
    seed: int

    def given(self, error: float) -> tuple[float, float]:
        """A row's chance is its weight times (the first + the second times its error)."""
        return self.each_way / self.total_weight, self.each_way / (
            max(error, self.least_error) or 1
        )


@dataclass
class _Draw:
    """The rows drawn at the rates that `error` implies. More error only lowers those rates."""

    rates: _Rates
    error: float
    parts: list[list[Any]]  # of each block: numbers, weights, errors, luck, and dense rows

    def __iadd__(self, other: Self) -> Self:
        self.error += other.error
        self.parts += other.parts
        if sum(len(part[0]) for part in self.parts) > 8 * self.rates.each_way:
            self._thin()
        return self

    def survivors(self) -> tuple[Array, Array, Array, Array | None]:
        chances = self._thin()
        rows, weights, _, _, *X = self.parts[0]
        return rows, weights, chances, X[0] if X else None

    def _thin(self) -> Array:
        joined = [np.concatenate(arrays) for arrays in zip(*self.parts, strict=True)]
        base, slope = self.rates.given(self.error)
        chances: Array = joined[1] * (base + slope * joined[2])
        kept = joined[3] < chances
        self.parts = [[array[kept] for array in joined]]
        return chances[kept]


class _Rough(NamedTuple):
    model: KMeansModel
    prepared: Any
    bonuses: Array  # added to the errors of each cluster's rows, so that a small one is drawn too

    def errors(self, block: Block) -> Array:
        labels = np.empty(len(block.X), np.int32)
        self.model.label(self.prepared, block, labels)
        errors = self.model.errors(self.prepared, block, labels)
        errors += self.bonuses.take(labels)
        return errors


def _rough_clustering(pilot: MemorySource, k: int, rng: np.random.Generator) -> _Rough:
    means = plus_plus_centres(pilot, k, rng, trials=1)
    # A row or two do not tell a group's size. Without a centre, it is drawn for being distant.
    counts = one_pass(pilot, means).statistics[:, ROWS]
    state = one_pass(pilot, means[counts >= min(3, counts.max())])
    masses, scatters = state.statistics[:, MASS], state.statistics[:, SCATTER]
    typical = np.median(scatters / masses) or state.objective / pilot.total_weight or 1
    bonuses = typical * (masses.mean() / masses - 1).clip(0) / 2
    return _Rough(kmeans_model(pilot, len(masses), passes=1), state.prepared, bonuses)


def _draw(rough: _Rough, scales: Scales | None, rates: _Rates, block: Block) -> _Draw:
    errors = rough.errors(scales.apply(block) if scales else block)
    error = float(np.einsum("i,i", errors, block.weights) if len(block.weights) else errors.sum())
    picks, luck = np.empty(len(errors), np.intp), np.empty(len(errors))
    count = draw_rows(
        errors, block.weights, rates.seed + block.start, *rates.given(error), picks, luck
    )
    picks, taken = picks[:count], block.take(picks[:count])
    part = [picks + block.start, taken.every_weight(), errors[picks], luck[:count].copy()]
    return _Draw(rates, error, [part if isinstance(block.X, SparseRows) else [*part, taken.X]])
