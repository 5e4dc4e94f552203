"""Which screens pay for a shape of data, and the arrays that they read."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mixtura.arrays import Array, read_only
from mixtura.kernels.bounds import Travels
from mixtura.kernels.encoding import (
    ERROR,
    MAX_BYTE_COLUMNS,
    NORM,
    OFFSET,
    STEP,
    SUM,
    ByteScreen,
    Codes,
    encode,
)
from mixtura.kernels.nearest import GROUP, FloatScreen, pack_screen
from mixtura.kernels.quantized import BYTE_GROUP
from mixtura.kernels.tile import MAX_LANES
from mixtura.kernels.vector import BYTE_DOT_LIMIT

#: Rows from which the coordinates of the screens are chosen.
SAMPLE_ROWS = 128

#: A typical row is this many grains from the origin.
GRAINS = 4096

#: A fit may take this many bytes, and half as many as its rows.
ALLOWANCE = 190e6


def screens_pay(n: int, d: int, k: int, itemsize: int) -> bool:
    return k * d * itemsize >= 256 and k >= 4 and n * k * d * itemsize >= 2**22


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
    def around(cls, sample: Array, k: int, passes: int) -> "Screens":
        """`passes` is the most that may share their row state."""
        n, d = sample.shape
        inner = np.sort(sample, axis=0)[(n + 12) // 16 : n - (n + 12) // 16]
        origin, spread = inner.mean(axis=0), float((inner[-1] - inner[0]).max())
        scale = 2.0 ** -min(max(math.frexp(spread)[1], -450), 450)
        if sample.dtype.itemsize == 4:
            scale = 1.0
        size = d * sample.dtype.itemsize
        # Coding the rows takes a pass of its own. Later ones read far fewer bytes.
        pays = (d * k >= 4096 and k >= (12 if passes > 3 else 48)) or (
            size >= 320 and k >= 4 and passes > 4
        )
        in_bytes, grain = pays and BYTE_DOT_LIMIT > 0 and 24 <= d <= MAX_BYTE_COLUMNS, 0.0
        if in_bytes and passes > 2 and passes * d >= 2000 and _most_near(k, d) >= 12 and d >= 96:
            lengths = np.sort(np.linalg.norm(sample - origin, axis=1))
            grain = float(lengths[3 * n // 4]) * scale / GRAINS
        return cls(origin, scale, in_bytes, grain if 1e-15 < grain < 1e11 else 0.0)

    def row_state(self, n: int, k: int) -> tuple[Array, ...]:
        """The rows' codes, and the bounds of as many as the allowance has room for."""
        if not self.in_bytes:
            return ()
        d, width = len(self.origin), k + -k % 16
        spare = ALLOWANCE + n * (d * (self.origin.itemsize / 2 - 1) - 28) - 128 * k * d
        bounded = min(n, max(int(spare / width / 2), 0)) if self.grain else 0
        codes = np.empty((n, (d + 3) // 4), np.int32), np.empty((n, 4), np.float32)
        return *codes, np.empty(bounded, bool), np.empty((bounded, width), np.int16)

    def pack(self, centres: Array, travelled: Array, before: Array | None) -> Packed:
        """The centres have `travelled` so far, and had come as far as `before` at the last pass."""
        k, d = centres.shape
        padded = k + -k % math.lcm(GROUP, BYTE_GROUP)
        packed, half_norms = np.empty((padded, d), np.float32), np.empty(padded, np.float32)
        packed[k:] = 0
        pack_screen(centres, self.origin, self.scale, packed, half_norms)
        unit = min(1 / self.scale, 1e18) if self.scale < 1e30 else 0.0
        screen = FloatScreen(self.origin, self.scale, unit, packed[: k + -k % GROUP], half_norms)
        if not self.in_bytes:
            return Packed(screen)
        grains = np.full(k + MAX_LANES, -np.inf, np.float32)
        grain = (self.grain or 1) / self.scale
        grains[:k] = np.minimum(travelled, 1e9 * grain) / grain
        octets = self._pack_bytes(centres)
        pace = -1.0 if before is None else float((travelled - before).mean()) * self.scale
        terms = np.stack(
            [part[:k] for part in (octets.steps, octets.reaches, half_norms, grains)], axis=1
        )
        return Packed(screen, octets, Travels(grains, terms, self.grain, pace, _most_near(k, d)))

    def _pack_bytes(self, centres: Array) -> ByteScreen:
        k, d = centres.shape
        padded = k + -k % BYTE_GROUP
        quads, terms = _aligned_lines(padded, d), np.zeros((padded, 4), np.float32)
        encode(read_only(centres), self.origin, self.scale, BYTE_DOT_LIMIT, 0, Codes(quads, terms))
        with np.errstate(invalid="ignore"):  # a centre beyond float32 proves nothing
            offsets = (-OFFSET * terms[:, SUM]).astype(np.int32)
            coarseness = float(np.sort(terms[:k, ERROR] / terms[:k, NORM])[k // 2])
        reaches = np.maximum(terms[:, NORM], terms[:, ERROR] / coarseness) * np.float32(1.001)
        return ByteScreen(quads, offsets, terms[:, STEP].copy(), reaches, coarseness)


def _most_near(k: int, d: int) -> int:
    """The centres that cost as much to score against one row as all do in a tile. In cycles."""
    return int((k * (d / 128 + 0.2) - 700) / (d / 22 + 10))


def _aligned_lines(count: int, size: int) -> Array:
    """int32 zeros, in which each line has `size` bytes or more and starts a cache line."""
    size += -size % 64
    octets = np.zeros(count * size + 64, np.int8)
    return octets[-octets.ctypes.data % 64 :][: count * size].view(np.int32).reshape(count, -1)
