"""One pass of k-means over a block: find the nearest centres, and tally the rows that moved."""

from mixtura.arrays import Array

from .algebra import assign, fill
from .bounds import Bounds, Travels, screen_by_bounds
from .encoding import OFFSET, ByteScreen, Codes, encode
from .jit import inline, kernel
from .nearest import MANY_COLUMNS, FloatScreen, screen_in_floats, search_directly, search_singly
from .quantized import screen_in_bytes
from .tally import tally_moves
from .tile import MAX_LANES, SPARE_ROWS, list_rows
from .vector import (
    HAS_PERMUTE,
    Vector,
    bits,
    compress,
    count_bits,
    flat,
    gather,
    lane_numbers,
    load_some,
    narrow,
    permute,
    store,
    store_some,
    view,
    where,
    zeros,
)

#: What a row costs more when its neighbours are skipped, counted in bytes of centres scored.
SCATTERING = 700


@inline
def _drift_of(labels: Vector, drift: Array) -> Vector:
    found = narrow(drift)
    if not HAS_PERMUTE or len(drift) > 8 * found.lanes:
        return gather(drift, labels)
    for first in range(0, len(drift), found.lanes):
        piece = permute(load_some(found, drift, first, len(drift) - first), labels)
        found = where(labels < first, found, piece)
    return found


@inline
def _list_stale(drift: Array, labels: Array, slack: Array, rows: Array) -> int:
    """Take the centres' movement off the slack, and list the rows that have none left."""
    n, count, zero = len(labels), 0, narrow(slack)
    for start in range(0, n, zero.lanes):
        own = _drift_of(load_some(narrow(labels), labels, start, n - start), drift)
        room = load_some(zero, slack, start, n - start) * (1 - 2.0**-22) - own
        store_some(slack, start, room, n - start)
        numbers = lane_numbers(zero) + start
        stale = bits(numbers < n) & ~bits(room > 0)
        store(rows, count, compress(numbers, stale))
        count += count_bits(stale)
    return count


@kernel
def lloyd_pass(
    X: Array,
    weights: Array,
    means: Array,
    centres: Array,
    drift: Array,
    recount: bool,
    gaps: bool,
    labels: Array,
    slack: Array,
    tally: Array,
    screen: FloatScreen | None,
    coded: ByteScreen | None,
    codes: Codes | None,
    bounds: Bounds | None,
    travels: Travels | None,
) -> None:
    """Update `labels` and `slack`, and fill `tally` with the moves unless it is empty.

    `centres` is `means` in the type of `X`. `drift[j]` is the slack that cluster j's rows have
    lost since the last pass. If there was none it is empty, and `slack` and `codes` may be too.
    With `recount`, every row counts as new to its cluster. A screen that is None is not compiled.
    """
    (n, d), kept = X.shape, len(slack) > 0
    chunk = max(512, min(4096, 2**16 // d // MAX_LANES * MAX_LANES))  # still in cache for the tally
    chunk, work = min(chunk, n), (len(centres) + 6) * (d + 6) * X.itemsize
    rows, before = zeros(labels, chunk + SPARE_ROWS), zeros(labels, 0 if recount else chunk)
    slack = slack if kept else zeros(slack, chunk)
    if codes is not None:
        width = codes.quads.shape[1]
        quads = codes.quads if kept else zeros(codes.quads, (chunk, width))
        terms = codes.terms if kept else zeros(codes.terms, (chunk, 4))
    fill(flat(tally), 0.0)
    for first in range(0, n, max(chunk, 1)):
        size, offset = min(chunk, n - first), first if kept else 0
        part, own = view(X, (first, 0), (size, d)), view(labels, first, size)
        room = slack[offset : offset + size]
        assign(view(before, 0, min(size, len(before))), own)
        count = _list_stale(drift, own, room, rows) if len(drift) else size
        if count > size * min(work / (work + SCATTERING), 0.85):
            count = size
            list_rows(rows, 0, size)
        if (
            codes is not None
            and screen is not None
            and coded is not None
            and bounds is not None
            and travels is not None
        ):
            ours = Codes(quads[offset : offset + size], terms[offset : offset + size])
            known = Bounds(bounds.kept[first:], bounds.grains[first:])
            given = ours, centres, screen, coded, known, travels, own, room
            if not len(drift):
                encode(part, screen.origin, screen.scale, OFFSET - 1, OFFSET, ours)
                fill(known.kept[:size], False)
            elif len(known.kept):
                count = screen_by_bounds(part, rows, count, *given)
            count = screen_in_bytes(part, rows, count, *given)
        few = 12 if d >= MANY_COLUMNS else 0
        if screen is not None and count > few:
            count = screen_in_floats(part, rows, count, screen, own, room)
        if count > few:
            count = search_directly(part, rows, count, centres, gaps, own, room)
        if count:
            search_singly(part, rows, count, centres, gaps, own, room)
        if len(tally):
            shares = view(weights, first, size if len(weights) else 0)
            tally_moves(part, shares, before, own, means, tally)
