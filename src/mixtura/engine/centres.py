"""The k-means model that suits a source, and what given centres say about its rows."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from mixtura.arrays import Array, Block, Cost, SparseRows, dense, read_only
from mixtura.models.base import State
from mixtura.models.kmeans import Centres, KMeansModel
from mixtura.models.screens import SAMPLE_ROWS, Screens, screens_pay
from mixtura.models.sparse_kmeans import SparseKMeansModel
from mixtura.sources.base import Source
from mixtura.sources.memory import MemorySource
from mixtura.sources.pool import ordered_map


def kmeans_model(
    source: Source, k: int = 0, passes: int = 100, near: Array | None = None
) -> KMeansModel:
    """For searches among k centres, over that many passes at most.

    `near` is points that are typical of the rows, which saves taking a sample.
    """
    n, d = source.shape
    if source.stored_per_row is not None:
        spread = functools.partial(ordered_map, n_threads=source.n_threads)
        return SparseKMeansModel(source.dtype, d, None, False, source.stored_per_row, spread)
    plain = KMeansModel(source.dtype, d, has_gaps=source.has_gaps)
    if not screens_pay(n, d, k, source.dtype.itemsize):
        return plain
    if near is None or source.has_gaps:
        sample = source.take(source.spread_indices(SAMPLE_ROWS)).X
    else:
        sample = near[:: 1 + len(near) // SAMPLE_ROWS].astype(source.dtype)
    if source.has_gaps:  # the screens pass on every row that has one
        if 2 * np.count_nonzero(complete := (sample == sample).all(axis=1)) < len(sample):
            return plain
        sample = sample[complete]
    screens = Screens.around(sample, n, k, passes if source.keeps_row_state else 1)
    return KMeansModel(source.dtype, d, screens, source.has_gaps)


def as_centres(means: Array) -> Centres:
    return Centres(np.array(means, np.float64, order="C"))


def nearest_centres(source: Source, means: Array) -> Array:
    """(n,) Each row's cluster."""
    return source.collect(*_labeller(source, means), np.int32)


def nearest_in_block(source: Source, means: Array) -> Callable[[Block], Array]:
    """What `nearest_centres` gives, for one block at a time."""
    fill, _ = _labeller(source, means)

    def nearest(block: Block) -> Array:
        fill(block, labels := np.empty(len(block.X), np.int32))
        return labels

    return nearest


def filled_from_centres(source: Source, means: Array) -> Array:
    """(n, d) The rows, in which each missing value is that of the nearest centre."""
    nearest = nearest_in_block(source, means)

    def fill(block: Block, out: Array) -> None:
        rows = dense(block.X)
        out[:] = np.where(np.isnan(rows), means[nearest(block)], rows)

    cost = kmeans_model(source).cost(len(means))
    return source.collect(fill, cost, np.result_type(source.dtype, means), source.shape[1])


def _labeller(source: Source, means: Array) -> tuple[Callable[[Block, Array], None], Cost]:
    model = kmeans_model(source, len(means), passes=1, near=means)
    return functools.partial(model.label, model.prepare(as_centres(means))), model.cost(len(means))


def centre_distances(source: Source, means: Array) -> Array:
    """(n, k) Each row's distance to each centre."""
    model, k = kmeans_model(source), len(means)
    fill = functools.partial(model.distances, np.array(means, source.dtype, order="C"))
    return source.collect(fill, model.cost(4 * k)._replace(least_rows=1), source.dtype, k)


def one_pass(source: Source, means: Array, weighted: bool = True) -> State:
    """The E-step on given centres, and the M-step from it. A weight of zero always counts."""
    model = kmeans_model(source, len(means), passes=1)
    prepared = model.prepare(as_centres(means))

    def summarize(block: Block) -> Any:
        weights = block.weights if weighted else read_only(np.sign(block.weights))
        return model.summarize(prepared, block._replace(weights=weights))

    return model.update(prepared, source.map_reduce(summarize, model.cost(len(means))))


def inertia(source: Source, means: Array) -> float:
    """The weighted sum of squared distances to the nearest centres."""
    return one_pass(source, means).objective


def group_means(source: MemorySource, labels: Array, anchors: Array) -> Array:
    """The mean of each group of rows. One without rows stays at its anchor."""
    from scipy.sparse import csr_array

    (X, _, _), k = source.whole, len(anchors)
    members = csr_array((source.whole.every_weight(), (labels, np.arange(len(X)))), (k, len(X)))
    if isinstance(X, SparseRows):
        sums = (members @ csr_array((X.data, X.indices, X.indptr), X.shape)).toarray()
        masses = members.sum(axis=1)[:, None]
    else:
        sums, masses = members @ np.nan_to_num(X), members @ (X == X)
    means = anchors.astype(np.float64)
    np.divide(sums, masses, out=means, where=masses > 0)
    return means
