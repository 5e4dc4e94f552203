"""Starting mixtures. Each comes from a partition of the rows, through an M-step."""

from dataclasses import replace

import numpy as np

from mixtura.arrays import Array, Block
from mixtura.models.covariance import STRUCTURES
from mixtura.models.gaussian import GaussianModel, Gaussians, gaussians
from mixtura.sources.base import Source
from mixtura.sources.memory import MemorySource

from .centres import nearest_centres
from .kmeans import KMeansPlan
from .seeding import STARTS, weights_of


def from_partition(
    model: GaussianModel, source: Source, labels: Array, k: int, anchors: Array | None = None
) -> Gaussians:
    """The M-step from labels. `anchors` are points near the groups' means, if any are known."""
    if anchors is None:
        anywhere = np.repeat(source.take(np.array([0])).X, k, axis=0)
        diagonal = replace(model, structure=STRUCTURES["VVI"])
        anchors = from_partition(diagonal, source, labels, k, anywhere).means
    prepared = model.prepare(_placeholders(model, anchors))

    def summarize(block: Block, known: Array) -> object:
        return model.summarize(prepared, block, known=known)

    statistics = source.map_reduce(summarize, model.cost(k), np.array(labels, np.int32))
    state = model.update(prepared, statistics)  # type: ignore[arg-type]
    repaired = model.repair(state, iter, 0) if state.failed else None  # type: ignore[arg-type]
    mixture: Gaussians = repaired or state.successor
    return mixture


def from_centres(model: GaussianModel, source: Source, means: Array) -> Gaussians:
    """The M-step from giving each row to its nearest centre."""
    return from_partition(model, source, nearest_centres(source, means), len(means), means)


def _placeholders(model: GaussianModel, means: Array) -> Gaussians:
    """Components at `means` under which every row has a finite density."""
    k, d = means.shape
    variances = np.ones((k, d))
    covariances = variances[:, None] * np.eye(d) if model.structure.full else variances
    return gaussians(np.full(k, 1 / k), np.array(means, np.float64, order="C"), covariances)


def standardized(source: MemorySource) -> MemorySource:
    """A sample with each column at mean 0 and variance 1, so that starts ignore the units."""
    X, weights = source.whole.X, weights_of(source.whole) / source.total_weight
    centred = X - np.einsum("i,ij->j", weights, X)
    spread = np.sqrt(np.einsum("i,ij,ij->j", weights, centred, centred))
    spread[spread <= 1e-14 * abs(X[0])] = np.inf
    return MemorySource(centred / spread, source.whole.weights, source.n_threads)


def named_start(
    model: GaussianModel, source: Source, k: int, name: str, rng: np.random.Generator
) -> Gaussians:
    """One start by a value of `init_params`."""
    if name == "random":
        return from_partition(model, source, rng.permutation(np.arange(source.shape[0]) % k), k)
    if name == "kmeans":
        return from_centres(model, source, KMeansPlan(k, search=0).fit(source, rng).means)
    seeding = STARTS["random" if name == "random_from_data" else name]
    return from_centres(model, source, seeding(source, k, rng))
