"""Which screens pay for a shape of data, and the arrays that they read."""

import math
from dataclasses import dataclass

import numpy as np

from mixtura.arrays import Array, read_only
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
from mixtura.kernels.vector import BYTE_DOT_LIMIT

#: Rows from which the coordinates of the screens are chosen.
SAMPLE_ROWS = 128


def screens_pay(n: int, d: int, k: int, itemsize: int) -> bool:
    return k * d * itemsize >= 256 and k >= 4 and n * k * d * itemsize >= 2**22


@dataclass(frozen=True)
class Screens:
    """Coordinates `(x - origin) * scale` in which most rows are small. Any choice is exact."""

    origin: Array
    scale: float
    in_bytes: bool

    @classmethod
    def around(cls, sample: Array, k: int, repeated: bool) -> "Screens":
        """`repeated` says whether the rows' bytes will serve for several passes."""
        n, d = sample.shape
        inner = np.sort(sample, axis=0)[n // 16 : n - n // 16]
        spread = float((inner[-1] - inner[0]).max())
        scale = 2.0 ** -min(max(math.frexp(spread)[1], -450), 450)
        if sample.dtype.itemsize == 4:
            scale = 1.0
        pays = d * k >= 4096 and k >= (12 if repeated else 48)
        in_bytes = pays and BYTE_DOT_LIMIT > 0 and 24 <= d <= MAX_BYTE_COLUMNS
        return cls(inner.mean(axis=0), scale, in_bytes)

    def row_codes(self, n: int) -> tuple[Array, ...]:
        if not self.in_bytes:
            return ()
        return np.empty((n, (len(self.origin) + 3) // 4), np.int32), np.empty((n, 4), np.float32)

    def pack(self, centres: Array) -> tuple[FloatScreen, ByteScreen | None]:
        k, d = centres.shape
        padded = k + -k % math.lcm(GROUP, BYTE_GROUP)
        packed, half_norms = np.empty((padded, d), np.float32), np.empty(padded, np.float32)
        packed[k:] = 0
        pack_screen(centres, self.origin, self.scale, packed, half_norms)
        unit = min(1 / self.scale, 1e18) if self.scale < 1e30 else 0.0
        screen = FloatScreen(self.origin, self.scale, unit, packed[: k + -k % GROUP], half_norms)
        return screen, self._pack_bytes(centres) if self.in_bytes else None

    def _pack_bytes(self, centres: Array) -> ByteScreen:
        k = len(centres)
        quads, terms = self.row_codes(k + -k % BYTE_GROUP)
        quads[k:], terms[k:] = 0, 0
        encode(read_only(centres), self.origin, self.scale, BYTE_DOT_LIMIT, 0, Codes(quads, terms))
        grouped = np.empty((len(quads) // BYTE_GROUP, quads.shape[1] + 1, BYTE_GROUP), np.int32)
        grouped[:, :-1] = quads.reshape(len(grouped), BYTE_GROUP, -1).mT
        with np.errstate(invalid="ignore"):  # a centre beyond float32 proves nothing
            grouped[:, -1] = (-OFFSET * terms[:, SUM]).reshape(-1, BYTE_GROUP)
            coarseness = float(np.sort(terms[:k, ERROR] / terms[:k, NORM])[k // 2])
        reaches = np.maximum(terms[:, NORM], terms[:, ERROR] / coarseness) * np.float32(1.001)
        return ByteScreen(grouped, terms[:, STEP].copy(), reaches, coarseness)
