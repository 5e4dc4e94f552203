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

from mixtura.arrays import Array
from mixtura.engine.loop import Observer
from mixtura.engine.step import Step
from mixtura.sources.base import Source
from mixtura.sources.checks import checked_source
from mixtura.sources.pool import thread_count

from .large import large_source, stand_in

_FLOATS, _NEVER_DRAWN = (np.dtype(np.float64), np.dtype(np.float32)), np.random.default_rng(0)


class Estimator(BaseEstimator):  # type: ignore[misc]
    n_jobs: int | None
    verbose: int

    def _source(
        self, X: Any, sample_weight: Any = None, *, reset: bool, beside: float = 0.0
    ) -> Source:
        self._check_jobs()
        X, sample_weight = unmasked(X), unmasked(sample_weight)
        plain = is_plain_matrix(X)
        if not (plain and X.size < 2**20) and (
            large := large_source(X, sample_weight, thread_count(self.n_jobs), reused=reset)
        ):
            source, columns = large
            validate_data(self, stand_in(source, columns), reset=reset, skip_check_array=True)
            return source.checked(columns, beside)
        if plain and reset:
            self.__dict__.pop("feature_names_in_", None)
            self.n_features_in_ = X.shape[1]
        if plain and self._has_nameless_columns(X.shape[1]):
            return checked_source(X, sample_weight, self.n_jobs, beside=beside)
        _check_columns(X)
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
        names = getattr(self, "feature_names_in_", None)
        return checked_source(X, sample_weight, self.n_jobs, names=names, beside=beside)

    def _check_jobs(self) -> None:
        if self.n_jobs is not None:
            self._number("n_jobs", -(2**31), whole=True)

    def _has_nameless_columns(self, count: int) -> bool:
        return vars(self).get("n_features_in_") == count and "feature_names_in_" not in vars(self)

    def _number(self, name: str, least: float, *, whole: bool = False, auto: bool = False) -> Any:
        value = getattr(self, name)
        return checked_number(
            value, f"{name!r} parameter of {type(self).__name__}", least, whole, auto
        )

    def _flag(self, name: str) -> bool:
        value = getattr(self, name)
        if not isinstance(value, (int, np.integer, np.bool_)) or value not in (0, 1):
            raise ValueError(
                f"The {name!r} parameter of {type(self).__name__} must be True or False. "
                f"Got {value!r}."
            )
        return bool(value)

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

    def _checkpointed(
        self, observer: Observer | None, path: Any, source: Source, plan: Any
    ) -> Observer | None:
        """The same observer, which also keeps a checkpoint if there is a path for one."""
        if path is None:
            return observer
        from mixtura.checkpoint import Checkpoint

        given = {name: getattr(plan, name, None) for name in ("given", "known")}
        settings = {"model": type(self)} | self.get_params() | given
        for name in ("n_jobs", "verbose", "verbose_interval"):
            settings.pop(name, None)
        return Checkpoint(path, source, settings, observer)

    def _warn_unless(self, converged: bool, max_iter: int) -> None:
        if not converged and max_iter:
            message = f"{type(self).__name__} did not converge in max_iter={max_iter} iterations."
            warnings.warn(f"{message} Raise max_iter or tol.", ConvergenceWarning, stacklevel=3)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def is_plain_matrix(X: Any) -> bool:
    """Whether scikit-learn's validation, which outlasts a small fit, would leave X as it is."""
    return type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype in _FLOATS


def unmasked(values: Any) -> Any:
    """A masked array as a plain one, with NaN in its masked cells."""
    if not isinstance(values, np.ma.MaskedArray):
        return values
    return np.where(values.mask, np.nan, values.data) if values.mask.any() else values.data


def _check_columns(X: Any) -> None:
    """Name a data frame's first column that is not numbers. Dates would pass as counts of ticks."""
    if not (hasattr(X, "columns") and hasattr(X, "dtypes")):
        return
    for name, dtype in zip(X.columns, X.dtypes, strict=True):
        numeric = dtype.kind in "biufc" if hasattr(dtype, "kind") else dtype.is_numeric()
        if not numeric and not _holds_numbers(np.asarray(X[name])):
            raise ValueError(
                f"Column {name!r} holds {dtype} values, not numbers. Drop it or convert it, or use "
                "mixtura.cluster, which prepares a table's columns."
            )


def _holds_numbers(values: Array) -> bool:
    try:
        values.astype(np.float64)
    except (TypeError, ValueError):
        return False
    return values.dtype.kind not in "mM"


def checked_number(value: Any, name: str, least: float, whole: bool, auto: bool = False) -> Any:
    if auto and isinstance(value, str) and value == "auto":
        return value
    kind: Any = (int, numbers.Integral) if whole else (float, int, numbers.Real)
    if not isinstance(value, kind) or not least <= value < np.inf:
        wanted = f"{'a whole number' if whole else 'a number'} of at least {least}"
        raise ValueError(f"The {name} must be {wanted}{auto * ', or auto'}. Got {value!r}.")
    return int(value) if whole else float(value)


def generator(random_state: Any, needed: bool = True) -> np.random.Generator:
    """A generator from anything that scikit-learn takes as `random_state`, or from a generator."""
    if not needed and (random_state is None or (type(random_state) is int and random_state >= 0)):
        return _NEVER_DRAWN  # seeding one takes a tenth of a small fit
    if isinstance(random_state, numbers.Integral | np.random.Generator):
        return np.random.default_rng(random_state)  # type: ignore[arg-type]
    return np.random.default_rng(check_random_state(random_state).randint(2**31 - 1))
