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
    so far. Rows are drawn by weight times `closest`. Give the trial and its potential.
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


@kernel
def draw_rows(
    errors: Array, weights: Array, seed: int, base: float, slope: float, picks: Array, luck: Array
) -> int:
    """List the rows whose luck is below weight x (base + slope x error), and count them.

    Luck is uniform, from SplitMix64 (Steele, Lea and Flood 2014) at `seed + row`.
    """
    for row in range(len(errors)):
        z = np.uint64(seed + row) * np.uint64(0x9E3779B97F4A7C15)
        z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        luck[row] = np.int64(z >> np.uint64(11)) * 2.0**-53
    count = 0
    for row in range(len(errors)):
        if luck[row] < (weights[row] if len(weights) else 1.0) * (base + slope * errors[row]):
            picks[count], luck[count] = row, luck[row]
            count += 1
    return count


@kernel
def draw_members(
    errors: Array, weights: Array, labels: Array, targets: Array, picks: Array
) -> None:
    """For each cluster, pick the row at which its running weighted error passes its target."""
    for row in range(len(errors)):
        j = np.uint32(labels[row])
        error = errors[row] * (weights[row] if len(weights) else 1.0)
        picks[j] = row if targets[j] >= 0 and error > 0 else picks[j]
        targets[j] -= error
