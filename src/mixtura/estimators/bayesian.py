"""`BayesianGaussianMixture`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import clone

from mixtura.engine.mixture import Given, MixturePlan
from mixtura.engine.step import Step
from mixtura.engine.stopping import Tolerance
from mixtura.engine.variational import VariationalPlan, overall_prior
from mixtura.models.parameters import Gaussians
from mixtura.models.variational import Beliefs, Prior
from mixtura.sources.base import Source

from .base import generator
from .distinct import warn_of_few_rows
from .given import checked_inverses, checked_start, shaped
from .mixture_base import Mixture

PRIOR_TYPES = ("dirichlet_process", "dirichlet_distribution")
GAUSSIAN_PRIORS = (
    "mean_prior",
    "mean_precision_prior",
    "degrees_of_freedom_prior",
    "covariance_prior",
)


class BayesianGaussianMixture(Mixture):
    """A mixture of Gaussians fitted by variational Bayes, with the interface of scikit-learn's.

    Give it more components than the data needs: the others end with almost no weight. NaN is a
    missing value.

    By default the covariance prior and the mean precision are scaled to the groups of the start.
    They are scikit-learn's, as below, with a numeric `tol`, a named `init_params`, `init_labels`,
    or any prior other than the weights'.

    Parameters
    ----------
    n_components : int, default=1
    covariance_type : {"full", "tied", "diag", "spherical"}, default="full"
    tol : float or "auto", default="auto"
        "auto" accelerates, and stops when the posterior has reached its fixed point. A number is
        scikit-learn's limit on the gain in `lower_bound_`, with plain steps.
    reg_covar, max_iter, n_init, init_params
        As for `GaussianMixture`.
    search : float, default=1
        The effort spent on the start, and on merging overlapping components while that raises the
        bound. It applies to `init_params="auto"`; 0 turns it off.
    weight_concentration_prior_type : {"dirichlet_process", "dirichlet_distribution"}
    weight_concentration_prior : float or None
        Larger values spread the weight over more components. None is 1 / n_components.
    mean_precision_prior : float or None
        The rows that `mean_prior` is worth. None is 1.
    mean_prior : (n_features,) array or None
        None is the mean of X.
    degrees_of_freedom_prior : float or None
        Above n_features - 1. None is n_features.
    covariance_prior : float, array or None
        (d, d) if full or tied, (d,) if diagonal, a number if spherical. None is that of X.
    random_state, warm_start, verbose, verbose_interval, n_jobs
        As for `GaussianMixture`.

    Attributes
    ----------
    weights_, means_, covariances_, precisions_, precisions_cholesky_, labels_
        As for `GaussianMixture`. Weights, means and precisions are posterior expectations.
    weight_concentration_ : (n_components,) array, or a pair of them for a Dirichlet process
    mean_precision_ : (n_components,) array
    degrees_of_freedom_ : (n_components,) array, or a float if tied
    weight_concentration_prior_, mean_precision_prior_, mean_prior_
    degrees_of_freedom_prior_, covariance_prior_
        The prior that was used.
    lower_bound_ : float
        On the log evidence, up to a constant, after the last M-step; `lower_bounds_` has each.
    converged_ : bool
    n_iter_ : int

    Examples
    --------
    >>> from mixtura import BayesianGaussianMixture
    >>> from sklearn.datasets import make_blobs
    >>> X, _ = make_blobs([600, 400], centers=[[0, 0], [9, 0]], random_state=0)
    >>> BayesianGaussianMixture(5, random_state=0).fit(X).weights_.round(2).tolist()
    [0.6, 0.4, 0.0, 0.0, 0.0]
    """

    _twin = "sklearn.mixture", "BayesianGaussianMixture"

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = "full",
        tol: Tolerance = "auto",
        reg_covar: float | Literal["auto"] = "auto",
        max_iter: int = 1000,
        n_init: int = 1,
        init_params: str = "auto",
        search: float = 1,
        weight_concentration_prior_type: str = "dirichlet_process",
        weight_concentration_prior: float | None = None,
        mean_precision_prior: float | None = None,
        mean_prior: Any = None,
        degrees_of_freedom_prior: float | None = None,
        covariance_prior: Any = None,
        random_state: Any = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.init_params = init_params
        self.search = search
        self.weight_concentration_prior_type = weight_concentration_prior_type
        self.weight_concentration_prior = weight_concentration_prior
        self.mean_precision_prior = mean_precision_prior
        self.mean_prior = mean_prior
        self.degrees_of_freedom_prior = degrees_of_freedom_prior
        self.covariance_prior = covariance_prior
        self.random_state = random_state
        self.warm_start = warm_start
        self.verbose = verbose
        self.verbose_interval = verbose_interval
        self.n_jobs = n_jobs

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, init_labels: Any = None
    ) -> Self:
        """Estimate the posterior. `y` is ignored.

        A weight counts as that many rows against the prior; weights that average less than 1 are
        scaled up to do so. `init_labels` starts with an M-step from that partition.
        """
        resume = self._flag("warm_start") and hasattr(self, "means_") and init_labels is None
        source, plan = self._begin(X, sample_weight, init_labels, resume)
        fit = self._run(source, plan)
        self._record(fit)
        self._describe(plan.prior, plan.model(source, fit.survey).beliefs(fit.mixture))
        warn_of_few_rows(source, plan.k, "n_components")
        self._warn_unless(self.converged_, plan.max_iter)
        return self

    def steps(
        self, X: Any, sample_weight: Any = None, *, init_labels: Any = None
    ) -> Iterator[Step]:
        """Yield the start and each E and M step of one run, with no search.

        A step's objective is the lower bound over the number of rows. The estimator itself stays
        as it is.
        """
        source, plan = clone(self).set_params(search=0)._begin(X, sample_weight, init_labels, False)
        steps: Iterator[Step] = plan.steps(source, generator(self.random_state))
        return steps

    def _begin(
        self, X: Any, sample_weight: Any, labels: Any, resume: bool
    ) -> tuple[Source, VariationalPlan]:
        self._choice("covariance_type", ("full", "tied", "diag", "spherical"))
        source = self._rows_to_fit(X, sample_weight, resume)
        if resume:
            last, beliefs = self._mixture(), self._beliefs()
            counts = np.maximum(beliefs.mean_precision - self.mean_precision_prior_, 0)
            shares = counts / counts.sum()
            given = Given(shares, last.means, last.covariances, None, self.lower_bound_)
        else:
            k = self.n_components
            given = checked_start(None, None, None, labels, self._structure, k, *source.shape)
        settings = self._settings(given)
        prior = self._prior(overall_prior(MixturePlan(**settings), source))
        plan = VariationalPlan(**settings, prior=prior)
        has_prior = any(getattr(self, name) is not None for name in GAUSSIAN_PRIORS)
        if has_prior or labels is not None or plan.tol != "auto" or plan.init != "auto":
            return source, plan
        if not resume:
            return source, plan.scaled_to_groups(source, generator(self.random_state))
        covariance = plan.structure.expanded(np.asarray(self.covariance_prior_), 1, len(prior.mean))
        prior = prior._replace(covariance=covariance[0], mean_precision=self.mean_precision_prior_)
        return source, replace(plan, prior=prior)

    def _prior(self, default: Prior) -> Prior:
        structure, d = self._structure, len(default.mean)

        def above(name: str, bound: float, otherwise: float) -> float:
            if getattr(self, name) is None:
                return otherwise
            if (value := self._number(name, -np.inf)) <= bound:
                raise ValueError(f"{name} should be greater than {bound}, but is {value}.")
            return float(value)

        mean, covariance = default.mean, default.covariance
        if self.mean_prior is not None:
            mean = shaped("mean_prior", self.mean_prior, (d,))
        if self.covariance_prior is not None:
            shape = (d, d) if structure.full else () if structure.spherical else (d,)
            given = shaped("covariance_prior", self.covariance_prior, shape)
            covariance = structure.expanded(given, 1, d)[0]
            checked_inverses("covariance_prior", covariance[None])
        return Prior(
            self._choice("weight_concentration_prior_type", PRIOR_TYPES) == PRIOR_TYPES[0],
            above("weight_concentration_prior", 0, default.concentration),
            above("mean_precision_prior", 0, default.mean_precision),
            mean,
            above("degrees_of_freedom_prior", d - 1, default.freedom),
            covariance,
        )

    def _describe(self, prior: Prior, beliefs: Beliefs) -> None:
        structure, concentration = self._structure, beliefs.concentration
        self.weights_, self.mean_precision_ = beliefs.weights, beliefs.mean_precision
        self.weight_concentration_ = tuple(concentration) if prior.process else concentration
        tied = self.covariance_type == "tied"
        self.degrees_of_freedom_ = float(beliefs.freedom[0]) if tied else beliefs.freedom
        self.weight_concentration_prior_ = prior.concentration
        self.mean_precision_prior_, self.mean_prior_ = prior.mean_precision, prior.mean
        self.degrees_of_freedom_prior_ = prior.freedom
        covariance = structure.published(prior.covariance[None])
        self.covariance_prior_ = covariance if tied else covariance[0]

    def _beliefs(self) -> Beliefs:
        precision = np.asarray(self.mean_precision_, np.float64)
        freedom = self.degrees_of_freedom_ + np.zeros_like(precision)
        return Beliefs(np.array(self.weight_concentration_, np.float64), precision, freedom)

    def _scoring_mixture(self) -> Gaussians:
        mixture = self._mixture()
        return mixture._replace(constants=self._beliefs().constants(mixture))
