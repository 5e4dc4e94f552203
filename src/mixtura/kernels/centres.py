"""The per-cluster arithmetic of k-means: the M-step, and what one pass hands to the next."""

import numpy as np

from mixtura.arrays import Array

from .jit import kernel
from .vector import epsilon

# A tally has a line per cluster: the sums of w(x - c) by column, then these, from the end.
ROWS, MASS, SCATTER = -3, -2, -1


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
        mass, scatter = tally[j, MASS], max(tally[j, SCATTER], 0.0)
        share = 1 / mass if tally[j, ROWS] > 0 and mass > 0 else 0.0
        moved = real = 0.0
        for column in range(d):
            step = tally[j, column] * share
            updated[j, column] = means[j, column] + step
            moved += step * step
            real += step * step if abs(step) > epsilon(means) * abs(means[j, column]) else 0.0
        if share == 0:
            empty += 1
            continue
        inertia += scatter
        remaining += max(scatter - mass * moved, 0.0)
        if mass * real > 1e-24 * scatter:
            largest = max(largest, mass * real / max(scatter, mass * real))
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

    `peaks` tracks each cluster's largest scatter since it was counted afresh. A running sum
    keeps the rounding error of its largest value, so give False once one has fallen too far.
    """
    k, d = means.shape
    sound, largest, second = True, 0.0, 0.0
    for j in range(k):
        mass, scatter, moved = tally[j, MASS], tally[j, SCATTER], 0.0
        peaks[j] = max(peaks[j], scatter)
        for column in range(d):
            step = means[j, column] - old_means[j, column]
            carried[j, column] = tally[j, column] - mass * step
            scatter -= step * (tally[j, column] + carried[j, column])
            moved += np.float64(centres[j, column] - old_centres[j, column]) ** 2
        carried[j, ROWS], carried[j, MASS], carried[j, SCATTER] = tally[j, ROWS], mass, scatter
        sound &= scatter >= 1e-4 * peaks[j]
        drift[j] = np.sqrt(moved) * (1 + 1e-5)
        largest, second = max(largest, drift[j]), max(second, min(largest, drift[j]))
    for j in range(k):
        drift[j] += second if drift[j] == largest else largest
    return sound


@kernel
def pack_screen(
    centres: Array, origin: Array, scale: float, packed: Array, half_norms: Array
) -> None:
    """Fill the arrays of a `FloatScreen`."""
    k, d = centres.shape
    for j in range(len(packed)):
        norm = 0.0 if j < k else np.inf
        for column in range(d):
            packed[j, column] = (centres[j, column] - origin[column]) * scale if j < k else 0
            norm += np.float64(packed[j, column]) ** 2
        half_norms[j] = norm / 2
