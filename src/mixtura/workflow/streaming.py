"""`cluster` on a table beyond memory: the same decisions, from a sample and a few passes."""

import functools
import itertools
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from mixtura.analysis import screening
from mixtura.analysis.profiles import Profile
from mixtura.analysis.screening import Bulk
from mixtura.arrays import Array
from mixtura.sources import files
from mixtura.sources.partitioned import PartitionedSource
from mixtura.sources.pool import thread_count
from mixtura.tables import ColumnRole, Preparation, Table
from mixtura.tables.large import LargeTable, on_piece, within
from mixtura.tables.measuring import Draft, Totals, weight_names
from mixtura.tables.opening import budget, part_bytes
from mixtura.tables.preparation import cell_weights
from mixtura.tables.table import sample_rows

from .describing import describe_clusters, profile_rows
from .fitting import Data, Fitted, Progress, checkpoint_for, fit
from .model import Assignment, Labelled, Model, has_values, rows_of
from .options import Options
from .safeguard import check_enough_rows

#: Whether a column counts the rows shows in this many at the top.
_HEAD_ROWS = 10_000

#: The cells of the outermost rows, among which gross errors are sought.
_OUTER_CELLS = 2**21


class Streamed(NamedTuple):
    table: LargeTable
    roles: tuple[ColumnRole, ...]
    fitted: Fitted  # the model of all the rows, with the data and assignment of a sample
    assignment: Assignment  # of all the rows, mapped from a temporary file
    profiles: tuple[Profile, ...]
    set_aside: Array


class _Scan(NamedTuple):
    """What a pass learns about some rows."""

    totals: Totals
    lengths: list[int]  # the rows of each part that can be fitted
    weight: float  # theirs
    outer: Array  # the positions of the outermost rows
    Z: Array  # and those rows, as `Bulk.scale` gives them

    def __add__(self, other: "_Scan") -> "_Scan":  # type: ignore[override]
        outer, Z = np.append(self.outer, other.outer), np.vstack([self.Z, other.Z])
        if len(Z) > 2 * (most := _OUTER_CELLS // max(Z.shape[1], 1)):
            keep = np.sort(np.argsort(-abs(Z).max(axis=1), kind="stable")[:most])
            outer, Z = outer[keep], Z[keep]
        totals = self.totals
        totals += other.totals
        return _Scan(totals, self.lengths + other.lengths, self.weight + other.weight, outer, Z)


def connected(address: str | None) -> AbstractContextManager[Any]:
    """A client of the Dask scheduler at this address, if there is one."""
    if address is None:
        return nullcontext()
    try:
        from distributed import Client
    except ImportError:
        raise ValueError("A scheduler needs Dask. Install Mixtura with its extra [dask].") from None
    try:
        client: AbstractContextManager[Any] = Client(address, timeout=10)
    except OSError:
        raise OSError(f"No Dask scheduler answers at {address}. Check the address.") from None
    return client


def cluster_large(table: LargeTable, options: Options, progress: Progress) -> Streamed:
    progress("Sampling the rows", None)
    spread, typical = table.sample_positions(), screening.bulk_rows(len(table))
    head = np.arange(min(_HEAD_ROWS, len(spread) // 2))
    taken = table.take(seen := np.unique(np.concatenate([head, spread, typical])))
    roles, table = options.roles_in(taken), table.read_like(taken)
    sample, for_bulk = (taken.take(np.searchsorted(seen, it)) for it in (spread, typical))

    progress("Preparing the columns", None)
    draft = Draft.of(table, sample, roles, Preparation.learn(sample, roles, cosine=options.cosine))
    names = table.holding([*draft.preparation.names, *weight_names(roles)])
    units = [column.restore for column in draft.preparation.measurements]
    bulk = None if options.cosine else Bulk.of(draft.preparation.transform(for_bulk).X, units)

    def scan(bulk: Bulk | None, errors: Array) -> _Scan:
        parts = table.map(functools.partial(_scan, draft, roles, bulk, errors), names)
        for found in itertools.accumulate(parts):
            draft.check_levels(found.totals)
        return found

    found = scan(bulk, errors := np.empty(0, np.intp))
    check_enough_rows(min(options.k or [1]), n := sum(found.lengths), table.origin)
    if bulk and len(found.Z):
        far = abs(found.Z).max(axis=1) > screening.FAR
        suspects = found.outer[screening.errors_among(found.Z, far, bulk, units, n)]
        if 0 < len(suspects) < n / 2:
            found = scan(None, errors := suspects)
    checkpoint = None

    def fit_without(errors: Array, found: _Scan) -> tuple[Fitted, Array, Array]:
        nonlocal checkpoint
        preparation = draft.exact(found.totals)
        source = _source(table, names, preparation, roles, errors, found, options)
        data = Data.of(preparation, roles, sample)
        data = data._replace(kept=data.kept & ~np.isin(spread, errors))
        checkpoint = checkpoint or checkpoint_for(source, options)
        fitted = fit(data, options, progress, checkpoint, source)
        del source
        progress("Labelling the rows", None)
        return fitted, *assign_large(table, fitted.model, roles, errors)[:2]

    fitted, records, masses = fit_without(errors, found)
    if bulk and units and len(lonely := _in_tiny_clusters(records, fitted.model.k)):
        found = scan(None, more := np.union1d(errors, lonely))
        if found.totals.sums[:, 0].all():  # no column is left without values
            fitted, records, masses = fit_without(errors := more, found)
    assignment = Assignment(*(records[name] for name in Assignment._fields))
    picks, sizes = _profile_rows(records, fitted.model)
    described = table.take(picks)
    about = Data.of(fitted.model.preparation, roles, described)
    shown = fitted._replace(data=about, assignment=fitted.model.assign(about.rows))
    profiles = describe_clusters(described, roles, shown, (sizes, masses))
    return Streamed(replace(table, workers=None), roles, fitted, assignment, profiles, errors)


def _weights(part: Table, start: int, roles: Sequence[ColumnRole], errors: Array) -> Array:
    """Zero for the rows that are set aside."""
    given = cell_weights(part, roles)
    weights = np.ones(len(part)) if given is None else given.copy()
    weights[within(errors, part, start)] = 0
    return weights


def _scan(
    draft: Draft,
    roles: Sequence[ColumnRole],
    bulk: Bulk | None,
    errors: Array,
    part: Table,
    start: int,
) -> _Scan:
    weights = _weights(part, start, roles, errors)
    totals, X, kept = draft.totals(part, weights)
    if draft.preparation.cosine:
        kept = has_values(draft.preparation.transform(part).X)
    kept &= weights > 0
    outer = screening.outer_rows(X, bulk) if bulk else np.empty(0, np.intp)
    outer = outer[kept[outer]]
    Z = bulk.scale(X[outer]) if bulk else np.empty((0, X.shape[1]))
    return _Scan(totals, [int(kept.sum())], float(weights[kept].sum()), outer + start, Z)


def _fitted_rows(
    preparation: Preparation,
    roles: Sequence[ColumnRole],
    errors: Array,
    unit: float,
    part: Table,
    start: int,
) -> Array:
    """With any weights, in that `unit`, as a last column."""
    rows, weights = rows_of(preparation.transform(part)), _weights(part, start, roles, errors)
    kept = has_values(rows) & (weights > 0)
    if weight_names(roles):
        rows = np.column_stack([rows, weights / unit])
    return rows if kept.all() else rows[kept]


def _source(
    table: LargeTable,
    names: Sequence[str],
    preparation: Preparation,
    roles: Sequence[ColumnRole],
    errors: Array,
    found: _Scan,
    options: Options,
) -> PartitionedSource:
    """The prepared rows, in a temporary file or in the memory of the workers."""
    unit = found.weight / sum(found.lengths)  # as in `Data.source`
    prepare = functools.partial(_fitted_rows, preparation, roles, errors, unit)
    d, weighted, threads = len(preparation.names), bool(weight_names(roles)), thread_count(None)
    if table.workers is None:
        rows, size = files.spooled(table.map(prepare, names)), part_bytes(budget(options.memory))
        weights = rows[:, d] if weighted else None
        return files.mapped_source(rows[:, :d], weights, threads, table.origin, size).checked()
    from mixtura.sources.dask import dask_source, from_readers, persisted

    readers = [functools.partial(on_piece, prepare, names, piece) for piece in table.pieces]
    rows = persisted(from_readers(readers, found.lengths, d + weighted))
    weights = rows[:, d] if weighted else None
    return dask_source(rows[:, :d], weights, threads, reused=True).checked()


_RECORD = np.dtype(
    [("confidence", "f8"), ("outlier_p", "f8"), ("labels", "i4"), ("kept", "?")], align=True
)


def assign_large(
    table: LargeTable, model: Model, roles: Sequence[ColumnRole], errors: Array
) -> tuple[Array, Array, tuple[str, ...]]:
    """A record for each row, each cluster's weight, and the warnings of the first part with any."""
    masses, warnings = np.zeros(model.k), list[str]()

    def noted(found: tuple[Array, Array, list[str]]) -> Array:
        masses[:] += found[1]
        warnings[:] = warnings or found[2]
        return found[0]

    names = table.holding([*model.columns, *weight_names(roles)])
    parts = table.map(functools.partial(_assigned, model, roles, errors), names)
    return files.spooled(map(noted, parts)), masses, tuple(warnings)


def label_large(table: LargeTable, model: Model, force: bool) -> Labelled:
    """As `Model.label`. A sample shows whether the columns have drifted."""
    sample = table.take(table.sample_positions())
    table, checked = table.read_like(sample), model.preparation.apply(sample, force=force)
    records, _, unseen = assign_large(table, model, (), np.empty(0, np.intp))
    drifts = checked.warnings[
        : len(checked.warnings) - len(model.preparation.transform(sample).warnings)
    ]
    labels, confidence, outlier_p = (records[name] for name in Assignment._fields)
    return Labelled(model, table, labels, confidence, outlier_p, (*drifts, *unseen))


def _assigned(
    model: Model, roles: Sequence[ColumnRole], errors: Array, part: Table, start: int
) -> tuple[Array, Array, list[str]]:
    prepared, records = model.preparation.transform(part), np.zeros(len(part), _RECORD)
    # Several parts are at work at once, so each gets one thread.
    for name, values in model.assign(rows_of(prepared), n_threads=1)._asdict().items():
        records[name] = values
    records["kept"] = _weights(part, start, roles, errors) > 0
    masses = np.bincount(records["labels"] + 1, cell_weights(part, roles), model.k + 1)[1:]
    rows = f"In rows {part.row_numbers[0]} to {part.row_numbers[-1]}, and perhaps later: "
    return records, masses, [rows + message for message in prepared.warnings]


def _counts(records: Array, k: int) -> Array:
    """(2, k) Each cluster's rows that were set aside, and those that were fitted."""
    counts = sum(
        np.bincount(2 * (part["labels"] + 1) + part["kept"], minlength=2 * k + 2)
        for _, part in files.in_pieces(records)
    )
    return np.reshape(counts, (k + 1, 2))[1:].T


def _in_tiny_clusters(records: Array, k: int) -> Array:
    """The fitted rows of clusters that are too small to be real."""
    members = _counts(records, k)[1]
    least = screening.least_group(n := int(members.sum()))
    # With nearly as many clusters as rows, small ones are what was asked for.
    if n < 2 * least * k or not len(tiny := np.flatnonzero(members < least)):
        return np.empty(0, np.intp)
    found = [
        start + np.flatnonzero(part["kept"] & np.isin(part["labels"], tiny))
        for start, part in files.in_pieces(records)
    ]
    return np.concatenate(found)


def _profile_rows(records: Array, model: Model) -> tuple[Array, Array]:
    """The rows that `describe_clusters` would choose, and the clusters' sizes."""
    k, most = model.k, profile_rows(model)
    set_aside, members = _counts(records, k)
    # Number the members cluster by cluster, and find the wanted ones among each part's.
    before = np.cumsum(members) - members
    wanted = np.concatenate(
        [sample_rows(int(n), most) + at for n, at in zip(members, before, strict=True)]
    )
    picks = []
    for start, part in files.in_pieces(records):
        labels = np.where(part["kept"] & (part["labels"] >= 0), part["labels"], k).astype(np.int16)
        order, sizes = np.argsort(labels, kind="stable"), np.bincount(labels, minlength=k + 1)[:k]
        ranges = np.searchsorted(wanted, [before, before + sizes]).T
        for (low, high), shift in zip(ranges, np.cumsum(sizes) - sizes - before, strict=True):
            picks.append(order[wanted[low:high] + shift] + start)
        before = before + sizes
    return np.sort(np.concatenate(picks)), set_aside + members
