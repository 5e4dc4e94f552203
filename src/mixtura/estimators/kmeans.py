"""`KMeans` and `kmeans_plusplus`."""

import warnings
from collections.abc import Iterator
from typing import Any, Literal, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array

from mixtura.arrays import Array, dense
from mixtura.engine.columns import filled
from mixtura.engine.kmeans import METRICS, KMeansFit, KMeansPlan
from mixtura.engine.limits import NEEDS_AN_ARRAY, LimitedPlan
from mixtura.engine.ordering import check_cluster_count
from mixtura.engine.plus_plus import plus_plus_rows
from mixtura.engine.seeding import seeding_sample
from mixtura.engine.step import Step
from mixtura.engine.stopping import Tolerance
from mixtura.sources.base import Source
from mixtura.sources.checks import checked_source

from .base import checked_number, generator, unmasked
from .centroids import Centroids


class KMeans(Centroids):
    """k-means clustering, with the interface of scikit-learn's.

    NaN in dense input is a missing value: distances are over the columns that a row has.

    Parameters
    ----------
    n_clusters : int, default=8
    init : {"k-means++", "random", "first", "random-partition"}, array or callable
        Greedy k-means++, random rows, the first rows, the means of a random partition, an
        (n_clusters, n_features) array, or `init(X, n_clusters, random_state=)`. From an array or
        "first" there is no search, and the clusters keep their order. Otherwise they are numbered
        by falling size.
    n_init : int or "auto", default="auto"
        Starts, of which the best is kept. "auto" is 1, or 10 random ones without a search.
    max_iter : int, default=300
    tol : float or "auto", default="auto"
        "auto" stops when no centre would move by more than 0.2% of its own cluster's radius. A
        number is scikit-learn's limit on the squared shift, relative to the columns' variance;
        0 runs until no label changes.
    search : float, default=1
        The effort spent on moving centres from where they help least to where they help most.
        0 turns the search off. With a search, one column is solved exactly.
    metric : {"euclidean", "cosine"}, default="euclidean"
        With "cosine", only a row's direction counts and the centres have unit length. Distances
        and `inertia_` are then in 1 - cosine. A row of zeros has no weight, and the label 0.
    size_min, size_max : int or None
        Limits on the rows in each cluster, whatever their weights, unless those are 0. They bind
        `labels_`; `predict` gives the nearest centre.
    verbose : int, default=0
    random_state : int, RandomState, Generator or None
    copy_x : bool, default=True
        Has no effect: the input is never changed.
    algorithm : {"lloyd", "elkan", "auto"}, default="lloyd"
        Has no effect: all give the same result, and the method is chosen from the data's shape.
    n_jobs : int or None
        Threads. None uses every available core. The result does not depend on it.

    Attributes
    ----------
    cluster_centers_ : (n_clusters, n_features) array
    labels_ : (n_samples,) array
        Equal to `predict(X)`, unless there are size limits.
    inertia_ : float
        The weighted sum of squared distances to the centres.
    cluster_sizes_ : (n_clusters,) array
        The rows in each cluster, not counting those of weight 0.
    within_ss_ : (n_clusters,) array
        Each cluster's part of `inertia_`.
    between_ss_, total_ss_ : float
        `total_ss_` is about the mean of all rows, and equals `inertia_ + between_ss_`.
    n_iter_ : int
    converged_ : bool

    Examples
    --------
    >>> from mixtura import KMeans
    >>> model = KMeans(2, random_state=0).fit([[1, 2], [1, 4], [1, 0], [10, 2], [10, 4]])
    >>> model.cluster_centers_.tolist(), model.predict([[12, 3]]).tolist()
    ([[1.0, 2.0], [10.0, 3.0]], [1])
    """

    _twin = "sklearn.cluster", "KMeans"

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | Literal["auto"] = "auto",
        max_iter: int = 300,
        tol: Tolerance = "auto",
        search: float = 1,
        metric: str = "euclidean",
        size_min: int | None = None,
        size_max: int | None = None,
        verbose: int = 0,
        random_state: Any = None,
        copy_x: bool = True,
        algorithm: str = "lloyd",
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.search = search
        self.metric = metric
        self.size_min = size_min
        self.size_max = size_max
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.n_jobs = n_jobs

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, checkpoint: Any = None
    ) -> Self:
        """Find the clusters. `y` is ignored. A killed fit resumes from the file `checkpoint`."""
        source, plan = self._begin(X, sample_weight)
        observer = self._checkpointed(self._observer(), checkpoint, source, plan)
        self._adopt(plan.fit(source, generator(self.random_state, not plan.explicit), observer))
        if plan.tol == "auto" and plan.max_iter >= 300:
            self._warn_unless(self.converged_, plan.max_iter)
        return self

    def steps(self, X: Any, sample_weight: Any = None) -> Iterator[Step]:
        """Yield the start and each E and M step of one run from `init`, with no search.

        The estimator itself stays as it is.
        """
        source, plan = clone(self)._begin(X, sample_weight)
        steps: Iterator[Step] = plan.steps(source, generator(self.random_state))
        return steps

    def to_sklearn(self) -> Any:
        """A fitted copy as scikit-learn's `KMeans`; for cosines, piped after a `Normalizer`."""
        theirs = super().to_sklearn()
        if not self._by_cosine:
            return theirs
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import Normalizer

        normalizer = Normalizer().fit(self.cluster_centers_)
        if hasattr(theirs, "feature_names_in_"):
            normalizer.feature_names_in_ = vars(theirs).pop("feature_names_in_")
        return make_pipeline(normalizer, theirs)

    @property
    def _by_cosine(self) -> bool:  # type: ignore[override]
        return self.metric == "cosine"

    @property
    def _has_limits(self) -> bool:
        return self.size_min is not None or self.size_max is not None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = not self._has_limits
        tags.input_tags.allow_nan = not self._by_cosine
        return tags

    def _begin(self, X: Any, sample_weight: Any) -> tuple[Source, KMeansPlan]:
        self._choice("algorithm", ("lloyd", "elkan", "auto"))
        if self._has_limits and issparse(X):
            raise ValueError(NEEDS_AN_ARRAY)
        source = self._rows_to_fit(X, sample_weight)
        settings = self._start_settings(X, source)
        settings.update(
            tol=self._number("tol", 0, auto=True), metric=self._choice("metric", METRICS)
        )
        limits = {
            name: self._number(name, least, whole=True)
            for name, least in (("size_min", 0), ("size_max", 1))
            if getattr(self, name) is not None
        }
        return source, (LimitedPlan if limits else KMeansPlan)(**settings, **limits)

    def _adopt(self, fit: KMeansFit) -> None:
        self.cluster_centers_, self.labels_, self.cluster_sizes_ = fit.means, fit.labels, fit.sizes
        self.within_ss_, self.total_ss_ = fit.within, fit.total
        self.inertia_ = float(fit.within.sum())
        self.between_ss_ = max(self.total_ss_ - self.inertia_, 0.0)
        self.n_iter_, self.converged_ = fit.n_iter, fit.converged
        for concern in fit.concerns():
            warnings.warn(concern, ConvergenceWarning, stacklevel=3)


def kmeans_plusplus(
    X: Any,
    n_clusters: int,
    *,
    sample_weight: Any = None,
    x_squared_norms: Any = None,
    random_state: Any = None,
    n_local_trials: int | None = None,
    n_jobs: int | None = None,
) -> tuple[Array, Array]:
    """Starting centres by greedy k-means++, and their rows' numbers.

    On large data the centres are chosen within a weighted sample that keeps rare groups.
    `x_squared_norms` is accepted for scikit-learn's sake and is not used.
    """
    X, sample_weight = unmasked(X), unmasked(sample_weight)
    X = check_array(X, accept_sparse="csr", dtype=[np.float64, np.float32], ensure_all_finite=False)
    source, rng = checked_source(X, sample_weight, n_jobs), generator(random_state)
    check_cluster_count(source, checked_number(n_clusters, "n_clusters", 1, True), "n_clusters")
    if n_local_trials is not None:
        checked_number(n_local_trials, "n_local_trials", 1, True)
    sample, rows = seeding_sample(source, n_clusters, rng)
    chosen = plus_plus_rows(sample, n_clusters, rng, n_local_trials)
    centres = np.array(dense(filled(sample, sample.take(chosen).X)))
    return centres, chosen if rows is None else rows[chosen]
