"""k-means on sparse rows: the same model, with other kernels under it.

With tens of thousands of columns, a tally of clusters x columns would cost more than the search.
So a block's statistics are its labels, and the M-step reads the rows, which are always in memory.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from mixtura.arrays import Array, Block, Cost, read_only
from mixtura.kernels.sorting import sort_by_label
from mixtura.kernels.sparse import (
    OVERRUN,
    SparseCentres,
    pack_centres,
    sparse_distances,
    sparse_errors,
    sparse_move,
    sparse_nearest,
)

from .base import State
from .kmeans import Centres, KMeansModel, Prepared


@dataclass(frozen=True)
class SparseKMeansModel(KMeansModel):
    stored_per_row: float = 0.0
    spread: Callable[..., Iterable[Any]] = map  # as `map`, perhaps on several threads

    def cost(self, k: int) -> Cost:
        return Cost(20 + k + self.stored_per_row * (2 + k / 8))

    def row_state(self, n: int, k: int) -> tuple[Array, ...]:
        return (np.empty(n, np.int32),)

    def prepare(self, parameters: Centres, last: State | None = None) -> Prepared:
        return super().prepare(parameters)

    def summarize(self, prepared: Prepared, block: Block, *row_state: Array) -> Any:
        labels = row_state[0] if row_state else np.empty(len(block.X), np.int32)
        self.label(prepared, block, labels)
        return [(block, labels)]

    def update(self, prepared: Prepared, statistics: Any) -> State:
        (blocks, labels), old = zip(*statistics, strict=True), prepared.parameters
        X = blocks[0].X  # the blocks follow each other in the same arrays
        indptr = np.concatenate([X.indptr[:1], *(block.X.indptr[1:] for block in blocks)])
        weights = np.concatenate([block.every_weight() for block in blocks])
        k, rows = len(old.means), np.empty(len(weights), np.int64)
        sort_by_label(np.concatenate(labels), starts := np.zeros(k + 2, np.int64), rows)
        totals, new = np.empty((k, 3)), Centres(np.empty_like(old.means))
        size = math.ceil(k / min(2 * len(blocks) - 1, k))

        def move(first: int) -> tuple[float, float, float, int]:
            ours = (part[first : first + size] for part in (old.means, totals, new.means))
            return sparse_move(X.data, X.indices, indptr, weights, rows, starts[first:], *ours)

        inertia, remaining, moves, empty = zip(*self.spread(move, range(0, k, size)), strict=True)
        return State(
            old, prepared, totals, sum(inertia), new, max(moves), any(empty), sum(remaining)
        )

    def label(self, prepared: Prepared, block: Block, labels: Array) -> None:
        sparse_nearest(block.X.data, block.X.indices, block.X.indptr, prepared.packed, labels)

    def distances(self, centres: Array, block: Block, out: Array) -> None:
        np.sqrt(self.squared_distances_by_centre(centres, block).T, out=out)

    def squared_distances_by_centre(self, centres: Array, block: Block) -> Array:
        X, out = block.X, np.empty((len(centres), len(block.X)))
        sparse_distances(X.data, X.indices, X.indptr, self._pack(centres), out)
        return out

    def errors(self, prepared: Prepared, block: Block, labels: Array) -> Array:
        X, centres = block.X, prepared.centres.astype(np.float64, copy=False)
        sparse_errors(X.data, X.indices, X.indptr, centres, labels, out := np.empty(len(labels)))
        return out

    def _pack(self, centres: Array, *travels: Any) -> SparseCentres:
        k, d = centres.shape
        by_column = np.empty((d + OVERRUN // 8, k + -k % 8))
        by_column[d:] = 0
        packed = SparseCentres(k, d, by_column, np.append(np.zeros(k), np.full(OVERRUN, np.inf)))
        pack_centres(read_only(centres), packed)
        return packed
