"""Turn a user's array and weights into a source, or say what is wrong with them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mixtura.arrays import Array, Block, Cost, SparseRows, read_only
from mixtura.kernels.checks import magnitude

from .memory import MemorySource
from .pool import thread_count

#: The largest absolute value must lie in this range, for sums of squares to stay within the type.
SAFE_RANGE = {"float32": (1e-8, 1e14), "float64": (1e-130, 1e140)}


def checked_source(
    X: Any,
    weights: Any = None,
    n_jobs: int | None = None,
    *,
    names: Sequence[str] | None = None,
    beside: float = 0.0,
) -> MemorySource:
    """Check a 2-D float array or SciPy CSR matrix. Values beyond float32's range become float64.

    `names` are the columns' names, for messages. `beside` is the magnitude of the centres that
    the rows will be compared with, if there are any yet.
    """
    if not isinstance(X, np.ndarray):
        X = _sparse_rows(X)
    source = MemorySource(X, checked_weights(weights, len(X)), thread_count(n_jobs))
    cost = Cost(0.02 * X.dtype.itemsize * (source.stored_per_row or X.shape[1]))
    peaks = list(source.map(_magnitude, cost))
    if (peak := sum(peaks)) != peak:
        raise ValueError(_first_non_finite(source.whole.X, names))
    peak = max(*peaks, beside)
    low, high = SAFE_RANGE["float32" if X.dtype.itemsize == 4 else "float64"]
    if peak == 0 or low <= peak <= high:
        return source
    low, high = SAFE_RANGE["float64"]
    if low <= peak <= high:
        return as_float64(source)
    raise ValueError(
        f"The largest value has a magnitude of {peak:.3g}, so its square would "
        f"{'overflow' if peak > high else 'underflow'}. Rescale the data to between {low:g} and {high:g}."
    )


def as_float64(source: MemorySource) -> MemorySource:
    X, weights = source.whole
    if isinstance(X, SparseRows):
        X = replace(X, data=read_only(X.data.astype(np.float64)))
    else:
        X = X.astype(np.float64)
    return MemorySource(X, weights, source.n_threads)


def checked_weights(weights: Any, n: int) -> Array | None:
    if weights is None:
        return None
    values: Array = np.asarray(weights, np.float64)
    if values.ndim == 0:
        values = np.full(n, values)
    if values.shape != (n,):
        raise ValueError(f"sample_weight has shape {values.shape}, but there are {n} rows.")
    bad = np.flatnonzero(~(values >= 0) | np.isinf(values))
    if len(bad):
        kind = "Negative" if values[bad[0]] < 0 else "NaN or infinite"
        raise ValueError(
            f"{kind} values are not allowed in sample_weight: row {bad[0]} has {values[bad[0]]}."
        )
    if not values.any():
        raise ValueError("Every sample weight is zero. At least one must be positive.")
    return values


def _sparse_rows(matrix: Any) -> SparseRows:
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    data, indices, indptr = (
        read_only(np.ascontiguousarray(part))
        for part in (matrix.data, matrix.indices, matrix.indptr)
    )
    return SparseRows(data, indices, indptr, matrix.shape[1])


def _magnitude(block: Block) -> float:
    return magnitude(block.X.values if isinstance(block.X, SparseRows) else block.X.reshape(-1))


def _first_non_finite(X: Any, names: Sequence[str] | None) -> str:
    values = X.values if isinstance(X, SparseRows) else X.reshape(-1)
    place = int(np.argmin(np.isfinite(values)))
    if isinstance(X, SparseRows):
        row, column = int(np.searchsorted(X.indptr, place, "right")) - 1, X.indices[place]
    else:
        row, column = divmod(place, X.shape[1])
    return (
        f"Input X contains {'NaN' if np.isnan(values[place]) else 'infinity'} in row {row}, column "
        f"{column if names is None else repr(names[column])}. Drop the row or fill in the value."
    )
