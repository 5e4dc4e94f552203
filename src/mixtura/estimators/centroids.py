"""What the two k-means estimators share: their start, and all that fitted centres can say."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from mixtura.arrays import Array
from mixtura.engine.centres import centre_distances, filled_from_centres, inertia, nearest_centres
from mixtura.engine.directions import cosine_distances, directions, nearest_directions
from mixtura.engine.seeding import STARTS, rows_to_seed
from mixtura.sources.base import Source
from mixtura.sources.checks import check_after, finite_magnitude
from mixtura.sources.files import mapping_of
from mixtura.sources.pool import thread_count

from .base import is_plain_matrix
from .conversion import Convertible


class Centroids(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Convertible):  # type: ignore[misc]
    cluster_centers_: Array
    init: Any
    _by_cosine = False

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        labels = getattr(self.fit(X, sample_weight=sample_weight), "labels_", None)
        return self.predict(X) if labels is None else labels

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        self.fit(X, sample_weight=sample_weight)
        return self.transform(X)

    def predict(self, X: Any) -> Array:
        """The nearest centre of each row."""
        if self._by_cosine:
            return nearest_directions(self._new_rows(X), self.cluster_centers_)
        if not self._is_long_array(X):
            return nearest_centres(self._new_rows(X), self.cluster_centers_)
        nearest = functools.partial(nearest_centres, means=self.cluster_centers_)
        return check_after(nearest, X, self.n_jobs, float(abs(self.cluster_centers_).max()))

    def transform(self, X: Any) -> Array:
        """The distance from each row to each centre; for the cosine metric, 1 - cosine."""
        distances = cosine_distances if self._by_cosine else centre_distances
        return distances(self._new_rows(X), self.cluster_centers_)

    def impute(self, X: Any) -> Array:
        """A copy of X in which each missing value is that of the row's nearest centre."""
        if self._by_cosine:
            raise ValueError('impute needs metric="euclidean": a direction gives no values.')
        return filled_from_centres(self._new_rows(X), self.cluster_centers_)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the inertia of X."""
        source = self._new_rows(X, sample_weight)
        if self._by_cosine:
            return -inertia(directions(source), self.cluster_centers_) / 2
        return -inertia(source, self.cluster_centers_)

    def _rows_to_fit(self, X: Any, sample_weight: Any) -> Source:
        init = self._checked_init()
        beside = finite_magnitude(init) if isinstance(init, np.ndarray) else 0.0
        return self._source(X, sample_weight, reset=True, beside=beside)

    def _checked_init(self) -> Any:
        if isinstance(self.init, str):
            return self._choice("init", STARTS)
        if callable(self.init):
            return self.init
        if is_plain_matrix(self.init) and finite_magnitude(self.init) < np.inf:
            return self.init
        return check_array(self.init, dtype=np.float64, input_name="init")

    def _start_settings(self, X: Any, source: Source) -> dict[str, Any]:
        """The arguments of a `KMeansPlan` that both estimators have."""
        k = self._number("n_clusters", 1, whole=True)

        def call_init(rng: np.random.Generator) -> Any:
            rows = X if source.stored_per_row is not None else rows_to_seed(source, k, rng)
            return self.init(rows, k, random_state=np.random.RandomState(rng.integers(2**31)))

        return {
            "k": k,
            "init": call_init if callable(self.init) else self._checked_init(),
            "n_init": self._number("n_init", 1, whole=True, auto=True),
            "max_iter": self._number("max_iter", 1, whole=True),
            "search": self._number("search", 0),
        }

    def _for_scikit_learn(self) -> Iterator[tuple[str, Any]]:
        yield "_n_threads", thread_count(self.n_jobs)
        yield "_n_features_out", self._n_features_out
        if isinstance(self.init, str) and self.init in ("first", "random-partition"):
            yield "init", "random"

    def _is_long_array(self, X: Any) -> bool:
        """Whether X is too long for the cache, and only its values are left to check."""
        self._check_jobs()
        return (
            is_plain_matrix(X)
            and X.size >= 2**17
            and mapping_of(X) is None
            and self._has_nameless_columns(X.shape[1])
            and np.shape(getattr(self, "cluster_centers_", ()))[1:] == X.shape[1:]
        )

    def _new_rows(self, X: Any, sample_weight: Any = None) -> Source:
        if not hasattr(self, "cluster_centers_"):
            check_is_fitted(self, "cluster_centers_")
        beside = float(abs(self.cluster_centers_).max())
        source = self._source(X, sample_weight, reset=False, beside=beside)
        if source.shape[1] != (d := self.cluster_centers_.shape[1]):
            raise ValueError(f"X has {source.shape[1]} features, but the centres have {d}.")
        return source

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
