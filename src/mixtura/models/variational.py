"""Variational Bayes for a mixture of Gaussians (Bishop 2006, section 10.2; Blei and Jordan 2006).

The posterior is held as an ordinary table. Its means are the expected means, its covariances the
inverses of the expected precisions, and its weights each component's share of the rows, from which
the concentrations, mean precisions and degrees of freedom all follow. The E-step is that of EM
with other constants, so the kernels and the acceleration serve unchanged.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import betaln, digamma, gammaln

from mixtura.arrays import Array
from mixtura.kernels.gaussians import estimate, separation
from mixtura.kernels.table import WEIGHT

from .base import State
from .gaussian import GaussianModel, Prepared, Statistics
from .parameters import Gaussians, covariances_in, squares


class Beliefs(NamedTuple):
    """How sure the posterior is of each component."""

    concentration: Array  # (k,) of a Dirichlet, or (2, k) of the Betas that break a stick
    mean_precision: Array  # (k,)
    freedom: Array  # (k,) the Wisharts' degrees of freedom

    @property
    def weights(self) -> Array:
        """The expected weights."""
        shares = self.concentration
        if shares.ndim == 2:
            taken, left = shares / shares.sum(axis=0)
            shares = taken * np.cumprod(np.append(1, left[:-1]))
        return np.asarray(shares / shares.sum())

    def constants(self, mixture: Gaussians) -> Array:
        """The expected logs of the weighted densities' peaks."""
        d, logs = mixture.space.d, digamma(self.concentration)
        logs -= digamma(self.concentration.sum(axis=0))
        if logs.ndim == 2:
            logs = logs[0] + np.cumsum(np.append(0, logs[1, :-1]))
        doubt = digamma(self._halves(d)).sum(axis=0) - d / self.mean_precision
        return np.asarray(logs + doubt / 2 + self._log_scales(mixture) - d / 2 * math.log(math.pi))

    def log_normalizer(self, mixture: Gaussians) -> float:
        """Of the posterior, without the terms that no fit can change."""
        d, shares = mixture.space.d, self.concentration
        if shares.ndim == 2:
            of_weights = betaln(*shares).sum()
        else:
            of_weights = gammaln(shares).sum() - gammaln(shares.sum())
        of_precisions = self.freedom @ (self._log_scales(mixture) + d / 2 * math.log(2))
        of_precisions += gammaln(self._halves(d)).sum()
        return float(of_weights + of_precisions - d / 2 * np.log(self.mean_precision).sum())

    def _halves(self, d: int) -> Array:
        return np.asarray((self.freedom - np.arange(d)[:, None]) / 2)

    def _log_scales(self, mixture: Gaussians) -> Array:
        """Half the log-determinant of each Wishart's scale."""
        factors, space = mixture.factors, mixture.space
        diagonals = factors.diagonal(axis1=1, axis2=2) if space.rows > 1 else factors[:, 0]
        return np.asarray(np.log(diagonals).sum(axis=1) - space.d / 2 * np.log(self.freedom))


class Prior(NamedTuple):
    process: bool  # a Dirichlet process, not a Dirichlet distribution
    concentration: float
    mean_precision: float
    mean: Array  # (d,)
    freedom: float
    covariance: Array  # (rows, d) the inverse of the Wishart's scale


@dataclass(frozen=True, kw_only=True)
class VariationalModel(GaussianModel):
    """Its objective is the evidence lower bound over the number of rows, up to a constant."""

    prior: Prior

    def beliefs(self, mixture: Gaussians) -> Beliefs:
        counts, prior = self.counts(mixture), self.prior
        concentration = prior.concentration + counts
        if prior.process:
            later = np.append(np.cumsum(counts[:0:-1])[::-1], 0)
            concentration = np.array([1 + counts, prior.concentration + later])
        freedom = prior.freedom + self._pooled(counts)
        return Beliefs(concentration, prior.mean_precision + counts, freedom)

    def expected_weights(self, mixture: Gaussians) -> Array:
        return self.beliefs(mixture).weights

    def prepare(self, parameters: Gaussians, last: State | None = None) -> Prepared:
        constants = self.beliefs(parameters).constants(parameters)
        return super().prepare(parameters._replace(constants=constants))

    def update(self, prepared: Prepared, statistics: Statistics) -> State:
        old, n = prepared.parameters, self._n_rows
        new = self.posterior(self.own_estimates(prepared, statistics))
        # A weight that is fading away has settled once it is small beside one row.
        tables = new.table.copy(), old.table.copy()
        for padded in tables:
            padded[:, WEIGHT] += 1 / n
        objective = (statistics.log_likelihood / self.row_weight - self._divergence(old)) / n
        residual = separation(*tables, self.space)
        return State(old, prepared, statistics, objective, new, residual, False)

    def posterior(self, table: Array) -> Gaussians:
        """Take over a table of the components' own estimates, and join the prior to them."""
        prior, d, counts = self.prior, self.space.d, table[:, WEIGHT] * self._n_rows
        offsets = table[:, :d] - prior.mean
        pulls = (prior.mean_precision / (prior.mean_precision + counts))[:, None]
        table[:, :d] -= pulls * offsets
        covariances, counts = covariances_in(table, self.space), counts[:, None, None]
        scatters = self._pooled(
            counts * (covariances + squares(offsets * np.sqrt(pulls), self.space))
        )
        covariances[:] = (prior.covariance + scatters) / (prior.freedom + self._pooled(counts))
        return self.constrain(table)

    def own_estimates(self, prepared: Prepared, statistics: Statistics) -> Array:
        """What the rows say without the prior."""
        table = np.empty(prepared.table.shape)
        estimate(statistics.moments, prepared.table, self.space, self.rules, table)
        return table

    def lower_bound(self, state: State) -> float:
        """The bound after this state's M-step, on scikit-learn's scale.

        It needs the entropy of the responsibilities r. Since log r = log p - log Σ p, that is the
        log-likelihood less Σ r log p, and Σ r log p = N constant - tr(precision x moments) / 2.
        """
        old, new, moments = state.parameters, state.successor, state.statistics.moments
        second = covariances_in(moments, self.space)
        if self.space.rows > 1:
            second = np.tril(second) + np.tril(second, -1).mT
        expected = moments[:, WEIGHT] @ old.constants - self._trace(old, second) / 2
        entropy = (state.statistics.log_likelihood - expected) / self.row_weight
        return float(entropy + self.beliefs(new).log_normalizer(new))

    def degenerate(self, mixture: Gaussians, lenient: bool = False) -> Array:
        """None: a component with few rows rests on the prior."""
        return np.zeros(len(mixture.table), bool)

    def _divergence(self, mixture: Gaussians) -> float:
        """Kullback and Leibler's, of a prepared posterior from the prior, up to a constant."""
        prior, beliefs = self.prior, self.beliefs(mixture)
        scatters = prior.mean_precision * squares(mixture.means - prior.mean, self.space)
        misfit = self._trace(mixture, prior.covariance + scatters)
        misfit -= self.space.d * beliefs.freedom.sum()
        peaks = self.counts(mixture) @ mixture.constants
        return float(peaks + misfit / 2 - beliefs.log_normalizer(mixture))

    def _trace(self, mixture: Gaussians, matrices: Array) -> float:
        """Σ tr(precision x matrix) over the components."""
        factors = mixture.factors
        product = factors @ matrices if self.space.rows > 1 else factors * matrices
        return float(np.einsum("ijk,ijk", product, factors))

    def _pooled(self, values: Array) -> Array:
        """Tied components share their mean evidence, as in scikit-learn."""
        tied = self.structure.name == "EEE"
        return np.broadcast_to(values.mean(axis=0), values.shape) if tied else values

    @property
    def _n_rows(self) -> float:
        return self.rules.total_weight / self.row_weight
