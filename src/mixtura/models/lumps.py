"""Floors for columns whose rows pile up on single values, as refunds and list prices do.

A component that narrows onto such a value gains more likelihood than any real group offers. So none
may be narrower there than the other columns can account for.
"""

import numpy as np

from mixtura.arrays import Array

#: Lumps together have this share of the rows, and each so many times those of any value near it.
LEAST_SHARE, PROMINENCE = 0.1, 5

_FEWEST_ROWS, _MOST_ROWS, _NEIGHBOURS = 10, 1024, 3


def lump_floors(sample: Array) -> Array:
    """(d,) Variances: 0 for a column without lumps, and for all if no column is without."""
    sample = sample[:: len(sample) // (_MOST_ROWS + 1) + 1].astype(np.float64)
    floors = np.array([_widest(column[~np.isnan(column)]) for column in sample.T])
    if floors.all() or not floors.any():
        return np.zeros(len(floors))
    neighbours = _neighbours(sample[:, floors == 0])
    for j in np.flatnonzero(floors):
        squares = (sample[neighbours, j] - sample[:, j, None]) ** 2
        if not np.isnan(squares).all():  # the share of the variance left to chance (Gamma test)
            floors[j] *= min(np.nanmean(squares) / 2 / np.nanvar(sample[:, j]), 1)
    return floors


def _widest(values: Array) -> float:
    """A variance at which no lump pays for a component of its own, or 0 if there is no lump."""
    levels, counts = np.unique(values, return_counts=True)
    heavy = np.flatnonzero(counts >= max(len(values) / 30, _FEWEST_ROWS))
    if len(levels) < 2 or not len(heavy):
        return 0.0
    reach = max(1.5 * np.quantile(np.diff(levels), 0.25, method="lower"), values.std() / 4)
    distances = abs(levels - levels[heavy, None])
    near = np.where((distances > 0) & (distances <= reach), counts, 0).max(axis=1)
    lumps = heavy[counts[heavy] > PROMINENCE * near]
    rest = np.sort(values[~np.isin(values, levels[lumps])])
    if counts[lumps].sum() < LEAST_SHARE * len(values) or _has_valley(rest):
        return 0.0
    # Setting a few rows apart costs little, so their distance counts, not their share.
    largest = levels[lumps[counts[lumps].argmax()]]
    return float(max(values.var(), ((values[values != largest] - largest) ** 2).mean() / 4))


def _has_valley(ordered: Array) -> bool:
    """Whether values form groups of their own: they are far sparser between two dense stretches."""
    window = max(len(ordered) // 8, 15)
    widths = ordered[window:] - ordered[:-window]
    dense = np.maximum(np.minimum.accumulate(widths), np.minimum.accumulate(widths[::-1])[::-1])
    return bool(((widths > PROMINENCE * dense) & (dense > 0)).any())


def _neighbours(X: Array) -> Array:
    """The rows nearest to each, in standard deviations. A missing value is the column's mean."""
    X = np.ma.masked_invalid(X)
    Z = ((X - X.mean(axis=0)) / X.std(axis=0)).filled(0)
    distances = (Z * Z).sum(axis=1) - 2 * Z @ Z.T
    np.fill_diagonal(distances, np.inf)
    return np.argpartition(distances, _NEIGHBOURS, axis=1)[:, :_NEIGHBOURS]
