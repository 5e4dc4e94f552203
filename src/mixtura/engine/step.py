"""One step of a fit, as `steps(X)` yields it."""

import functools
import math
from typing import Literal

import numpy as np

from mixtura.arrays import Array
from mixtura.models.base import State
from mixtura.models.gaussian import GaussianModel
from mixtura.models.spherical import SphericalModel

from .run import Run

Phase = Literal["start", "expectation", "maximization"]


class Step:
    """The start, an E-step or an M-step.

    An E-step changes the labels and an M-step the parameters; each shows the other as it stands.
    Labels and responsibilities are computed when first read, also after the loop has moved on.

    Attributes
    ----------
    phase : {"start", "expectation", "maximization"}
    iteration : int
        0 for the start. An E-step and the M-step after it share a number, from 1.
    converged : bool
        True on the last step of a run that met its stopping rule.
    """

    def __init__(
        self,
        phase: Phase,
        iteration: int,
        run: Run,
        state: State,
        previous: State | None = None,
        converged: bool = False,
    ) -> None:
        self.phase, self.iteration, self.converged = phase, iteration, converged
        self.run, self.state, self._assigned = run, state, previous or state

    def __repr__(self) -> str:
        return f"Step({self.phase!r}, iteration={self.iteration}, objective={self.objective:.6g})"

    @property
    def is_mixture(self) -> bool:
        return isinstance(self.run.model, GaussianModel)

    @property
    def means(self) -> Array:
        """(k, d) The centres."""
        return np.array(self.state.parameters.means)

    @functools.cached_property
    def labels(self) -> Array:
        """(n,) Each row's cluster. At the start, those that the first E-step will give."""
        return self._overruled(self.run.labels(self._assigned))

    @property
    def objective(self) -> float:
        """The inertia of k-means, which falls; a mixture's mean log-likelihood, which rises."""
        interim = self._assigned.interim if self.phase == "maximization" else math.nan
        value = self.state.objective if math.isnan(interim) else interim
        return value / 2 if isinstance(self.run.model, SphericalModel) else value

    @property
    def repaired(self) -> bool:
        """Whether this M-step started an empty or collapsed cluster afresh."""
        return self.phase == "maximization" and self._assigned.repaired

    @property
    def shift(self) -> float:
        """How far this step moved the means, taken together. NaN unless it is an M-step.

        A test such as `step.shift <= 0.01` is therefore true only after a small move.
        """
        if self.phase != "maximization":
            return math.nan
        return float(np.linalg.norm(self.state.parameters.means - self._assigned.parameters.means))

    @property
    def weights(self) -> Array:
        """(k,) A mixture's weights."""
        expected = getattr(self.run.model, "expected_weights", None)  # of a Bayesian mixture
        mixture = self.state.parameters
        return np.array(expected(mixture) if expected else mixture.weights)

    @property
    def covariances(self) -> Array:
        """A mixture's covariances, shaped as the estimator's `covariances_`."""
        model = self._mixture()
        return model.structure.published(self.state.parameters.covariances)

    @functools.cached_property
    def responsibilities(self) -> Array:
        """(n, k) Each row's membership of a mixture's components; 0 or 1 in hard EM."""
        model, k = self._mixture(), len(self.state.parameters.constants)
        if model.hard:
            return np.eye(k, dtype=model.dtype)[self.labels]
        fill = functools.partial(model.responsibilities, self._assigned.prepared)
        return self._overruled(self.run.source.collect(fill, self.run.cost, model.dtype, k))

    def _overruled(self, found: Array) -> Array:
        overrule = getattr(self.run.model, "overrule", None)  # of a model with known labels
        return np.asarray(overrule(found)) if overrule else found

    def _mixture(self) -> GaussianModel:
        if not isinstance(self.run.model, GaussianModel):
            raise AttributeError("Only a mixture's steps have covariances and responsibilities.")
        return self.run.model
