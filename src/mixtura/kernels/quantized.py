"""An exact screen in int8, for many columns: four times the arithmetic on a quarter of the bytes.

Rows and centres are rounded to bytes, each with its own step: x = x' + e. The rounding errors
|e| are known, and x·c is within |e_x||c| + |x'||e_c| of x'·c', so each score has a lower and an
upper bound. A centre whose lower bound is above the best upper bound cannot be the nearest. Where
several remain, direct differences decide among them.
"""

from typing import NamedTuple

import numpy as np

from mixtura.arrays import Array

from .distances import pair_distance
from .jit import inline, kernel, stage
from .nearest import TINY, FloatScreen, keep_two, pass_on, record, rounding, slack_between
from .tile import fill_last_tile, transpose
from .vector import (
    REGISTER_COUNT,
    Vector,
    bits,
    convert,
    dot_bytes,
    largest,
    load_some,
    lowest_bit,
    maximum,
    minimum,
    narrow,
    nearest_integer,
    prefetch,
    registers,
    scalars,
    splat,
    store,
    store_some,
    total,
    where,
    wide,
    zeros,
)

#: Centres scored at once.
BYTE_GROUP = 6 if REGISTER_COUNT == 32 else 4

#: Added to a row's bytes, since the instruction takes one unsigned operand.
OFFSET = 128

#: Beyond this many columns a dot product may overflow int32.
MAX_BYTE_COLUMNS = 2**16

# The columns of `Codes.terms`.
STEP, NORM, ERROR, SUM = range(4)


class Codes(NamedTuple):
    """Rows rounded to bytes, in a screen's coordinates."""

    quads: Array  # (n, ceil(d / 4)) int32: four bytes each
    terms: (
        Array  # (n, 4) float32: the step, the length, the rounding error's length, the bytes' sum
    )


@kernel
def encode(
    X: Array, origin: Array, scale: float, limit: int, offset: int, octets: Array, terms: Array
) -> None:
    """Round each row to whole steps within `limit` of zero, and store them plus `offset`."""
    d, zero = X.shape[1], narrow(terms)
    native, margin = convert(zero, X), rounding(zero, d)
    centred = zeros(zero, (d + zero.lanes - 1) // zero.lanes)
    for row in range(len(X)):
        peak = norm = error = sums = zero
        for piece in range(len(centred)):
            column = piece * zero.lanes
            prefetch(X, (row + 2, column))
            x = load_some(native, X, (row, column), d - column)
            x = convert((x - load_some(native, origin, column, d - column)) * scale, zero)
            centred[piece] = x
            peak = maximum(maximum(x, zero - x), peak)
            norm += x * x
        step = np.float32(max(largest(peak), TINY) / limit)
        for piece in range(len(centred)):
            column = piece * zero.lanes
            code = nearest_integer(centred[piece] * (1 / step))
            lost = centred[piece] - code * step
            error += lost * lost
            sums += code
            whole = convert(code, np.int32) + offset
            store_some(octets, (row, column), whole, octets.shape[1] - column)
        length = np.sqrt(total(norm) + TINY)
        terms[row, STEP], terms[row, NORM], terms[row, SUM] = step, length, total(sums)
        terms[row, ERROR] = np.sqrt(total(error) + TINY) * (1 + margin) + length * 1e-6


@inline
def _lower_bounds(
    tile: Array, terms: Array, centres: Codes, half_norms: Array, lower: Array
) -> tuple[Vector, Vector, Vector]:
    """Fill `lower[j]` with bounds on |c|²/2 - x·c. Give the two lowest, and the best centre."""
    zero = wide(np.float32)
    dots = registers(tile[0], BYTE_GROUP)
    best, second, label = splat(zero, np.inf), splat(zero, np.inf), zero
    for group in range(len(lower) // BYTE_GROUP):
        first = BYTE_GROUP * group
        for i in range(BYTE_GROUP):
            dots[i] = splat(tile[0], -OFFSET * np.int32(centres.terms[first + i, SUM]))
        for quad in range(len(tile)):
            x = tile[quad]
            for i in range(BYTE_GROUP):
                dots[i] = dot_bytes(dots[i], x, centres.quads[first + i, quad])
        for i in range(BYTE_GROUP):
            j = first + i
            score = half_norms[j] - terms[ERROR] * centres.terms[j, NORM]
            score -= terms[NORM] * centres.terms[j, ERROR]
            score -= convert(dots[i], zero) * centres.terms[j, STEP] * terms[STEP]
            lower[j] = score
            best, second, label = keep_two(score, j, best, second, label)
    return best, second, label


@inline
def _list_candidates(lower: Array, ceiling: Vector, pairs: Array) -> tuple[int, Vector]:
    """List (centre, lane) with a bound under the ceiling, until `pairs` is nearly full.

    Give their number, or -1 if they did not fit, and each lane's lowest other bound.
    """
    count, others = 0, splat(ceiling, np.inf)
    for j in range(len(lower)):
        near = lower[j] <= ceiling
        others = minimum(where(near, others, lower[j]), others)
        lanes = bits(near)
        while lanes:
            pairs[count, 0], pairs[count, 1] = j, lowest_bit(lanes)
            count += 1
            lanes &= lanes - 1
        if count + ceiling.lanes > len(pairs):
            return -1, others
    return count, others


@stage
def screen_in_bytes(
    X: Array,
    rows: Array,
    count: int,
    codes: Codes,
    centres: Array,
    screen: FloatScreen,
    coded: Codes,
    labels: Array,
    slack: Array,
) -> int:
    """Leave the unproven rows at the head of `rows`, and count them."""
    zero, d, kept = wide(np.float32), X.shape[1], 0
    tile, terms = zeros(wide(np.int32), codes.quads.shape[1]), zeros(zero, 4)
    lower, exact = zeros(zero, len(coded.quads)), zeros(zero, 3)
    winners, theirs = zeros(np.int32, zero.lanes), zeros(zero, 4)
    # With more candidates than this, the float screen is the faster way to settle a tile.
    pairs = zeros(np.int32, (zero.lanes * (3 + len(centres) // 16), 2))
    margin, settled = rounding(zero, d), scalars(exact)
    fill_last_tile(rows, count)
    for start in range(0, count, zero.lanes):
        transpose(codes.quads, rows, start, tile)
        transpose(codes.terms, rows, start, terms)
        norm = terms[NORM] * terms[NORM]
        terms[NORM] += terms[ERROR]
        best, second, label = _lower_bounds(tile, terms, coded, screen.half_norms, lower)

        store(winners, 0, label)
        transpose(coded.terms, winners, 0, theirs)
        spread = terms[ERROR] * theirs[NORM] + terms[NORM] * theirs[ERROR]
        error = norm * margin + TINY
        upper = (norm + best * 2 + spread * 4) * (1 + margin) + error
        room = slack_between(upper, (norm + second * 2) * (1 - margin) - error)

        doubtful = bits(room <= 0)
        if doubtful:
            while doubtful:
                for column in range(0, min(d, 256), 64 // X.itemsize):
                    prefetch(X, (rows[start + lowest_bit(doubtful)], column))
                doubtful &= doubtful - 1
            ceiling = ((upper + error) * (1 / (1 - margin)) - norm) * 0.5
            n_pairs, others = _list_candidates(lower, where(room <= 0, ceiling, -np.inf), pairs)
            if n_pairs > 0:
                exact[0], exact[1], exact[2] = splat(zero, np.inf), splat(zero, np.inf), label
                for pair in range(n_pairs):
                    j, lane = pairs[pair, 0], pairs[pair, 1]
                    distance = pair_distance(X, rows[start + lane], centres, j, False)
                    distance *= screen.scale**2
                    nearest = settled[0, lane]
                    settled[2, lane] = j if distance < nearest else settled[2, lane]
                    settled[1, lane] = min(max(distance, nearest), settled[1, lane])
                    settled[0, lane] = min(distance, nearest)
                beyond = minimum(
                    exact[1] * (1 - margin), (norm + others * 2) * (1 - margin) - error
                )
                label = exact[2]
                room = where(room <= 0, slack_between(exact[0] * (1 + margin) + TINY, beyond), room)
        record(rows, start, label, convert(room, slack) * (1 / screen.scale), labels, slack)
        kept = pass_on(rows, start, count, room, kept)
    return kept
