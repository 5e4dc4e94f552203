"""How unusual a row is for its cluster, as a probability that is uniform under the model.

A row's *deviance* is twice the log of how much likelier its cluster's most typical row is, on the
same observed columns: the squared Mahalanobis distance, plus a term for each category. That becomes
a normal *score*, comparable between rows with different gaps. A `Calibration` then corrects for
overlap, which gives a cluster's far rows to its neighbours.
"""

import math
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np

from mixtura.arrays import Array
from mixtura.engine.densities import Scorer
from mixtura.models.parameters import Gaussians
from mixtura.sources.memory import MemorySource

#: Rows drawn for a calibration: enough for an error of about 0.003, unless they are very wide.
DRAWS, FEWEST_DRAWS, DRAWN_CELLS = 2**16, 2**11, 2**21

_KNOTS = 100


def scorer(rows: Array, mixture: Gaussians) -> Scorer:
    """For a block of rows in float64. Complete rows never reach the kernel for gaps."""
    return Scorer(MemorySource(rows, has_gaps=bool(np.isnan(rows).any())), mixture)


def deviances(mixture: Gaussians, cluster: int, rows: Array) -> Array:
    component = mixture.select(np.array([cluster]))
    modes = [probabilities[0].argmax() for probabilities in component.probabilities]
    typical, missing = np.r_[component.means[0], modes][None], np.isnan(rows)
    if missing.any():
        typical = np.where(missing, np.nan, typical)
    peaks, own = (scorer(it, component).log_likelihoods() for it in (typical, rows))
    return np.asarray(np.maximum(2 * (peaks - own), 0))


def scores(mixture: Gaussians, rows: Array, labels: Array) -> Array:
    """(n,) Nearly standard normal for the rows that a component draws. Higher is more unusual."""
    found = np.full(len(rows), np.nan)
    for cluster in range(len(mixture.table)):
        if len(members := np.flatnonzero(labels == cluster)):
            own = rows.take(members, axis=0)
            moments, missing = _column_moments(mixture, cluster), np.isnan(own)
            mean, variance = (~missing @ moments).T if missing.any() else moments.sum(axis=0)
            found[members] = _gamma_scores(deviances(mixture, cluster, own), mean, variance)
    return found


def _column_moments(mixture: Gaussians, cluster: int) -> Array:
    """(columns, 2) The mean and variance that each observed column adds to the deviance."""
    moments = [(1.0, 2.0)] * mixture.space.d
    for probabilities in mixture.probabilities:
        p = probabilities[cluster]
        terms = 2 * np.log(p.max() / p)
        # A category that is all but certain would otherwise give the gamma no shape.
        moments.append((p @ terms + 0.05, p @ (terms - p @ terms) ** 2 + 0.1))
    return np.array(moments)


def _gamma_scores(values: Array, mean: Array, variance: Array) -> Array:
    """Normal scores of gamma variables, by Barndorff-Nielsen's r*, which holds far in the tail."""
    ratio, root_shape = np.maximum(values / mean, 1e-12), mean / np.sqrt(variance)
    ratio[abs(ratio - 1) < 1e-4] = 1 + 1e-4  # the formula is 0/0 at the mean
    r = np.copysign(np.sqrt(2 * (ratio - 1 - np.log(ratio))), ratio - 1)
    return np.asarray(root_shape * r + np.log((ratio - 1) / r) / (root_shape * r))


class Calibration(NamedTuple):
    """The share of rows beyond each of some scores. Past the last, the tail is a normal one."""

    scores: Array  # rising
    shares: Array  # falling, within (0, 1)

    @classmethod
    def of(cls, observed: Array, least: float) -> Self:
        """From the scores of ordinary rows, trusted as far as the share `least`."""
        ordered, n = np.sort(observed.round(9)), len(observed)
        wanted = np.r_[np.linspace(1, 0.05, _KNOTS), np.geomspace(0.05, least, _KNOTS // 4)]
        knots = np.unique(ordered[((1 - wanted) * (n - 1)).astype(np.intp)])
        below = np.searchsorted(ordered, knots) + np.searchsorted(ordered, knots, "right")
        return cls(knots, 1 - below / (2 * n))  # a tie counts half

    @classmethod
    def by_simulation(cls, mixture: Gaussians, rows: Array, rng: np.random.Generator) -> Self:
        """From rows that the mixture draws, with gaps where some of `rows` have theirs."""
        count = min(DRAWS, max(DRAWN_CELLS // (rows.shape[1] + len(mixture.table)), FEWEST_DRAWS))
        drawn = draw(mixture, count, rng)
        drawn[np.isnan(rows[rng.integers(len(rows), size=count)])] = np.nan
        return cls.of(scores(mixture, drawn, scorer(drawn, mixture).labels()), 100 / count)

    def p_values(self, observed: Array) -> Array:
        """Below 1e-100 they are squeezed above 1e-300, so that they keep their order."""
        p: Array = np.interp(observed, self.scores, self.shares)
        beyond = np.flatnonzero(observed > self.scores[-1])
        edge = max(-NormalDist().inv_cdf(self.shares[-1]), 1.0)
        z = observed[beyond] - self.scores[-1] + edge
        digits = ((z * z - edge * edge) / 2 + np.log(z / edge) - np.log(p[beyond])) / math.log(10)
        excess = np.log(np.maximum(digits / 100, 1))
        p[beyond] = 10 ** -(np.minimum(digits, 100) + 200 * excess / (2 + excess))
        return p


def draw(mixture: Gaussians, count: int, rng: np.random.Generator) -> Array:
    """Rows from a mixture, component by component."""
    d, parts = mixture.space.d, []
    edges = np.round(np.cumsum(np.r_[0, mixture.weights]) / mixture.weights.sum() * count)
    for j, size in enumerate(np.diff(edges).astype(int)):
        normal, factor = rng.standard_normal((size, d)), mixture.factors[j]
        spread = normal @ np.linalg.inv(factor).T if len(factor) > 1 else normal / factor
        codes = [rng.choice(p.shape[1], size, p=p[j]) for p in mixture.probabilities]
        parts.append(np.column_stack([mixture.means[j] + spread, *codes]))
    return np.vstack(parts)


def culprit(mixture: Gaussians, cluster: int, row: Array) -> tuple[int, float]:
    """The column without which a row's deviance falls most, and the value expected there."""
    d, seen = mixture.space.d, np.flatnonzero(~np.isnan(row[: mixture.space.d]))
    offsets, covariance = (row[:d] - mixture.means[cluster])[seen], mixture.covariances[cluster]
    if len(covariance) > 1:
        precision = np.linalg.inv(covariance[np.ix_(seen, seen)])
        pulls, stiffness = precision @ offsets, np.diagonal(precision)
    else:
        pulls, stiffness = offsets / covariance[0, seen], 1 / covariance[0, seen]
    falls, expected = np.full(len(row), -1.0), row.copy()
    falls[seen], expected[seen] = pulls**2 / stiffness, row[seen] - pulls / stiffness
    for column, probabilities in enumerate(mixture.probabilities, d):
        if not np.isnan(row[column]):
            p = probabilities[cluster]
            falls[column], expected[column] = 2 * np.log(p.max() / p[int(row[column])]), p.argmax()
    return int(falls.argmax()), float(expected[falls.argmax()])
