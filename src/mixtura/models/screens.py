"""Which screens pay for a shape of data, and the arrays that they read."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mixtura.arrays import Array, read_only
from mixtura.kernels.bounds import Travels
from mixtura.kernels.encoding import MAX_BYTE_COLUMNS, ByteScreen, pack_bytes, to_cache_line
from mixtura.kernels.nearest import GROUP, FloatScreen, pack_screen
from mixtura.kernels.quantized import BYTE_GROUP
from mixtura.kernels.tile import MAX_LANES
from mixtura.kernels.vector import BYTE_DOT_LIMIT

#: Rows from which the coordinates of the screens are chosen.
SAMPLE_ROWS = 128

#: A typical row is this many grains from the origin.
GRAINS = 4096

#: Besides its rows, a fit may take half their size and this many bytes.
ALLOWANCE = 190e6

_NO_TRAVELS = Travels(np.empty(0, np.float32), np.empty((0, 4), np.float32), 0.0, 0.0, 0)


def screens_pay(n: int, d: int, k: int, itemsize: int) -> bool:
    return k * d * itemsize >= 256 and k >= 4 and n * k * d * itemsize >= 2**24


class Packed(NamedTuple):
    """The centres as the screens read them. One that is None is not compiled."""

    floats: FloatScreen | None = None
    octets: ByteScreen | None = None
    travels: Travels | None = None


@dataclass(frozen=True)
class Screens:
    """Coordinates `(x - origin) * scale` in which most rows are small. Any choice is exact."""

    origin: Array
    scale: float
    in_bytes: bool
    grain: float  # of the bounds for each row and centre; 0 if they do not pay

    @classmethod
    def around(cls, sample: Array, rows: int, k: int, passes: int) -> "Screens":
        """For so many `rows`. `passes` is the most that may share their row state."""
        n, d = sample.shape
        inner = np.sort(sample, axis=0)[(n + 12) // 16 : n - (n + 12) // 16]
        origin, spread = inner.mean(axis=0), float((inner[-1] - inner[0]).max())
        scale = 2.0 ** -min(max(math.frexp(spread)[1], -450), 450)
        if sample.dtype.itemsize == 4:
            scale = 1.0
        in_bytes, grain = _bytes_pay(rows, k, d, sample.dtype.itemsize, passes), 0.0
        if in_bytes:  # a code such as -999 must not draw the origin away from the other rows
            low, high = inner[len(inner) // 4], inner[-1 - len(inner) // 4]
            usual = np.sort(inner[-1] - inner[0])[3 * d // 4]
            origin = np.minimum(np.maximum(origin, low - usual), high + usual)
        if in_bytes and _bounds_pay(k, d, passes):
            lengths = np.sort(np.linalg.norm(sample - origin, axis=1))
            grain = float(lengths[3 * n // 4]) * scale / GRAINS
        return cls(origin, scale, in_bytes, grain if 1e-15 < grain < 1e11 else 0.0)

    def row_state(self, n: int, k: int) -> tuple[Array, ...]:
        """The rows' codes, and the bounds of as many as the allowance has room for."""
        if not self.in_bytes:
            return ()
        d, width = len(self.origin), k + -k % 16
        # Less the codes, labels and slack, and the 17 copies of the centres that a search holds.
        spare = ALLOWANCE + n * (d * (self.origin.itemsize / 2 - 1) - 28) - 136 * k * d
        bounded = min(n, max(int(spare / width / 2), 0)) if self.grain else 0
        codes = np.empty((n, (d + 3) // 4), np.int32), np.empty((n, 4), np.float32)
        return *codes, np.empty(bounded, bool), np.empty((bounded, width), np.int16)

    def pack(self, centres: Array, travelled: Array, before: Array | None) -> Packed:
        """The centres have `travelled` so far, and had come as far as `before` at the last pass."""
        k, d = centres.shape
        given = read_only(centres), self.origin, self.scale
        unit = min(1 / self.scale, 1e18) if self.scale < 1e30 else 0.0
        packed = np.empty((k + -k % GROUP, d), np.float32)
        half_norms = np.empty(k + -k % math.lcm(GROUP, BYTE_GROUP), np.float32)
        pack_screen(*given, packed, half_norms)
        floats = FloatScreen(self.origin, self.scale, unit, packed, half_norms)
        if not self.in_bytes:
            return Packed(floats)
        arrays = _byte_arrays(k + -k % BYTE_GROUP, (d + 63) // 64 * 16)
        octets = ByteScreen(*arrays, pack_bytes(*given, *arrays))
        if not self.grain:
            return Packed(floats, octets, _NO_TRAVELS)
        pace = -1.0 if before is None else float((travelled - before).mean()) * self.scale
        grains, grain = np.full(k + MAX_LANES, -np.inf, np.float32), self.grain / self.scale
        grains[:k] = np.minimum(travelled, 1e9 * grain) / grain
        parts = octets.steps, octets.reaches, half_norms, grains
        terms = np.stack([part[:k] for part in parts], axis=1)
        return Packed(floats, octets, Travels(grains, terms, self.grain, pace, _most_near(k, d)))


def _byte_arrays(k: int, width: int) -> tuple[Array, Array, Array, Array]:
    room = np.empty(k * width + 16, np.int32)
    quads = room[to_cache_line(room) :][: k * width].reshape(k, width)
    return quads, np.empty(k, np.int32), np.empty(k, np.float32), np.empty(k, np.float32)


def _bytes_pay(n: int, k: int, d: int, itemsize: int, passes: int) -> bool:
    """Coding the rows takes a pass. It saves arithmetic with many centres, and memory traffic."""
    if not (BYTE_DOT_LIMIT and 24 <= d <= MAX_BYTE_COLUMNS):
        return False
    many = d * k >= 4096 and k >= (12 if passes > 3 else 48)
    return many or (d * itemsize >= 320 and n * d * itemsize >= 2**22 and passes > 4)


def _bounds_pay(k: int, d: int, passes: int) -> bool:
    """Writing them to fresh memory costs about as much as scoring 400 columns."""
    return passes > 2 and passes * d >= 2000 and d >= 96 and _most_near(k, d) >= 12


def _most_near(k: int, d: int) -> int:
    """The centres that cost as much to score against one row as all do in a tile. In cycles."""
    return int((k * (d / 128 + 0.2) - 700) / (d / 22 + 10))
