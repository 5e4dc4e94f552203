"""The smallest variances that a component may have, found from the data and free of its units.

A floor changes nothing until a component reaches it, so a sound fit is the exact maximum
likelihood estimate.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from mixtura.arrays import Array
from mixtura.kernels.algebra import mark_dependent

#: Rows from which the floors are found.
SAMPLE_ROWS = 1024


class Floor(NamedTuple):
    variances: Array  # (d,) every covariance is at least diag(variances)
    relative: float  # and at least this share of its own diagonal, so that it can be factored
    firm: Array  # (d,) whether the data explain why a component rests on this column's floor
    dependent: tuple[int, ...] = ()  # the columns that are sums of multiples of earlier ones
    sphere: float = 0.0  # a sphere's variance is at least this too

    def raised(self, least: Array) -> "Floor":
        """With `least` variances that hold for every shape of component."""
        variances, firm = np.maximum(self.variances, least), self.firm | (least > 0)
        return self._replace(variances=variances, firm=firm, sphere=least.max(initial=0))

    def isotropic(self) -> "Floor":
        """The floor of the same volume for a sphere."""
        d = len(self.variances)
        variances = np.full(d, max(math.exp(np.log(self.variances).mean()), self.sphere))
        return self._replace(variances=variances, firm=np.full(d, self.firm.all()))


def ridge_floor(d: int, dtype: np.dtype[Any], ridge: float) -> Floor:
    """Half of a user's `reg_covar`, which every variance has added to it anyway."""
    return Floor(np.zeros(d) + ridge / 2, 1e-6 if dtype.itemsize == 4 else 1e-13, np.ones(d, bool))


def find_floor(sample: Array, extremes: Array, ridge: float | None, full: bool) -> Floor:
    """`extremes` has the least and greatest value of each column. `ridge` is a user's `reg_covar`.

    Values on a grid of step h stand for intervals, whose probabilities add up to 1. The densities
    of a Gaussian there add up to (1 + 2 exp(-2π²σ²/h²)) / h, so narrow ones claim more than their
    due. At σ² = h²/3 the excess is 0.3%, too little to pay for a component.
    """
    n, d = sample.shape
    plain = ridge_floor(d, sample.dtype, ridge or 0)
    if ridge or not d:
        return plain

    ordered = np.sort(np.vstack([sample, extremes]).T.astype(np.float64, order="C"))
    gaps = np.diff(ordered)
    gaps[~(gaps > 0)] = np.inf  # between repeats, and before a missing value
    counts = np.isfinite(gaps).sum(axis=1)
    gaps.sort()
    constant = counts == 0
    gaps[constant] = 1.0
    step = gaps[np.arange(d), counts // 4]
    on_grid = (abs(gaps - step[:, None]) < 0.01 * step[:, None]).sum(axis=1)
    rounded = on_grid >= np.maximum(counts / 5, 3)
    few = counts <= min(3, n // 3)  # a flag, say: any small set of values is a grid of a kind
    step = np.where(rounded, step, gaps[:, 0])
    # Half of the column's variance caps the floor, so that a single component is left its own.
    # Never below h²/8, though, or setting a rare flag's rows apart would pay better than any group.
    coarse, overall = rounded | (few & ~few.all()), np.zeros(d)
    overall[coarse] = np.nanvar(ordered[coarse], axis=1)
    variances = np.where(coarse, (overall / 2).clip(step**2 / 8, step**2 / 3), step**2 * 1e-6)
    # A group may share one value of a fine column, as those who spent nothing do.
    many = max(10, n // 30)
    repeats = (ordered[:, many:] == ordered[:, :-many]).any(axis=1) & (counts >= 10)
    variances = np.where(repeats & ~coarse, gaps[np.arange(d), counts // 4] ** 2, variances)

    # A thin direction that all the rows share gets one floor, and so favours no component.
    bulk = _bulk(sample, ordered) if full else sample[:0]
    dependent, spread = _dependent_columns(bulk) if len(bulk) else (constant & False, variances)
    variances[dependent] = np.maximum(variances, 1e-6 * spread)[dependent]
    if ridge == 0:
        variances = np.where(dependent, variances, gaps[:, 0] ** 2 * 1e-12)
        rounded[:] = repeats[:] = False
    variances[constant] = 1e-6 if constant.all() else variances[~constant].min()
    firm = rounded | dependent | repeats | few
    lowest = 1e-32 if sample.dtype.itemsize == 4 else 1e-290
    named = np.flatnonzero(dependent).tolist() if len(bulk) > d + 1 else []
    return Floor(np.maximum(variances, lowest), plain.relative, firm, tuple(named))


def _bulk(sample: Array, ordered: Array) -> Array:
    """The complete rows that are not wild: beside one wild row, all columns look collinear."""
    d, observed = len(ordered), np.isfinite(ordered).sum(axis=1)
    low = ordered[np.arange(d), observed // 8]
    high = ordered[np.arange(d), observed - 1 - observed // 8]
    rows: Array = sample[
        (abs(sample - low) <= np.where(high > low, high - low, np.inf) * 1e3).all(1)
    ]
    return rows if len(rows) > min(d + 1, len(sample) / 2) else rows[:0]


def _dependent_columns(sample: Array) -> tuple[Array, Array]:
    """Which columns the earlier ones predict to within rounding, and each column's variance."""
    n, d = sample.shape
    centred = np.ascontiguousarray((sample - sample.mean(axis=0, dtype=np.float64)).T)
    spread = np.einsum("ij,ij->i", centred, centred) / n
    varies: Array = (sample != sample[0]).any(axis=0)
    noise = np.finfo(sample.dtype).eps * abs(sample).max(axis=0) * math.sqrt(d)
    limits = np.minimum(noise + 1e-11 * spread**0.5, 1e-4 * spread**0.5) * math.sqrt(n)
    mark_dependent(centred, np.where(varies, limits, np.inf), marks := np.empty(d, bool))
    return varies & marks, spread
