"""`GaussianMixture`."""

import warnings
from collections.abc import Iterator
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from mixtura.engine.densities import Criteria
from mixtura.engine.guided import GuidedPlan, start_with_noise
from mixtura.engine.mixture import Given, MixtureFit, MixturePlan
from mixtura.engine.online import Stream, learn, presumed_stream
from mixtura.engine.step import Step
from mixtura.engine.stopping import Tolerance
from mixtura.models.floor import SAMPLE_ROWS
from mixtura.models.gaussian import UNKNOWN
from mixtura.models.guided import Held
from mixtura.models.moves import widened
from mixtura.models.parameters import Gaussians
from mixtura.sources.base import Source

from .base import generator
from .given import checked_fixed, checked_known, checked_start
from .mixture_base import Mixture


class GaussianMixture(Mixture):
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
    fixed : list, dict or None
        The parts of that start which stay as they are: a list such as `["weights", "means"]`, or
        with components, as in `{"weights": True, "means": [0], "covariances": [0, 2]}`.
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
        Equal to `predict(X)`, except that known labels stand.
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

    _twin = "sklearn.mixture", "GaussianMixture"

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
        fixed: Any = None,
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
        self.fixed = fixed
        self.random_state = random_state
        self.warm_start = warm_start
        self.verbose = verbose
        self.verbose_interval = verbose_interval
        self.n_jobs = n_jobs

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        init_labels: Any = None,
        known_labels: Any = None,
        checkpoint: Any = None,
    ) -> Self:
        """Estimate the mixture. `y` is ignored.

        `init_labels` starts with an M-step from that partition. Its distinct values, in sorted
        order, become the components; with `noise`, -1 is the noise. `known_labels` has each row's
        component, in which the row stays throughout, or -1 where that is unknown. A killed fit
        resumes from the file `checkpoint`.
        """
        resume = self._flag("warm_start") and hasattr(self, "means_") and init_labels is None
        last = self._mixture() if resume else None
        source, plan = self._begin(X, sample_weight, init_labels, last, known_labels)
        self._adopt(fit := self._run(source, plan, checkpoint))
        self._stream = Stream(fit.survey, source.total_weight, source.n_weighted_rows)
        self._warn_unless(self.converged_, plan.max_iter)
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from one more batch of shuffled rows, by stepwise EM. `y` is ignored.

        The first 8,000 rows or more are kept, and fitted afresh each time they double, so until
        then the components' numbers may change. After `fit`, it goes on from that fit. A
        mixture that was not fitted here, as from `from_sklearn`, counts as 1,000 rows or more.
        """
        last = self._mixture() if hasattr(self, "means_") else None
        stream = getattr(self, "_stream", None)
        if last is None:
            source, plan = self._begin(X, sample_weight, None, last)
        elif len(last.table) != self.n_components:
            raise ValueError(
                f"partial_fit goes on from {len(last.table)} components, not "
                f"n_components={self.n_components}. Call fit to start again."
            )
        else:
            beside = float(abs(last.means).max())
            source = self._source(X, sample_weight, reset=False, beside=beside)
            plan = self._plan(source, None, None, None)
            if stream is None:
                stream = presumed_stream(
                    plan, source, self.sample(SAMPLE_ROWS)[0], self._noise_bounds
                )
        fit, self._stream = learn(plan, source, last, stream, generator(self.random_state))
        self._adopt(fit, quietly=True)
        return self

    def steps(
        self,
        X: Any,
        sample_weight: Any = None,
        *,
        init_labels: Any = None,
        known_labels: Any = None,
    ) -> Iterator[Step]:
        """Yield the start and each E and M step of one run, with no search.

        The estimator itself stays as it is.
        """
        source, plan = clone(self)._begin(X, sample_weight, init_labels, None, known_labels)
        steps: Iterator[Step] = plan.steps(source, generator(self.random_state))
        return steps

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

    def _begin(
        self, X: Any, sample_weight: Any, labels: Any, resume: Gaussians | None, known: Any = None
    ) -> tuple[Source, MixturePlan]:
        source = self._rows_to_fit(X, sample_weight, resume is not None)
        return source, self._plan(source, labels, resume, known)

    def _plan(
        self, source: Source, labels: Any, resume: Gaussians | None, known: Any
    ) -> MixturePlan:
        given = self._given(labels, *source.shape)
        if resume is not None:
            last = getattr(self, "lower_bound_", np.inf)
            given = Given(resume.weights, resume.means, resume.covariances, None, last)
        algorithm = self._choice("algorithm", ("auto", "em", "hard"))
        settings = self._settings(given)
        settings.update(algorithm=algorithm, noise=self._flag("noise"))
        if given.labels is not None and given.labels.min() < 0:
            settings["given"] = start_with_noise(MixturePlan(**settings), source, given.labels)
        k, (n, d) = self.n_components, source.shape
        known, held = UNKNOWN if known is None else checked_known(known, k, n), self._held(d)
        if held is None and not len(known):
            return MixturePlan(**settings)
        return GuidedPlan(**settings, known=known, held=held)

    def _given(self, labels: Any, n: int, d: int) -> Given:
        parts = self.weights_init, self.means_init, self.precisions_init, labels
        return checked_start(*parts, self._structure, self.n_components, n, d, self._flag("noise"))

    def _held(self, d: int) -> Held | None:
        if not self.fixed:
            return None
        given = self._given(None, 0, d)
        held = checked_fixed(self.fixed, given, self._structure, self.n_components)
        if self.noise and held.weights is not None:
            raise ValueError("fixed cannot hold the weights with noise=True, which takes a share.")
        return held

    def _adopt(self, fit: MixtureFit, quietly: bool = False) -> None:
        self._record(fit)
        self.degenerate_ = fit.degenerate
        if (held := self._held(fit.mixture.space.d)) and held.covariances is not None:
            which = ... if held.which_covariances.all() else held.which_covariances
            self.precisions_[which] = np.asarray(self.precisions_init)[which]  # inverting rounds
        for concern in () if quietly else fit.concerns(getattr(self, "feature_names_in_", None)):
            warnings.warn(concern, ConvergenceWarning, stacklevel=3)

    def _criteria(self, X: Any, sample_weight: Any) -> Criteria:
        mixture = self._mixture()
        if self.reg_covar == "auto" and np.any(getattr(self, "degenerate_", False)):
            mixture = widened(mixture, self.degenerate_)
        held, structure = self._held(mixture.space.d), self._structure
        n_held = 0 if held is None else held.n_parameters(structure, mixture.space.d)
        return self._scorer(X, sample_weight, mixture).criteria(structure, n_held)
