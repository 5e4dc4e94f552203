"""The clusters and the unusual rows of a fit, in the table's own terms."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from mixtura.analysis.outliers import culprit
from mixtura.analysis.profiles import Measured, Profile, Sample, profiles
from mixtura.arrays import Array
from mixtura.sources.files import lowest_below
from mixtura.tables import Category, ColumnRole, Measurement, Role, Table
from mixtura.tables.table import sample_rows

from .fitting import Fitted
from .model import Labelled, Model, rows_of

#: Profiles use every row of a cluster up to its part of so many cells, and then a sample.
PROFILE_CELLS, FEWEST_PROFILE_ROWS = 1_000_000, 500

#: A column that was not fitted is tabulated if it has at most this many values.
MOST_LEVELS = 30

#: A row is listed if a table of this size from the model would have one like it this rarely.
NOTEWORTHY, MOST_LISTED = 0.05, 20

_DESCRIBED = (Role.TEXT, Role.CODE, Role.DATE, Role.EXCLUDED)


@dataclass(frozen=True)
class Outlier:
    """An unusual row, and the column that does most to make it so."""

    position: int  # from 0, as in `labels`
    row: int  # as a spreadsheet shows the file
    cluster: int
    outlier_p: float
    column: str
    value: str  # the cell as it is written
    expected: float | str  # from the cluster and the row's other cells


def describe_clusters(
    table: Table,
    roles: Sequence[ColumnRole],
    fitted: Fitted,
    totals: tuple[Array, Array] | None = None,
) -> tuple[Profile, ...]:
    """Rows that were set aside count in the sizes, and in nothing else.

    If the table is a sample, `totals` has each cluster's rows and weight in the whole.
    """
    (preparation, rows, weights, kept), k = fitted.data, fitted.model.k
    labels, _, outlier_p = fitted.assignment
    most = profile_rows(fitted.model)
    members = (np.flatnonzero(kept & (labels == j)) for j in range(k))
    picks = np.sort(np.concatenate([it[sample_rows(len(it), most)] for it in members]))
    values = rows[picks]
    values[fitted.model.wild_cells(values)] = np.nan
    d, part = len(preparation.measurements), table.take(picks)
    others = {it.name: _tidy_labels(part, it.name) for it in roles if it.role in _DESCRIBED}
    sample = Sample(
        labels=labels[picks],
        weights=np.ones(len(picks)) if weights is None else weights[picks],
        row_numbers=part.row_numbers,
        outlier_p=np.where(np.isnan(values).any(axis=1), -1, 0) + outlier_p[picks],
        measurements=[
            Measured(it.name, values[:, j].copy(), it.restore)
            for j, it in enumerate(preparation.measurements)
        ],
        categories={
            it.name: _spelled(it, np.nan_to_num(values[:, j], nan=-1).astype(int))
            for j, it in enumerate(preparation.categories, d)
        },
        others={name: cells for name, cells in others.items() if cells is not None},
    )
    sizes, masses = totals or (np.bincount(labels + 1, it, k + 1)[1:] for it in (None, weights))
    return profiles(sample, sizes, masses)


def profile_rows(model: Model) -> int:
    """The most rows of a cluster that its profile rests on."""
    cells = model.k * len(model.columns)
    return max(PROFILE_CELLS // cells, min(FEWEST_PROFILE_ROWS, 8 * PROFILE_CELLS // cells + 3))


def _tidy_labels(table: Table, name: str) -> pl.Series | None:
    """A column in one spelling for each value, or None if its shares would say little."""
    cells = table.labels(name)
    if cells.n_unique() > 3 * MOST_LEVELS or 2 * cells.null_count() > len(cells):
        return None
    category = Category.learn(name, cells)
    few = 1 < len(category.levels) <= min(MOST_LEVELS, len(table) / 2)
    return _spelled(category, category.encode(cells)) if few else None


def _spelled(category: Category, codes: Array) -> pl.Series:
    return pl.Series([*category.levels, None]).gather(codes)


def describe_outliers(labelled: Labelled) -> tuple[Outlier, ...]:
    """The most unusual rows first."""
    model, table, outlier_p = labelled.model, labelled.table, labelled.outlier_p
    picks = lowest_below(outlier_p, NOTEWORTHY / len(table), MOST_LISTED)
    if not len(picks):
        return ()
    preparation, found = model.preparation, []
    columns: list[Measurement | Category] = [*preparation.measurements, *preparation.categories]
    rows = rows_of(preparation.transform(part := table.take(picks).flat))
    for i, (position, row) in enumerate(zip(picks.tolist(), rows, strict=True)):
        cluster = int(labelled.labels[position])
        j, value = culprit(model.components, cluster, row)
        column = columns[j]
        expected = (
            column.levels[int(value)]
            if isinstance(column, Category)
            else float(column.restore(value))
        )
        cell = str(part.cells[part.find(column.name)][i]).strip()
        number, p = int(part.row_numbers[i]), float(outlier_p[position])
        found.append(Outlier(position, number, cluster, p, column.name, cell, expected))
    return tuple(found)
