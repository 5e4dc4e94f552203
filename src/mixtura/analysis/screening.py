"""Telling gross errors from small real groups, before either can bend a fit.

A row far outside a column's bulk is an error unless it has company. So is any group that is the
work of one mistake: a code such as 999, or a slipped decimal point. In a small table, where one row
can bend a cluster, a row far from all the others is suspect as well.
"""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from mixtura.arrays import Array

#: Takes a column's values from the model's units to the file's.
Unit: TypeAlias = Callable[[Array], Array]

#: A cell is far beyond this many spreads from the middle of its bulk.
FAR = 6.5

#: Values are detached from the bulk by an empty stretch of this many spreads.
GAP = 1.2

#: Two rows are company within this share of their distance from the bulk, in every column.
CLOSE = 0.4

#: So many rows at one distance in one column are a group, or a long tail, whatever their others.
CROWD = 200

#: One mistake is in at most this share of the rows, unless it is a code made of nines.
MOST_MISTAKEN = 0.1

#: The most rows in which to look for isolated ones, and how many times the usual distance that is.
PAIRED_ROWS, ISOLATED = 2500, 3.0

_FEWEST_ROWS, _SAMPLE_ROWS, _SHORT_LIST = 8, 4096, 11
_TAIL = 1.8  # spreads, well past the inner 80%
_NINES = re.compile(r"-?9{2,}(\.9+)?|-?9+\.9+")


def least_group(n: int) -> int:
    """The fewest of n rows that make a real group."""
    return min(max(n // 20 + 1, 2), 5)


def bulk_rows(n: int) -> Array:
    """Those of n rows that show the bulk."""
    if n <= _SAMPLE_ROWS:
        return np.arange(n)
    return np.random.default_rng(0).integers(n, size=_SAMPLE_ROWS)


class Bulk(NamedTuple):
    """Each column's inner 80%, as the mean and deviation of a Gaussian with that range."""

    middles: Array
    spreads: Array  # infinite where the column gives no measure of distance
    lows: Array  # in spreads from the middle, where the detached values begin
    highs: Array

    @classmethod
    def of(cls, X: Array, units: Sequence[Unit]) -> Self:
        X = X[bulk_rows(len(X))]
        ranges = [_inner_range(column, unit) for column, unit in zip(X.T, units, strict=True)]
        return cls(*np.array(ranges).reshape(-1, 4).T)

    def scale(self, X: Array) -> Array:
        """In spreads from the middle, where missing values lie."""
        return np.asarray(np.nan_to_num((X - self.middles) / self.spreads))


def _inner_range(values: Array, unit: Unit) -> tuple[float, float, float, float]:
    ordered = np.sort(values[~np.isnan(values)])
    for end in (0, -1):
        if len(ordered) and _is_nines(unit(ordered[[end]])[0]):
            rest = ordered[ordered != ordered[end]]
            if _can_be_code(ordered[end], rest, unit) and len(rest) >= len(ordered) / 2:
                ordered = rest
    if (n := len(ordered)) >= _FEWEST_ROWS:
        for outer in (max(n // 10, 1), max(n // 100, 1)):  # the second if most values are one
            low, high = ordered[outer], ordered[-1 - outer]
            if high > low:  # few rows may understate the spread
                middle, spread = (low + high) / 2, (high - low) / 2.56 * (1 + 8 / n)
                z = (ordered - middle) / spread
                bottom = -_reach(-z[outer::-1])
                if 0 < (codes := _placeholders(unit(ordered))) <= outer:
                    bottom = max(bottom, (z[codes - 1] + z[codes]) / 2)
                return middle, spread, bottom, _reach(z[-1 - outer :])
    return 0.0, np.inf, -FAR, FAR


def _placeholders(ordered: Array) -> int:
    """How many values are a repeated 0 or -1 that the others stay well clear of, as ages do."""
    count = int((ordered < 1e-9 * ordered[-1]).sum())
    codes, rest = ordered[:count].round(6), ordered[count:]
    if count < 2 or len(np.unique(rest)) <= _SHORT_LIST or not np.isin(codes, (0, -1)).all():
        return 0
    return count if rest[0] > 1.01 and rest[0] > rest[len(rest) // 10] - rest[0] else 0


def _can_be_code(nines: float, rest: Array, unit: Unit) -> bool:
    """Not if it is a price like the others: they end in 9 too, or are a short list near it."""
    levels = np.unique(rest)
    endings = [f"{value:.10g}"[-1] for value in unit(rest[:: len(rest) // 100 + 1])]
    if 2 * endings.count("9") >= len(endings):
        code, largest = abs(unit(np.array([nines]))[0]), abs(unit(levels)).max(initial=0)
        return bool(code > 10 * largest)
    return len(levels) > _SHORT_LIST or bool(abs(nines - rest.mean()) > FAR * rest.std())


def _reach(tail: Array) -> float:
    """Just past the first gap in some rising values."""
    return min(float(tail[np.argmax(np.diff(tail, append=np.inf) > GAP)]) + GAP, FAR)


def _is_nines(value: float) -> bool:
    return bool(_NINES.fullmatch(f"{value:.10g}"))


def gross_errors(X: Array, units: Sequence[Unit], boldly: bool) -> Array:
    """The positions of likely errors. `boldly` adds isolated rows, for a fit to confirm."""
    bulk, errors = Bulk.of(X, units), np.empty(0, np.intp)
    if len(_beyond(X, bulk, bulk.lows, bulk.highs)):
        outer = outer_rows(X, bulk)
        Z = bulk.scale(X[outer])
        errors = outer[errors_among(Z, abs(Z).max(axis=1) > FAR, bulk, units, len(X))]
    if boldly and units and len(X) <= PAIRED_ROWS:
        rest = np.delete(np.arange(len(X)), errors)
        isolated = _isolated(bulk.scale(X[rest]), ~np.isnan(X[rest]), least_group(len(X)))
        errors = np.union1d(errors, rest[isolated])
    return errors


def outer_rows(X: Array, bulk: Bulk) -> Array:
    """The positions of the rows that `errors_among` needs to see."""
    edge = FAR * (1 - CLOSE)  # a far row may have its company on this side of the limit
    return _beyond(X, bulk, np.maximum(bulk.lows, -edge), np.minimum(bulk.highs, edge))


def _beyond(X: Array, bulk: Bulk, lows: Array, highs: Array) -> Array:
    low, high = bulk.middles + lows * bulk.spreads, bulk.middles + highs * bulk.spreads
    return np.unique(np.flatnonzero((low > X) | (high < X)) // max(X.shape[1], 1))


def _isolated(Z: Array, observed: Array, least: int) -> Array:
    """Which rows are much further from a group than their neighbours are (Breunig et al. 2000)."""
    complete = np.flatnonzero(observed.all(axis=1))
    if len(complete) < max(4 * least, len(Z) / 4):
        return np.zeros(len(Z), bool)
    Z = np.clip(Z, -1e4, 1e4)  # beyond that, the squares below would cancel
    squares = observed @ (Z[complete] ** 2).T - 2 * Z @ Z[complete].T + (Z * Z).sum(axis=1)[:, None]
    squares[complete, np.arange(len(complete))] = np.inf
    nearest = np.argpartition(squares, least - 2, axis=1)[:, : least - 1]
    radii = np.sqrt(np.maximum(np.take_along_axis(squares, nearest, axis=1).max(axis=1), 0))
    return np.asarray(radii > np.maximum(ISOLATED * radii[complete[nearest]].min(axis=1), 1.5))


def errors_among(Z: Array, far: Array, bulk: Bulk, units: Sequence[Unit], n: int) -> Array:
    """Which are mistaken, or `far` and lonely. `Z` has some of n rows, from `bulk.scale`."""
    mistaken, detached = np.zeros(len(Z), bool), (bulk.lows > Z) | (bulk.highs < Z)
    for column in np.flatnonzero(detached.any(axis=0)).tolist():

        def unit(z: Array, column: int = column) -> Array:
            return units[column](z * bulk.spreads[column] + bulk.middles[column])

        for side in (-1, 1):
            rows = np.flatnonzero(detached[:, column] & (Z[:, column] * side > 0))
            codes = _codes(Z[rows, column], unit, n)
            mistaken[rows] |= codes
            rows = rows[~codes]
            mistaken[rows] |= _slips(Z[rows], detached[rows].sum(axis=1) == 1, column, unit, n)
    errors, rest = mistaken.copy(), np.flatnonzero(~mistaken)
    errors[rest] = _lonely(Z[rest], far[rest], least_group(n))
    return errors


def _codes(z: Array, unit: Unit, n: int) -> Array:
    """Which cells repeat a far value exactly, where measurements would scatter around it."""
    values, counts = np.unique(z, return_counts=True)
    around = np.r_[0, np.cumsum(counts)]
    near = around[np.searchsorted(values, values + 1)] - around[np.searchsorted(values, values - 1)]
    spikes = np.flatnonzero((counts > 1) & (counts > 0.8 * near))
    rare = counts <= MOST_MISTAKEN * n
    return np.isin(z, [values[i] for i in spikes if rare[i] or _is_nines(unit(values[[i]])[0])])


def _slips(Z: Array, alone: Array, column: int, unit: Unit, n: int) -> Array:
    """Which of the rows that are far on one side of a column are out by a power of ten.

    Their spread is out by that power too, while a real group's is like that of the other rows.
    A slip is in one cell, so only rows that are detached in this column `alone` can have one,
    and chance would not put them all in one tail of another column.
    """
    others = np.delete(Z, column, axis=1)
    in_tail = np.maximum((others > _TAIL).sum(axis=0), (others < -_TAIL).sum(axis=0))
    alone = alone & (in_tail.max(initial=0) < max(0.9 * len(Z), 5))
    values, (low, high) = unit(Z[:, column]), unit(np.array([-3.5, 3.5]))
    slips = np.zeros(len(Z), bool)
    for factor in (10, 100, 1000, 0.1, 0.01, 0.001):
        rows = (low <= values / factor) & (values / factor <= high) & alone
        if 1 < rows.sum() <= MOST_MISTAKEN * n:
            spread = Z[rows, column].std(ddof=1)
            elsewhere = np.median(others[rows].std(axis=0, ddof=1)) if others.size else 0
            slips |= rows & (spread > 2.5 if factor > 1 else spread < 0.25 * elsewhere)
    return np.asarray(slips & (slips.sum() > 0.7 * len(Z)))


def _lonely(Z: Array, suspect: Array, least: int) -> Array:
    """Which suspects are not close to a row that has a group around it, as in DBSCAN."""
    lonely, cleared, worst = np.zeros(len(Z), bool), np.zeros(len(Z), bool), abs(Z).argmax(axis=1)
    for column in np.unique(worst[suspect]):
        rows, order = np.flatnonzero(suspect & (worst == column)), np.argsort(Z[:, column])
        radii = CLOSE * abs(Z[rows, column])
        starts, stops = np.searchsorted(Z[order, column], Z[rows, column] + [-radii, radii])
        for i in np.flatnonzero(stops - starts < CROWD):
            window = order[starts[i] : stops[i]]
            company = window[abs(Z[window] - Z[rows[i]]).max(axis=1) <= radii[i]]
            lonely[rows[i]] = True
            cleared[company] |= len(company) >= least
    return lonely & ~cleared
