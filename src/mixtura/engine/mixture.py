"""Fitting a Gaussian mixture: the starts, the search and the final run."""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mixtura.arrays import Array
from mixtura.models.covariance import STRUCTURES, Structure
from mixtura.models.gaussian import GaussianModel
from mixtura.models.parameters import Gaussians, gaussians, table_of
from mixtura.sources.base import Source

from .acceleration import AcceleratedRun
from .densities import Survey, survey
from .loop import Observer, Outcome, Stop, finish, iterate
from .mixture_search import search_mixture
from .mixture_starts import FIRST_NOISE, from_centres, from_partition, named_start
from .ordering import by_falling_size, check_cluster_count
from .run import Run
from .step import Step
from .stopping import Tolerance, mixture_rule


class MixtureFit(NamedTuple):
    structure: Structure
    mixture: Gaussians
    labels: Array  # -1 for the noise
    degenerate: Array  # (k,) too few rows for their covariance, or collapsed
    dependent: tuple[int, ...]  # columns that the earlier ones determine
    noise_bounds: Array | None
    objectives: list[float]  # the mean log-likelihood at each E-step
    n_iter: int
    converged: bool
    survey: Survey

    def concerns(self, names: Sequence[str] | None = None) -> Iterator[str]:
        """What the user should know about this result."""
        if self.dependent and self.structure.full:
            columns = (str(c) if names is None else repr(names[c]) for c in self.dependent[:10])
            yield (
                f"Column {', '.join(columns)} depends linearly on the others (collinear), so it "
                "adds nothing. The groups are unaffected, but likelihoods rest on a variance "
                "floor; drop it."
            )
        if (distinct := self._n_distinct()) < (k := len(self.degenerate)):
            yield (
                f"Only {distinct} distinct clusters exist, not {k}: the other components repeat "
                "them. Ask for fewer components."
            )
        elif True in self.degenerate.tolist():
            yield (
                f"Component {', '.join(map(str, np.flatnonzero(self.degenerate)))} is degenerate: "
                "it has too few distinct rows for its covariance. Ask for fewer components or a "
                "simpler covariance_type."
            )

    def _n_distinct(self) -> int:
        """Components repeat when there are too few distinct rows, and then all are as narrow."""
        variances, k = self.mixture.variances, len(self.degenerate)
        first = variances[:, 0].tolist() if variances.size else [1.0]
        if max(first) > 1.001 * min(first):  # nearly always
            return k
        least = variances.min(axis=0)
        if np.ptp(variances / least, axis=0).max(initial=0) >= 1e-3:
            return k
        lines = np.hstack([self.mixture.means / np.sqrt(least), *self.mixture.probabilities])
        return len({line.tobytes() for line in lines.round(3) + 0.0})


class Given(NamedTuple):
    """The parts of a start that the user has supplied. Covariances are (k, rows, d)."""

    weights: Array | None = None
    means: Array | None = None
    covariances: Array | None = None
    labels: Array | None = None
    objective: float = math.inf  # the last one of the fit that this one goes on from

    @property
    def whole(self) -> tuple[Array, Array, Array] | None:
        """The weights, means and covariances, if none of them is left to be drawn."""
        if self.weights is None or self.means is None or self.covariances is None:
            return None
        return self.weights, self.means, self.covariances

    def completed(self, start: Gaussians) -> tuple[Array, Array, Array]:
        """The weights, means and covariances, from `start` where they are not given."""
        return (
            start.weights if self.weights is None else self.weights,
            start.means if self.means is None else self.means,
            start.covariances if self.covariances is None else self.covariances,
        )


@dataclass(frozen=True)
class MixturePlan:
    """The settings of a fit; `mixtura.GaussianMixture` describes them."""

    k: int
    structure: Structure = STRUCTURES["VVV"]
    algorithm: str = "auto"
    ridge: float | None = None  # None finds a floor from the data
    init: str = "auto"
    n_init: int = 1
    max_iter: int = 1000
    tol: Tolerance = "auto"
    search: float = 1.0
    given: Given = Given()  # noqa: RUF009
    noise: bool = False
    levels: tuple[int, ...] = ()  # of the categorical variables, whose codes are the last columns
    lumps: bool = False  # whether to keep components from narrowing onto much-repeated values

    @property
    def explicit(self) -> bool:
        """Whether the user has said where to start."""
        return self.init == "first" or any(part is not None for part in self.given[:4])

    def steps(self, source: Source, rng: np.random.Generator) -> Iterator[Step]:
        """One run from the start, with no search."""
        found = self.survey(source)
        model = self.model(source, found)
        return self._steps_from(model, source, next(self._starts(model, source, found, 0, rng)))

    def fit(
        self, source: Source, rng: np.random.Generator, observer: Observer | None = None
    ) -> MixtureFit:
        found = self.survey(source)
        model = self.model(source, found)
        starts = self._starts(model, source, found, self.search, rng)
        outcomes = (self._finish(self._steps_from(model, source, it), observer) for it in starts)
        return self._result(found, functools.reduce(functools.partial(_better, model), outcomes))

    def fit_from(
        self, source: Source, found: Survey, table: Array, observer: Observer | None = None
    ) -> MixtureFit:
        """The final run, from the table of a search."""
        model = self.model(source, found)
        start = model.constrain(table.copy())
        return self._result(found, finish(self._steps_from(model, source, start), observer))

    def survey(self, source: Source) -> Survey:
        check_cluster_count(source, self.k, "n_components")
        return survey(source, self.ridge, self.structure.full, self.levels, self.noise, self.lumps)

    def model(self, source: Source, found: Survey) -> GaussianModel:
        return found.model(source, self.structure, self.algorithm == "hard")

    def _starts(
        self,
        model: GaussianModel,
        source: Source,
        found: Survey,
        effort: float,
        rng: np.random.Generator,
    ) -> Iterator[Gaussians]:
        for _ in range(
            self.n_init if self.given.means is None and self.given.labels is None else 1
        ):
            yield self._start(model, source, found, effort, rng)

    def _start(
        self,
        model: GaussianModel,
        source: Source,
        found: Survey,
        effort: float,
        rng: np.random.Generator,
    ) -> Gaussians:
        means, labels = self.given.means, self.given.labels
        if whole := self.given.whole:
            return self._assembled(model, *whole)
        if labels is not None:
            start = from_partition(model, source, labels, self.k)
        elif means is not None:
            start = from_centres(model, source, means)
        elif self.init != "auto":
            start = named_start(model, source, self.k, self.init, rng)
        else:
            effort *= not self.explicit
            start = model.constrain(search_mixture(model, source, found, self.k, effort, rng))
            start = model.mend(start, 0) or start
        return self._with_given(model, start)

    def _with_given(self, model: GaussianModel, start: Gaussians) -> Gaussians:
        """The parts that the user has given, and the rest from `start`."""
        if all(part is None for part in self.given[:3]):
            return start
        return self._assembled(model, *self.given.completed(start))

    def _assembled(
        self, model: GaussianModel, weights: Array, means: Array, covariances: Array
    ) -> Gaussians:
        if self.noise and weights.sum() > 1 - 1e-6:
            weights = weights * (1 - FIRST_NOISE)
        return gaussians(table_of(weights, means, covariances), model.space)

    def _steps_from(self, model: GaussianModel, source: Source, start: Gaussians) -> Iterator[Step]:
        run = (AcceleratedRun if self._accelerated else Run)(model, source, self.k)
        return iterate(run, start, self._stop(model, source), self.max_iter)

    def _stop(self, model: GaussianModel, source: Source) -> Stop:
        return mixture_rule(self.tol, self.given.objective, self._accelerated, source.total_weight)

    def _finish(self, steps: Iterator[Step], observer: Observer | None) -> Outcome:
        return finish(steps, observer)

    @property
    def _accelerated(self) -> bool:
        return self.algorithm == self.tol == "auto"

    def _result(self, found: Survey, outcome: Outcome) -> MixtureFit:
        run, state, n_iter, converged, objectives = outcome
        if not self.explicit:
            order = by_falling_size(state.parameters.weights, state.parameters.means)
            if (order != np.arange(self.k)).any():
                state = run.evaluate(state.parameters.select(order), repair=False)
        mixture, labels = state.parameters, run.labels(state, final=True)
        assert isinstance(run.model, GaussianModel)
        degenerate = run.model.degenerate(mixture)
        about_rows = labels, degenerate, found.floor.dependent, found.noise_bounds
        return MixtureFit(
            self.structure, mixture, *about_rows, objectives, n_iter, converged, found
        )


def _better(model: GaussianModel, *outcomes: Outcome) -> Outcome:
    """Any sound fit is better than a degenerate one, whose likelihood means nothing."""

    def merit(outcome: Outcome) -> tuple[bool, float]:
        mixture = outcome.state.parameters
        return not model.degenerate(mixture, lenient=True).any(), outcome.state.objective

    return max(outcomes, key=merit)
