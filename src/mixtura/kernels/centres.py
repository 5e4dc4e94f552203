"""The per-cluster arithmetic of k-means: the M-step, and what one pass hands to the next."""

import numpy as np

from mixtura.arrays import Array

from .algebra import assign
from .jit import inline, kernel
from .vector import Vector, epsilon, load_some, narrow, splat, store_some, total, where

# A tally has a line per cluster: the sums of w(x - c) by column; if the rows have gaps, the weight
# that is missing from each column; then these, from the end.
ROWS, MASS, SCATTER = -3, -2, -1

#: A running sum keeps the rounding error of its largest value, so it may fall only this far.
LEAST_OF_PEAK = 1e-4


@inline
def has_gaps(tally: Array, means: Array) -> bool:
    return bool(tally.shape[1] > means.shape[1] + 3)


@inline
def _observed_mass(like: Vector, tally: Array, means: Array, j: int, column: int) -> Vector:
    d, mass = means.shape[1], splat(like, tally[j, MASS])
    if has_gaps(tally, means):
        mass -= load_some(like, tally, (j, d + column), d - column)
    return where(mass > 1e-12 * tally[j, MASS], mass, 0)


@kernel
def move_centres(tally: Array, means: Array, updated: Array) -> tuple[float, float, float, int]:
    """Fill `updated` with the clusters' means. An empty cluster keeps its centre.

    Give the inertia about the old centres and the new, the largest move as a share of its
    cluster's radius (0 for a move within rounding), and the number of empty clusters.
    """
    (k, d), zero = means.shape, narrow(means)
    inertia = remaining = largest = 0.0
    empty = 0
    for j in range(k):
        if not (tally[j, ROWS] > 0 and tally[j, MASS] > 0):
            assign(updated[j], means[j])
            empty += 1
            continue
        gains = reals = zero
        for column in range(0, d, zero.lanes):
            mass, rest = _observed_mass(zero, tally, means, j, column), d - column
            step = where(mass > 0, load_some(zero, tally, (j, column), rest) / mass, 0)
            mean = load_some(zero, means, (j, column), rest)
            store_some(updated, (j, column), mean + step, rest)
            gain, noise = mass * step * step, mean * epsilon(means)
            gains += gain
            reals += where(step * step > noise * noise, gain, 0)
        scatter, real = max(tally[j, SCATTER], 0.0), total(reals)
        inertia += scatter
        remaining += max(scatter - total(gains), 0.0)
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
    travelled: Array,
    carried: Array,
    drift: Array,
) -> bool:
    """Restate a tally about new means, and find the slack that each cluster's rows lose.

    Each centre's move is added to `travelled`. `peaks` tracks each cluster's largest scatter since
    it was counted afresh. Give False once one has fallen too far.
    """
    (k, d), zero = means.shape, narrow(means)
    sound, largest, second = True, 0.0, 0.0
    for j in range(k):
        gains = moved = zero
        for column in range(0, d, zero.lanes):
            at, rest = (j, column), d - column
            step = load_some(zero, means, at, rest) - load_some(zero, old_means, at, rest)
            old = load_some(zero, tally, at, rest)
            new = old - _observed_mass(zero, tally, means, j, column) * step
            store_some(carried, at, new, rest)
            gains += step * (old + new)
            step = load_some(zero, centres, at, rest) - load_some(zero, old_centres, at, rest)
            moved += step * step
        for column in range(d, tally.shape[1]):
            carried[j, column] = tally[j, column]
        scatter, move = tally[j, SCATTER] - total(gains), np.sqrt(total(moved)) * (1 + 1e-5)
        carried[j, SCATTER], peaks[j] = scatter, max(peaks[j], tally[j, SCATTER], scatter)
        sound &= scatter >= LEAST_OF_PEAK * peaks[j]
        drift[j], travelled[j] = move + 1e-36, travelled[j] + move
        largest, second = max(largest, drift[j]), max(second, min(largest, drift[j]))
    for j in range(k):
        drift[j] += second if drift[j] == largest else largest
    return sound


@kernel
def split_squares(tally: Array, means: Array, masses: Array, within: Array) -> float:
    """Fill in each cluster's mass and sum of squares, and give the sum between the `means`."""
    (k, d), zero, heaviest, between = means.shape, narrow(means), 0, 0.0
    for j in range(k):
        masses[j] = tally[j, MASS] if tally[j, ROWS] > 0 else 0.0
        within[j] = max(tally[j, SCATTER], 0.0) if masses[j] > 0 else 0.0
        heaviest = j if masses[j] > masses[heaviest] else heaviest
    for column in range(0, d, zero.lanes):
        middle = load_some(zero, means, (heaviest, column), d - column)
        shift = zero
        for _ in range(2):  # the first round finds the mean of all rows
            whole = sums = squares = zero
            for j in range(k):
                mass = _observed_mass(zero, tally, means, j, column) * (
                    1.0 if masses[j] > 0 else 0.0
                )
                offset = load_some(zero, means, (j, column), d - column) - middle - shift
                whole, sums, squares = (
                    whole + mass,
                    sums + mass * offset,
                    squares + mass * offset * offset,
                )
            shift = sums / (whole + 1e-300)
        between += total(squares)
    return between


@kernel
def renumber(labels: Array, numbers: Array) -> None:
    for row in range(len(labels)):
        labels[row] = numbers[np.uint32(labels[row])]
