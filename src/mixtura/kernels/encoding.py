"""Rounding rows and centres to bytes, for `kernels.quantized`."""

from typing import Any, NamedTuple

import numpy as np

from mixtura.arrays import Array

from .algebra import fill
from .jit import inline, kernel
from .nearest import TINY, rounding
from .vector import (
    BYTE_DOT_LIMIT,
    as_bytes,
    convert,
    flat,
    item_bytes,
    largest,
    load_some,
    maximum,
    narrow,
    nearest_integer,
    prefetch,
    store_some,
    total,
    zeros,
)

#: Added to a row's bytes, since the instruction takes one unsigned operand.
OFFSET = 128

#: Beyond this many columns a dot product may overflow int32.
MAX_BYTE_COLUMNS = 2**15

# The columns of `Codes.terms`: the step, the length, the rounding error's length, the bytes' sum.
STEP, NORM, ERROR, SUM = range(4)


class Codes(NamedTuple):
    """Rows rounded to bytes, in a screen's coordinates."""

    quads: Array  # (n, ceil(d / 4)) int32: four bytes each
    terms: Array  # (n, 4) float32


class ByteScreen(NamedTuple):
    """Centres rounded to bytes, and padded to whole groups."""

    quads: Array  # each line in whole, aligned registers
    offsets: Array  # int32: what undoes the rows' `OFFSET` in a dot product
    steps: Array
    reaches: Array  # at least a centre's length, and at least its rounding error over `coarseness`
    coarseness: float


@kernel
def encode(X: Array, origin: Array, scale: float, limit: int, offset: int, codes: Codes) -> None:
    """Round each row to whole steps within `limit` of zero, and store them plus `offset`."""
    (quads, terms), d, zero = codes, X.shape[1], narrow(np.float32)
    native, margin = convert(zero, X), rounding(zero, d)
    centred, ahead = (
        zeros(zero, (d + zero.lanes - 1) // zero.lanes),
        1 + 2048 // (d * item_bytes(X)),
    )
    octets = as_bytes(quads)
    for row in range(len(X)):
        peak = norm = error = sums = zero
        for piece in range(len(centred)):
            column = piece * zero.lanes
            prefetch(X, (row + ahead, column))
            x = load_some(native, X, (row, column), d - column)
            x = convert((x - load_some(native, origin, column, d - column)) * scale, zero)
            centred[piece] = x
            peak = maximum(maximum(x, zero - x), peak)
            norm += x * x
        step = np.float32(max(largest(peak), TINY) / limit)
        for piece in range(len(centred)):
            column = piece * zero.lanes
            code = nearest_integer(centred[piece] * (np.float32(1) / step))
            lost = centred[piece] - code * step
            error += lost * lost
            sums += code
            whole = convert(code, np.int32) + offset
            store_some(octets, (row, column), whole, octets.shape[1] - column)
        length = np.sqrt(total(norm) + np.float32(TINY))
        terms[row, STEP], terms[row, NORM], terms[row, SUM] = step, length, total(sums)
        terms[row, ERROR] = np.sqrt(total(error) + np.float32(TINY)) * (1 + margin) + length * 1e-6


@kernel
def to_cache_line(values: Array) -> int:
    """The first place at which a cache line starts."""
    return int(-np.intp(values.ctypes.data) % 64 // values.itemsize)


@kernel
def pack_bytes(
    centres: Array,
    origin: Array,
    scale: float,
    quads: Array,
    offsets: Array,
    steps: Array,
    reaches: Array,
) -> float:
    """Fill the arrays of a `ByteScreen`, and give its coarseness."""
    (k, d), terms = centres.shape, zeros(steps, (len(steps), 4))
    fill(flat(quads), 0)
    encode(centres, origin, scale, BYTE_DOT_LIMIT, 0, Codes(quads, terms))
    coarseness, worst = 0.0, np.sqrt(d) / BYTE_DOT_LIMIT
    for j in range(k):
        share = terms[j, ERROR] / terms[j, NORM]
        coarseness += (share if share < worst else worst) / k
    for j in range(len(steps)):
        sound = terms[j, NORM] < np.inf  # a centre beyond float32 proves nothing
        offsets[j], steps[j] = -OFFSET * terms[j, SUM] if sound else 0, terms[j, STEP]
        reaches[j] = max(terms[j, NORM], terms[j, ERROR] / coarseness) * 1.001
    return coarseness


@inline
def doubt_of(norm: Any, error: Any, coded: ByteScreen) -> Any:
    """How far a row's dot product with a centre may be off, for each unit of the centre's reach."""
    return error + (norm + error) * coded.coarseness
