"""Checks on the values of a block."""

import numpy as np

from mixtura.arrays import Array

from .jit import kernel
from .vector import bits, largest, load_some, maximum, wide


@kernel
def magnitude(values: Array) -> float:
    """The largest absolute value, or NaN if any value is NaN or infinite."""
    zero = wide(values)
    peak = poison = zero
    for start in range(0, len(values), zero.lanes):
        x = load_some(zero, values, start, len(values) - start)
        peak = maximum(maximum(x, zero - x), peak)
        poison += x * 0
    return np.nan if bits(poison == 0) != bits(zero == 0) else np.float64(largest(peak))
