"""The nearest centre of listed rows, by direct differences or through a float32 screen.

Each search writes a row's label and its *slack*: a lower bound on the distance to the second
centre, less an upper bound on the distance to the first. The label holds until the centres have
moved by that much (Hamerly 2010). A search passes on the rows that it cannot prove, so the same
arithmetic decides a near tie whichever searches come before it.
"""

from typing import NamedTuple

import numpy as np

from mixtura.arrays import Array

from .distances import pair_distance, pair_rounding, tile_distances
from .jit import inline, kernel, stage
from .tile import fill_last_tile, transpose
from .vector import (
    Vector,
    bits,
    convert,
    epsilon,
    lane_numbers,
    largest,
    load,
    lowest_bit,
    maximum,
    minimum,
    narrow,
    registers,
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
    """The two lowest scores so far, and the first centre that had the lowest."""
    return (
        minimum(score, best),
        minimum(maximum(best, score), second),
        where(score < best, j, label),
    )


@inline
def rounding(like: Vector, d: int) -> float:
    """Bounds the relative error of a squared distance over `d` columns, with room to spare."""
    bound: float = 4 * (d + 8) * epsilon(like)
    return bound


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
    first, numbers = rows[start], lane_numbers(label)
    if not bits(load(numbers, rows, start) != numbers + first):
        store(labels, first, label)
        store(slack, first, room)
        return
    found, rooms = registers(convert(label, labels), 1), registers(room, 1)
    found[0], rooms[0] = convert(label, labels), room
    for lane in range(min(label.lanes, count - start)):
        row = np.uint32(rows[start + lane])
        labels[row], slack[row] = scalars(found)[0, lane], scalars(rooms)[0, lane]


@inline
def pass_on(rows: Array, start: int, count: int, room: Vector, kept: int) -> int:
    """Move a tile's rows that have no slack to `rows[kept:]`, and give the new end."""
    unproven = bits(lane_numbers(room) < count - start) & ~bits(room > 0)
    while unproven:
        rows[kept] = rows[start + lowest_bit(unproven)]
        kept += 1
        unproven &= unproven - 1
    return kept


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
        best, second, label = splat(zero, np.inf), splat(zero, np.inf), zero
        for j in range(0, len(centres), 2):
            a, b = tile_distances(tile, centres, j, gaps)
            best, second, label = keep_two(a, j, best, second, label)
            if j + 1 < len(centres):
                best, second, label = keep_two(b, j + 1, best, second, label)
        upper, lower = best * (1 + margin), second * (1 - margin)
        record(rows, start, count, label, slack_between(upper, lower), labels, slack)
        if len(tile) >= MANY_COLUMNS:
            kept = pass_on(rows, start, count, lower - upper, kept)
    return kept


@stage
def search_singly(
    X: Array, rows: Array, count: int, centres: Array, gaps: bool, labels: Array, slack: Array
) -> None:
    """One row at a time, so that a few rows do not cost a whole tile."""
    zero = narrow(centres)
    margin = pair_rounding(zero, X.shape[1])
    for i in range(count):
        best, second, label = np.inf, np.inf, 0
        for j in range(len(centres)):
            distance = pair_distance(X, rows[i], centres, j, gaps)
            label = j if distance < best else label
            best, second = min(distance, best), min(max(distance, best), second)
        room = slack_between(splat(zero, best * (1 + margin)), splat(zero, second * (1 - margin)))
        labels[rows[i]], slack[rows[i]] = label, largest(room)


@stage
def screen_in_floats(
    X: Array, rows: Array, count: int, screen: FloatScreen, labels: Array, slack: Array
) -> int:
    """Score with |c|²/2 - x·c. Leave the unproven rows at the head of `rows`, and count them.

    With |c|² <= 2|x|² + 2D, a squared distance D found this way is within
    `rounding * (|x|² + D)` of the true one. A centre whose score overflows is farther than
    the most slack that `slack_between` grants.
    """
    origin, scale, unit, centres, half_norms = screen
    zero, d, kept = wide(centres), X.shape[1], 0
    raw, tile, scores = zeros(convert(zero, X), d), zeros(zero, d), registers(zero, GROUP)
    margin = rounding(zero, d)
    fill_last_tile(rows, count)
    for start in range(0, count, zero.lanes):
        transpose(X, rows, start, raw)
        norm = zero
        for column in range(d):
            x = convert((raw[column] - origin[column]) * scale, zero)
            tile[column] = x
            norm += x * x
        best, second, label = splat(zero, np.inf), splat(zero, np.inf), zero
        for group in range(len(centres) // GROUP):
            first = GROUP * group
            for i in range(GROUP):
                scores[i] = splat(zero, half_norms[first + i])
            for column in range(d):
                x = tile[column]
                for i in range(GROUP):
                    scores[i] -= x * centres[first + i, column]
            for i in range(GROUP):
                best, second, label = keep_two(scores[i], first + i, best, second, label)
        error = norm * margin + TINY
        upper = (norm + best * 2) * (1 + margin) + error
        room = slack_between(upper, (norm + second * 2) * (1 - margin) - error)
        record(rows, start, count, label, room * unit, labels, slack)
        kept = pass_on(rows, start, count, room, kept)
    return kept


@kernel
def pack_screen(
    centres: Array, origin: Array, scale: float, packed: Array, half_norms: Array
) -> None:
    """Fill the arrays of a `FloatScreen`, but for the centres of the padding."""
    k, d = centres.shape
    for j in range(len(packed)):
        norm = 0.0 if j < k else np.inf
        for column in range(d if j < k else 0):
            packed[j, column] = (centres[j, column] - origin[column]) * scale
            norm += np.float64(packed[j, column]) ** 2
        half_norms[j] = norm / 2
