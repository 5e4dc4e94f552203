"""Categorical columns in a mixture: independent within each component, as in latent classes.

A row holds a variable's code after its measurements, or NaN where the value is missing.
"""

import math

import numpy as np

from mixtura.arrays import Array

from .algebra import add_multiple
from .jit import inline, stage
from .table import Space
from .vector import zeros


@stage
def log_probabilities(table: Array, space: Space, width: int) -> Array:
    """(levels, width) for the components and then the noise, to which all levels are alike."""
    starts = space.level_starts
    logs: Array = zeros(table, (starts[-1] - starts[0], width))
    for variable in range(len(starts) - 1):
        even = 1 / (starts[variable + 1] - starts[variable])
        for level in range(starts[variable], starts[variable + 1]):
            for j in range(width):
                logs[level - starts[0], j] = math.log(table[j, level] if j < len(table) else even)
    return logs


@inline
def _level(X: Array, row: int, variable: int, space: Space) -> int:
    """Counted over all the variables; -1 if it is missing."""
    code, starts = X[row, space.d + variable], space.level_starts
    known = 0 <= code < starts[variable + 1] - starts[variable]
    return starts[variable] - starts[0] + np.int64(code) if known else -1


@stage
def add_log_probabilities(X: Array, logs: Array, space: Space, offsets: Array) -> None:
    for row in range(len(X)):
        for variable in range(len(space.level_starts) - 1):
            level = _level(X, row, variable, space)
            if level >= 0:
                add_multiple(offsets[row], 1.0, logs[level])


@stage
def count_levels(X: Array, responsibilities: Array, space: Space, moments: Array) -> None:
    starts = space.level_starts
    counts = zeros(np.float64, (starts[-1] - starts[0], responsibilities.shape[1]))
    for row in range(len(X)):
        for variable in range(len(starts) - 1):
            level = _level(X, row, variable, space)
            if level >= 0:
                add_multiple(counts[level], 1.0, responsibilities[row])
    for j in range(len(moments)):
        for level in range(len(counts)):
            moments[j, starts[0] + level] += counts[level, j]
