"""The choices of greedy k-means++ (Arthur and Vassilvitskii 2007)."""

import numpy as np

from mixtura.arrays import Array

from .jit import inline, kernel
from .vector import Vector, load_some, minimum, store_some, total, wide, zeros


@inline
def _weighted(distances: Vector, weights: Array, start: int) -> Vector:
    return distances * load_some(distances, weights, start, len(weights) - start)


@kernel
def choose_and_draw(
    trials: Array, weights: Array, closest: Array, uniforms: Array, drawn: Array
) -> tuple[int, float]:
    """Take the trial centre that lowers the potential most, and draw the next trial rows.

    `trials[t]` holds every row's squared distance to trial t, and `closest` that to the centres
    so far. Rows are drawn in proportion to weight times `closest`. Give the trial and its potential.
    """
    n, zero = len(closest), wide(closest)
    best, potential = 0, np.inf
    for trial in range(len(trials)):
        sums = zero
        for start in range(0, n, zero.lanes):
            new = load_some(zero, trials, (trial, start), n - start)
            sums += _weighted(
                minimum(new, load_some(zero, closest, start, n - start)), weights, start
            )
        if total(sums) < potential:
            best, potential = trial, total(sums)

    running = zeros(closest, (n + zero.lanes - 1) // zero.lanes + 1)
    for piece in range(len(running) - 1):
        start = piece * zero.lanes
        new = load_some(zero, trials, (best, start), n - start)
        nearer = minimum(new, load_some(zero, closest, start, n - start))
        store_some(closest, start, nearer, n - start)
        running[piece + 1] = running[piece] + total(_weighted(nearer, weights, start))

    for trial in range(len(drawn)):
        target = uniforms[trial] * running[-1]
        low, high = 0, len(running) - 1
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if running[middle] <= target else (low, middle)
        target -= running[low]
        for row in range(low * zero.lanes, min(high * zero.lanes, n)):
            share = weights[row] * closest[row]
            if share > 0 and target >= 0:
                drawn[trial] = row
            target -= share
    return best, potential
