"""Greedy k-means++ (Arthur and Vassilvitskii 2007), on rows in memory."""

import functools
import math

import numpy as np

from mixtura.arrays import Array, Cost, dense
from mixtura.kernels.seeding import choose_and_draw
from mixtura.sources.memory import MemorySource

from .centres import kmeans_model
from .columns import filled


def plus_plus_centres(
    source: MemorySource, k: int, rng: np.random.Generator, trials: int | None = None
) -> Array:
    return dense(filled(source, source.take(plus_plus_rows(source, k, rng, trials)).X))


def plus_plus_rows(
    source: MemorySource, k: int, rng: np.random.Generator, trials: int | None = None
) -> Array:
    """Each centre is the best of a few rows, drawn by weighted squared distance."""
    trials = trials or 2 + int(math.log(k))
    model, X = kmeans_model(source), filled(source, source.whole.X)
    cost = Cost(model.cost(trials).nanoseconds)

    def distances(rows: Array) -> Array:
        measure = functools.partial(model.squared_distances_by_centre, dense(X[rows]))
        parts = list(source.map(measure, cost))
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    weights, uniforms = source.whole.every_weight(), rng.random((k + 1, trials))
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
