"""k-means on sparse rows: the same model, with other kernels under it."""

from dataclasses import dataclass

import numpy as np

from mixtura.arrays import Array, Block, Cost
from mixtura.kernels.sparse import SparseCentres, sparse_distances, sparse_nearest, sparse_tally

from .kmeans import KMeansModel, Prepared


@dataclass(frozen=True)
class SparseKMeansModel(KMeansModel):
    stored_per_row: float = 0.0

    def cost(self, k: int) -> Cost:
        least_rows = int(4 * self.n_columns / (1 + self.stored_per_row)) + 4 * k
        return Cost(20 + k + self.stored_per_row * (2 + k / 8), least_rows)

    def row_state(self, n: int, k: int) -> tuple[Array, ...]:
        return (np.empty(n, np.int32),)

    def distances(self, centres: Array, block: Block, out: Array) -> None:
        np.sqrt(self.squared_distances_by_centre(centres, block).T, out=out)

    def squared_distances_by_centre(self, centres: Array, block: Block) -> Array:
        X, out = block.X, np.empty((len(centres), len(block.X)))
        sparse_distances(X.data, X.indices, X.indptr, self._pack(centres), out)
        return out

    def errors(self, prepared: Prepared, block: Block, labels: Array) -> Array:
        tally = np.zeros((len(prepared.centres), self.n_columns + 3))
        return self._add(prepared.centres.astype(np.float64), Block(block.X), labels, 1, tally)

    def _pack(self, centres: Array) -> SparseCentres:
        k = len(centres)
        by_column = np.zeros((self.n_columns, k + -k % 8))
        by_column[:, :k] = centres.T
        return SparseCentres(by_column, np.einsum("ij,ij->i", centres, centres, dtype=np.float64))

    def _pass(self, prepared: Prepared, block: Block, tally: Array, *row_state: Array) -> None:
        X, labels = block.X, row_state[0]
        before = np.full_like(labels, -1) if prepared.carried is None else labels.copy()
        sparse_nearest(X.data, X.indices, X.indptr, prepared.packed, labels)
        if len(tally):
            stayed, means = labels == before, prepared.parameters.means
            self._add(means, block, np.where(stayed, -1, labels), 1, tally)
            self._add(means, block, np.where(stayed, -1, before), -1, tally)

    def _add(self, means: Array, block: Block, labels: Array, sign: int, tally: Array) -> Array:
        X, errors = block.X, np.zeros(len(labels))
        sparse_tally(X.data, X.indices, X.indptr, block.weights, means, labels, sign, tally, errors)
        return errors
