"""The per-cluster arithmetic of k-means: the M-step, and what one pass hands to the next."""

import numpy as np

from mixtura.arrays import Array

from .algebra import assign
from .jit import inline, kernel
from .vector import epsilon

# A tally has a line per cluster: the sums of w(x - c) by column; if the rows have gaps, the weight
# that is missing from each column; then these, from the end.
ROWS, MASS, SCATTER = -3, -2, -1

#: A running sum keeps the rounding error of its largest value, so it may fall only this far.
LEAST_OF_PEAK = 1e-4


@inline
def has_gaps(tally: Array, means: Array) -> bool:
    return bool(tally.shape[1] > means.shape[1] + 3)


@inline
def _observed_mass(tally: Array, means: Array, j: int, column: int) -> float:
    mass: float = tally[j, MASS]
    if has_gaps(tally, means):
        mass -= tally[j, means.shape[1] + column]
    return mass if mass > 1e-12 * tally[j, MASS] else 0.0


@kernel
def move_centres(tally: Array, means: Array, updated: Array) -> tuple[float, float, float, int]:
    """Fill `updated` with the clusters' means. An empty cluster keeps its centre.

    Give the inertia about the old centres and the new, the largest move as a share of its
    cluster's radius (0 for a move within rounding), and the number of empty clusters.
    """
    k, d = means.shape
    inertia = remaining = largest = 0.0
    empty = 0
    for j in range(k):
        scatter, occupied = max(tally[j, SCATTER], 0.0), tally[j, ROWS] > 0 and tally[j, MASS] > 0
        gain = real = 0.0
        for column in range(d):
            mass = _observed_mass(tally, means, j, column)
            step = tally[j, column] / mass if occupied & (mass > 0) else 0.0
            updated[j, column] = means[j, column] + step
            gain += mass * step * step
            real += mass * step**2 * (abs(step) > epsilon(means) * abs(means[j, column]))
        if not occupied:
            empty += 1
            continue
        inertia += scatter
        remaining += max(scatter - gain, 0.0)
        if real > 1e-24 * scatter:
            largest = max(largest, real / max(scatter, real))
    return inertia, remaining, np.sqrt(largest), empty


@kernel
def carry_over(
    tally: Array,
    old_means: Array,
    means: Array,
    old_centres: Array,
    centres: Array,
    peaks: Array,
    carried: Array,
    drift: Array,
) -> bool:
    """Restate a tally about new means, and find the slack that each cluster's rows lose.

    `peaks` tracks each cluster's largest scatter since it was counted afresh. Give False once one
    has fallen too far.
    """
    k, d = means.shape
    sound, largest, second = True, 0.0, 0.0
    for j in range(k):
        scatter, moved = tally[j, SCATTER], 0.0
        assign(carried[j], tally[j])
        for column in range(d):
            step = means[j, column] - old_means[j, column]
            carried[j, column] -= _observed_mass(tally, means, j, column) * step
            scatter -= step * (tally[j, column] + carried[j, column])
            moved += np.float64(centres[j, column] - old_centres[j, column]) ** 2
        carried[j, SCATTER], peaks[j] = scatter, max(peaks[j], tally[j, SCATTER], scatter)
        sound &= scatter >= LEAST_OF_PEAK * peaks[j]
        drift[j] = np.sqrt(moved) * (1 + 1e-5) + 1e-36
        largest, second = max(largest, drift[j]), max(second, min(largest, drift[j]))
    for j in range(k):
        drift[j] += second if drift[j] == largest else largest
    return sound


@kernel
def renumber(labels: Array, numbers: Array) -> None:
    for row in range(len(labels)):
        labels[row] = numbers[np.uint32(labels[row])]
