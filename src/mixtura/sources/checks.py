"""Turn a user's array and weights into a source, or say what is wrong with them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mixtura.arrays import Array, Block, Cost, SparseRows, read_only
from mixtura.kernels.checks import magnitude

from .base import Source
from .memory import MemorySource, held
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
    source = MemorySource(
        X, checked_weights(weights, len(X)), n_jobs if n_jobs is None else thread_count(n_jobs)
    )
    cost = Cost(0.02 * X.dtype.itemsize * (source.stored_per_row or X.shape[1]))
    return _judged(source, list(source.map(block_magnitude, cost)), names, beside)


def _judged(
    source: MemorySource,
    found: list[tuple[float, bool]],
    names: Sequence[str] | None,
    beside: float,
) -> MemorySource:
    """From the `block_magnitude` of each block."""
    peaks, gaps = zip(*found, strict=True)
    peak, source.has_gaps = max(*peaks, beside), any(gaps)
    if peak == np.inf or (source.has_gaps and source.stored_per_row is not None):
        raise ValueError(first_non_finite(source.whole, names))
    return source if safe_dtype(source, peak) == source.dtype else as_float64(source)


class _Watched(MemorySource):
    """Measures each block just after its use, while it is still in cache."""

    def __init__(self, X: Array, n_jobs: int | None) -> None:
        super().__init__(X, None, thread_count(n_jobs))
        self.found = [block_magnitude(self.whole.take(slice(0, 64)))]

    def collect(
        self, fill: Callable[[Block, Array], object], cost: Cost, dtype: Any, *width: int
    ) -> Array:
        def fill_and_measure(block: Block, out: Array) -> None:
            if not any(gaps for _, gaps in self.found):  # or the result will not be used
                fill(block, out)
            self.found.append(block_magnitude(block))

        return super().collect(fill_and_measure, cost, dtype, *width)


def check_after(
    collect: Callable[[Source], Array], X: Array, n_jobs: int | None, beside: float
) -> Array:
    """`collect(checked_source(X))`, with X read from memory once if its values are ordinary.

    It must call `Source.collect` once, and be safe on any values.
    """
    watched = _Watched(X, n_jobs)
    with np.errstate(all="ignore"):
        result = collect(watched)
    source = _judged(held(watched, watched.whole.X), watched.found, None, beside)
    return collect(source) if source.has_gaps or source.dtype != X.dtype else result


def safe_dtype(source: Source, peak: float) -> np.dtype[Any]:
    """The type in which to work on a source whose largest absolute value is `peak`."""
    low, high = SAFE_RANGE["float64"]
    if peak and not low <= peak <= high:
        raise ValueError(
            f"The largest value has a magnitude of {peak:.3g}, so its square would "
            f"{'overflow' if peak > high else 'underflow'}. "
            f"Rescale the data to between {low:g} and {high:g}."
        )
    weight = source.total_weight / source.shape[0]
    if not 1e-100 < weight < 1e100 or peak**2 * weight > 1e6 * high**2:
        raise ValueError(
            f"The mean sample_weight, {weight:.3g}, is too extreme. Rescale the weights."
        )
    low, high = SAFE_RANGE["float32"]
    ordinary = 1e-8 < weight < 1e8 and low <= (peak or 1) <= high / max(weight, 1) ** 0.5
    return source.dtype if ordinary else np.dtype(np.float64)


def as_float64(source: MemorySource) -> MemorySource:
    X, weights, _ = source.whole
    if isinstance(X, SparseRows):
        return held(source, replace(X, data=read_only(X.data.astype(np.float64))), weights)
    return held(source, X.astype(np.float64, copy=False), weights)


def checked_weights(weights: Any, n: int) -> Array | None:
    if weights is None:
        return None
    values: Array = np.asarray(weights, np.float64)
    if values.ndim == 0:
        values = np.full(n, values)
    if values.shape != (n,):
        raise ValueError(f"sample_weight has shape {values.shape}, but there are {n} rows.")
    check_weight_values(values)
    check_some_weight(values.any())
    return values


def check_weight_values(values: Array, start: int = 0) -> None:
    bad = np.flatnonzero(~(values >= 0) | np.isinf(values))
    if len(bad):
        kind = "Negative" if values[bad[0]] < 0 else "NaN or infinite"
        raise ValueError(
            f"{kind} values are not allowed in sample_weight: "
            f"row {start + bad[0]} has {values[bad[0]]}."
        )


def check_some_weight(any_positive: object) -> None:
    if not any_positive:
        raise ValueError("Every sample weight is zero. At least one must be positive.")


def _sparse_rows(matrix: Any) -> SparseRows:
    indices, d = matrix.indices[: matrix.indptr[-1]], matrix.shape[1]
    if (np.diff(matrix.indptr) < 0).any() or (
        len(indices) and not 0 <= indices.min() <= indices.max() < d
    ):
        raise ValueError(f"The sparse matrix is damaged: its indices do not all fit {d} columns.")
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    data, indices, indptr = (
        read_only(np.ascontiguousarray(part))
        for part in (matrix.data, matrix.indices, matrix.indptr)
    )
    return SparseRows(data, indices, indptr, matrix.shape[1])


def finite_magnitude(values: Array) -> float:
    """The largest absolute value of a float array; infinite if any is NaN."""
    peak, gaps = magnitude(read_only(values.ravel()))
    return math.inf if gaps else peak


def block_magnitude(block: Block) -> tuple[float, bool]:
    return magnitude(block.X.values if isinstance(block.X, SparseRows) else block.X.reshape(-1))


def first_non_finite(block: Block, names: Sequence[str] | None, origin: str = "Input X") -> str:
    X = block.X
    values = X.values if isinstance(X, SparseRows) else X.reshape(-1)
    if isinstance(X, SparseRows):
        place = int(np.argmin(np.isfinite(values)))
        row, column = int(np.searchsorted(X.indptr, place, "right")) - 1, X.indices[place]
    else:
        place = int(np.argmax(np.isinf(values)))
        row, column = divmod(place, X.shape[1])
    row += block.start
    where = f"in row {row}, column {column if names is None else repr(names[column])}"
    if np.isnan(values[place]):
        return f"{origin} contains NaN {where}. Only dense input may have missing values."
    return f"{origin} contains infinity {where}. Correct it, or mark it as missing with NaN."
