"""Input that need not fit in memory: mapped arrays, paths, and Dask arrays and data frames."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mixtura.sources import files
from mixtura.sources.partitioned import PartitionedSource, spread_weights


def large_source(
    X: Any, weights: Any, n_threads: int, reused: bool
) -> tuple[PartitionedSource, Sequence[str] | None] | None:
    """The unchecked rows and their columns' names, or None if X is for memory.

    `weights` may name a column of a table. `reused` says whether several passes will follow.
    """
    if isinstance(X, str | os.PathLike):
        return _from_path(Path(X).expanduser(), weights, n_threads)
    if hasattr(X, "__dask_graph__"):
        from mixtura.sources.dask import dask_source

        if isinstance(weights, str) and hasattr(X, "columns"):
            if weights not in X.columns:
                raise ValueError(f"sample_weight is {weights!r}, but X has no such column.")
            X, weights = X.drop(columns=weights), X[weights]
        names = list(getattr(X, "columns", [None]))
        is_named = all(isinstance(name, str) for name in names)
        return dask_source(X, weights, n_threads, reused), names if is_named else None
    # joblib maps even small arrays for its workers, and those are fitted faster in memory.
    if files.mapping_of(X) is not None and X.nbytes > files.PART_BYTES:
        return files.mapped_source(X, spread_weights(weights, len(X)), n_threads), None
    return None


def stand_in(source: PartitionedSource, names: Sequence[str] | None) -> Any:
    """A table of no content, from which scikit-learn learns or checks the columns."""
    if names is None:
        return np.empty((1, source.shape[1]))
    import polars as pl

    return pl.DataFrame(schema=dict.fromkeys(names, pl.Float64))


def _from_path(
    path: Path, weights: Any, n_threads: int
) -> tuple[PartitionedSource, Sequence[str] | None]:
    if not path.exists():
        raise FileNotFoundError(f"There is no file {path}. Check the name and the folder.")
    if path.suffix.lower() != ".npy":
        from mixtura.tables.matrix import table_source

        return table_source(path, weights, n_threads)
    try:
        X = np.load(path, mmap_mode="r")
    except (ValueError, EOFError) as error:
        raise ValueError(f"Cannot read {path} as an array of numbers ({error}).") from None
    weights = spread_weights(weights, len(X) if X.ndim else 0)
    return files.mapped_source(X, weights, n_threads, str(path)), None
