"""Keeping gross errors out of a fit. A table that has none is fitted once, whole."""

from collections.abc import Sequence

import numpy as np

from mixtura.analysis import screening
from mixtura.analysis.screening import Bulk
from mixtura.arrays import Array
from mixtura.tables import ColumnRole, Preparation, Table, row_weights

from .fitting import Data, Fitted, Progress, fit
from .model import has_values, rows_of
from .options import Options

#: The chance that a table drawn from the model has a row that is taken for an error.
FALSE_ALARM = 1e-5

#: In a cluster of up to so many rows, a few errors can hide each other by stretching it.
SMALL_CLUSTER = 2000


def screened(table: Table, roles: Sequence[ColumnRole], k: int) -> Data:
    """Prepare a table for k clusters, without empty rows and those that single columns condemn."""
    preparation, weights = Preparation.learn(table, roles), row_weights(table, roles)
    rows = rows_of(preparation.transform(table))
    kept = has_values(rows) if weights is None else has_values(rows) & (weights > 0)
    if k > kept.sum():
        raise ValueError(
            f"k is {k}, which is more than the {kept.sum():,} rows with values in {table.origin}. "
            "Ask for fewer clusters."
        )
    data, units = Data(preparation, rows, weights, kept), _units(preparation)
    X = rows[:, : len(units)]
    errors = np.flatnonzero(kept)[screening.gross_errors(X if kept.all() else X[kept], units)]
    return data.without(errors, table, roles) if _can_spare(data, errors, k) else data


def guarded_fit(
    table: Table, roles: Sequence[ColumnRole], options: Options, progress: Progress
) -> Fitted:
    """Fit, and again without any errors that only the clusters reveal.

    A suspect stays out only if the fit without it finds it all but impossible.
    """
    k = min(options.k or [1])
    data = screened(table, roles, k)
    first = fit(data, options, progress)
    suspects = _suspects(first)
    if not _can_spare(data, suspects, k):
        return first
    second = fit(data.without(suspects, table, roles), options, progress)
    errors = suspects[second.assignment.outlier_p[suspects] < FALSE_ALARM / data.kept.sum()]
    if len(errors) == len(suspects):
        return second
    return fit(data.without(errors, table, roles), options, progress) if len(errors) else first


def _units(preparation: Preparation) -> list[screening.Unit]:
    return [column.restore for column in preparation.measurements]


def _can_spare(data: Data, errors: Array, k: int) -> bool:
    """Whether there are errors, and enough is left of every column without them."""
    if not len(errors) or data.kept.sum() - len(errors) < max(k, data.kept.sum() / 2):
        return False
    observed = ~np.isnan(data.rows)
    return bool((observed[data.kept].sum(axis=0) > observed[errors].sum(axis=0)).all())


def _suspects(fitted: Fitted) -> Array:
    """The rows of clusters that are too small to be real, and strays that stretch a cluster."""
    data, (labels, _, outlier_p) = fitted.data, fitted.assignment
    units, n, k = _units(data.preparation), int(data.kept.sum()), fitted.model.k
    labels, found = np.where(data.kept, labels, -1), [np.empty(0, np.intp)]
    sizes = np.bincount(labels + 1, minlength=k + 1)[1:]
    unlikely, least = outlier_p < 100 * FALSE_ALARM / n, screening.least_group(n)
    has_strays = np.bincount(labels[unlikely] + 1, minlength=k + 1)[1:] > 0
    # With nearly as many clusters as rows, small ones are what was asked for.
    for cluster in np.flatnonzero((sizes <= SMALL_CLUSTER) | has_strays) if units else ():
        members = np.flatnonzero(labels == cluster)
        if len(members) < least:
            found += [members] if n >= 2 * least * k else []
            continue
        X = data.rows[members, : len(units)]
        bulk = Bulk.of(X, units)
        Z = np.nan_to_num((X - bulk.middles) / bulk.spreads)
        strays = unlikely[members] | (abs(Z).max(axis=1) > screening.FAR)
        errors = screening.errors_among(Z, strays, bulk, units, n) if strays.any() else strays
        # Errors that add under 5% to a variance change no cluster, and are not worth a second fit.
        if len(members) <= SMALL_CLUSTER or (Z[errors] ** 2).sum(0).max() > 0.05 * len(members):
            found.append(members[errors])
    return np.concatenate(found)
