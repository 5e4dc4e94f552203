"""The rows of a source as directions, and what unit centres say about them."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from mixtura.arrays import Array, Block, Cost, read_only
from mixtura.models.base import recast
from mixtura.models.kmeans import KMeansModel
from mixtura.models.spherical import SparseSphericalModel, SphericalModel, lengths_of, unit_rows
from mixtura.sources.base import Result, Source
from mixtura.sources.memory import MemorySource, held

from .centres import as_centres, kmeans_model


class Directions(Source):
    """Another source's rows, scaled to unit length as each block is read."""

    def __init__(self, rows: Source) -> None:
        self._rows, self.shape, self.dtype = rows, rows.shape, rows.dtype
        self.n_threads = rows.n_threads
        weight, count = self.map_reduce(_weight_and_count, _cost(rows)).tolist()
        self.total_weight, self.n_weighted_rows = weight, int(count)

    def map(self, function: Callable[..., Result], cost: Cost, *per_row: Array) -> Iterator[Result]:
        return self._rows.map(functools.partial(_on_unit_rows, function), cost, *per_row)

    def map_reduce(self, function: Callable[..., Result], cost: Cost, *per_row: Array) -> Result:
        return self._rows.map_reduce(functools.partial(_on_unit_rows, function), cost, *per_row)

    def collect(
        self, fill: Callable[[Block, Array], object], cost: Cost, dtype: Any, *width: int
    ) -> Array:
        return self._rows.collect(functools.partial(_on_unit_rows, fill), cost, dtype, *width)

    def take(self, indices: Array) -> Block:
        return unit_rows(self._rows.take(indices))


def directions(source: Source) -> Source:
    """Rows in memory are scaled once, into a copy, unless they have unit length already."""
    if source.has_gaps:
        raise ValueError(
            'With metric="cosine", X may not have missing values (NaN): such a row has no '
            "direction. Fill them in, or drop those rows."
        )
    if not isinstance(source, MemorySource):
        return Directions(source)
    lengths = np.concatenate(list(source.map(lengths_of, _cost(source))))
    return held(source, *unit_rows(source.whole, lengths)[:2])


def spherical(model: KMeansModel, source: Source) -> KMeansModel:
    kind = SphericalModel if source.stored_per_row is None else SparseSphericalModel
    return recast(model, kind)


def nearest_directions(source: Source, means: Array) -> Array:
    """(n,) The unit centre with the largest cosine, for each row; 0 for a row of zeros."""
    rows, k = directions(source), len(means)
    model = spherical(kmeans_model(rows, k, passes=1), rows)
    # Centres that were rounded to float32 must not be scaled again: the fit used these very ones.
    prepared = KMeansModel.prepare(model, as_centres(means))
    return rows.collect(functools.partial(model.label, prepared), model.cost(k), np.int32)


def cosine_distances(source: Source, means: Array) -> Array:
    """(n, k) 1 - cosine; 1 for a row of zeros."""
    rows, k = directions(source), len(means)
    model, centres = kmeans_model(rows), np.array(means, source.dtype, order="C")

    def fill(block: Block, out: Array) -> None:
        model.distances(centres, block, out)
        out *= out / 2
        out[lengths_of(block) == 0] = 1

    return rows.collect(fill, model.cost(4 * k)._replace(least_rows=1), source.dtype, k)


def _on_unit_rows(function: Callable[..., Result], block: Block, *per_row: Array) -> Result:
    # Blocks with and without rows of zeros must be alike, since samples join them.
    return function(unit_rows(block._replace(weights=read_only(block.every_weight()))), *per_row)


def _weight_and_count(block: Block) -> Array:
    return np.array([block.weights.sum(), np.count_nonzero(block.weights)])


def _cost(source: Source) -> Cost:
    return Cost(2 + 0.2 * (source.stored_per_row or source.shape[1]))
