"""Tiles: a few dozen rows turned on their side, so that each row has a lane."""

import numpy as np

from mixtura.arrays import Array

from .jit import inline, stage
from .vector import (
    item_bytes,
    lane_numbers,
    minimum,
    narrow,
    prefetch,
    scalars,
    store,
    transpose_piece,
    wide,
)

#: No tile has more lanes.
MAX_LANES = 64

#: A list of rows has this much room after its end: for a tile, and for looking ahead.
SPARE_ROWS = 3 * MAX_LANES


@inline
def prefetch_rows(X: Array, rows: Array, start: int, count: int, most_bytes: int) -> None:
    """Ask for the beginnings of listed rows. The processor foresees only one run of addresses."""
    step = 64 // item_bytes(X)
    for i in range(np.uintp(start), np.uintp(start + count)):
        prefetch(X, (rows[i], 0))
        for column in range(step, min(X.shape[1], most_bytes // item_bytes(X)), step):
            prefetch(X, (rows[i], column))


@stage
def transpose(X: Array, rows: Array, start: int, tile: Array) -> None:
    """Fill `tile[column]` with `X[rows[start + lane], column]`."""
    out, d, lanes = scalars(tile), len(tile), narrow(X).lanes
    size = X.shape[1] * item_bytes(X)
    scattered = rows[start + out.shape[1] - 1] - rows[start] >= 3 * out.shape[1]
    ahead = MAX_LANES if size <= 256 else lanes
    for lane in range(0, out.shape[1], lanes):
        if size >= 64 or scattered:
            prefetch_rows(X, rows, start + lane + ahead, lanes, size)
        else:
            for place in range(0, lanes * X.shape[1], 64 // item_bytes(X)):
                prefetch(X, (rows[start + lane] + 2 * ahead, place))
        for quad in range(d >> 2):
            transpose_piece(out, lane, X, rows, start + lane, 4 * quad, 4)
        if d & 2:
            transpose_piece(out, lane, X, rows, start + lane, d & ~3, 2)
        if d & 1:
            transpose_piece(out, lane, X, rows, start + lane, d - 1, 1)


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
