"""An exact screen in int8, for many columns: four times the arithmetic on a quarter of the bytes.

Rows and centres are rounded to bytes, each with its own step: x = x' + e. The rounding errors
|e| are known, and x·c is within |e_x||c| + |x'||e_c| of x'·c', so each score has a lower and an
upper bound. A centre whose lower bound is above the best upper bound cannot be the nearest. Where
several remain, direct differences decide among them.
"""

import numpy as np

from mixtura.arrays import Array

from .distances import pair_distance, pair_rounding
from .encoding import ERROR, NORM, STEP, ByteScreen, Codes
from .jit import inline, stage
from .nearest import TINY, FloatScreen, keep_two, pass_on, record, rounding, slack_between
from .tile import fill_last_tile, prefetch_rows, transpose
from .vector import (
    REGISTER_COUNT,
    Vector,
    bits,
    convert,
    count_bits,
    dot_bytes,
    gather,
    lane_numbers,
    lowest_bit,
    minimum,
    registers,
    scalars,
    splat,
    where,
    wide,
    zeros,
)

#: Centres scored at once.
BYTE_GROUP = 6 if REGISTER_COUNT == 32 else 4

# What the direct differences have found for each lane.
BEST, SECOND, LABEL = range(3)


@inline
def _lower_bounds(
    tile: Array, step: Vector, doubt: Vector, centres: ByteScreen, half_norms: Array, lower: Array
) -> tuple[Vector, Vector, Vector]:
    """Fill `lower[j]` with bounds on |c|²/2 - x·c. Give the two lowest, and the best centre."""
    dots, quads = registers(tile[0], BYTE_GROUP), centres.quads
    for group in range(len(quads)):
        for i in range(BYTE_GROUP):
            dots[i] = splat(tile[0], quads[group, len(tile), i])
        for quad in range(len(tile)):
            x = tile[quad]
            for i in range(BYTE_GROUP):
                dots[i] = dot_bytes(dots[i], x, quads[group, quad, i])
        for i in range(BYTE_GROUP):
            j = BYTE_GROUP * group + i
            least = half_norms[j] - doubt * centres.reaches[j]
            lower[j] = least - convert(dots[i], step) * centres.steps[j] * step
    best, second, label = splat(step, np.inf), splat(step, np.inf), splat(step, 0)
    for j in range(len(lower)):
        best, second, label = keep_two(lower[j], j, best, second, label)
    return best, second, label


@inline
def _settle(
    X: Array,
    rows: Array,
    start: int,
    lanes: int,
    centres: Array,
    j: int,
    scale: float,
    found: Array,
) -> None:
    """Measure the rows of some lanes against centre j, or against their own if j is -1."""
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        centre, nearest = np.int64(found[LABEL, lane]) if j < 0 else j, found[BEST, lane]
        distance = np.float32(pair_distance(X, rows[start + lane], centres, centre, False) * scale)
        found[LABEL, lane] = np.float32(centre) if distance < nearest else found[LABEL, lane]
        found[SECOND, lane] = min(max(distance, nearest), found[SECOND, lane])
        found[BEST, lane] = min(distance, nearest)


@stage
def screen_in_bytes(
    X: Array,
    rows: Array,
    count: int,
    codes: Codes,
    centres: Array,
    screen: FloatScreen,
    coded: ByteScreen,
    labels: Array,
    slack: Array,
) -> int:
    """Leave the unproven rows at the head of `rows`, and count them."""
    zero, (k, d), kept = wide(np.float32), centres.shape, 0
    tile, terms = zeros(wide(np.int32), codes.quads.shape[1]), zeros(zero, 4)
    lower, exact, rivals = (
        zeros(zero, len(coded.steps)),
        zeros(zero, 3),
        zeros(np.int64, (k + 1, 2)),
    )
    margin, close, found = rounding(zero, d), pair_rounding(zero, d), scalars(exact)
    doubtful = 0
    fill_last_tile(rows, count)
    for start in range(0, count, zero.lanes):
        transpose(codes.quads, rows, start, tile)
        transpose(codes.terms, rows, start, terms)
        if count_bits(doubtful) > zero.lanes // 5:  # as in the last tile, many rows will be read
            prefetch_rows(X, rows, start, zero.lanes, 256)
        norm = terms[NORM] * terms[NORM]
        doubt = terms[ERROR] + (terms[NORM] + terms[ERROR]) * coded.coarseness
        best, second, label = _lower_bounds(
            tile, terms[STEP], doubt, coded, screen.half_norms, lower
        )

        error, spread = norm * margin + TINY, doubt * gather(coded.reaches, convert(label, rows))
        upper = (norm + best * 2 + spread * 4) * (1 + margin) + error
        beyond = (norm + second * 2) * (1 - margin) - error
        room, real = slack_between(upper, beyond), bits(lane_numbers(zero) < count - start)
        doubtful = lanes = bits(room <= 0) & real
        while lanes:
            prefetch_rows(X, rows, start + lowest_bit(lanes), 1, 1024)
            lanes &= lanes - 1
        if doubtful:
            # The likely winner's own distance halves the doubt, and most often ends it.
            exact[BEST], exact[SECOND], exact[LABEL] = zero + np.inf, zero + np.inf, label
            _settle(X, rows, start, doubtful, centres, -1, screen.scale**2, found)
            upper = minimum(exact[BEST] * (1 + close) + TINY, upper)
            room = slack_between(upper, beyond)
        if bits(room <= 0) & real:
            beyond = where(room <= 0, upper * (1 + 2 * close), beyond)
            ceiling = ((beyond + 2 * error) * (1 / (1 - margin)) - norm) * 0.5
            ceiling, listed, pairs = where(room <= 0, ceiling, -np.inf), 0, 0
            for j in range(k):
                lanes = bits(lower[j] <= ceiling) & real
                rivals[listed, 0], rivals[listed, 1] = j, lanes
                listed, pairs = listed + (lanes != 0), pairs + count_bits(lanes)
            # With more rivals than this, the float screen is the faster way to settle a tile.
            if pairs < zero.lanes * (3 + k // 8):
                for i in range(listed):
                    j, lanes = rivals[i, 0], rivals[i, 1] & bits(label != rivals[i, 0])
                    _settle(X, rows, start, lanes, centres, j, screen.scale**2, found)
                upper = minimum(exact[BEST] * (1 + close) + TINY, upper)
                room = slack_between(upper, minimum(exact[SECOND] * (1 - close), beyond))
                label = exact[LABEL]
        record(rows, start, count, label, room * screen.unit, labels, slack)
        kept = pass_on(rows, start, count, room, kept)
    return kept
