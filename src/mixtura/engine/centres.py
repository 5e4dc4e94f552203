"""The k-means model that suits a source, and what given centres say about its rows."""

import functools

import numpy as np

from mixtura.arrays import Array
from mixtura.models.kmeans import Centres, KMeansModel
from mixtura.models.screens import SAMPLE_ROWS, Screens, screens_pay
from mixtura.models.sparse_kmeans import SparseKMeansModel
from mixtura.sources.base import Source


def kmeans_model(source: Source, k: int = 0, repeated: bool = True) -> KMeansModel:
    """For searches among k centres, over several passes if `repeated`."""
    n, d = source.shape
    if source.stored_per_row is not None:
        return SparseKMeansModel(source.dtype, d, stored_per_row=source.stored_per_row)
    if not screens_pay(n, d, k, source.dtype.itemsize):
        return KMeansModel(source.dtype, d)
    sample = source.take(source.spread_indices(SAMPLE_ROWS)).X
    return KMeansModel(source.dtype, d, Screens.around(sample, repeated and source.keeps_row_state))


def as_centres(means: Array) -> Centres:
    return Centres(np.array(means, np.float64, order="C"))


def nearest_centres(source: Source, means: Array) -> Array:
    """(n,) Each row's cluster."""
    model = kmeans_model(source, len(means), repeated=False)
    fill = functools.partial(model.label, model.prepare(as_centres(means)))
    return source.collect(fill, model.cost(len(means)), np.int32)


def centre_distances(source: Source, means: Array) -> Array:
    """(n, k) Each row's distance to each centre."""
    model, k = kmeans_model(source), len(means)
    fill = functools.partial(model.distances, np.array(means, source.dtype, order="C"))
    return source.collect(fill, model.cost(4 * k)._replace(least_rows=1), source.dtype, k)


def inertia(source: Source, means: Array) -> float:
    """The weighted sum of squared distances to the nearest centres."""
    model = kmeans_model(source, len(means), repeated=False)
    prepared = model.prepare(as_centres(means))
    tally = source.map_reduce(functools.partial(model.summarize, prepared), model.cost(len(means)))
    return model.update(prepared, tally).objective
