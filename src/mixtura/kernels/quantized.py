"""An exact screen in int8, for many columns: four times the arithmetic on a quarter of the bytes.

Rows and centres are rounded to bytes, each with its own step: x = x' + e. The rounding errors
|e| are known, and x·c is within |e_x||c| + |x'||e_c| of x'·c', so each score has a lower and an
upper bound. A centre whose lower bound is above the best upper bound cannot be the nearest. Where
several remain, direct differences decide among them.
"""

import numpy as np

from mixtura.arrays import Array

from .bounds import Bounds, Travels, keep_bounds
from .distances import pair_distance, pair_rounding
from .encoding import ERROR, NORM, STEP, ByteScreen, Codes, doubt_of
from .jit import inline, routine, stage
from .nearest import (
    FAR,
    TINY,
    FloatScreen,
    at_least,
    at_most,
    give_up,
    is_hopeless,
    keep_two,
    nearest_among,
    none_yet,
    pass_on,
    record,
    rounding,
    slack_between,
    unproven_lanes,
)
from .tile import SPARE_ROWS, fill_last_tile, list_rows, prefetch_rows, transpose
from .vector import (
    REGISTER_COUNT,
    Vector,
    bits,
    convert,
    count_bits,
    dot_bytes,
    gather,
    lowest_bit,
    prefetch,
    registers,
    scalars,
    splat,
    view,
    where,
    wide,
    zeros,
)

#: Centres scored at once.
BYTE_GROUP = 6 if REGISTER_COUNT == 32 else 4

# What is known of each lane: its centre, and bounds on the two least squared distances.
LABEL, UPPER, BEYOND = range(3)


@inline
def _lower_bounds(
    tile: Array,
    step: Vector,
    doubt: Vector,
    half: Vector,
    centres: ByteScreen,
    half_norms: Array,
    lower: Array,
) -> tuple[Vector, Vector, Vector]:
    """Fill `lower[j]` with bounds on |x - c|²/2. Give the two lowest, and the best centre."""
    dots, quads = registers(tile[0], BYTE_GROUP), centres.quads
    best, second, label = none_yet(step)
    for group in range(len(quads) // BYTE_GROUP):
        first = BYTE_GROUP * group
        for i in range(BYTE_GROUP):
            dots[i] = splat(tile[0], centres.offsets[first + i])
        for quad in range(len(tile)):
            x = tile[quad]
            prefetch(quads, (first + BYTE_GROUP, quad * BYTE_GROUP))
            for i in range(BYTE_GROUP):
                dots[i] = dot_bytes(dots[i], x, quads[first + i, quad])
        for i in range(BYTE_GROUP):
            j = first + i
            least = half + half_norms[j] - doubt * centres.reaches[j]
            lower[j] = least - convert(dots[i], step) * centres.steps[j] * step
    for j in range(len(lower)):
        best, second, label = keep_two(lower[j], j, best, second, label)
    return best, second, label


@routine
def _list_rivals(lower: Array, ceiling: Vector, found: Array, rivals: Array) -> None:
    """List each lane's centres whose bound is within `ceiling`, after their count."""
    listed, most = 0, rivals.shape[1] - 1
    for j in range(len(lower)):
        lanes = bits(lower[j] <= ceiling)
        found[listed, 0], found[listed, 1] = j, lanes
        listed += lanes != 0
    for lane in range(len(rivals)):
        rivals[lane, 0] = 0
    for i in range(listed):
        lanes = found[i, 1]
        while lanes:
            lane = lowest_bit(lanes)
            lanes &= lanes - 1
            rivals[lane, 0] += 1
            rivals[lane, min(rivals[lane, 0], most)] = found[i, 0]


@routine
def _measure_likely(
    X: Array, rows: Array, lanes: int, centres: Array, square: float, results: Array, exact: Array
) -> None:
    """The likely winner's own distance halves the doubt, and most often ends it."""
    factor = square * (1 + pair_rounding(wide(results), X.shape[1]))
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        exact[lane] = pair_distance(X, rows[lane], centres, int(results[LABEL, lane]), False)
        results[UPPER, lane] = exact[lane] * factor + TINY


@routine
def _settle(
    X: Array,
    rows: Array,
    lanes: int,
    centres: Array,
    square: float,
    results: Array,
    exact: Array,
    rivals: Array,
) -> int:
    """Decide the lanes that have a short list of rivals, and say which those are."""
    settled = 0
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        if rivals[lane, 0] < rivals.shape[1]:
            listed, likely = (
                view(rivals, (lane, 1), rivals[lane, 0]),
                int(results[LABEL, lane]),
            )
            label, near, far = nearest_among(
                X, rows[lane], centres, False, listed, likely, exact[lane]
            )
            others = results[UPPER, lane] * (1 + 2 * pair_rounding(wide(results), X.shape[1]))
            results[LABEL, lane], results[UPPER, lane] = label, near * square
            results[BEYOND, lane] = min(far * square, others)
            settled |= 1 << lane
    return settled


@stage
def screen_in_bytes(
    X: Array,
    rows: Array,
    count: int,
    codes: Codes,
    centres: Array,
    screen: FloatScreen,
    coded: ByteScreen,
    bounds: Bounds,
    travels: Travels,
    labels: Array,
    slack: Array,
) -> int:
    """Leave the unproven rows at the head of `rows`, and count them."""
    zero, (k, d), kept, doubtful = wide(np.float32), centres.shape, 0, 0
    tile, terms = zeros(wide(np.int32), codes.quads.shape[1]), zeros(zero, 4)
    lower, found = zeros(zero, len(coded.steps)), zeros(np.int64, (k + 1, 2))
    # With more rivals than this, the float screen is the faster way to settle a row.
    rivals, exact = zeros(rows, (zero.lanes, 6 + k // 8)), zeros(np.float64, zero.lanes)
    order, turned, results = zeros(rows, k + SPARE_ROWS), zeros(zero, zero.lanes), zeros(zero, 3)
    margin, square, by_lane = rounding(zero, d), screen.scale**2, scalars(results)
    list_rows(order, 0, k)
    fill_last_tile(rows, count)
    for start in range(0, count, zero.lanes):
        if is_hopeless(start, kept):
            return give_up(rows, start, count, kept)
        ours = view(rows, start, min(zero.lanes, count - start))
        transpose(codes.quads, rows, start, tile)
        transpose(codes.terms, rows, start, terms)
        if count_bits(doubtful) > zero.lanes // 5:  # as in the last tile, many rows will be read
            prefetch_rows(X, rows, start, zero.lanes, 256)
        norm, doubt = terms[NORM] * terms[NORM], doubt_of(terms[NORM], terms[ERROR], coded)
        best, second, label = _lower_bounds(
            tile, terms[STEP], doubt, norm * 0.5, coded, screen.half_norms, lower
        )
        spread = doubt * gather(coded.reaches, convert(label, rows))
        upper, beyond = at_most(best + spread * 2, norm, margin), at_least(second, norm, margin)
        results[LABEL], results[UPPER], results[BEYOND] = label, upper, beyond
        doubtful = unproven_lanes(slack_between(upper, beyond), len(ours)) & bits(upper < FAR)
        lanes, settled = doubtful, 0
        while lanes:
            prefetch_rows(X, ours, lowest_bit(lanes), 1, 1024)
            lanes &= lanes - 1
        if ours[0] < len(bounds.grains):
            keep_bounds(lower, upper, norm, margin, ours, order, turned, bounds, travels)

        _measure_likely(X, ours, doubtful, centres, square, by_lane, exact)
        room = slack_between(results[UPPER], beyond)
        if bits(room <= 0) & doubtful:
            ceiling = results[UPPER] * (1 + 2 * pair_rounding(zero, d)) + 2 * (norm * margin + TINY)
            ceiling = where(room <= 0, ceiling * (0.5 / (1 - margin)), -np.inf)
            _list_rivals(view(lower, 0, k), ceiling, found, rivals)
            lanes = bits(room <= 0) & doubtful
            settled = _settle(X, ours, lanes, centres, square, by_lane, exact, rivals)
            room = slack_between(results[UPPER], results[BEYOND])
        record(rows, start, count, results[LABEL], room * screen.unit, labels, slack)
        kept = pass_on(rows, start, unproven_lanes(room, len(ours)) & ~settled, kept)
    return kept
