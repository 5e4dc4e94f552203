"""What the two mixtures share: all that a fitted one can say."""

import numbers
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import DensityMixin
from sklearn.utils.validation import check_is_fitted

from mixtura.arrays import Array
from mixtura.engine.conditioning import Parts, completed, restricted, surviving_structure
from mixtura.engine.densities import Scorer
from mixtura.engine.mixture import Given, MixtureFit, MixturePlan
from mixtura.models.covariance import Structure, structure_named
from mixtura.models.parameters import Gaussians, gaussians, space_of, table_of
from mixtura.sources.base import Source

from .base import generator
from .conversion import Convertible

if TYPE_CHECKING:
    from .mixture import GaussianMixture

INITS = ("auto", "kmeans", "k-means++", "random", "random_from_data", "first")


class Mixture(DensityMixin, Convertible):  # type: ignore[misc]
    covariance_type: str
    n_components: int
    random_state: Any
    warm_start: bool

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None, **labels: Any) -> Array:
        """The `labels_` of `fit`, which takes the same arguments."""
        return self.fit(X, sample_weight=sample_weight, **labels).labels_  # type: ignore[no-any-return]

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
        return self._scorer(X, sample_weight).mean_log_likelihood()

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

    def marginal(self, columns: Any) -> "GaussianMixture":
        """The fitted mixture of these columns alone, in this order. Give numbers or names."""
        mixture = self._mixture()
        parts = mixture.weights, mixture.means, mixture.covariances
        return self._over(parts, self._columns(columns))

    def condition(self, columns: Any, values: Any) -> "GaussianMixture":
        """The fitted mixture of the other columns, given that `columns` have these `values`.

        Components keep their numbers. For the expected values of many rows at once, use `impute`.
        """
        mixture, given = self._mixture(), self._columns(columns)
        values = np.atleast_1d(np.asarray(values, np.float64))
        if values.shape != given.shape:
            raise ValueError(
                f"values has the shape {values.shape}. Give one value for each of the "
                f"{len(given)} columns."
            )
        if not (abs(values) < 1e140).all():
            raise ValueError("values contains NaN, infinity or a number too large to square.")
        if not len(free := np.setdiff1d(np.arange(mixture.space.d), given)):
            raise ValueError("Every column is given, so none is left. Use predict_proba instead.")
        return self._over(completed(mixture, given, values), free)

    def _columns(self, columns: Any) -> Array:
        d, names = np.shape(self.means_)[1], list(getattr(self, "feature_names_in_", ()))

        def place(column: Any) -> int:
            if isinstance(column, str) and column in names:
                return names.index(column)
            whole = isinstance(column, numbers.Integral) and not isinstance(column, bool)
            if whole and -d <= column < d:
                return int(column % d)
            named = f", or one of {', '.join(map(repr, names[:20]))}" if names else ""
            raise ValueError(f"There is no column {column!r}. Give a number below {d}{named}.")

        places = [place(column) for column in ([columns] if np.isscalar(columns) else columns)]
        if not places or len(set(places)) < len(places):
            raise ValueError(f"columns is {columns!r}. Give at least one column, and each once.")
        return np.array(places)

    def _over(self, parts: Parts, kept: Array) -> "GaussianMixture":
        from .mixture import GaussianMixture

        structure, bounds = surviving_structure(self._structure), self._noise_bounds
        bounds = None if bounds is None else bounds[:, kept]
        new = GaussianMixture(
            len(parts[0]),
            covariance_type=self.covariance_type
            if structure == self._structure
            else structure.name,
            noise=bounds is not None,
            random_state=self.random_state,
            n_jobs=self.n_jobs,
        )
        if structure.name in ("VVV", "VVI"):
            new.covariance_type = "full" if structure.full else "diag"
        table = table_of(*restricted(parts, kept))
        new._publish(gaussians(table, space_of(structure, len(kept), (), bounds)), bounds)
        new.n_features_in_ = len(kept)
        if hasattr(self, "feature_names_in_"):
            new.feature_names_in_ = self.feature_names_in_[kept]
        return new

    def _rows_to_fit(self, X: Any, sample_weight: Any, resume: bool) -> Source:
        k = self._number("n_components", 1, whole=True)
        if resume and len(self.means_) != k:
            raise ValueError(
                f"warm_start goes on from {len(self.means_)} components, not n_components={k}."
            )
        source = self._source(X, sample_weight, reset=not resume)
        if source.shape[0] < 2:
            raise ValueError("A mixture needs at least 2 rows, but there is 1 sample.")
        return source

    def _settings(self, given: Given) -> dict[str, Any]:
        """The arguments of a `MixturePlan` that both mixtures have."""
        ridge = self._number("reg_covar", 0, auto=True)
        return {
            "k": self._number("n_components", 1, whole=True),
            "structure": self._structure,
            "ridge": None if ridge == "auto" else ridge,
            "init": self._choice("init_params", INITS),
            "n_init": self._number("n_init", 1, whole=True),
            "max_iter": self._number("max_iter", 0, whole=True),
            "tol": self._number("tol", 0, auto=True),
            "search": self._number("search", 0),
            "given": given,
        }

    def _run(self, source: Source, plan: MixturePlan, checkpoint: Any = None) -> MixtureFit:
        observer = self._observer(self._number("verbose_interval", 1, whole=True))
        observer = self._checkpointed(observer, checkpoint, source, plan)
        return plan.fit(source, generator(self.random_state, not plan.given.whole), observer)

    def _record(self, fit: MixtureFit) -> None:
        self._publish(fit.mixture, fit.noise_bounds)
        self.labels_, self.n_iter_, self.converged_ = fit.labels, fit.n_iter, fit.converged
        self.lower_bounds_ = fit.objectives[:-1]
        self.lower_bound_ = self.lower_bounds_[-1] if fit.n_iter else -np.inf

    def _publish(self, mixture: Gaussians, noise_bounds: Array | None) -> None:
        full, published = self._structure.full, self._structure.published
        factors = mixture.factors.mT if full else mixture.factors
        self.weights_, self.means_ = mixture.weights.copy(), mixture.means.copy()
        self.noise_weight_ = (
            max(1 - float(self.weights_.sum()), 0.0) if mixture.space.noise else 0.0
        )
        self.noise_bounds_ = noise_bounds
        self.covariances_ = published(mixture.covariances)
        self.precisions_cholesky_ = published(factors)
        self.precisions_ = published(factors @ factors.mT if full else factors**2)

    @property
    def _structure(self) -> Structure:
        return structure_named(self.covariance_type)

    @property
    def _noise_bounds(self) -> Array | None:
        return getattr(self, "noise_bounds_", None)

    def _mixture(self) -> Gaussians:
        """From the public attributes, which users may have set by hand."""
        if not hasattr(self, "means_"):
            check_is_fitted(self, "means_")
        structure, (k, d) = self._structure, np.shape(self.means_)
        covariances = structure.expanded(np.asarray(self.covariances_), k, d)
        table = table_of(np.asarray(self.weights_), self.means_, covariances)
        return gaussians(table, space_of(structure, d, (), self._noise_bounds))

    def _scoring_mixture(self) -> Gaussians:
        return self._mixture()

    def _scorer(
        self, X: Any, sample_weight: Any = None, mixture: Gaussians | None = None
    ) -> Scorer:
        mixture = mixture or self._scoring_mixture()
        beside = float(abs(mixture.means).max())
        return Scorer(self._source(X, sample_weight, reset=False, beside=beside), mixture)

    def _for_scikit_learn(self) -> Iterator[tuple[str, Any]]:
        if self._noise_bounds is not None:
            raise ValueError("scikit-learn has no noise component. Fit with noise=False.")
        structure = self._structure
        name = "spherical" if structure.spherical else "tied" if structure.compact else "full"
        yield "covariance_type", name if structure.full or structure.spherical else "diag"
        if self.init_params == "first":
            yield "init_params", "kmeans"
