"""The few coordinates in which a clustering is drawn: some of its columns, or a projection."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from mixtura.arrays import Array
from mixtura.tables.names import count
from mixtura.tables.scales import is_ordinary, observed

from .description import Clustering, Units
from .text import shortened

Columns: TypeAlias = Sequence[int | str]

#: Beyond this many columns, a projection ignores the correlations within the clusters.
_MAX_WHITENED = 200


@dataclass(frozen=True)
class View:
    """The linear map `(row - origin) @ matrix`. `columns` is None if it is a projection."""

    matrix: Array
    origin: Array
    titles: Sequence[str]
    units: Units
    columns: Sequence[int] | None

    @property
    def is_whole(self) -> bool:
        """Whether no column is hidden, so that a place in the picture decides the cluster."""
        return self.columns is not None and len(self.columns) == len(self.matrix)

    def place(self, rows: Array) -> Array:
        if self.columns is not None:
            return rows[:, self.columns]
        return np.asarray((rows - self.origin) @ self.matrix)

    def points(self, shown: Clustering) -> Array:
        """Where the rows go. A coordinate is NaN if a row has no value for it."""
        if self.columns is not None:
            return self.place(shown.rows)
        empty = np.isnan(shown.rows).all(axis=1, keepdims=True)
        return np.where(empty, np.nan, self.place(shown.filled()))

    def spread(self, covariances: Array) -> Array:
        """(k, m, m) The covariances of the coordinates, from matrices or from variances."""
        if covariances.ndim == 2:
            return np.asarray((self.matrix.T * covariances[:, None]) @ self.matrix)
        return np.asarray(self.matrix.T @ covariances @ self.matrix)


def column_numbers(found: Clustering, columns: Columns) -> list[int]:
    d = found.rows.shape[1]
    names, numbers = [found.name(j) for j in range(d)], []
    for column in [columns] if isinstance(columns, str | int) else columns:
        if column not in (names if isinstance(column, str) else range(d)):
            listed = ", ".join(map(repr, names[:12])) + (", …" if d > 12 else "")
            raise ValueError(f"There is no column {column!r}. Give 0 to {d - 1}, or {listed}.")
        numbers.append(names.index(column) if isinstance(column, str) else int(column))
    if len(set(numbers)) < max(len(numbers), 1):
        raise ValueError("columns must name at least one column, and each only once.")
    return numbers


def choose_view(shown: Clustering, columns: Columns | None = None, most: int = 2) -> View:
    """The given columns; otherwise all, if there are at most `most`; otherwise a projection."""
    d = shown.rows.shape[1]
    if columns is None and d > most:
        return projection(shown)
    numbers = column_numbers(shown, range(d) if columns is None else columns)
    if len(numbers) > most:
        raise ValueError(f"This plot has room for {most} columns. For more, use plot.pairs.")
    matrix = (np.arange(d)[:, None] == numbers).astype(np.float64)
    units = [shown.units[j] if shown.units else None for j in numbers]
    return View(matrix, np.zeros(d), [shortened(shown.name(j)) for j in numbers], units, numbers)


def projection(shown: Clustering) -> View:
    """Fisher's discriminant plane. Principal components make up for too few clusters."""
    scaled, origin, scale = _standardised(shown)
    directions = _discriminants(scaled, shown.labels)
    while len(directions) < 2:
        directions.append(_principal(scaled, directions))
    titles = []
    for i, direction in enumerate(directions):
        coordinate = scaled @ direction
        spread = coordinate.std() or 1.0
        correlations = coordinate @ scaled / (spread * len(scaled))
        order = np.argsort(-abs(correlations), kind="stable")
        sign = np.sign(correlations[order[0]]) or 1.0
        directions[i] = direction * sign / spread
        leading = [j for j in order[:2] if abs(correlations[j]) >= abs(correlations[order[0]]) / 2]
        words = [
            f"{'high' if correlations[j] * sign >= 0 else 'low'} {shortened(shown.name(j), 40)}"
            for j in leading
        ]
        titles.append(", ".join(words if len("".join(words)) <= 48 else words[:1]) + " →")
    return View(np.array(directions).T / scale[:, None], origin, titles, [None, None], None)


def telling_columns(shown: Clustering, most: int) -> list[int]:
    """The columns in which the clusters account for the largest share of the variance."""
    scaled, _, _ = _standardised(shown)
    groups, means = _group_means(scaled, shown.labels)
    explained = np.bincount(groups) @ means**2
    return sorted(np.argsort(-explained, kind="stable")[:most].tolist())


def telling_pair(shown: Clustering) -> list[int]:
    """The two columns that best set the clusters apart together, so that neither repeats the other.

    That is the greatest Pillai's trace, among the columns that tell most alone.
    """
    scaled, _, _ = _standardised(shown)

    def trace(pair: tuple[int, ...]) -> float:
        plane = scaled[:, pair]
        groups, means = _group_means(plane, shown.labels)
        between = means.T * np.bincount(groups) @ means
        return float(np.trace(np.linalg.solve(plane.T @ plane + 1e-6 * np.eye(2), between)))

    return list(max(itertools.combinations(telling_columns(shown, 8), 2), key=trace))


def limits(points: Array, centres: Array) -> Array:
    """(m, 2) Ranges that hold the centres and the rows, but that no gross outlier stretches."""
    ranges = []
    for values, marks in zip(points.T, centres.T, strict=True):
        values = np.concatenate([observed(values), marks])
        core = np.concatenate([values[is_ordinary(values)], marks])
        near = values[abs(values - np.clip(values, core.min(), core.max())) <= np.ptp(core) / 2]
        margin = 0.07 * np.ptp(near) or 0.07 * abs(near[0]) or 1.0
        ranges.append([near.min() - margin, near.max() + margin])
    return np.array(ranges)


def caveats(shown: Clustering, view: View, ranges: Array, solid: bool = False) -> list[str]:
    """Sentences on what the picture leaves out or makes up. `solid` is for a 3-D plot."""
    (n, d), points, notes = shown.rows.shape, view.points(shown), []
    if view.columns is None:
        notes.append(f"A projection of {d:,} columns, chosen to set the groups apart.")
    if shown.n_rows and n < shown.n_rows:
        notes.append(f"A sample of {n:,} of {shown.n_rows:,} rows.")
    missing = np.isnan(shown.rows if view.columns is None else points)
    absent = missing.all(axis=1)
    if partial := int((missing.any(axis=1) & ~absent).sum()):
        on_edge = view.columns is not None and not solid
        how = "ticks on the edge" if on_edge else "their group's centre stands in"
        notes.append(f"{count(partial, 'row')} with missing values: {how}.")
    if absent.any():
        notes.append(f"Not drawn: {count(int(absent.sum()), 'row')} with no value here.")
    if beyond := int(((points < ranges[:, 0]) | (points > ranges[:, 1])).any(axis=1).sum()):
        notes.append(f"Beyond the axes: {count(beyond, 'row')}.")
    return notes


def _standardised(shown: Clustering) -> tuple[Array, Array, Array]:
    """Gross outliers are pulled in, since one would otherwise decide every direction."""
    rows = shown.filled()
    if rows.shape[1] <= _MAX_WHITENED:
        rows = np.clip(rows, *limits(rows, shown.centres).T)
    origin, scale = rows.mean(axis=0), np.where(np.ptp(rows, axis=0) > 0, rows.std(axis=0), np.inf)
    return (rows - origin) / scale, origin, scale


def _group_means(scaled: Array, labels: Array) -> tuple[Array, Array]:
    present, groups = np.unique(labels, return_inverse=True)
    return groups, np.array([scaled[labels == label].mean(axis=0) for label in present])


def _discriminants(scaled: Array, labels: Array) -> list[Array]:
    scaled, labels = scaled[labels >= 0], labels[labels >= 0]
    if len(np.unique(labels)) < 2:
        return []
    (n, d), (groups, means) = scaled.shape, _group_means(scaled, labels)
    within = scaled - means[groups]
    between = (means - scaled.mean(axis=0)) * np.sqrt(np.bincount(groups) / n)[:, None]
    # With few rows for each column, some direction separates any labels. The ridge discounts it.
    ridge = 0.02 + d / n
    if d <= _MAX_WHITENED:
        solved = np.linalg.solve(within.T @ within / n + ridge * np.eye(d), between.T)
    else:
        solved = (between / (within.var(axis=0) + ridge)).T
    values, vectors = np.linalg.eigh(between @ solved)
    best = [j for j in np.argsort(-values)[:10] if values[j] > 1e-9 * max(values[-1], 1)]
    axes = solved @ vectors[:, best] / np.sqrt(values[best])  # the spread within is about 1 on each
    if len(best) > 2:
        axes = axes @ _least_overlap((means @ axes)[np.argsort(-np.bincount(groups))[:40]])
    return list(axes.T)


def _least_overlap(means: Array) -> Array:
    """Turn the plane of the first two axes until close pairs of clusters come apart.

    Fisher's plane serves the pairs that are already far apart, and may lay two others on each
    other (Loog, Duin and Haeb-Umbach 2001). This descends on the sum of 1 / (4 + distance²).
    """
    first, second = np.triu_indices(len(means), 1)
    gaps, plane = means[first] - means[second], np.eye(means.shape[1], 2)
    for length in np.geomspace(0.3, 0.003, 80):
        seen = gaps @ plane
        pull = gaps.T @ (seen / (4 + (seen**2).sum(axis=1, keepdims=True)) ** 2)
        pull -= plane @ (plane.T @ pull)
        plane = np.linalg.qr(plane + length * pull / (np.linalg.norm(pull) or 1.0)).Q
    return np.asarray(plane @ np.linalg.svd(gaps @ plane, full_matrices=False).Vh.T)


def _principal(scaled: Array, earlier: list[Array]) -> Array:
    """By power iteration, the widest direction whose coordinate is uncorrelated with earlier."""
    loadings = [scaled.T @ (scaled @ direction) for direction in earlier]
    direction: Array = np.random.default_rng(0).standard_normal(scaled.shape[1:])
    for _ in range(30):
        direction = scaled.T @ (scaled @ direction)
        for loading in loadings:
            direction -= loading * (loading @ direction) / (loading @ loading or 1.0)
        direction /= np.linalg.norm(direction) or 1.0
    return direction
