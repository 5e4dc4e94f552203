"""Cosine k-means (Dhillon and Modha 2001): k-means with rows and centres of unit length.

There |x - c|² = 2 (1 - cosine), so the searches and their bounds serve as they are, and only the
M-step differs. The objective stays in squared distances; users see half of it.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mixtura.arrays import Array, Block, SparseRows, read_only
from mixtura.kernels.centres import MASS
from mixtura.kernels.sphere import divide_rows, project_centres, row_lengths

from .base import Reach, State
from .kmeans import Centres, KMeansModel
from .sparse_kmeans import SparseKMeansModel


def lengths_of(block: Block) -> Array:
    row_lengths(*_flat(block.X), lengths := np.empty(len(block.X)))
    return lengths


def unit_rows(block: Block, lengths: Array | None = None) -> Block:
    """The rows' directions, copied only if need be. A row of zeros has none, and so no weight."""
    X, weights, start = block
    lengths = lengths_of(block) if lengths is None else lengths
    if not lengths.all():
        weights = read_only(block.every_weight() * (lengths > 0))
    if ((lengths == 1) | (lengths == 0)).all():
        return Block(X, weights, start)
    values, starts = _flat(X)
    divide_rows(values, starts, lengths, out := np.empty_like(values))
    out = read_only(out)
    rows = replace(X, data=out) if isinstance(X, SparseRows) else out.reshape(X.shape)
    return Block(rows, weights, start)


def unit_centres(centres: Centres) -> Centres:
    """One at the origin takes the first axis."""
    lengths = lengths_of(Block(centres.means))
    if (lengths == 1).all():
        return centres
    means = centres.means / np.where(lengths > 0, lengths, 1)[:, None]
    means[lengths == 0, 0] = 1
    return Centres(means)


def _flat(X: Any) -> tuple[Array, Array]:
    if isinstance(X, SparseRows):
        return X.data, X.indptr
    return read_only(X.reshape(-1)), np.arange(len(X) + 1) * X.shape[1]


@dataclass(frozen=True)
class SphericalModel(KMeansModel):
    """For rows from `unit_rows`."""

    def prepare(self, parameters: Centres, last: State | None = None) -> Any:
        projected = last is not None and parameters is last.successor
        return super().prepare(parameters if projected else unit_centres(parameters), last)

    def summarize(self, prepared: Any, block: Block, *row_state: Array) -> Any:
        statistics = super().summarize(prepared, block, *row_state)
        if row_state:
            _label_zero_rows(block, row_state[0])
        return statistics

    def update(self, prepared: Any, statistics: Any) -> State:
        state = super().update(prepared, statistics)
        means = state.parameters.means, state.successor.means
        added, residual = project_centres(state.statistics, *means)
        return state._replace(residual=residual, interim=state.interim + added)

    def repair(self, state: State, reach: Reach, attempt: int) -> Centres | None:
        if (
            state.objective
            <= state.statistics[:, MASS].sum() * (16 * np.finfo(self.dtype).eps) ** 2
        ):
            return None  # rows of one direction differ by the rounding of their scaling
        mended = super().repair(state, reach, attempt)
        return mended and unit_centres(mended)

    def label(self, prepared: Any, block: Block, labels: Array) -> None:
        super().label(prepared, block, labels)
        _label_zero_rows(block, labels)


@dataclass(frozen=True)
class SparseSphericalModel(SphericalModel, SparseKMeansModel):
    pass


def _label_zero_rows(block: Block, labels: Array) -> None:
    """They are equally far from every centre, and rounding should not choose among those."""
    if len(weightless := np.flatnonzero(block.weights == 0)):
        labels[weightless[lengths_of(block.take(weightless)) == 0]] = 0
