"""Rows that are already in memory."""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from mixtura.arrays import UNWEIGHTED, Array, Block, Cost, SparseRows, read_only

from .base import Result, Source
from .pool import ordered_map, thread_count

#: The time that a hand-over between threads takes, and the longest that Ctrl-C should wait.
HAND_OVER_NANOSECONDS, LONGEST_BLOCK_NANOSECONDS = 40e3, 0.15e9


def block_rows(n: int, cost: Cost) -> int:
    """Rows per block. More blocks balance the threads better, and each costs a hand-over."""
    work = n * cost.nanoseconds
    count = min(math.sqrt(work / HAND_OVER_NANOSECONDS), n / cost.least_rows)
    if count < 2 and work < LONGEST_BLOCK_NANOSECONDS:
        return n
    count = max(2 ** int(math.log2(max(count, 2))), work / LONGEST_BLOCK_NANOSECONDS)
    return math.ceil(n / count / 64) * 64


class MemorySource(Source):
    """A float32 or float64 array, or sparse rows. It trusts its input: see `sources.checks`."""

    keeps_row_state = True

    def __init__(
        self, X: Any, weights: Array | None = None, n_jobs: int | None = 1, has_gaps: bool = False
    ) -> None:
        self.has_gaps = has_gaps
        if isinstance(X, SparseRows):
            self.stored_per_row = len(X.values) / len(X)
        else:
            X = read_only(np.ascontiguousarray(X))
        self.shape, self.dtype, self._n_jobs = X.shape, X.dtype, n_jobs
        if weights is None or not len(weights):
            self.whole = Block(X, UNWEIGHTED)
            self.total_weight = self.n_weighted_rows = len(X)
        else:
            self.whole = Block(X, read_only(np.ascontiguousarray(weights, np.float64)))
            self.total_weight = float(weights.sum())
            self.n_weighted_rows = int(np.count_nonzero(weights))

    @functools.cached_property
    def n_threads(self) -> int:  # type: ignore[override]
        """Counted on demand, since a small fit never asks."""
        return thread_count(self._n_jobs)

    def map(self, function: Callable[..., Result], cost: Cost, *per_row: Array) -> Iterator[Result]:
        n = self.shape[0]
        size = block_rows(n, cost)
        if size >= n:
            return iter((function(self.whole, *per_row),))

        def on_block(start: int) -> Result:
            rows = slice(start, start + size)
            return function(self.whole.take(rows), *[array[rows] for array in per_row])

        return ordered_map(on_block, range(0, n, size), self.n_threads)

    def take(self, indices: Array) -> Block:
        return self.whole.take(indices)


def held(source: Source, X: Any, weights: Array | None = None) -> MemorySource:
    """Rows that were taken from `source`, as a source of their own."""
    sample = MemorySource(X, weights, source.n_threads, source.has_gaps)
    sample.origin = source.origin or source
    return sample
