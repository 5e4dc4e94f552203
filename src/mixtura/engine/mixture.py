"""Fitting a Gaussian mixture: the starts, the search and the final run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mixtura.arrays import Array
from mixtura.models.covariance import STRUCTURES, Structure
from mixtura.models.gaussian import GaussianModel, Gaussians, gaussians
from mixtura.sources.base import Source

from .densities import gaussian_model, survey_floor
from .loop import Observer, Outcome, finish, iterate
from .mixture_starts import from_centres, from_partition, named_start
from .ordering import by_falling_size, check_cluster_count
from .run import Run
from .step import Step
from .stopping import Tolerance, mixture_rule


class MixtureFit(NamedTuple):
    structure: Structure
    mixture: Gaussians
    labels: Array
    degenerate: Array  # (k,) too few rows for their covariance, or collapsed
    dependent: tuple[int, ...]  # columns that the earlier ones determine
    objectives: list[float]  # the mean log-likelihood at each E-step
    n_iter: int
    converged: bool

    def concerns(self, names: Sequence[str] | None = None) -> Iterator[str]:
        """What the user should know about this result."""
        if self.dependent and self.structure.full:
            columns = ", ".join(
                str(c) if names is None else repr(names[c]) for c in self.dependent[:10]
            )
            yield (
                f"Column {columns} depends linearly on the others (collinear), so it adds nothing. "
                "The groups are unaffected, but likelihoods rest on a variance floor; drop it."
            )
        if self.degenerate.any():
            yield (
                f"Component {', '.join(map(str, np.flatnonzero(self.degenerate)))} is degenerate: it has too "
                "few distinct rows for its covariance. Ask for fewer components or a simpler covariance_type."
            )


class Given(NamedTuple):
    """The parts of a start that the user has supplied. Covariances are per component."""

    weights: Array | None = None
    means: Array | None = None
    covariances: Array | None = None
    labels: Array | None = None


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

    @property
    def explicit(self) -> bool:
        """Whether the user has said where to start."""
        return self.init == "first" or any(part is not None for part in self.given)

    def steps(self, source: Source, rng: np.random.Generator) -> Iterator[Step]:
        """One run from the start, with no search."""
        model = self._model(source)
        return self._steps_from(model, source, self._start(model, source, rng))

    def fit(
        self, source: Source, rng: np.random.Generator, observer: Observer | None = None
    ) -> MixtureFit:
        model = self._model(source)
        n_starts = self.n_init if self.given.means is None and self.given.labels is None else 1
        starts = (self._start(model, source, rng) for _ in range(n_starts))
        outcomes = (finish(self._steps_from(model, source, start), observer) for start in starts)
        return self._result(model, max(outcomes, key=lambda outcome: merit(model, outcome)))

    def _model(self, source: Source) -> GaussianModel:
        check_cluster_count(source, self.k, "n_components")
        floor = survey_floor(source, self.ridge)
        return gaussian_model(source, self.structure, floor, self.ridge, self.algorithm == "hard")

    def _start(self, model: GaussianModel, source: Source, rng: np.random.Generator) -> Gaussians:
        weights, means, covariances, labels = self.given
        if weights is not None and means is not None and covariances is not None:
            return gaussians(weights, means, covariances)
        if labels is not None:
            found = from_partition(model, source, labels, self.k)
        elif means is not None:
            found = from_centres(model, source, means)
        else:
            found = named_start(
                model, source, self.k, "kmeans" if self.init == "auto" else self.init, rng
            )
        parts = [
            own if own is not None else part
            for own, part in zip(self.given[:3], found[:3], strict=True)
        ]
        return (
            found._replace(weights=parts[0], means=parts[1])
            if covariances is None
            else gaussians(*parts)
        )

    def _steps_from(self, model: GaussianModel, source: Source, start: Gaussians) -> Iterator[Step]:
        return iterate(Run(model, source, self.k), start, mixture_rule(self.tol), self.max_iter)

    def _result(self, model: GaussianModel, outcome: Outcome) -> MixtureFit:
        run, state, n_iter, converged, objectives = outcome
        if not self.explicit:
            order = by_falling_size(state.parameters.weights, state.parameters.means)
            if (order != np.arange(self.k)).any():
                state = run.evaluate(state.parameters.select(order))
        mixture, dependent = state.parameters, model.floor.dependent
        labels, degenerate = run.labels(state), model.degenerate(mixture)
        return MixtureFit(
            self.structure, mixture, labels, degenerate, dependent, objectives, n_iter, converged
        )


def merit(model: GaussianModel, outcome: Outcome) -> tuple[bool, float]:
    """Any sound fit is better than a degenerate one, whose likelihood means nothing."""
    return not model.degenerate(outcome.state.parameters).any(), outcome.state.objective
