"""Vector exp and log, to about one unit in the last place."""

import math

import numpy as np

from .jit import inline
from .vector import (
    Vector,
    epsilon,
    floor_log2,
    maximum,
    nearest_integer,
    power_of_two,
    splat,
    where,
)

_INVERSE_FACTORIALS = np.array([1 / math.factorial(n) for n in range(13)])

# log(2) in two parts. The first is short, so its product with an exponent is exact.
_LOG2, _LOG2_HIGH, _LOG2_LOW = math.log(2), 0.693359375, -2.121944400546905827679e-4


@inline
def exp_above(x: Vector, cutoff: float) -> Vector:
    """exp(x) for x <= 0, and 0 below `cutoff`, which must be the log of a normal float."""
    clipped = maximum(x, cutoff)
    n = nearest_integer(clipped * (1 / _LOG2))
    r = clipped - n * _LOG2_HIGH - n * _LOG2_LOW
    degree = 7 if epsilon(x) > 1e-10 else 12
    series = splat(x, _INVERSE_FACTORIALS[degree])
    for power in range(degree - 1, -1, -1):
        series = series * r + _INVERSE_FACTORIALS[power]
    return where(x > cutoff, series * power_of_two(n), 0)


@inline
def log(x: Vector) -> Vector:
    """log(x) for positive normal x: with x = m 2^n and m near 1, log m = 2 atanh((m-1)/(m+1))."""
    n = floor_log2(x * math.sqrt(2))
    m = x * power_of_two(0 - n)
    s = (m - 1) / (m + 1)
    terms = 5 if epsilon(x) > 1e-10 else 10
    series = splat(x, 0)
    for term in range(terms - 1, -1, -1):
        series = series * (s * s) + 2 / (2 * term + 1)
    return series * s + n * _LOG2
