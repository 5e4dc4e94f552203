"""Which screens pay for a shape of data, and the arrays that they read."""

import math
from dataclasses import dataclass

import numpy as np

from mixtura.arrays import Array, read_only
from mixtura.kernels.centres import pack_screen
from mixtura.kernels.nearest import GROUP, FloatScreen
from mixtura.kernels.quantized import BYTE_GROUP, MAX_BYTE_COLUMNS, OFFSET, Codes, encode
from mixtura.kernels.vector import BYTE_DOT_LIMIT

#: Rows from which the coordinates of the screens are chosen.
SAMPLE_ROWS = 128


def screens_pay(n: int, d: int, k: int, itemsize: int) -> bool:
    return n >= 8 * SAMPLE_ROWS and d * itemsize >= 48 and k * d * itemsize >= 1024 and k >= 8


@dataclass(frozen=True)
class Screens:
    """Coordinates `(x - origin) * scale` in which most rows are small. Any choice is exact."""

    origin: Array
    scale: float
    bytes_from: int  # the k from which the int8 screen pays

    @classmethod
    def around(cls, sample: Array, repeated: bool) -> "Screens":
        """`repeated` says whether the rows' bytes will serve for several passes."""
        n, d = sample.shape
        inner = np.sort(sample, axis=0)[n // 16 : n - n // 16]
        spread = float((inner[-1] - inner[0]).max())
        scale = 2.0 ** -min(max(math.frexp(spread)[1], -450), 450)
        if sample.dtype.itemsize == 4:
            scale = 1.0
        usable = BYTE_DOT_LIMIT and 32 <= d <= MAX_BYTE_COLUMNS
        bytes_from = max(8192 // d, 8 if repeated else 64) if usable else 2**31
        return cls(inner.mean(axis=0), scale, bytes_from)

    def row_codes(self, n: int, k: int) -> tuple[Array, ...]:
        if k < self.bytes_from:
            return ()
        return np.empty((n, (len(self.origin) + 3) // 4), np.int32), np.empty((n, 4), np.float32)

    def rows(self, X: Array, codes: list[Array], fresh: bool) -> Codes | None:
        """The rows' codes, filled in first if they are `fresh`."""
        if not codes:
            return None
        quads, terms = codes
        if fresh:
            encode(X, self.origin, self.scale, OFFSET - 1, OFFSET, quads.view(np.int8), terms)
        return Codes(quads, terms)

    def pack(self, centres: Array) -> tuple[FloatScreen, Codes | None]:
        k, d = centres.shape
        in_bytes = k >= self.bytes_from
        group = math.lcm(GROUP, BYTE_GROUP) if in_bytes else GROUP
        padded = math.ceil(k / group) * group
        packed, half_norms = np.empty((padded, d), np.float32), np.empty(padded, np.float32)
        pack_screen(centres, self.origin, self.scale, packed, half_norms)
        screen = FloatScreen(
            self.origin, self.scale, packed[: math.ceil(k / GROUP) * GROUP], half_norms
        )
        if not in_bytes:
            return screen, None
        quads, terms = self.row_codes(math.ceil(k / BYTE_GROUP) * BYTE_GROUP, k)
        quads[k:], terms[k:] = 0, 0
        encode(
            read_only(centres),
            self.origin,
            self.scale,
            BYTE_DOT_LIMIT,
            0,
            quads.view(np.int8),
            terms,
        )
        return screen, Codes(quads, terms)
