"""The array types that every layer shares."""

from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def read_only(array: Array) -> Array:
    """A view that cannot be written.

    Numba compiles again for read-only input, so rows always reach a kernel this way. A kernel
    that wrote to them would not compile.
    """
    view = array.view()
    view.flags.writeable = False
    return view


#: Stands for "every row has weight 1", so that weights need no second compilation.
UNWEIGHTED = read_only(np.empty(0))


@dataclass(frozen=True, slots=True)
class SparseRows:
    """Compressed sparse rows without repeated entries. Unlike SciPy's, a slice copies nothing."""

    data: Array
    indices: Array
    indptr: Array
    n_columns: int

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.n_columns

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.data.dtype

    @property
    def values(self) -> Array:
        return self.data[self.indptr[0] : self.indptr[-1]]

    def __len__(self) -> int:
        return len(self.indptr) - 1

    def __getitem__(self, rows: slice | Array) -> "SparseRows":
        if isinstance(rows, slice):
            indptr = self.indptr[rows.start : rows.stop + 1]
            return SparseRows(self.data, self.indices, indptr, self.n_columns)
        lengths = self.indptr[rows + 1] - self.indptr[rows]
        indptr = np.concatenate([[0], np.cumsum(lengths)]).astype(self.indptr.dtype)
        picks = np.repeat(self.indptr[rows] - indptr[:-1], lengths) + np.arange(indptr[-1])
        parts = map(read_only, (self.data[picks], self.indices[picks], indptr))
        return SparseRows(*parts, self.n_columns)  # type: ignore[call-arg, arg-type]


def dense(X: Array | SparseRows) -> Array:
    """A few rows as an array."""
    if not isinstance(X, SparseRows):
        return X
    out = np.zeros(X.shape, X.dtype)
    rows = np.repeat(np.arange(len(X)), np.diff(X.indptr))
    out[rows, X.indices[X.indptr[0] : X.indptr[-1]]] = X.values
    return out


class Block(NamedTuple):
    """Some rows, as a read-only C-ordered array or `SparseRows`, and their float64 weights."""

    X: Any
    weights: Array = UNWEIGHTED
    start: int = 0  # the number of the first row in its source

    def take(self, rows: slice | Array) -> "Block":
        X, weights = self.X[rows], self.weights[rows] if len(self.weights) else UNWEIGHTED
        if isinstance(rows, slice):
            return Block(X, weights, self.start + rows.start)
        return Block(X if isinstance(X, SparseRows) else read_only(X), read_only(weights))

    def every_weight(self) -> Array:
        return self.weights if len(self.weights) else np.ones(len(self.X))


class Cost(NamedTuple):
    """What a pass costs, from which a source sizes its blocks."""

    nanoseconds: float  # per row, roughly; from the shape alone, so that results repeat
    least_rows: int = 1  # a smaller block would spend its time on its own statistics
