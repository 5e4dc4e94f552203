"""Whether rows are more than one plain cloud, judged apart from the user's model and k."""

import math

import numpy as np

from mixtura.analysis.selection import select_mixture
from mixtura.arrays import Array
from mixtura.engine.mixture import MixturePlan
from mixtura.sources.checks import checked_source

from .gaps import smoothed

#: A difference in BIC that is very strong evidence (Kass and Raftery 1995).
MARGIN = 10

#: Beyond this many measurements, a sample has too few rows for a Gaussian's covariance.
MOST_COLUMNS = 100


def better_labels(
    rows: Array, weights: Array | None, levels: tuple[int, ...], k: int
) -> Array | None:
    """A small mixture's labels, if it beats both one Gaussian and rows spread evenly in a box.

    The last columns are categories with so many `levels`, which one cloud holds independent.
    """
    d, rng = rows.shape[1] - len(levels), np.random.default_rng(0)
    if d > MOST_COLUMNS or len(rows) < 4:
        return None
    rows = rows.copy()
    for column in rows.T[:d]:
        column[:] = np.where(
            np.isnan(column) & ~np.isnan(column).all(), np.nan, smoothed(column, rng)
        )
    source, plan = checked_source(rows, weights), MixturePlan(1, levels=levels, search=0.25)
    structures = ["EII", "VII", "EEE", "VVV"] if d > 1 else None
    found = select_mixture(source, {1, 2, 3, min(k, 8)}, structures, "bic", plan, rng)
    best, singles = found.choices["bic"], found.table.filter(k=1)
    price = (best["bic"] + 2 * best["log_likelihood"]) / best["n_parameters"]
    # Several round components can be a cheap stand-in for one slanted one: that saving is no group.
    counts = np.minimum(singles["n_parameters"].to_numpy(), best["n_parameters"])
    gaussian = (price * counts - 2 * singles["log_likelihood"].to_numpy()).min()
    box = price * (2 * d + sum(levels) - len(levels))
    box -= 2 * _box_likelihood(rows, source.whole.every_weight(), d)
    return found.fit.labels if best["bic"] < min(gaussian, box) - MARGIN else None


def _box_likelihood(rows: Array, weights: Array, d: int) -> float:
    total = 0.0
    for j, column in enumerate(rows.T):
        values, own = column[~np.isnan(column)], weights[~np.isnan(column)]
        if j >= d:
            masses = np.bincount(values.astype(np.intp), own)
            total += float(masses @ np.log(np.maximum(masses, 1e-300) / max(own.sum(), 1e-300)))
        elif width := np.ptp(values):
            total -= own.sum() * math.log(width)
        else:
            return -math.inf  # a flat box has no density to compare
    return total
