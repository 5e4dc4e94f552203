"""The layout of a mixture's parameters, and of the moments from which they are estimated.

Both are a *table*, with a line for each component:

    | mean (d) | covariance (rows x d) | category probabilities | weight |
    | Σ r(x - mean) | Σ r(x - mean)(x - mean)' | Σ r by category | Σ r |

`rows` is d, or 1 for variances alone. Moments fill only the lower triangle. One flat array makes
statistics add up, and parameters extrapolate, without a thought for their parts.
"""

from typing import NamedTuple

from mixtura.arrays import Array

from .jit import inline, stage
from .vector import view

WEIGHT = -1


class Space(NamedTuple):
    """Where rows live: d measurements, then one column of codes for each categorical variable."""

    d: int
    rows: int
    level_starts: Array  # where each variable's probabilities begin in a line, and the last ends
    noise: bool  # whether the weight that the components leave is spread evenly over a box
    log_ranges: Array  # (d,) the sides of that box


@stage
def covariance_of(table: Array, j: int, space: Space) -> Array:
    """A (rows, d) view, which does not keep `table` alive."""
    matrix: Array = view(table, (j, space.d), (space.rows, space.d))
    return matrix


@inline
def variance_of(table: Array, j: int, a: int, space: Space) -> float:
    variance: float = table[j, space.d + a * (space.d + 1 if space.rows > 1 else 1)]
    return variance
