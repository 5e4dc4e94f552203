"""Fitting a Bayesian mixture: its prior, and the search that empties needless components."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mixtura.arrays import Array
from mixtura.kernels.table import WEIGHT
from mixtura.models.base import State, recast
from mixtura.models.gaussian import GaussianModel
from mixtura.models.moves import merge, merge_costs, squared_distances
from mixtura.models.parameters import Gaussians, covariances_in, gaussians, table_of
from mixtura.models.variational import Prior, VariationalModel
from mixtura.sources.base import Source

from .acceleration import AcceleratedRun
from .densities import Survey
from .loop import Observer, Outcome, Stop, finish, iterate
from .mixture import MixturePlan
from .mixture_starts import partition_table
from .step import Step
from .stopping import SmallGain

#: The iterations before the first merge, and those in which a merge must prove itself.
SETTLING, TRIAL = 20, 8

#: Components overlap if a mean is within this many of the other's standard deviations. Adjacent
#: slices of one group are at most √12 apart.
OVERLAP = 4.5

#: A component this many times as wide as the median row's holds strays, not a group.
STRAYS = 10


def overall_prior(plan: MixturePlan, source: Source) -> Prior:
    """scikit-learn's: centred on the mean and the covariance of all the rows."""
    model, (n, d) = plan.survey(source).model(source, plan.structure), source.shape
    model = replace(model, rules=model.rules._replace(ridge=0.0))
    table = partition_table(model, source, np.broadcast_to(np.int32(0), n), 1)
    count = max(source.total_weight / model.row_weight, 2)
    covariance = covariances_in(table, model.space)[0] * (count / (count - 1))
    if plan.structure.spherical:
        covariance[:] = covariance.mean()
    return Prior(True, 1 / plan.k, 1.0, table[0, :d], d, covariance)


@dataclass(frozen=True, kw_only=True)
class VariationalPlan(MixturePlan):
    """The settings of a fit; `mixtura.BayesianGaussianMixture` describes them.

    A given start with means is a posterior. The objectives of a fit are its lower bounds.
    """

    prior: Prior
    found_table: Array | None = None  # the start, if it has been searched for already

    def scaled_to_groups(self, source: Source, rng: np.random.Generator) -> "VariationalPlan":
        """With a prior that expects components as wide, and as far apart, as those of a start.

        The covariance of all the rows includes the distances between the groups, and a mean
        precision of 1 adds each group's distance from the middle to its width.
        """
        found, prior = self.survey(source), self.prior
        plain = super().model(source, found)
        start = super()._start(plain, source, found, self.search, rng)
        within = _typical_covariance(start)
        typical = gaussians(table_of(np.ones(1), prior.mean[None], within[None]), start.space)
        farthest = squared_distances(typical, start.means).max() / start.space.d
        prior = prior._replace(
            covariance=prior.freedom * within, mean_precision=1 / max(float(farthest), 1)
        )
        return replace(self, prior=prior, found_table=start.table if self.n_init == 1 else None)

    def model(self, source: Source, found: Survey) -> VariationalModel:
        return recast(super().model(source, found), VariationalModel, prior=self.prior)

    def _start(
        self, model: Any, source: Source, found: Survey, effort: float, rng: np.random.Generator
    ) -> Gaussians:
        plain = super().model(source, found)
        if self.given.means is not None:
            return super()._start(plain, source, found, effort, rng)
        if self.given.labels is not None:
            table = partition_table(plain, source, self.given.labels, self.k)
        elif self.found_table is not None:
            table = self.found_table.copy()
        else:
            table = super()._start(plain, source, found, effort, rng).table
        if self.explicit:
            start: Gaussians = model.posterior(table)
            return start
        start = _largest_first(model, table)
        return _pruned(model, source, start, effort) if effort and self.init == "auto" else start

    def _stop(self, model: Any, source: Source) -> Stop:
        if self.tol == "auto":
            return super()._stop(model, source)
        small_gain = SmallGain(self.tol, self.given.objective)
        return lambda last, state: small_gain(
            last._replace(objective=model.lower_bound(last)), state
        )

    def _finish(self, steps: Iterator[Step], observer: Observer | None) -> Outcome:
        bounds = []

        def note(step: Step) -> None:
            if step.phase == "expectation":
                assert isinstance(step.run.model, VariationalModel)
                bounds.append(step.run.model.lower_bound(step.state))
            if observer:
                observer(step)

        return super()._finish(steps, note)._replace(objectives=bounds)


def _typical_covariance(mixture: Gaussians) -> Array:
    widths, weights = np.log(mixture.variances).mean(axis=1) / 2, mixture.weights
    order = np.argsort(widths)
    median = widths[order[np.searchsorted(np.cumsum(weights[order]), weights.sum() / 2)]]
    kept = weights * (widths <= median + np.log(STRAYS))
    return np.asarray(np.average(mixture.covariances, axis=0, weights=kept))


def _largest_first(model: VariationalModel, table: Any) -> Gaussians:
    """The posterior in the order that a Dirichlet process expects."""
    return model.posterior(table[np.argsort(-table[:, WEIGHT], kind="stable")])


def _pruned(model: VariationalModel, source: Source, start: Gaussians, effort: float) -> Gaussians:
    """Merge overlapping components for as long as that raises the bound.

    Variational EM drains a needless component by a few rows an iteration, so on large data it
    would take thousands. The trials are on all the rows, since the evidence grows with them.
    """
    k, one_row = len(start.table), model.row_weight / source.total_weight

    def climb(mixture: Gaussians, most: int, bar: float = -np.inf) -> State:
        def stop(previous: State, state: State) -> bool:
            gain = state.objective - previous.objective
            return gain < 0.01 * one_row or state.objective + 4 * most * gain < bar

        return finish(iterate(AcceleratedRun(model, source, k), mixture, stop, most)).state

    best = climb(start, SETTLING)
    failed: set[tuple[int, int]] = set()
    while len(failed) < effort * (2 + k / 8):
        pairs = _cheapest_pairs(model, best.successor)
        if (pair := next((pair for pair in pairs if pair not in failed), None)) is None:
            break
        tables = model.own_estimates(best.prepared, best.statistics)[None]
        merge(tables, model.space, *np.array(pair)[:, None])
        trial = climb(_largest_first(model, tables[0]), TRIAL, best.objective)
        failed.add(pair)
        if trial.objective > best.objective + 0.01 * one_row:
            best, failed = trial, set()
    return _largest_first(model, model.own_estimates(best.prepared, best.statistics))


def _cheapest_pairs(model: GaussianModel, mixture: Gaussians) -> list[tuple[int, int]]:
    """Of the components that have rows and overlap.

    With many columns the bound would give up a clear gap to save one covariance.
    """
    counts = model.counts(mixture)
    live = np.flatnonzero(counts > 0.5)
    pairs = live[np.array(np.triu_indices(len(live), 1))]
    distances = squared_distances(mixture, mixture.means)
    # The mean of n rows strays by d / n in square, and further when a search has picked them.
    chance = 3 * mixture.space.d * (1 / counts[pairs]).sum(axis=0)
    pairs = pairs[:, np.minimum(distances, distances.T)[pairs[0], pairs[1]] < OVERLAP**2 + chance]
    order = np.argsort(merge_costs(mixture)[pairs[0], pairs[1]], kind="stable")
    return [(first, second) for first, second in pairs.T[order].tolist()]
