"""What the sources share whose rows are never in memory together."""

import functools
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from mixtura.arrays import UNWEIGHTED, Array, Block, Cost, read_only

from .base import SPREAD_ROWS, Result, Source
from .checks import (
    block_magnitude,
    check_some_weight,
    check_weight_values,
    first_non_finite,
    safe_dtype,
)
from .memory import MemorySource

#: Starts take the first rows of a source, so these stay at hand beside its spread sample.
FIRST_ROWS = 256


class PartitionedSource(Source):
    """Dense rows in parts, each of which fits in memory. Call `checked` before anything else."""

    def __init__(
        self,
        lengths: Sequence[int],
        width: int,
        dtype: Any,
        n_threads: int,
        origins: Sequence[str] | None = None,
    ) -> None:
        """`origins` are what messages call the parts."""
        self.starts = np.cumsum([0, *lengths])
        self.filled = [part for part, length in enumerate(lengths) if length]
        self.shape, self.n_threads = (int(self.starts[-1]), width), n_threads
        self.dtype = float_type(dtype)
        self._origins = origins or ["Input X"] * len(lengths)
        if not all(self.shape):
            named = origins[0] if origins else "Input X"
            raise ValueError(f"{named} has the shape {self.shape}, so there is nothing in it.")

    @abstractmethod
    def each(self, jobs: dict[int, Callable[[Block], Result]]) -> Iterator[Result]:
        """Yield `job(all the rows of its part)` for the given parts, in order."""

    def checked(self, names: Sequence[str] | None = None, beside: float = 0.0) -> Self:
        """Check every value in one pass, which also keeps the rows that a fit will ask for."""
        n = self.shape[0]
        rows = np.union1d(self.spread_indices(SPREAD_ROWS), np.arange(min(n, FIRST_ROWS)))
        jobs: dict[int, Callable[[Block], _Findings]] = {
            part: functools.partial(_inspect, self._within(part, rows), names, self._origins[part])
            for part in self.filled
        }
        findings = list(self.each(jobs))
        self.has_gaps = any(it.has_gaps for it in findings)
        self.total_weight = sum(it.total_weight for it in findings)
        self.n_weighted_rows = sum(it.n_weighted_rows for it in findings)
        check_some_weight(self.n_weighted_rows)
        self.dtype = safe_dtype(self, max(beside, *(it.peak for it in findings)))
        self._kept_rows, self._kept = rows, self._joined(it.kept for it in findings)
        return self

    def take(self, indices: Array) -> Block:
        rows, block = self._kept_rows, self._kept
        if not np.isin(indices, rows).all():
            rows = np.unique(indices)
            jobs: dict[int, Callable[[Block], Block]] = {
                part: functools.partial(Block.take, rows=within)
                for part in self.filled
                if len(within := self._within(part, rows))
            }
            block = self._joined(self.each(jobs))
        return block.take(np.searchsorted(rows, indices))

    def jobs(
        self, run: Callable[..., Any], per_row: Sequence[Array]
    ) -> dict[int, Callable[[Block], Any]]:
        """`run(the part's share of each per-row array, its rows)` for every part that has rows."""
        return {
            part: functools.partial(run, [array[self.rows_of(part)] for array in per_row])
            for part in self.filled
        }

    def rows_of(self, part: int) -> slice:
        return slice(int(self.starts[part]), int(self.starts[part + 1]))

    def _within(self, part: int, rows: Array) -> Array:
        first, last = np.searchsorted(rows, self.starts[part : part + 2])
        within: Array = rows[first:last] - self.starts[part]
        return within

    def _joined(self, blocks: Iterable[Block]) -> Block:
        X, weights, _ = zip(*blocks, strict=True)
        return as_block(np.concatenate(X), np.concatenate(weights), 0, self.dtype)


def float_type(dtype: Any) -> np.dtype[Any]:
    """As for an array in memory, float32 stays so and other numbers become float64."""
    dtype = np.dtype(dtype)
    if dtype.kind not in "biuf":
        raise ValueError(f"Only real numbers can be clustered, and X has the type {dtype}.")
    return np.dtype(np.float32 if dtype.newbyteorder("=") == np.float32 else np.float64)


def as_block(X: Any, weights: Any, start: int, dtype: Any) -> Block:
    """Rows and weights of any type and order, as the kernels want them."""
    X = read_only(np.require(X, dtype, ("C", "A", "E")))
    if weights is None:
        return Block(X, UNWEIGHTED, start)
    return Block(X, read_only(np.require(weights, np.float64, ("C", "A", "E"))), start)


def in_blocks(
    function: Callable[..., Result], cost: Cost, n_threads: int, per_row: list[Array], part: Block
) -> Iterator[Result]:
    """Map over one part, as over any rows in memory."""
    source = MemorySource(part.X, None, n_threads)
    source.whole = part
    return source.map(function, cost, *per_row)


def filled_part(
    fill: Callable[[Block, Array], object],
    cost: Cost,
    n_threads: int,
    dtype: Any,
    width: tuple[int, ...],
    part: Block,
) -> Array:
    """A result for every row of one part."""
    out = np.empty((len(part.X), *width), dtype)
    for _ in in_blocks(fill, cost, n_threads, [out], part) if len(out) else ():
        pass
    return out


@dataclass(frozen=True)
class _Findings:
    peak: float
    has_gaps: bool
    total_weight: float
    n_weighted_rows: int
    kept: Block


def _inspect(kept: Array, names: Sequence[str] | None, origin: str, part: Block) -> _Findings:
    peak, has_gaps = block_magnitude(part)
    if peak == np.inf:
        raise ValueError(first_non_finite(part, names, origin))
    if not len(weights := part.weights):
        return _Findings(peak, has_gaps, len(part.X), len(part.X), part.take(kept))
    check_weight_values(weights, part.start)
    counted = int(np.count_nonzero(weights))
    return _Findings(peak, has_gaps, float(weights.sum()), counted, part.take(kept))


def spread_weights(weights: Any, n: int) -> Any:
    """The user's weights with a value for each row. An array is not copied, as it may be mapped."""
    if weights is None:
        return None
    values = np.asarray(weights)
    if values.shape not in ((), (n,)):
        raise ValueError(f"sample_weight has shape {values.shape}, but there are {n} rows.")
    return np.broadcast_to(values, n)
