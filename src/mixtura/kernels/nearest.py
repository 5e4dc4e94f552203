"""The nearest centre of listed rows, by direct differences or through a float32 screen.

Each search writes a row's label and its *slack*: a lower bound on the distance to the second
centre, less an upper bound on the distance to the first. The label holds until the centres have
moved by that much (Hamerly 2010). A search passes on the rows that it cannot prove, so the same
arithmetic decides a near tie whichever searches come before it.
"""

from typing import Any, NamedTuple

import numpy as np

from mixtura.arrays import Array

from .algebra import fill
from .distances import pair_distance, pair_rounding, tile_distances
from .jit import inline, kernel, routine, stage
from .tile import SPARE_ROWS, fill_last_tile, is_run, list_rows, transpose
from .vector import (
    Vector,
    as_keys,
    bits,
    convert,
    epsilon,
    flat,
    lane_numbers,
    largest,
    lowest_bit,
    maximum,
    minimum,
    narrow,
    registers,
    reinterpret,
    scalars,
    splat,
    sqrt,
    store,
    where,
    wide,
    zeros,
)

#: Centres scored at once by a screen.
GROUP = 4

#: From this many columns, near ties go to `search_singly`.
MANY_COLUMNS = 24

#: Covers what float32 loses to underflow, in a screen's coordinates.
TINY = 1e-30

#: A screen proves nothing beyond this squared distance.
FAR = 1e30


class FloatScreen(NamedTuple):
    """The centres in float32, in coordinates `(x - origin) * scale`, padded to whole groups."""

    origin: Array
    scale: float
    unit: float  # at most 1 / scale, and within the range of float32
    centres: Array
    half_norms: Array  # infinite for the padding


@inline
def keep_two(
    score: Vector, j: int, best: Vector, second: Vector, label: Vector
) -> tuple[Vector, Vector, Vector]:
    """The two lowest scores so far, and the first centre that had the lowest.

    Scores are squared distances. Of two that rounding has made negative, either may come first.
    """
    new, first = as_keys(score), as_keys(best)
    runner_up = minimum(maximum(first, new), as_keys(second))
    label = where(new < first, j, label)
    return reinterpret(minimum(new, first), best), reinterpret(runner_up, best), label


@inline
def none_yet(like: Vector) -> tuple[Vector, Vector, Vector]:
    """What `keep_two` starts from."""
    return splat(like, np.inf), splat(like, np.inf), splat(like, 0)


@inline
def rounding(like: Vector, d: int) -> float:
    """Bounds the relative error of a squared distance over `d` columns, with room to spare."""
    bound: float = 4 * (d + 8) * epsilon(like)
    return bound


@inline
def at_most(half: Vector, norm: Any, margin: float) -> Vector:
    """A squared distance, from a screen's score for half of it and the row's squared length."""
    return half * (2 + 2 * margin) + (norm * margin + TINY)


@inline
def at_least(half: Vector, norm: Any, margin: float) -> Vector:
    """No more than `FAR`, so that nothing is proved of a row whose nearest score could overflow."""
    return minimum(splat(half, FAR), half * (2 - 2 * margin) - (norm * margin + TINY))


@inline
def slack_between(upper: Vector, lower: Vector) -> Vector:
    """From bounds on the squared distances to the first and second centres; in float32."""
    near, far = convert(upper, np.float32), convert(minimum(maximum(lower, 0), 1e36), np.float32)
    return sqrt(far) * (1 - 4e-7) - sqrt(near + TINY)


@inline
def record(
    rows: Array, start: int, count: int, label: Vector, room: Vector, labels: Array, slack: Array
) -> None:
    """Write a tile's results to its rows."""
    if is_run(rows, start, label):
        store(labels, rows[start], label)
        store(slack, rows[start], room)
        return
    found, rooms = registers(convert(label, labels), 1), registers(room, 1)
    found[0], rooms[0] = convert(label, labels), room
    for lane in range(np.uintp(min(label.lanes, count - start))):
        row = np.uint32(rows[np.uintp(start) + lane])
        labels[row], slack[row] = scalars(found)[0, lane], scalars(rooms)[0, lane]


@inline
def unproven_lanes(room: Vector, count: int) -> int:
    """Which of the first `count` lanes have no slack."""
    lanes: int = bits(lane_numbers(room) < count) & ~bits(room > 0)
    return lanes


@inline
def pass_on(rows: Array, start: int, unproven: int, kept: int) -> int:
    """Move the rows of a tile's `unproven` lanes to `rows[kept:]`, and give the new end."""
    while unproven:
        rows[kept] = rows[start + lowest_bit(unproven)]
        kept += 1
        unproven &= unproven - 1
    return kept


@inline
def give_up(rows: Array, done: int, count: int, kept: int) -> int:
    """Pass on the rows after the first `done` unseen, and give the new end."""
    for place in range(done, count):
        rows[kept + place - done] = rows[place]
    return kept + count - done


@inline
def is_hopeless(done: int, kept: int) -> bool:
    """Whether a screen proves too few rows to pay, as when the groups lie far from its origin."""
    return done >= 32 and 4 * kept > 3 * done


@stage
def search_directly(
    X: Array, rows: Array, count: int, centres: Array, gaps: bool, labels: Array, slack: Array
) -> int:
    """With few columns this has the last word. Otherwise, leave and count the near ties."""
    zero, margin, kept = wide(X), rounding(X, X.shape[1]), 0
    tile = zeros(zero, X.shape[1])
    fill_last_tile(rows, count)
    for start in range(0, count, zero.lanes):
        transpose(X, rows, start, tile)
        best, second, label = none_yet(zero)
        for j in range(0, len(centres), 2):
            a, b = tile_distances(tile, centres, j, gaps)
            best, second, label = keep_two(a, j, best, second, label)
            if j + 1 < len(centres):
                best, second, label = keep_two(b, j + 1, best, second, label)
        upper, lower = best * (1 + margin), second * (1 - margin)
        record(rows, start, count, label, slack_between(upper, lower), labels, slack)
        if len(tile) >= MANY_COLUMNS:
            kept = pass_on(rows, start, unproven_lanes(lower - upper, count - start), kept)
    return kept


@routine
def nearest_among(
    X: Array, row: int, centres: Array, gaps: bool, listed: Array, label: int, best: float
) -> tuple[int, float, float]:
    """The first of the nearest listed centres, and bounds on the two least squared distances.

    `best` is the row's `pair_distance` from centre `label`, or infinite if that is -1.
    """
    known, second = label, np.inf
    for i in range(len(listed)):
        j = listed[i]
        if j != known:
            distance = pair_distance(X, row, centres, j, gaps)
            label = j if (distance < best) | ((distance == best) & (j < label)) else label
            best, second = min(distance, best), min(max(distance, best), second)
    margin = pair_rounding(narrow(centres), X.shape[1])
    return max(label, 0), best * (1 + margin), second * (1 - margin)


@stage
def search_singly(
    X: Array, rows: Array, count: int, centres: Array, gaps: bool, labels: Array, slack: Array
) -> None:
    """One row at a time, so that a few rows do not cost a whole tile."""
    zero, every = narrow(centres), zeros(rows, len(centres) + SPARE_ROWS)
    list_rows(every, 0, len(centres))
    listed = every[: len(centres)]
    for i in range(count):
        labels[rows[i]], upper, lower = nearest_among(X, rows[i], centres, gaps, listed, -1, np.inf)
        slack[rows[i]] = largest(slack_between(splat(zero, upper), splat(zero, lower)))


@stage
def screen_in_floats(
    X: Array, rows: Array, count: int, screen: FloatScreen, labels: Array, slack: Array
) -> int:
    """Score with |x|²/2 + |c|²/2 - x·c. Leave the unproven rows in `rows`, and count them.

    With |c|² <= 2|x|² + 2D, a squared distance D found this way is within
    `rounding * (|x|² + D)` of the true one. A centre whose score overflows is beyond `FAR`.
    """
    origin, scale, unit, centres, half_norms = screen
    zero, d, kept = wide(centres), X.shape[1], 0
    raw, tile, scores = zeros(convert(zero, X), d), zeros(zero, d), registers(zero, GROUP)
    margin = rounding(zero, d)
    fill_last_tile(rows, count)
    for start in range(0, count, zero.lanes):
        if is_hopeless(start, kept):
            return give_up(rows, start, count, kept)
        transpose(X, rows, start, raw)
        norm = zero
        for column in range(d):
            x = convert((raw[column] - origin[column]) * scale, zero)
            tile[column] = x
            norm += x * x
        half, (best, second, label) = norm * 0.5, none_yet(zero)
        for group in range(len(centres) // GROUP):
            first = GROUP * group
            for i in range(GROUP):
                scores[i] = half + half_norms[first + i]
            for column in range(d):
                x = tile[column]
                for i in range(GROUP):
                    scores[i] -= x * centres[first + i, column]
            for i in range(GROUP):
                best, second, label = keep_two(scores[i], first + i, best, second, label)
        room = slack_between(at_most(best, norm, margin), at_least(second, norm, margin))
        record(rows, start, count, label, room * unit, labels, slack)
        kept = pass_on(rows, start, unproven_lanes(room, count - start), kept)
    return kept


@kernel
def pack_screen(
    centres: Array, origin: Array, scale: float, packed: Array, half_norms: Array
) -> None:
    """Fill the arrays of a `FloatScreen`."""
    k, d = centres.shape
    fill(flat(packed[k:]), 0.0)
    for j in range(len(half_norms)):
        norm = 0.0 if j < k else np.inf
        for column in range(d if j < k else 0):
            value = np.float32((centres[j, column] - origin[column]) * scale)
            packed[j, column] = value
            norm += np.float64(value) * value
        half_norms[j] = norm / 2
