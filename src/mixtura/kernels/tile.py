"""Tiles: a few dozen rows turned on their side, so that each row has a lane."""

from mixtura.arrays import Array

from .jit import inline, stage
from .vector import lane_numbers, minimum, narrow, scalars, store, transpose_piece, wide

#: No tile has more lanes. A list of rows has this much room after its end.
MAX_LANES = 64


@stage
def transpose(X: Array, rows: Array, start: int, tile: Array) -> None:
    """Fill `tile[column]` with `X[rows[start + lane], column]`."""
    out, d = scalars(tile), len(tile)
    for lane in range(0, out.shape[1], narrow(X).lanes):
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
