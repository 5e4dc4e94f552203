"""The smallest variances that a component may have, found from the data and free of its units.

A floor changes nothing until a component reaches it, so a sound fit is the exact maximum
likelihood estimate. Raising the eigenvalues that fall short is the constrained M-step of a free
or pooled covariance (Ingrassia 2004).
"""

import math
from typing import NamedTuple

import numpy as np

from mixtura.arrays import Array

#: Rows from which the floors are found.
SAMPLE_ROWS = 1024


class Floor(NamedTuple):
    variances: Array  # (d,) every covariance is at least diag(variances)
    relative: float  # and at least this share of its own diagonal, so that it can be factored
    firm: Array  # (d,) whether the data explain why a component rests on this column's floor
    dependent: tuple[int, ...] = ()  # the columns that are sums of multiples of earlier ones

    def isotropic(self) -> "Floor":
        """The floor of the same volume for a sphere."""
        d = len(self.variances)
        variances = np.full(d, math.exp(np.log(self.variances).mean()))
        return self._replace(variances=variances, firm=np.full(d, self.firm.all()))


def find_floor(sample: Array, extremes: Array, ridge: float | None) -> Floor:
    """`extremes` has the least and greatest value of each column. `ridge` is a user's `reg_covar`.

    Values on a grid of step h stand for intervals, whose probability is at most 1. A Gaussian of
    variance h²/2π has the density 1/h at its peak, so a narrower one would claim more than that.
    """
    n, d = sample.shape
    single = sample.dtype.itemsize == 4
    relative = 1e-6 if single else 1e-13
    if ridge:
        return Floor(np.full(d, ridge / 2), relative, np.ones(d, bool))

    gaps = np.diff(np.sort(np.vstack([sample, extremes]).T.astype(np.float64, order="C")))
    counts = np.count_nonzero(gaps, axis=1)
    gaps[gaps == 0] = np.inf
    gaps.sort()
    constant = counts == 0
    gaps[constant] = 1.0
    step = gaps[np.arange(d), counts // 4]
    on_grid = (abs(gaps - step[:, None]) < 0.01 * step[:, None]).sum(axis=1)
    rounded = on_grid >= np.maximum(counts / 5, 3)
    variances = np.where(rounded, step**2 / (2 * math.pi), gaps[:, 0] ** 2 * 1e-6)

    # A thin direction that all the rows share gets one floor, and so favours no component.
    dependent, spread = _dependent_columns(sample)
    variances[dependent] = np.maximum(variances, 1e-6 * spread)[dependent]
    if ridge == 0:
        variances = np.where(dependent, variances, gaps[:, 0] ** 2 * 1e-12)
        rounded[:] = False
    variances[constant] = 1e-6 if constant.all() else variances[~constant].min()
    firm = rounded | dependent | (counts <= min(3, n // 3))
    lowest = 1e-32 if single else 1e-290
    named = np.flatnonzero(dependent).tolist() if n > d + 1 else []
    return Floor(np.maximum(variances, lowest), relative, firm, tuple(named))


def _dependent_columns(sample: Array) -> tuple[Array, Array]:
    """Which columns the earlier ones predict to within rounding, and each column's variance."""
    n, d = sample.shape
    centred = sample - sample.mean(axis=0, dtype=np.float64)
    spread = np.einsum("ij,ij->j", centred, centred) / n
    varies = np.ptp(sample, axis=0) > 0
    unexplained = np.zeros(d)
    if varies.any():
        diagonal = np.linalg.qr(centred[:, varies], mode="r").diagonal()
        unexplained[np.flatnonzero(varies)[: len(diagonal)]] = abs(diagonal) / math.sqrt(n)
    noise = np.finfo(sample.dtype).eps * abs(sample).max(axis=0) * math.sqrt(d)
    return varies & (
        unexplained <= np.minimum(noise + 1e-11 * spread**0.5, 1e-4 * spread**0.5)
    ), spread


def lift(covariances: Array, floor: Floor) -> tuple[Array, Array]:
    """Raise covariances to the floor. Also say which had collapsed with no reason in the data."""
    if covariances.ndim == 2:
        low = ~(covariances > floor.variances)
        return np.where(low, floor.variances, covariances), (low & ~floor.firm).any(axis=1)
    own = floor.relative * covariances.diagonal(axis1=1, axis2=2)
    least = np.maximum(floor.variances, own)
    # With L L' = Σ + F, the eigenvalues of L⁻¹ F L⁻ᵀ that matter are the large, accurate ones.
    # They are 1 / (1 + λ), where λ is the variance along a direction as a multiple of the floor's.
    scales = np.sqrt(covariances.diagonal(axis1=1, axis2=2) + least)
    values, vectors = np.linalg.eigh(covariances / scales[:, None] / scales[..., None])
    shares = least / scales**2
    scaled = (vectors * np.maximum(values, 0)[:, None]) @ vectors.mT
    identity = np.eye(len(floor.firm))
    inverse = np.linalg.inv(scaled + shares[:, None] * identity)
    values, vectors = np.linalg.eigh(inverse * np.sqrt(shares[:, None] * shares[..., None]))
    shortfall = 2 - 1 / np.clip(values, 0.5, 1)
    roots = vectors * np.sqrt(least)[..., None]
    lifted = scaled * scales[:, None] * scales[..., None] + (roots * shortfall[:, None]) @ roots.mT
    unexplained = (vectors**2 * ~floor.firm[:, None]).sum(axis=1) > 0.5
    return (lifted + lifted.mT) / 2, (unexplained & (shortfall > 0)).any(axis=1)
