"""A fitted clustering without its data: all that is needed to label any table."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from mixtura import tables
from mixtura.analysis.outliers import Calibration, scorer, scores
from mixtura.arrays import Array
from mixtura.models.covariance import STRUCTURES, Structure
from mixtura.models.parameters import Gaussians, gaussians, space_of, table_of
from mixtura.sources.files import in_pieces, mapped_rows
from mixtura.sources.pool import ordered_map, thread_count
from mixtura.tables import Preparation, Prepared, Table
from mixtura.tables.atomic import StrPath
from mixtura.tables.large import LargeTable
from mixtura.tables.opening import open_table
from mixtura.tables.streamed_writing import write_large

#: A cell is wild beyond this many standard deviations from every cluster.
WILD = 7.0

_DETACHED = 0.25  # standard deviations past the fitted rows, from which a cell can be to blame
_BLOCK_CELLS = 1 << 19
_LARGEST = 1e100  # standard deviations whose square is still finite in any cluster


class Assignment(NamedTuple):
    """Rows with nothing observed have the label -1 and NaN for the rest."""

    labels: Array
    confidence: Array
    outlier_p: Array


def rows_of(prepared: Prepared) -> Array:
    """The measurements and then the category codes, as the engine takes them."""
    X, codes, _ = prepared
    np.clip(X, -_LARGEST, _LARGEST, out=X)
    return np.hstack([X, np.where(codes < 0, np.nan, codes)]) if codes.size else X


def has_values(rows: Array) -> Array:
    missing = np.isnan(rows)
    return np.asarray(~missing.all(axis=1)) if missing.any() else np.ones(len(rows), bool)


@dataclass(frozen=True, eq=False)
class Labelled:
    """A table with a cluster for each row.

    Attributes
    ----------
    labels : (n,) array of int
        From 0. A row with nothing observed has -1, and NaN in the next two.
    confidence : (n,) array
        The probability that the row belongs to its cluster and not to another.
    outlier_p : (n,) array
        The share of the model's own rows that are more unusual. Small means unusual.
    warnings : tuple of str

    For a table beyond the memory budget, the arrays are mapped from a temporary file.
    """

    model: "Model"
    table: Table | LargeTable
    labels: Array
    confidence: Array
    outlier_p: Array
    warnings: tuple[str, ...]

    @property
    def k(self) -> int:
        return self.model.k

    @cached_property
    def sizes(self) -> Array:
        """(k,) The rows in each cluster."""
        counts = [np.bincount(it + 1, minlength=self.k + 1) for _, it in in_pieces(self.labels)]
        return np.asarray(np.sum(counts, axis=0)[1:])

    @property
    def unassigned(self) -> int:
        """The rows that have no cluster."""
        return len(self.labels) - int(self.sizes.sum())

    def to_polars(self) -> pl.DataFrame:
        """The table's own cells, then `cluster`, `confidence` and `outlier_p`."""
        table = self.table.whole() if isinstance(self.table, LargeTable) else self.table
        return tables.with_columns(table, self._added())

    def write(self, path: StrPath) -> dict[str, str]:
        """Write the labelled table as CSV, TSV, Parquet or xlsx. Gives the new columns' names."""
        if isinstance(self.table, LargeTable):
            return write_large(self.table, path, self._added)
        return tables.write_table(self.table, path, self._added())

    def _added(self, rows: slice = slice(None)) -> dict[str, pl.Series]:
        arrays = self.labels, self.confidence, self.outlier_p
        return tables.result_columns(*(mapped_rows(it, rows) for it in arrays))


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """What `Result.save` writes and `mixtura.load` reads.

    `components` are a mixture's own. For k-means they describe each cluster's rows, to judge
    outliers by, and `boundary_variance` is how far rows scatter towards the next cluster.
    `trusted` has the least and greatest credible value of each measurement, if the fit met errors.
    """

    preparation: Preparation
    structure: Structure
    components: Gaussians
    calibration: Calibration
    names: tuple[str, ...]  # of the clusters
    boundary_variance: float | None = None
    trusted: Array | None = None  # (2, d)
    source: StrPath | None = None  # the file that was fitted, which `save` never replaces

    def __repr__(self) -> str:
        return f"<Model: {self.kind}, {self.k} clusters on {len(self.columns)} columns>"

    @property
    def kind(self) -> str:
        return "mixture" if self.boundary_variance is None else "kmeans"

    @property
    def k(self) -> int:
        return len(self.components.table)

    @property
    def columns(self) -> tuple[str, ...]:
        """Those fitted: measurements, then categories."""
        return self.preparation.names

    def predict(self, data: Any, *, force: bool = False, **reading: Any) -> Array:
        """Each row's cluster, or -1 if it has no values. `label` also says how sure that is."""
        labelled = self.label(data, force=force, **reading)
        for message in labelled.warnings:
            warnings.warn(message, stacklevel=2)
        return labelled.labels

    def label(
        self, data: Any, *, force: bool = False, memory: int | str | None = None, **reading: Any
    ) -> Labelled:
        """Label a path or a table. Columns are found by name, and extra ones are ignored.

        A file beyond the budget `memory` is read in parts. `reading` is as in `mixtura.cluster`.

        Raises
        ------
        mixtura.tables.UnitChangeError
            If a column's unit must have changed. With `force` that is a warning.
        """
        table = open_table(data, memory, **reading)
        if isinstance(table, LargeTable):
            from .streaming import label_large

            return label_large(table, self, force)
        prepared = self.preparation.apply(table, force=force)
        return Labelled(self, table, *self.assign(rows_of(prepared)), prepared.warnings)

    def save(self, path: StrPath) -> None:
        """Write one JSON file."""
        from .saving import save

        save(self, path, inputs=[self.source])

    def assign(self, rows: Array, n_threads: int | None = None) -> Assignment:
        """For prepared rows, a block at a time."""
        size = max(_BLOCK_CELLS // (rows.shape[1] + self.k), 256)
        blocks = [rows[start : start + size] for start in range(0, len(rows), size)]
        parts = ordered_map(self.assign_block, blocks, thread_count(n_threads))
        return Assignment(*map(np.concatenate, zip(*parts, strict=True)))

    def assign_block(self, rows: Array) -> Assignment:
        """A wild cell makes its row an outlier, but the row's other cells choose its cluster."""
        present, n = has_values(rows), len(rows)
        found = Assignment(np.full(n, -1), np.full(n, np.nan), np.full(n, np.nan))
        if not present.any():
            return found
        rows = rows if present.all() else rows[present]
        labels, confidence = self._most_probable(rows)
        # The nearest centre may have a row that is ordinary for a broader cluster next to it.
        homes = labels if self.kind == "mixture" else scorer(rows, self.components).labels()
        outlier_p = self.calibration.p_values(scores(self.components, rows, homes))
        wild = self.wild_cells(rows)
        if wild.any():
            touched = np.flatnonzero(wild.any(axis=1))
            tamed = np.where(wild[touched], np.nan, rows[touched])
            if (usable := has_values(tamed)).any():
                again = touched[usable]
                labels[again], confidence[again] = self._most_probable(tamed[usable])
        for whole, part in zip(found, (labels, confidence, outlier_p), strict=True):
            whole[present] = part
        return found

    def wild_cells(self, rows: Array) -> Array:
        if self.preparation.cosine:  # every cell counts in a direction
            return np.zeros(rows.shape, bool)
        low, high = self._span(WILD) if self.trusted is None else self.trusted
        codes = np.full(len(self.preparation.categories), np.inf)
        return np.asarray((rows < np.r_[low, -codes]) | (rows > np.r_[high, codes]))

    def distrusting(self, rows: Array, kept: Array, set_aside: Array) -> Self:
        """A model for which the cells that had rows set aside are wild, in any table."""
        d = len(self.preparation.measurements)
        if not d or not len(errors := rows[set_aside, :d]):
            return self
        low, high = self._span(3)  # `rows` may be a sample that lacks a small cluster
        low = np.fmin(low, np.fmin.reduce(rows[kept, :d], initial=np.inf))
        high = np.fmax(high, np.fmax.reduce(rows[kept, :d], initial=-np.inf))
        beyond = np.nan_to_num(np.stack([low - errors, errors - high]))
        worst = (beyond == beyond.max(axis=(0, 2), keepdims=True)) & (beyond > _DETACHED)
        margins = 0.75 * np.where(worst, beyond, np.inf).min(axis=1)
        lowest, highest = self._span(WILD)
        limits = np.maximum(lowest, low - margins[0]), np.minimum(highest, high + margins[1])
        return replace(self, trusted=np.array(limits))

    def _span(self, deviations: float) -> tuple[Array, Array]:
        """The range of each measurement that is so near to some cluster."""
        means, reach = self.components.means, deviations * np.sqrt(self.components.variances)
        return (means - reach).min(axis=0), (means + reach).max(axis=0)

    def _most_probable(self, rows: Array) -> tuple[Array, Array]:
        memberships = scorer(rows, self._judge).responsibilities()
        labels = memberships.argmax(axis=1)
        return labels, memberships[np.arange(len(rows)), labels]

    @cached_property
    def _judge(self) -> Gaussians:
        """k-means is a mixture of equal spheres: the most probable one has the nearest centre."""
        if self.boundary_variance is None:
            return self.components
        k, d = self.components.means.shape
        variances = np.full((k, 1, d), self.boundary_variance)
        table = table_of(np.full(k, 1 / k), self.components.means, variances)
        return gaussians(table, space_of(STRUCTURES["EII"], d))
