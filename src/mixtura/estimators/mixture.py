"""`GaussianMixture`."""

import warnings
from collections.abc import Iterator
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import DensityMixin, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from mixtura.arrays import Array
from mixtura.engine.densities import Criteria, Scorer
from mixtura.engine.mixture import Given, MixtureFit, MixturePlan
from mixtura.engine.step import Step
from mixtura.engine.stopping import Tolerance
from mixtura.models.covariance import Structure, structure_named
from mixtura.models.moves import widened
from mixtura.models.parameters import Gaussians, gaussians, space_of, table_of
from mixtura.sources.memory import MemorySource

from .base import Estimator, generator
from .given import checked_start

INITS = ("auto", "kmeans", "k-means++", "random", "random_from_data", "first")


class GaussianMixture(DensityMixin, Estimator):  # type: ignore[misc]
    """A mixture of Gaussians fitted by EM, with the interface of scikit-learn's.

    NaN is a missing value: a row counts through the columns that it has.

    Parameters
    ----------
    n_components : int, default=1
    covariance_type : str, default="full"
        "full", "tied", "diag" or "spherical", or one of mclust's 14 names, from "EII" to "VVV".
    algorithm : {"auto", "em", "hard"}, default="auto"
        EM with safeguarded acceleration, plain EM, or classification EM. With a numeric `tol`,
        "auto" is plain EM, so that `tol` and `max_iter` mean what they do in scikit-learn.
    tol : float or "auto", default="auto"
        "auto" stops when the parameters have reached their fixed point. A number is
        scikit-learn's limit on the gain in mean log-likelihood.
    reg_covar : float or "auto", default="auto"
        "auto" keeps variances above a floor that is found from the data, whatever its units. A
        number is added to every variance.
    max_iter : int, default=1000
    n_init : int, default=1
        Starts, of which the best sound one is kept.
    init_params : {"auto", "kmeans", "k-means++", "random", "random_from_data", "first"}
        "auto" searches, whatever the units. The others name the partition of one plain start.
    search : float, default=1
        The effort spent on further starts and on splitting and merging components. 0 turns the
        search off.
    noise : bool, default=False
        Adds a component that is uniform over the data's range, so that outliers do not stretch
        the others. Its rows have the label -1, and it has the last column of `predict_proba`.
    weights_init, means_init, precisions_init : array or None
        Parts of an explicit start. With one there is no search, and the components keep their
        order. Otherwise they are numbered by falling weight.
    random_state : int, RandomState, Generator or None
    warm_start : bool, default=False
        Whether `fit` goes on from the last fit.
    verbose : int, default=0
    verbose_interval : int, default=10
    n_jobs : int or None
        Threads. None uses every available core. The result does not depend on it.

    Attributes
    ----------
    weights_ : (n_components,) array
    means_ : (n_components, n_features) array
    covariances_, precisions_, precisions_cholesky_ : array
        Shaped (k,) if spherical, (k, d) if diagonal, (d, d) if tied, and otherwise (k, d, d).
    labels_ : (n_samples,) array
        Equal to `predict(X)`.
    degenerate_ : (n_components,) array of bool
        Components with too few distinct rows for their covariance.
    noise_weight_ : float
        What `weights_` leave over; 0 without `noise`.
    noise_bounds_ : (2, n_features) array or None
        The corners of the box over which the noise is spread.
    converged_ : bool
    n_iter_ : int
    lower_bound_ : float
        The mean log-likelihood before the last M-step; `lower_bounds_` has it for each.

    Examples
    --------
    >>> from mixtura import GaussianMixture
    >>> X = [[0.9], [1.0], [1.2], [1.1], [7.7], [8.0], [8.3]]
    >>> GaussianMixture(2, random_state=0).fit(X).means_.round(2).tolist()
    [[1.05], [8.0]]
    """

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = "full",
        algorithm: str = "auto",
        tol: Tolerance = "auto",
        reg_covar: float | Literal["auto"] = "auto",
        max_iter: int = 1000,
        n_init: int = 1,
        init_params: str = "auto",
        search: float = 1,
        noise: bool = False,
        weights_init: Any = None,
        means_init: Any = None,
        precisions_init: Any = None,
        random_state: Any = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.algorithm = algorithm
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.init_params = init_params
        self.search = search
        self.noise = noise
        self.weights_init = weights_init
        self.means_init = means_init
        self.precisions_init = precisions_init
        self.random_state = random_state
        self.warm_start = warm_start
        self.verbose = verbose
        self.verbose_interval = verbose_interval
        self.n_jobs = n_jobs

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, init_labels: Any = None
    ) -> Self:
        """Estimate the mixture. `y` is ignored.

        `init_labels` starts with an M-step from that partition. Its distinct values, in sorted
        order, become the components.
        """
        resume = self.warm_start and hasattr(self, "means_") and init_labels is None
        source, plan = self._begin(
            X, sample_weight, init_labels, self._mixture() if resume else None
        )
        observer = self._observer(self._number("verbose_interval", 1, whole=True))
        self._adopt(plan.fit(source, generator(self.random_state), observer))
        self._warn_unless(self.converged_, plan.max_iter)
        return self

    def steps(
        self, X: Any, sample_weight: Any = None, *, init_labels: Any = None
    ) -> Iterator[Step]:
        """Yield the start and each E and M step of one run, with no search.

        The estimator itself stays as it is.
        """
        source, plan = clone(self)._begin(X, sample_weight, init_labels, None)
        steps: Iterator[Step] = plan.steps(source, generator(self.random_state))
        return steps

    def fit_predict(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, init_labels: Any = None
    ) -> Array:
        return self.fit(X, sample_weight=sample_weight, init_labels=init_labels).labels_

    def predict(self, X: Any) -> Array:
        """The most probable component of each row."""
        return self._scorer(X).labels()

    def predict_proba(self, X: Any) -> Array:
        """The probability of each component, for each row."""
        return self._scorer(X).responsibilities()

    def score_samples(self, X: Any) -> Array:
        """The log-likelihood of each row."""
        return self._scorer(X).log_likelihoods()

    def impute(self, X: Any) -> Array:
        """A copy of X with each missing value at its expectation, given the rest of its row."""
        return self._scorer(X).imputed()

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean log-likelihood."""
        scorer = self._scorer(X, sample_weight)
        return scorer.criteria(self._structure).log_likelihood / scorer.source.total_weight

    def bic(self, X: Any, sample_weight: Any = None) -> float:
        """The Bayesian information criterion. Lower is better.

        With `reg_covar="auto"`, no criterion rewards a degenerate component for being narrow: it
        is scored with the covariance of the sound ones.
        """
        return self._criteria(X, sample_weight).bic

    def aic(self, X: Any, sample_weight: Any = None) -> float:
        """Akaike's information criterion. Lower is better."""
        return self._criteria(X, sample_weight).aic

    def icl(self, X: Any, sample_weight: Any = None) -> float:
        """BIC plus a penalty for rows whose component is uncertain. Lower is better."""
        return self._criteria(X, sample_weight).icl

    def sample(self, n_samples: int = 1) -> tuple[Array, Array]:
        """Draw rows from the mixture, grouped by component. Give them and their components."""
        mixture, rng = self._mixture(), generator(self.random_state)
        if n_samples < 1:
            raise ValueError(f"Invalid value for 'n_samples': {n_samples}. Ask for at least one.")
        weights = np.append(mixture.weights, self.noise_weight_ if mixture.space.noise else 0)
        *counts, strays = rng.multinomial(n_samples, weights / weights.sum())
        parts = [
            mean + rng.standard_normal((count, len(mean))) @ np.linalg.cholesky(matrix).T
            for count, mean, matrix in zip(counts, mixture.means, mixture.matrices(), strict=True)
        ]
        if (bounds := self.noise_bounds_ if strays else None) is not None:
            parts.append(rng.uniform(bounds[0], bounds[1], (strays, mixture.space.d)))
        return np.vstack(parts), np.repeat([*range(len(counts)), -1], [*counts, strays])

    def _begin(
        self, X: Any, sample_weight: Any, labels: Any, resume: Gaussians | None
    ) -> tuple[MemorySource, MixturePlan]:
        k, structure = self._number("n_components", 1, whole=True), self._structure
        ridge = self._number("reg_covar", 0, auto=True)
        source = self._source(X, sample_weight, reset=resume is None)
        if source.shape[0] < 2:
            raise ValueError("A mixture needs at least 2 rows, but there is 1 sample.")
        if resume is None:
            parts = self.weights_init, self.means_init, self.precisions_init, labels
            given = checked_start(*parts, structure, k, *source.shape)
        elif len(resume.weights) != k:
            raise ValueError(
                f"warm_start goes on from {len(resume.weights)} components, not n_components={k}."
            )
        else:
            last = getattr(self, "lower_bound_", np.inf)
            given = Given(resume.weights, resume.means, resume.covariances, None, last)
        return source, MixturePlan(
            k,
            structure,
            algorithm=self._choice("algorithm", ("auto", "em", "hard")),
            ridge=None if ridge == "auto" else ridge,
            init=self._choice("init_params", INITS),
            n_init=self._number("n_init", 1, whole=True),
            max_iter=self._number("max_iter", 0, whole=True),
            tol=self._number("tol", 0, auto=True),
            search=self._number("search", 0),
            given=given,
            noise=bool(self.noise),
        )

    def _adopt(self, fit: MixtureFit) -> None:
        mixture, published = fit.mixture, fit.structure.published
        factors = mixture.factors.mT if fit.structure.full else mixture.factors
        self.weights_, self.means_ = mixture.weights.copy(), mixture.means.copy()
        self.noise_weight_ = float(1 - self.weights_.sum()) if mixture.space.noise else 0.0
        self.noise_bounds_ = fit.noise_bounds
        self.covariances_ = published(mixture.covariances)
        self.precisions_cholesky_ = published(factors)
        self.precisions_ = published(factors @ factors.mT if fit.structure.full else factors**2)
        self.labels_, self.degenerate_ = fit.labels, fit.degenerate
        self.n_iter_, self.converged_ = fit.n_iter, fit.converged
        self.lower_bounds_ = fit.objectives[:-1]
        self.lower_bound_ = self.lower_bounds_[-1] if fit.n_iter else -np.inf
        for concern in fit.concerns(getattr(self, "feature_names_in_", None)):
            warnings.warn(concern, ConvergenceWarning, stacklevel=3)

    @property
    def _structure(self) -> Structure:
        return structure_named(self.covariance_type)

    def _mixture(self) -> Gaussians:
        """From the public attributes, which users may have set by hand."""
        check_is_fitted(self, "means_")
        structure, (k, d) = self._structure, np.shape(self.means_)
        covariances = structure.expanded(np.asarray(self.covariances_), k, d)
        table = table_of(np.asarray(self.weights_), self.means_, covariances)
        return gaussians(table, space_of(structure, d, (), getattr(self, "noise_bounds_", None)))

    def _scorer(
        self, X: Any, sample_weight: Any = None, mixture: Gaussians | None = None
    ) -> Scorer:
        mixture = mixture or self._mixture()
        beside = float(abs(mixture.means).max())
        return Scorer(self._source(X, sample_weight, reset=False, beside=beside), mixture)

    def _criteria(self, X: Any, sample_weight: Any) -> Criteria:
        mixture = self._mixture()
        if self.reg_covar == "auto" and np.any(getattr(self, "degenerate_", False)):
            mixture = widened(mixture, self.degenerate_)
        return self._scorer(X, sample_weight, mixture).criteria(self._structure)
