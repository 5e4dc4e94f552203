"""What the estimators share: checks on parameters and input, seeds, and warnings."""

import numbers
import warnings
from collections.abc import Collection
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import validate_data

from mixtura.engine.loop import Observer
from mixtura.engine.step import Step
from mixtura.sources.checks import checked_source
from mixtura.sources.memory import MemorySource


class Estimator(BaseEstimator):  # type: ignore[misc]
    n_jobs: int | None
    verbose: int

    def _source(
        self, X: Any, sample_weight: Any = None, *, reset: bool, beside: float = 0.0
    ) -> MemorySource:
        sparse = "csr" if self.__sklearn_tags__().input_tags.sparse else False
        X = validate_data(
            self,
            X,
            reset=reset,
            accept_sparse=sparse,
            dtype=[np.float64, np.float32],
            order="C",
            ensure_all_finite=False,
        )
        if self.n_jobs is not None:
            self._number("n_jobs", -(2**31), whole=True)
        names = getattr(self, "feature_names_in_", None)
        return checked_source(X, sample_weight, self.n_jobs, names=names, beside=beside)

    def _number(self, name: str, least: float, *, whole: bool = False, auto: bool = False) -> Any:
        value = getattr(self, name)
        return checked_number(
            value, f"{name!r} parameter of {type(self).__name__}", least, whole, auto
        )

    def _choice(self, name: str, options: Collection[str]) -> str:
        value = getattr(self, name)
        if not isinstance(value, str) or value not in options:
            raise ValueError(
                f"The {name!r} parameter of {type(self).__name__} must be one of "
                f"{', '.join(map(repr, options))}. Got {value!r}."
            )
        return value

    def _observer(self, interval: int = 1) -> Observer | None:
        def report(step: Step) -> None:
            if step.phase == "expectation" and (step.converged or step.iteration % interval == 0):
                outcome = ", converged" if step.converged else ""
                print(f"Iteration {step.iteration}, objective {step.objective:.10g}{outcome}")

        return report if self.verbose else None

    def _warn_unless(self, converged: bool, max_iter: int) -> None:
        if not converged and max_iter:
            message = f"{type(self).__name__} did not converge in max_iter={max_iter} iterations."
            warnings.warn(f"{message} Raise max_iter or tol.", ConvergenceWarning, stacklevel=3)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def checked_number(value: Any, name: str, least: float, whole: bool, auto: bool = False) -> Any:
    if auto and isinstance(value, str) and value == "auto":
        return value
    kind: Any = numbers.Integral if whole else numbers.Real
    if not isinstance(value, kind) or not least <= value < np.inf:
        wanted = f"{'a whole number' if whole else 'a number'} of at least {least}"
        raise ValueError(f"The {name} must be {wanted}{auto * ', or auto'}. Got {value!r}.")
    return int(value) if whole else float(value)


def generator(random_state: Any) -> np.random.Generator:
    """A generator from anything that scikit-learn takes as `random_state`, or from a generator."""
    if isinstance(random_state, numbers.Integral | np.random.Generator):
        return np.random.default_rng(random_state)  # type: ignore[arg-type]
    return np.random.default_rng(check_random_state(random_state).randint(2**31 - 1))
