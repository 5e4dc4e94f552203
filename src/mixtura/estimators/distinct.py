"""The warning that there are fewer distinct rows than clusters."""

import functools
import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from mixtura.arrays import Block, Cost, dense
from mixtura.sources.base import Source


def warn_of_few_rows(source: Source, k: int, name: str) -> None:
    """A small sample nearly always shows k rows that differ, which saves the pass."""
    seen = _distinct(k, source.take(source.spread_indices(4 * k)))
    if len(seen) < k:
        seen.update(*source.map(functools.partial(_distinct, k), Cost(50 + source.shape[1])))
    if len(seen) < k:
        message = f"Only {len(seen)} distinct clusters exist, not {name}={k}: the data has"
        warnings.warn(f"{message} too few distinct rows.", ConvergenceWarning, stacklevel=3)


def _distinct(enough: int, block: Block) -> set[bytes]:
    """Of the rows that have weight, in pieces, since sparse ones are made dense."""
    seen: set[bytes] = set()
    rows, size = np.flatnonzero(block.every_weight()), 1 + 2**16 // block.X.shape[1]
    for start in range(0, len(rows), size):
        piece = dense(block.X[rows[start : start + size]]) + 0.0  # -0.0 has other bytes
        seen.update(map(bytes, piece))
        if len(seen) >= enough:
            break
    return seen
