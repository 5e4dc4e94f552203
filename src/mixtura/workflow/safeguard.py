"""Keeping gross errors out of a fit. A table that has none is fitted once, whole."""

from collections.abc import Sequence

import numpy as np

from mixtura.analysis import screening
from mixtura.analysis.screening import Bulk
from mixtura.arrays import Array
from mixtura.tables import ColumnRole, Preparation, Table

from .fitting import Data, Fitted, Progress, checkpoint_for, fit
from .options import Options

#: A row of n is suspect if its outlier_p is below the first over n. Once it is left out of the
#: fit, which makes it look stranger, it stays out only if it, or most other suspects, are below
#: the second over n.
SUSPECT, CONDEMNED = 1e-3, 1e-8

#: In a cluster of up to so many rows, a few errors can hide each other by stretching it.
SMALL_CLUSTER = 2000


def screened(table: Table, roles: Sequence[ColumnRole], k: int) -> Data:
    """Prepare a table for k clusters, without empty rows and those that single columns condemn."""
    whole = _whole(table, roles, k)
    return whole.without(_evident_errors(whole, k, boldly=False), table, roles)


def guarded_fit(
    table: Table, roles: Sequence[ColumnRole], options: Options, progress: Progress
) -> Fitted:
    """Fit without what single columns condemn, and again if the clusters tell another story."""
    k = min(options.k or [1])
    whole = _whole(table, roles, k, options.cosine)
    checkpoint = checkpoint_for(whole.source(), options) if options.checkpoint else None
    if options.cosine:  # no direction is far enough from the others to bend a cluster
        return fit(whole, options, progress, checkpoint)
    n, fits = int(whole.kept.sum()), dict[bytes, Fitted]()

    def fit_without(errors: Array) -> Fitted:
        if (key := errors.tobytes()) not in fits:
            fits[key] = fit(whole.without(errors, table, roles), options, progress, checkpoint)
        return fits[key]

    errors = _evident_errors(whole, k, boldly=True)
    if _can_spare(whole, more := np.union1d(errors, _suspects(fit_without(errors))), k):
        errors = more
    outlier_p = fit_without(errors).assignment.outlier_p[errors]
    is_dirty = (outlier_p < CONDEMNED / n).sum() > len(errors) / 2
    condemned = errors[outlier_p < (SUSPECT if is_dirty else CONDEMNED) / n]
    condemned = _with_same_codes(fit_without(errors), errors, condemned)
    # Among very many rows, the few that were wrongly suspected are not missed.
    return fit_without(condemned if len(errors) - len(condemned) > n / 10_000 else errors)


def _with_same_codes(fitted: Fitted, suspects: Array, condemned: Array) -> Array:
    """A code that condemns several rows is as wrong in those where it happens to be plausible."""
    rows, guilty = fitted.data.rows[suspects], np.isin(suspects, condemned)
    wild = fitted.model.wild_cells(rows) & guilty[:, None]
    for column in np.flatnonzero(wild.any(axis=0)):
        values, counts = np.unique(rows[wild[:, column], column], return_counts=True)
        guilty |= np.isin(rows[:, column], values[counts > 1])
    return np.asarray(suspects[guilty])


def _whole(table: Table, roles: Sequence[ColumnRole], k: int, cosine: bool = False) -> Data:
    data = Data.of(Preparation.learn(table, roles, cosine=cosine), roles, table)
    check_enough_rows(k, int(data.kept.sum()), table.origin)
    return data


def check_enough_rows(k: int, n: int, origin: str) -> None:
    if k > n:
        raise ValueError(
            f"k is {k}, which is more than the {n:,} rows with values in {origin}. "
            "Ask for fewer clusters."
        )


def _evident_errors(data: Data, k: int, boldly: bool) -> Array:
    units, kept = _units(data.preparation), data.kept
    X = data.rows[:, : len(units)]
    errors = np.flatnonzero(kept)[
        screening.gross_errors(X if kept.all() else X[kept], units, boldly)
    ]
    return errors if _can_spare(data, errors, k) else errors[:0]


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
    unlikely, least = outlier_p < SUSPECT / n, screening.least_group(n)
    has_strays = np.bincount(labels[unlikely] + 1, minlength=k + 1)[1:] > 0
    for cluster in np.flatnonzero((sizes <= SMALL_CLUSTER) | has_strays) if units else ():
        members = np.flatnonzero(labels == cluster)
        if len(members) < least:
            # With nearly as many clusters as rows, small ones are what was asked for.
            found += [members] if n >= 2 * least * k else []
            continue
        X = data.rows[members, : len(units)]
        bulk = Bulk.of(X, units)
        Z = bulk.scale(X)
        strays = unlikely[members] | (abs(Z).max(axis=1) > screening.FAR)
        errors = screening.errors_among(Z, strays, bulk, units, n) if strays.any() else strays
        # Errors that add under 5% to a variance change no cluster, and are not worth a second fit.
        if len(members) <= SMALL_CLUSTER or (Z[errors] ** 2).sum(0).max() > 0.05 * len(members):
            found.append(members[errors])
    return np.concatenate(found)
