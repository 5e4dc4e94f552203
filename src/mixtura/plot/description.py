"""What every plot draws, and the one place where models and data are converted to it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import narwhals as nw
import numpy as np

from mixtura.arrays import Array
from mixtura.tables.table import sample_rows

#: Takes values on a column's fitted scale to its own units. It must rise.
Unit: TypeAlias = Callable[[Array], Array]
Units: TypeAlias = Sequence[Unit | None]

MAX_ROWS, MAX_CELLS, LEAST_PER_CLUSTER = 5000, 5_000_000, 20
MAX_CLASSES = 40
_BLOCK_ROWS = 100_000


@dataclass(frozen=True)
class Clustering:
    """Rows in groups, on the scale on which they were fitted.

    Any object whose `to_clustering()` returns one of these can stand for a model and its data.

    Attributes
    ----------
    rows : (n, d) array or SciPy CSR matrix
        NaN is a missing value.
    labels : (n,) array of int
        -1 is no cluster.
    centres : (k, d) array
    covariances : (k, d, d) array, (k, d) variances, or None for k-means
    weights : (k,) array or None
    confidence : (n,) array or None
        The probability of each row's label.
    names, units : one for each column, or None
    cluster_names : one for each cluster, or None
    n_rows : int or None
        The rows of the whole data, if `rows` is a sample of it.
    """

    rows: Any
    labels: Array
    centres: Array
    covariances: Array | None = None
    weights: Array | None = None
    confidence: Array | None = None
    names: Sequence[str] | None = None
    units: Units | None = None
    cluster_names: Sequence[str] | None = None
    n_rows: int | None = None

    def __post_init__(self) -> None:
        (n, d), k = self.rows.shape, self.k
        if self.centres.shape[1] != d:
            raise ValueError(f"X has {d} columns, but the model has {self.centres.shape[1]}.")
        wanted = {"labels": n, "confidence": n, "names": d, "units": d, "cluster_names": k}
        for name, count in wanted.items():
            if (given := getattr(self, name)) is not None and len(given) != count:
                raise ValueError(f"{name} has {len(given):,} entries, but needs {count:,}.")
        if not -1 <= self.labels.min() <= self.labels.max() < k:
            raise ValueError(f"With {k} clusters, labels must lie from -1 to {k - 1}.")

    @property
    def k(self) -> int:
        return len(self.centres)

    @property
    def sizes(self) -> Array:
        return np.bincount(self.labels + 1, minlength=self.k + 1)[1:]

    def name(self, column: int) -> str:
        return f"column {column}" if self.names is None else str(self.names[column])

    def sample(self, limit: int = MAX_ROWS) -> Self:
        """Few enough rows to draw."""
        return self.take(drawn_rows(self.labels, self.rows.shape[1], limit))

    def take(self, picks: Array) -> Self:
        """Some of the rows, as a dense float64 array."""
        rows = self.rows[picks]
        return replace(
            self,
            rows=np.asarray(rows.toarray() if hasattr(rows, "toarray") else rows, np.float64),
            labels=self.labels[picks],
            confidence=None if self.confidence is None else self.confidence[picks],
            n_rows=self.n_rows or len(self.labels),
        )

    def filled(self) -> Array:
        """The rows, with each missing value taken from the centre of the row's cluster."""
        stand_ins = np.vstack([self.centres, self.centres.mean(axis=0)])
        return np.where(np.isnan(self.rows), stand_ins[self.labels], self.rows)


def drawn_rows(labels: Array, n_columns: int, limit: int) -> Array:
    """A repeatable sample, with a few more rows of any cluster that it would all but miss."""
    limit = min(limit, max(MAX_CELLS // n_columns, 100))
    picks, groups = [sample_rows(len(labels), limit)], labels + 1
    sizes = np.bincount(groups)
    least = np.minimum(sizes, min(LEAST_PER_CLUSTER, limit // (4 * len(sizes))))
    for group in np.flatnonzero(np.bincount(groups[picks[0]], minlength=len(sizes)) < least):
        picks.append(np.flatnonzero(groups == group)[sample_rows(sizes[group], least[group])])
    return np.unique(np.concatenate(picks))


def describe(
    model: Any, X: Any = None, names: Sequence[str] | None = None, units: Units | None = None
) -> Clustering:
    """Convert a fitted estimator and its data, or anything with `to_clustering()`."""
    found = model.to_clustering() if hasattr(model, "to_clustering") else model
    if not isinstance(found, Clustering):
        found = _from_estimator(model, X)
    elif X is not None:
        raise ValueError(f"A {type(model).__name__} brings its own rows. Leave X out.")
    names, units = found.names if names is None else names, found.units if units is None else units
    return replace(found, names=None if names is None else list(names), units=units)


def describe_classes(X: Any, known: Any) -> Clustering:
    """Convert data and its known classes, numbered in sorted order. A missing class is -1."""
    rows, values = _rows(X), np.asarray(known, dtype=None if hasattr(known, "dtype") else object)
    if values.shape != rows.shape[:1]:
        raise ValueError(f"Give one class for each of the {rows.shape[0]:,} rows.")
    values_list = values.tolist()
    # None, NaN and pandas' NA have no common test but their spelling.
    present = [v for v in set(values_list) if repr(v) not in ("None", "nan", "<NA>", "NaT")]
    if not 0 < len(present) <= MAX_CLASSES:
        raise ValueError(f"There are {len(present):,} classes. Give from 1 to {MAX_CLASSES}.")
    present.sort(key=lambda value: (isinstance(value, str), value))
    number = {value: j for j, value in enumerate(present)}
    labels = np.array([number.get(value, -1) for value in values_list])
    found = Clustering(rows, labels, np.zeros((len(present), rows.shape[1])))
    shown = found.sample()
    cells = np.ma.masked_invalid(shown.rows)
    centres = np.ma.stack([cells[shown.labels == j].mean(axis=0) for j in range(found.k)])
    return replace(
        found,
        centres=np.where(np.ma.getmaskarray(centres), cells.mean(axis=0).filled(0), centres),
        names=column_names(X),
        cluster_names=[str(value) for value in present],
    )


def column_names(X: Any) -> list[str] | None:
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    return [str(name) for name in frame.columns] if isinstance(frame, nw.DataFrame) else None


def _rows(X: Any) -> Any:
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if hasattr(X, "tocsr"):
        return X.tocsr()
    rows = frame.to_numpy() if isinstance(frame, nw.DataFrame) else np.asarray(X)
    if rows.ndim != 2 or not rows.size:
        raise ValueError(f"X must have rows and columns, but its shape is {rows.shape}.")
    try:
        rows = rows if rows.dtype.kind == "f" else rows.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"X must hold only numbers, and NaN for none: {error}") from None
    if np.isinf(rows).any():
        raise ValueError("X contains infinity. Remove those rows, or mark the cells with NaN.")
    return rows


def _from_estimator(model: Any, X: Any) -> Clustering:
    is_mixture = hasattr(model, "means_")
    if not is_mixture and not hasattr(model, "cluster_centers_"):
        raise ValueError(
            f"This {type(model).__name__} is not a fitted k-means or mixture. Call fit first."
        )
    if X is None:
        raise ValueError("An estimator does not keep its data. Pass X, the rows to draw.")
    rows = _rows(X)
    centres = np.asarray(model.means_ if is_mixture else model.cluster_centers_, np.float64)
    names = column_names(X) or getattr(model, "feature_names_in_", None)
    found = Clustering(rows, np.full(rows.shape[0], -1), centres, names=names)

    usable = np.arange(rows.shape[0])
    if isinstance(rows, np.ndarray):
        tags = model.__sklearn_tags__() if hasattr(model, "__sklearn_tags__") else None
        lacking = np.all if tags and tags.input_tags.allow_nan else np.any
        usable = usable[~lacking(np.isnan(rows), axis=1)]
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    confidence = np.full(rows.shape[0], np.nan)
    for start in range(0, len(usable), _BLOCK_ROWS):
        picks = usable[start : start + _BLOCK_ROWS]
        # A data frame stays one, so that the estimator checks its column names.
        block = frame[picks].to_native() if isinstance(frame, nw.DataFrame) else rows[picks]
        found.labels[picks] = model.predict(block)
        if is_mixture:
            confidence[picks] = model.predict_proba(block).max(axis=1)
    if not is_mixture:
        return found
    covariances = _per_component(model.covariances_, model.covariance_type, *centres.shape)
    return replace(found, covariances=covariances, weights=model.weights_, confidence=confidence)


def _per_component(covariances: Array, covariance_type: str, k: int, d: int) -> Array:
    """The shape alone cannot tell a tied matrix from variances when k equals d."""
    if covariances.ndim == 1:
        return np.broadcast_to(covariances[:, None], (k, d))
    if covariances.ndim == 2 and covariance_type in ("tied", "EEE"):
        return np.broadcast_to(covariances, (k, d, d))
    return covariances
