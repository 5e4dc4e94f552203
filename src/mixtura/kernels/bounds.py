"""A lower bound for each row and centre (Elkan 2003), so that most pairs need no new score.

With many columns, one slack for a row is used up by the centre that moves most, though few
centres come near the row. A bound is kept as a whole number of grains, plus the distance that its
centre had travelled by then, so it ages without being rewritten.
"""

from typing import NamedTuple

import numpy as np

from mixtura.arrays import Array

from .distances import pair_distance
from .encoding import ERROR, NORM, STEP, ByteScreen, Codes, doubt_of
from .jit import inline, routine, stage
from .nearest import (
    FAR,
    TINY,
    FloatScreen,
    at_least,
    at_most,
    nearest_among,
    rounding,
    slack_between,
)
from .tile import SPARE_ROWS, transpose
from .vector import (
    Vector,
    bits,
    compress,
    convert,
    count_bits,
    dot_bytes,
    lane_numbers,
    load,
    load_some,
    maximum,
    minimum,
    narrow,
    prefetch,
    registers,
    scalars,
    smallest,
    splat,
    sqrt,
    store,
    store_some,
    total,
    transpose_rows,
    view,
    where,
    zeros,
)

#: The largest bound, in grains.
MOST_GRAINS = 2**15 - 1

#: Centres scored at once against one row.
BATCH = 4

#: Before the centres have moved, those within this many times the nearest's distance count as near.
FIRST_REACH = 1.2


class Bounds(NamedTuple):
    """For as many of a block's first rows as memory allows."""

    kept: Array  # (rows,) whether a row has bounds
    grains: Array  # (rows, k or more) int16


class Travels(NamedTuple):
    """What the bounds need to know of the centres. Lengths are in a screen's coordinates."""

    travelled: Array  # by each centre, in grains; minus infinity for the padding
    terms: Array  # (k, 4) for each centre: its step, reach, half norm and `travelled`
    grain: float
    pace: float  # the mean of the centres' last moves; negative before the first
    most: int  # a row that more centres come near is scored faster in a tile


@inline
def _in_grains(least: Vector, travelled: Vector, grain: float) -> Vector:
    """What to store for a squared distance of at least `least`."""
    found = sqrt(maximum(least, 0)) * (1 / grain) + (travelled - 0.1)
    return convert(minimum(found, MOST_GRAINS), np.int32)


@routine
def keep_bounds(
    lower: Array,
    upper: Vector,
    norm: Vector,
    margin: float,
    rows: Array,
    order: Array,
    tile: Array,
    bounds: Bounds,
    travels: Travels,
) -> None:
    """Keep a tile's scores, for the rows that few centres are likely to come near.

    `order` lists the centres, and `tile` is room to turn the scores in.
    """
    (kept, grains), own, crowd = bounds, sqrt(upper), splat(norm, 0)
    reach = own * FIRST_REACH if travels.pace < 0 else own + 2 * travels.pace
    for j in range(len(lower)):
        crowd += where(lower[j] > reach * reach * 0.5, 0, splat(norm, 1))
    chosen, norms = bits(crowd < travels.most // 2), registers(norm, 1)
    norms[0] = norm
    if 2 * count_bits(chosen) < norm.lanes:  # not worth turning the tile
        chosen = 0
    for lane in range(len(rows)):
        if rows[lane] < len(kept):
            kept[rows[lane]] = chosen >> lane & 1
    for first in range(0, grains.shape[1] if chosen else 0, norm.lanes):
        transpose(scalars(lower), order, first, tile)
        travelled = load(norm, travels.travelled, first)
        for lane in range(len(rows)):
            if rows[lane] < len(kept) and kept[rows[lane]]:
                least = at_least(tile[lane], scalars(norms)[0, lane], margin)
                found = _in_grains(least, travelled, travels.grain)
                store_some(grains, (rows[lane], first), found, grains.shape[1] - first)


@inline
def _dots(x: Array, coded: ByteScreen, listed: Array, count: int, dots: Array) -> None:
    """From one row's bytes to those of the listed centres, in whole batches."""
    zero, quads = splat(x[0], 0), coded.quads
    sums = registers(zero, BATCH)
    for first in range(0, count, BATCH):
        for i in range(BATCH):
            sums[i] = zero
        for piece in range(len(x)):
            for i in range(BATCH):
                centre = load(zero, quads, (listed[np.uintp(first + i)], piece * zero.lanes))
                sums[i] = dot_bytes(sums[i], x[piece], centre)
        for i in range(BATCH):
            dots[np.uintp(first + i)] = (
                total(sums[i]) + coded.offsets[np.uint32(listed[np.uintp(first + i)])]
            )


@inline
def _sift(
    centres: Vector, bounds: Vector, limit: float, listed: Array, count: int, beyond: Vector
) -> tuple[int, Vector]:
    """Append the centres whose bounds are within `limit`, and keep the least of the others."""
    far = bounds > limit
    near = bits(far) ^ (2**bounds.lanes - 1)
    store(listed, count, compress(centres, near))
    return count + count_bits(near), where(far, minimum(bounds, beyond), beyond)


@inline
def _list_near(
    grains: Array, travelled: Array, row: int, ahead: int, reach: float, listed: Array
) -> tuple[int, float]:
    """List and count the centres that may be within `reach` grains. Bound the others' distance."""
    zero, count = narrow(travelled), 0
    beyond = splat(zero, np.inf)
    for first in range(0, grains.shape[1], zero.lanes):
        prefetch(grains, (ahead, first))
        bound = load(zero, grains, (row, first)) - load(zero, travelled, first)
        count, beyond = _sift(lane_numbers(zero) + first, bound, reach, listed, count, beyond)
    return count, smallest(beyond)


@inline
def _enclose(
    listed: Array,
    dots: Array,
    first: int,
    own: Array,
    coded: ByteScreen,
    travels: Travels,
    margin: float,
) -> tuple[Vector, Vector, Vector]:
    """For a register of listed centres: the least and most squared distances, and their travel."""
    zero = narrow(own)
    terms, norm = registers(zero, 4), own[NORM] * own[NORM]
    transpose_rows(scalars(terms), 0, travels.terms, listed, first)
    middle = terms[2] + norm * 0.5 - load(zero, dots, first) * terms[0] * own[STEP]
    spread = terms[1] * doubt_of(own[NORM], own[ERROR], coded)
    return at_least(middle - spread, norm, margin), at_most(middle + spread, norm, margin), terms[3]


@inline
def _list_rivals(
    listed: Array, lowest: Array, count: int, upper: float, rivals: Array
) -> tuple[int, float]:
    """List and count the centres that may be within `upper`. Bound the others' squared distance."""
    found, beyond = 0, splat(narrow(lowest), np.inf)
    for first in range(0, count, beyond.lanes):
        centres, least = load(narrow(listed), listed, first), load(beyond, lowest, first)
        found, beyond = _sift(centres, least, upper, rivals, found, beyond)
    return found, smallest(beyond)


@stage
def screen_by_bounds(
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
    """Decide the rows that few centres come near. Leave the others in `rows`, and count them."""
    (k, d), grains, grain, zero = centres.shape, bounds.grains, travels.grain, narrow(slack)
    width, margin, square, left = codes.quads.shape[1], rounding(zero, d), screen.scale**2, 0
    x = zeros(narrow(rows), (width + zero.lanes - 1) // zero.lanes)
    listed, dots = zeros(rows, k + SPARE_ROWS), zeros(rows, k + SPARE_ROWS)
    spare, lowest = zeros(rows, k + SPARE_ROWS), zeros(slack, k + SPARE_ROWS)
    for place in range(count):
        row, ahead, near = rows[place], rows[place + 1], k
        if row < len(grains) and bounds.kept[row]:
            for piece in range(len(x)):
                quad = piece * zero.lanes
                prefetch(codes.quads, (ahead, quad))
                x[piece] = load_some(x[0], codes.quads, (row, quad), width - quad)
            terms, own = view(codes.terms, (row, 0), 4), splat(x[0], labels[row])
            store(listed, 0, own)
            _dots(x, coded, listed, 1, dots)
            highest = _enclose(listed, dots, 0, terms, coded, travels, margin)[1]
            upper = total(where(lane_numbers(zero) == 0, highest, 0))
            if upper < FAR:
                reach = np.sqrt(upper) / grain
                near, far = _list_near(grains, travels.travelled, row, ahead, reach, listed)
        if near > travels.most:
            rows[left] = row
            left += 1
            continue

        store(listed, near, own)
        _dots(x, coded, listed, near, dots)
        uppers = zero + upper
        for first in range(0, near, zero.lanes):
            least, highest, travelled = _enclose(listed, dots, first, terms, coded, travels, margin)
            real = lane_numbers(zero) < near - first
            uppers = where(real, minimum(highest, uppers), uppers)
            store(lowest, first, where(real, maximum(least, 0), np.inf))
            store(spare, first, _in_grains(least, travelled, grain))
        for i in range(np.uintp(near)):
            grains[row, np.uint32(listed[i])] = spare[i]

        upper = smallest(uppers)
        rivals, beyond = _list_rivals(listed, lowest, near, upper, spare)
        if rivals > 1:  # the distance to the last winner halves the doubt
            best = pair_distance(X, row, centres, labels[row], False)
            upper = min(best * square * (1 + margin) + TINY, upper)
            rivals, beyond = _list_rivals(listed, lowest, near, upper, spare)
        label, beyond = spare[0], min(beyond, (far * grain) ** 2)
        if rivals > 1:
            rest = view(spare, 0, rivals)
            label, best, second = nearest_among(X, row, centres, False, rest, labels[row], best)
            upper, beyond = best * square, min(beyond, second * square)
        labels[row] = label
        slack[row] = smallest(slack_between(zero + upper, zero + beyond)) * screen.unit
    return left
