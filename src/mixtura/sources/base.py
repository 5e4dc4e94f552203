"""What the engine asks of a source of rows."""

import functools
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np

from mixtura.arrays import Array, Block, Cost

Result = TypeVar("Result")

#: Every smaller spread sample is part of the one of this size, which a source can keep at hand.
SPREAD_ROWS = 4096


class Source(ABC):
    """Rows in blocks.

    Block boundaries and the order of merging depend on the shape alone, so results have the same
    bits on any number of threads.
    """

    shape: tuple[int, int]
    dtype: np.dtype[Any]
    n_threads: int
    total_weight: float
    n_weighted_rows: int  # those whose weight is not zero

    #: Whether any value is missing (NaN).
    has_gaps = False

    #: The source from which these rows were taken, if they are a sample.
    origin: "Source | None" = None

    #: The mean number of stored values in a row, if the rows are sparse.
    stored_per_row: float | None = None

    #: Whether a run may keep a few bytes for each row between its passes.
    keeps_row_state = False

    @abstractmethod
    def map(self, function: Callable[..., Result], cost: Cost, *per_row: Array) -> Iterator[Result]:
        """Yield `function(block, *its part of each per-row array)` for the blocks, in order."""

    @abstractmethod
    def take(self, indices: Array) -> Block:
        """Some rows, in memory."""

    def map_reduce(self, function: Callable[..., Result], cost: Cost, *per_row: Array) -> Result:
        """The sum of what `map` yields. The first result is added to in place."""
        return functools.reduce(operator.iadd, self.map(function, cost, *per_row))

    def collect(
        self, fill: Callable[[Block, Array], object], cost: Cost, dtype: Any, *width: int
    ) -> Array:
        """A result for every row, from `fill(block, its part of the result)`."""
        out = np.empty((self.shape[0], *width), dtype)
        for _ in self.map(fill, cost, out):
            pass
        return out

    def spread_indices(self, count: int) -> Array:
        """Up to `count` rows in order, spread by the golden ratio so that no period aliases."""
        n = self.shape[0]
        if n <= count:
            return np.arange(n)
        steps = np.arange(count)
        if count < SPREAD_ROWS < n:
            steps, count = _spread(steps, SPREAD_ROWS / count), SPREAD_ROWS
        return _spread(steps, n / count)


def _spread(steps: Array, stride: float) -> Array:
    return ((steps + steps * 0.6180339887498949 % 1) * stride).astype(np.intp)
