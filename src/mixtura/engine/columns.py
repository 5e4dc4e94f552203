"""What each column of a source looks like. Missing values and weightless rows are passed over."""

from typing import Any, NamedTuple

import numpy as np

from mixtura.arrays import Array, Block, Cost, read_only
from mixtura.sources.base import Source


def column_extremes(source: Source) -> Array:
    """(2, d) The least and greatest values, from one pass."""
    parts = np.vstack(list(source.map(_block_extremes, Cost(2 * source.shape[1]))))
    extremes = _extremes(parts)
    if np.isnan(extremes).any():
        column = np.isnan(extremes[0]).argmax()
        raise ValueError(f"Column {column} has only missing values (NaN). Drop it.")
    return extremes


def filled(source: Source, X: Any) -> Any:
    """Some of the source's rows, with typical values in their gaps."""
    if not source.has_gaps:
        return X
    sample = source.take(source.spread_indices(1024)).X
    if np.isnan(sample).all(axis=0).any():
        sample = np.vstack([sample, column_extremes(source.origin or source)])
    return np.where(np.isnan(X), np.nanmean(sample, axis=0, dtype=np.float64).astype(X.dtype), X)


def _block_extremes(block: Block) -> Array:
    return _extremes(block.X[block.weights > 0] if len(block.weights) else block.X)


def _extremes(X: Array) -> Array:
    return np.array([limit.reduce(X, axis=0, initial=np.nan) for limit in (np.fmin, np.fmax)])


class Scales(NamedTuple):
    """Coordinates in which distances ignore the units, and nothing is missing."""

    centres: Array
    factors: Array
    levels: tuple[int, ...]

    @classmethod
    def of(cls, source: Source, levels: tuple[int, ...]) -> "Scales":
        """From a sample. Its outer hundredths are clipped, lest a wild value flatten its column."""
        X, weights, _ = source.take(source.spread_indices(2048))
        X = X[weights > 0] if weights.any() else X
        d = X.shape[1] - len(levels)
        ordered = np.sort(X[:, :d].T.astype(np.float64, order="C"))
        counts = np.isfinite(ordered).sum(axis=1)
        low, high = (ordered[np.arange(d), i] for i in (counts // 100, counts - 1 - counts // 100))
        flat = ~(high > low)
        low[flat], high[flat] = -np.inf, np.inf
        clipped, counts = ordered.clip(low[:, None], high[:, None]), np.maximum(counts, 1)
        centres = np.nansum(clipped, axis=1) / counts
        spreads = np.sqrt(np.nansum(np.square(clipped - centres[:, None]), axis=1) / counts)
        return cls(centres, 1 / np.where(spreads > 1e-14 * abs(centres), spreads, np.inf), levels)

    def apply(self, block: Block) -> Block:
        """The rows in float64. A category becomes a column for each of its levels."""
        d = len(self.centres)
        X = (block.X[:, :d] - self.centres) * self.factors
        X[np.isnan(X)] = 0
        if self.levels:
            codes = zip(block.X[:, d:].T, self.levels, strict=True)
            X = np.hstack([X, *(column[:, None] == np.arange(count) for column, count in codes)])
        return block._replace(X=read_only(X))
