"""`MiniBatchKMeans`."""

import math
from collections.abc import Iterator
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import clone

from mixtura.engine.centres import as_centres, kmeans_model
from mixtura.engine.kmeans import KMeansPlan
from mixtura.engine.minibatch import BatchPlan, Running
from mixtura.engine.step import Step
from mixtura.sources.base import Source
from mixtura.sources.memory import MemorySource

from .base import generator
from .centroids import Centroids
from .distinct import warn_of_few_rows


class MiniBatchKMeans(Centroids):
    """k-means from small batches of rows, with the interface of scikit-learn's.

    Parameters
    ----------
    n_clusters, init, n_init
        As for `KMeans`. Starts are made and compared on a sample.
    max_iter : int, default=100
        The most batches that `fit` draws, in passes over the rows.
    batch_size : int, default=1024
    compute_labels : bool, default=True
        Whether to end with a pass that finds `labels_` and the exact `inertia_`.
    tol : float, default=0
        Stop when a batch shifts the centres by less than this, as for `KMeans`. 0 never does.
    max_no_improvement : int or None, default=10
        Stop after this many batches that do not lower the smoothed inertia.
    init_size : int or None
        The rows of the sample, roughly. None is 3 batches, or 30 rows a cluster if that is more.
    reassignment_ratio : float or "auto", default="auto"
        A centre with less than this share of the heaviest one's weight moves to a random row.
        "auto" moves only one that has never had a row, so small groups keep theirs, and moves
        it to the row that is farthest from any centre.
    search : float, default=1
        The effort of `KMeans`'s search, on the sample. 0 turns it off.
    verbose, random_state, n_jobs
        As for `KMeans`.

    Attributes
    ----------
    cluster_centers_ : (n_clusters, n_features) array
    labels_ : (n_samples,) array
        Equal to `predict` of the rows last given, if `compute_labels`.
    inertia_ : float
        Of those rows. Without `compute_labels`, `fit` estimates it from the last batches.
    n_steps_, n_iter_ : int
        The batches, and the passes over the rows that they amount to in `fit`.

    Examples
    --------
    >>> from mixtura import MiniBatchKMeans
    >>> model = MiniBatchKMeans(2, init=[[0], [9]]).partial_fit([[1], [10]]).partial_fit([[2]])
    >>> model.cluster_centers_.tolist()
    [[1.5], [10.0]]
    """

    _twin = "sklearn.cluster", "MiniBatchKMeans"
    _n_since_last_reassign = 0

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        max_iter: int = 100,
        batch_size: int = 1024,
        verbose: int = 0,
        compute_labels: bool = True,
        random_state: Any = None,
        tol: float = 0.0,
        max_no_improvement: int | None = 10,
        init_size: int | None = None,
        n_init: int | Literal["auto"] = "auto",
        reassignment_ratio: float | Literal["auto"] = "auto",
        search: float = 1,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.verbose = verbose
        self.compute_labels = compute_labels
        self.random_state = random_state
        self.tol = tol
        self.max_no_improvement = max_no_improvement
        self.init_size = init_size
        self.n_init = n_init
        self.reassignment_ratio = reassignment_ratio
        self.search = search
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the clusters. Rows are drawn in proportion to their weights. `y` is ignored."""
        source, plan = self._begin(X, sample_weight)
        self._rng, n = generator(self.random_state), source.shape[0]
        running, self.inertia_, self.n_steps_ = plan.fit(source, self._rng, self._observer())
        self.n_iter_ = math.ceil(self.n_steps_ * min(plan.batch_size, n) / n)
        warn_of_few_rows(source, plan.start.k, "n_clusters")
        return self._adopt(source, plan, running, renumber=not plan.start.explicit)

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from X as one batch. Clusters keep their numbers. `y` is ignored."""
        rng = self._rng = getattr(self, "_rng", None) or generator(self.random_state)
        if hasattr(self, "cluster_centers_"):
            source, means = self._new_rows(X, sample_weight), self.cluster_centers_
            plan = self._plan(self._start_settings(X, source))
            masses = getattr(self, "_counts", np.zeros(len(means))).astype(np.float64)
            # The centres in float64, unless the user has set others: small steps would round away.
            exact = getattr(self, "_exact", means)
            means = exact if np.array_equal(exact.astype(means.dtype), means) else means
            running = Running(as_centres(means).means, masses, self._n_since_last_reassign)
        else:
            source, plan = self._begin(X, sample_weight)
            running, self.n_steps_ = plan.first(source, rng), 0
            running = running._replace(masses=running.masses * 1e-9)  # the same rows follow
        if not isinstance(source, MemorySource):
            raise ValueError("partial_fit takes a batch in memory, not files or Dask.")
        model = kmeans_model(source, len(running.means), passes=1)
        self.n_steps_ = getattr(self, "n_steps_", 0) + 1
        return self._adopt(source, plan, plan.learn(model, source, running, rng).successor, False)

    def steps(self, X: Any, sample_weight: Any = None) -> Iterator[Step]:
        """Yield the start and an E and an M step for each batch, with no search.

        A step's objective is its batch's estimate of the inertia, and its labels are of all the
        rows. The estimator itself stays as it is.
        """
        source, plan = clone(self)._begin(X, sample_weight)
        steps: Iterator[Step] = plan.steps(source, generator(self.random_state))
        return steps

    def _begin(self, X: Any, sample_weight: Any) -> tuple[Source, BatchPlan]:
        source = self._rows_to_fit(X, sample_weight)
        return source, self._plan(self._start_settings(X, source))

    def _plan(self, settings: dict[str, Any]) -> BatchPlan:
        def optional(name: str, least: int) -> Any:
            return None if getattr(self, name) is None else self._number(name, least, whole=True)

        self._flag("compute_labels")
        ratio = self._number("reassignment_ratio", 0, auto=True)
        return BatchPlan(
            KMeansPlan(**settings, tol=self._number("tol", 0)),
            self._number("batch_size", 1, whole=True),
            optional("init_size", 1),
            optional("max_no_improvement", 0),
            None if ratio == "auto" else ratio,
        )

    def _adopt(self, source: Source, plan: BatchPlan, running: Running, renumber: bool) -> Self:
        self.__dict__.pop("labels_", None)
        if self.compute_labels:
            running, fit = plan.labelled(source, running, renumber)
            self.labels_, self.inertia_ = fit.labels, float(fit.within.sum())
        self._exact, self._counts, self._n_since_last_reassign = running
        self.cluster_centers_ = running.means.astype(source.dtype)
        return self

    def _for_scikit_learn(self) -> Iterator[tuple[str, Any]]:
        yield from super()._for_scikit_learn()
        yield "_counts", self._counts.astype(self.cluster_centers_.dtype)
        yield "_batch_size", self.batch_size
        yield "_n_since_last_reassign", self._n_since_last_reassign
