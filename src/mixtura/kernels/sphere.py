"""Rows and centres on the unit sphere, for cosine k-means."""

import math

import numpy as np

from mixtura.arrays import Array

from .centres import MASS, SCATTER
from .jit import inline, kernel
from .vector import epsilon


@inline
def _length(values: Array) -> float:
    squares = 0.0
    for i in range(len(values)):
        squares += np.float64(values[i]) ** 2
    if squares > 1e-280:
        return math.sqrt(squares)
    for i in range(len(values)):  # the squares may have underflowed
        squares = math.hypot(squares if i else 0.0, values[i])
    return squares


@kernel
def row_lengths(values: Array, starts: Array, lengths: Array) -> None:
    """Fill `lengths` for the rows that begin at `starts`. One within rounding of 1 is exactly 1."""
    for row in range(len(lengths)):
        length = _length(values[starts[row] : starts[row + 1]])
        lengths[row] = 1.0 if abs(length - 1) < 8 * epsilon(values) else length


@kernel
def divide_rows(values: Array, starts: Array, lengths: Array, out: Array) -> None:
    for row in range(len(lengths)):
        source, target = values[starts[row] : starts[row + 1]], out[starts[row] : starts[row + 1]]
        length = lengths[row] or 1.0
        for i in range(len(source)):
            target[i] = source[i] / length


@kernel
def project_centres(tally: Array, old: Array, means: Array) -> tuple[float, float]:
    """Scale `means` to unit length. One with no direction keeps its old centre.

    Give the inertia that this adds, and the largest move as a share of its cluster's radius.
    """
    added = largest = 0.0
    for j in range(len(means)):
        mean, centre, mass = means[j], old[j], max(tally[j, MASS], 0.0)
        length, moved = _length(mean), 0.0
        scale = 1 / length if length > 1e-12 else 0.0
        for column in range(len(mean)):
            mean[column] = mean[column] * scale if scale else centre[column]
            moved += (mean[column] - centre[column]) ** 2
        added += mass * (1 - length) ** 2
        if moved * length**2 > 1e-26:
            largest = max(largest, mass * moved / max(tally[j, SCATTER], mass * moved, 1e-300))
    return added, math.sqrt(largest)
