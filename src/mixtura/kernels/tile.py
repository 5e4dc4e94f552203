"""Tiles: a few dozen rows turned on their side, so that each row has a lane."""

import numpy as np

from mixtura.arrays import Array

from .jit import inline, routine
from .vector import (
    RUN_COLUMNS,
    Vector,
    bits,
    item_bytes,
    lane_numbers,
    load,
    minimum,
    narrow,
    prefetch,
    scalars,
    store,
    transpose_rows,
    transpose_run,
    wide,
)

#: No tile has more lanes.
MAX_LANES = 64

#: A list of rows has this much room after its end: for a tile, and for looking ahead.
SPARE_ROWS = 3 * MAX_LANES


@inline
def prefetch_rows(X: Array, rows: Array, start: int, count: int, most_bytes: int) -> None:
    """Ask for the beginnings of listed rows. The processor foresees only one run of addresses."""
    step, last = 64 // item_bytes(X), min(X.shape[1], most_bytes // item_bytes(X)) - 1
    for i in range(np.uintp(start), np.uintp(start + count)):
        for column in range(0, last, step):
            prefetch(X, (rows[i], column))
        prefetch(X, (rows[i], last))  # a row seldom starts a cache line


@inline
def is_run(rows: Array, start: int, like: Vector) -> bool:
    """Whether the listed rows of a tile follow each other."""
    numbers = lane_numbers(like)
    return not bits(load(numbers, rows, start) != numbers + rows[start])


@routine
def transpose(X: Array, rows: Array, start: int, tile: Array) -> None:
    """Fill `tile[column]` with `X[rows[start + lane], column]`."""
    out, lanes, size = scalars(tile), narrow(X).lanes, X.shape[1] * item_bytes(X)
    first, width = np.intp(rows[start]), tile[0].lanes
    if len(tile) == X.shape[1] <= RUN_COLUMNS and is_run(rows, start, tile[0]):
        for lane in range(0, width, lanes):
            for column in range(len(tile)):
                prefetch(X, (first + lane + 4 * MAX_LANES, column * lanes))
            transpose_run(out, lane, X, first + lane)
        return
    scattered = rows[start + width - 1] - first >= 3 * width
    ahead = MAX_LANES if size <= 256 else lanes
    for lane in range(0, width, lanes):
        if size >= 64 or scattered:
            prefetch_rows(X, rows, start + lane + ahead, lanes, size)
        else:
            for place in range(0, lanes * X.shape[1], 64 // item_bytes(X)):
                prefetch(X, (rows[start + lane] + 2 * ahead, place))
        transpose_rows(out, lane, X, rows, start + lane)


@inline
def list_rows(rows: Array, first: int, stop: int) -> None:
    """Write first, first + 1... up to `stop`, and fill the last tile with the last row."""
    numbers = lane_numbers(wide(rows))
    for offset in range(0, stop - first, numbers.lanes):
        store(rows, offset, minimum(numbers + (first + offset), stop - 1))


@inline
def fill_last_tile(rows: Array, count: int) -> None:
    """Repeat the last of `count` rows, so that every lane reads a real one."""
    if count:
        store(rows, count, wide(rows) + rows[count - 1])
