"""Rows that are read from files on every pass, a part at a time."""

import functools
import itertools
import mmap
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import IO, Any, TypeAlias, TypeVar

import numpy as np

from mixtura.arrays import Array, Block, Cost

from .base import Result
from .partitioned import PartitionedSource, as_block, filled_part, float_type, in_blocks

Item = TypeVar("Item")

#: Gives a part's rows, and their weights or None.
Reader: TypeAlias = Callable[[], tuple[Array, Array | None]]

#: The size of a part, unless a memory budget sets it. A pass holds a few parts at once.
PART_BYTES = 2**25

#: Parts that are being read while one is being worked on.
READ_AHEAD = 2


class FileSource(PartitionedSource):
    """Up to `spare_bytes` of rows stay in memory once they have been read."""

    def __init__(
        self,
        readers: Sequence[Reader],
        lengths: Sequence[int],
        width: int,
        dtype: Any,
        n_threads: int,
        origins: Sequence[str] | None = None,
        spare_bytes: int = 0,
    ) -> None:
        super().__init__(lengths, width, dtype, n_threads, origins)
        self._readers, self._spare_bytes = readers, spare_bytes
        self._held: dict[int, tuple[Array, Array | None]] = {}

    def each(self, jobs: dict[int, Callable[[Block], Result]]) -> Iterator[Result]:
        for job, block in zip(jobs.values(), read_ahead(self._read, jobs), strict=True):
            yield job(block)

    def map(self, function: Callable[..., Result], cost: Cost, *per_row: Array) -> Iterator[Result]:
        run = functools.partial(in_blocks, function, cost, self.n_threads)
        return itertools.chain.from_iterable(self.each(self.jobs(run, per_row)))

    def collect(
        self, fill: Callable[[Block, Array], object], cost: Cost, dtype: Any, *width: int
    ) -> Array:
        """A large result is mapped from a temporary file."""
        if self.shape[0] * np.prod(width) * np.dtype(dtype).itemsize <= 2 * PART_BYTES:
            return super().collect(fill, cost, dtype, *width)
        job = functools.partial(filled_part, fill, cost, self.n_threads, dtype, width)
        return spooled(self.each(dict.fromkeys(self.filled, job)))

    def _read(self, part: int) -> Block:
        rows = self.rows_of(part)
        block = as_block(*(self._held.get(part) or self._readers[part]()), rows.start, self.dtype)
        if rows.stop * self.shape[1] * self.dtype.itemsize <= self._spare_bytes:
            self._held[part] = block.X, block.weights
        return block


def read_ahead(
    read: Callable[[Item], Result],
    items: Iterable[Item],
    executor: Executor | None = None,
    depth: int = READ_AHEAD,
) -> Iterator[Result]:
    """Yield `read(item)` in order, while other threads, or the executor, read the next few."""
    with executor or ThreadPoolExecutor(depth, "mixtura-read") as pool:
        pending = (pool.submit(read, item) for item in items)
        window = deque(itertools.islice(pending, depth))
        while window:
            result = window.popleft().result()
            window.extend(itertools.islice(pending, 1))
            yield result


def part_rows(row_bytes: float, part_bytes: int) -> int:
    """A power of two, as the row groups of Parquet files usually are."""
    return 1 << max(int(part_bytes / max(row_bytes, 32)).bit_length() - 1, 0)


def mapped_source(
    X: Array,
    weights: Array | None,
    n_threads: int,
    origin: str = "Input X",
    part_bytes: int | None = None,
) -> FileSource:
    """A memory-mapped array of any type and order."""
    if X.ndim != 2:
        raise ValueError(f"Expected rows and columns, but {origin} has the shape {X.shape}.")
    (n, width), dtype = X.shape, float_type(X.dtype)
    size = part_rows(width * dtype.itemsize, part_bytes or PART_BYTES)
    cuts = [slice(start, min(start + size, n)) for start in range(0, n, size)]

    def read(rows: slice) -> tuple[Array, Array | None]:
        return mapped_rows(X, rows), None if weights is None else mapped_rows(weights, rows)

    readers = [functools.partial(read, rows) for rows in cuts]
    lengths = [rows.stop - rows.start for rows in cuts]
    return FileSource(readers, lengths, width, dtype, n_threads, [origin] * max(len(cuts), 1))


def mapped_rows(array: Array, rows: slice) -> Array:
    """A copy of some rows. The pages of a mapped file leave this process's memory again."""
    copy, mapping = np.array(array[rows], order="C"), mapping_of(array)
    # The pages of a private mapping may hold changes, which the file does not have.
    if mapping is not None and mapping.mode != "c" and hasattr(mmap, "MADV_DONTNEED"):
        mapping.base.madvise(mmap.MADV_DONTNEED)
    return copy


def in_pieces(array: Array) -> Iterator[tuple[int, Array]]:
    """An array that may be mapped, in pieces of bounded size with their first rows' numbers."""
    if mapping_of(array) is None:
        yield 0, array
        return
    for start in range(0, len(array), size := part_rows(array.strides[0], PART_BYTES // 8)):
        yield start, mapped_rows(array, slice(start, start + size))


def lowest_below(array: Array, limit: float, count: int) -> Array:
    """The places of up to `count` lowest values below `limit`, in an array that may be mapped."""
    picks = np.empty(0, np.intp)
    for start, piece in in_pieces(array):
        picks = np.append(picks, np.flatnonzero(piece < limit) + start)
        picks = picks[np.argsort(array[picks], stable=True)[:count]]
    return picks


def mapping_of(array: Any) -> Any:
    """The `np.memmap` of which this is a view, if any."""
    while isinstance(array, np.ndarray):
        if isinstance(array, np.memmap) and isinstance(array.base, mmap.mmap):
            return array
        array = array.base
    return None


def spooled(parts: Iterable[Array]) -> Array:
    """The parts on top of each other, mapped from a temporary file that has no name to leave."""
    n = 0
    with _temporary_file() as file:
        for part in parts:
            with temporary_space():
                file.write(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
                file.flush()
            n += len(part)
        return np.memmap(file, part.dtype, "r+", shape=(n, *part.shape[1:]))


@contextmanager
def _temporary_file() -> Iterator[IO[bytes]]:
    file = tempfile.TemporaryFile()  # noqa: SIM115
    try:
        yield file
    finally:
        with temporary_space():
            file.close()


@contextmanager
def temporary_space() -> Iterator[None]:
    """Say where the disk was full."""
    try:
        yield
    except OSError as error:
        raise OSError(
            f"Cannot write a temporary file in {tempfile.gettempdir()} "
            f"({error.strerror or error}). Make room there, or set TMPDIR to another folder."
        ) from None
