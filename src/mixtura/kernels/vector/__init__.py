"""Explicit vectors for Numba: the only code that knows LLVM.

A `Vector` holds one value per lane and has the usual operators; scalars spread over the lanes.
A *wide* vector spans several hardware registers, so a loop over a few wide accumulators becomes a
register-blocked micro-kernel on AVX-512, AVX2, SSE2 or NEON. A *tile* is an array of wide vectors,
one per column of the data, with one row of the data in each lane.
"""

from .arithmetic import (
    bits,
    convert,
    count_bits,
    dot_bytes,
    epsilon,
    floor_log2,
    fold,
    largest,
    lowest_bit,
    maximum,
    minimum,
    nearest_integer,
    power_of_two,
    sqrt,
    total,
    where,
)
from .host import BYTE_DOT_LIMIT, REGISTER_COUNT
from .memory import (
    flat,
    load,
    load_some,
    prefetch,
    registers,
    scalars,
    store,
    store_some,
    transpose_piece,
    view,
    zeros,
)
from .types import Vector, lane_numbers, narrow, splat, wide

__all__ = [
    "BYTE_DOT_LIMIT",
    "REGISTER_COUNT",
    "Vector",
    "bits",
    "convert",
    "count_bits",
    "dot_bytes",
    "epsilon",
    "flat",
    "floor_log2",
    "fold",
    "lane_numbers",
    "largest",
    "load",
    "load_some",
    "lowest_bit",
    "maximum",
    "minimum",
    "narrow",
    "nearest_integer",
    "power_of_two",
    "prefetch",
    "registers",
    "scalars",
    "splat",
    "sqrt",
    "store",
    "store_some",
    "total",
    "transpose_piece",
    "view",
    "where",
    "wide",
    "zeros",
]
