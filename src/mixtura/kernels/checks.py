"""Checks on the values of a block."""

import numpy as np

from mixtura.arrays import Array

from .jit import kernel
from .vector import largest, load_some, maximum, where, wide


@kernel
def magnitude(values: Array) -> tuple[float, bool]:
    """The largest absolute value that is not NaN, and whether any is NaN."""
    zero = wide(values)
    peak = gaps = zero
    for start in range(0, len(values), zero.lanes):
        x = load_some(zero, values, start, len(values) - start)
        peak = maximum(maximum(x, zero - x), peak)
        gaps = where(x == x, gaps, 1)
    return np.float64(largest(peak)), largest(gaps) > 0
