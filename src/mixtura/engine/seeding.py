"""Starting centres."""

import functools
import math
from collections.abc import Callable, Iterator

import numpy as np

from mixtura.arrays import Array, Block, Cost, dense
from mixtura.kernels.seeding import choose_and_draw
from mixtura.models.kmeans import Centres
from mixtura.sources.base import Source
from mixtura.sources.memory import MemorySource

from .centres import kmeans_model


def first_rows(source: Source, k: int, rng: np.random.Generator) -> Array:
    return dense(source.take(np.arange(k)).X)


def random_rows(source: Source, k: int, rng: np.random.Generator) -> Array:
    """Distinct rows, drawn in proportion to their weights."""
    n = source.shape[0]
    if source.total_weight == n == source.n_weighted_rows:
        return dense(source.take(rng.choice(n, k, replace=False)).X)
    # The k smallest of exponential draws over the weights (Efraimidis and Spirakis 2006).
    weights = np.concatenate(list(source.map(weights_of, Cost(0))))
    with np.errstate(divide="ignore"):
        return dense(source.take(np.argsort(rng.exponential(size=n) / weights)[:k]).X)


def random_partition(source: Source, k: int, rng: np.random.Generator) -> Array:
    """The means of k random groups of equal size."""
    rows = source.take(rng.permutation(source.spread_indices(max(2**16, 4 * k))))
    if len(rows.weights):
        rows = rows.take(np.argsort(rows.weights == 0, kind="stable"))
    groups = (rows.take(np.arange(j, len(rows.X), k)) for j in range(k))
    return np.array([np.average(dense(group.X), 0, weights_of(group) + 1e-300) for group in groups])


def plus_plus(source: Source, k: int, rng: np.random.Generator) -> Array:
    sample, _ = coreset(source, k, rng)
    return dense(sample.take(plus_plus_rows(sample, k, rng)).X)


STARTS: dict[str, Callable[[Source, int, np.random.Generator], Array]] = {
    "k-means++": plus_plus,
    "random": random_rows,
    "first": first_rows,
    "random-partition": random_partition,
}


def weights_of(block: Block) -> Array:
    return block.weights if len(block.weights) else np.ones(len(block.X))


def plus_plus_rows(
    source: MemorySource, k: int, rng: np.random.Generator, trials: int | None = None
) -> Array:
    """Greedy k-means++: each centre is the best of a few rows, drawn by weighted squared distance."""
    trials = trials or 2 + int(math.log(k))
    model, (X, _) = kmeans_model(source), source.whole
    cost = Cost(model.cost(trials).nanoseconds)

    def distances(rows: Array) -> Array:
        parts = list(
            source.map(functools.partial(model.squared_distances_by_centre, dense(X[rows])), cost)
        )
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    weights, uniforms = weights_of(source.whole), rng.random((k + 1, trials))
    running = np.cumsum(weights)
    drawn = np.full(trials, np.searchsorted(running, uniforms[k, 0] * running[-1], "right"))
    found = distances(drawn[:1])
    closest, shares = found[0].copy(), (weights / running[-1]).astype(found.dtype)
    chosen = np.empty(k, np.intp)
    for j in range(k):
        tried = drawn.copy()
        best, potential = choose_and_draw(found, shares, closest, uniforms[j], drawn)
        chosen[j] = tried[best]
        if potential == 0:  # no other distinct row is left
            chosen[j:] = chosen[j]
            break
        if j + 1 < k:
            found = distances(drawn)
    return chosen


def coreset(
    source: Source, k: int, rng: np.random.Generator, size: int = 0
) -> tuple[MemorySource, Array | None]:
    """A weighted sample that stands for the rows in any clustering, and its rows' numbers.

    Small data stands for itself. Otherwise rows are drawn by their sensitivity to a rough
    clustering (Bachem, Lucic and Krause 2017), so a rare, distant group is always in the sample.
    """
    n, size = source.shape[0], max(size, 4096, 8 * k)
    if n <= 3 * size:
        if isinstance(source, MemorySource):
            return source, None
        return MemorySource(*source.take(np.arange(n)), source.n_threads), None

    X, weights = source.take(source.spread_indices(max(1024, 2 * k)))
    pilot = MemorySource(X, weights if weights.any() else None, source.n_threads)
    rough = dense(X[plus_plus_rows(pilot, min(k, 64), rng, trials=1)])
    model = kmeans_model(source, len(rough), repeated=False)
    prepared, cost = model.prepare(Centres(rough.astype(np.float64))), model.cost(len(rough))

    def measure(block: Block) -> tuple[Array, Array]:
        labels = np.empty(len(block.X), np.int32)
        model.label(prepared, block, labels)
        return weights_of(block), model.errors(prepared, block, labels)

    rows, shares = _draw(source.map(measure, cost), size, rng)
    return MemorySource(source.take(rows).X, shares, source.n_threads), rows


def _draw(
    measured: Iterator[tuple[Array, Array]], size: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Keep about `size` rows, half by weight and half by weighted error, and reweight them.

    Each block is thinned as it comes, at the rates that the totals so far imply. Those only
    fall, so thinning again at the final rates is the same as one draw at the end.
    """
    kept, start, mass, error = [], 0, 0.0, 0.0

    def chance(weights: Array, errors: Array) -> Array:
        rate: Array = weights * (errors * (size / 2 / (error or 1)) + size / 2 / (mass or 1))
        return rate

    for weights, errors in measured:
        mass, error = mass + weights.sum(), error + float(np.einsum("i,i", weights, errors))
        uniforms = rng.random(len(weights))
        picks = np.flatnonzero(uniforms < chance(weights, errors))
        kept.append((picks + start, weights[picks], errors[picks], uniforms[picks]))
        start += len(weights)
    rows, weights, errors, uniforms = map(np.concatenate, zip(*kept, strict=True))
    chances = np.minimum(chance(weights, errors), 1)
    picks = uniforms < chances
    return rows[picks], weights[picks] / chances[picks]
