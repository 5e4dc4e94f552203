"""Fitting k-means: the starts, the search and the final run."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from mixtura.arrays import Array
from mixtura.kernels.centres import ROWS
from mixtura.models.kmeans import Centres, sums_of_squares
from mixtura.sources.base import Source

from .centres import as_centres, kmeans_model
from .loop import Observer, Outcome, finish, iterate
from .ordering import by_falling_size, check_cluster_count
from .run import Run
from .seeding import STARTS
from .step import Step
from .stopping import Tolerance, centres_rule


class KMeansFit(NamedTuple):
    means: Array  # (k, d) in the rows' type
    labels: Array
    sizes: Array  # (k,) rows of positive weight
    within: Array  # (k,) weighted sums of squares about the centres
    total: float  # the weighted sum of squares about the mean of all rows
    n_iter: int
    converged: bool

    def concerns(self) -> Iterator[str]:
        """What the user should know about this result."""
        if not self.sizes.all():
            cause = (
                "the data has too few distinct rows"
                if self.converged
                else "max_iter cut the fit short"
            )
            yield (
                f"Number of distinct clusters ({np.count_nonzero(self.sizes)}) found smaller than "
                f"n_clusters ({len(self.sizes)}): only that many exist, because {cause}."
            )


@dataclass(frozen=True)
class KMeansPlan:
    """The settings of a fit; `mixtura.KMeans` describes them."""

    k: int
    init: str | Array | Callable[[np.random.Generator], Array] = "k-means++"
    n_init: int | Literal["auto"] = "auto"
    max_iter: int = 300
    tol: Tolerance = "auto"
    search: float = 1.0

    @property
    def explicit(self) -> bool:
        """Whether the user has said exactly where to start."""
        return self.init == "first" if isinstance(self.init, str) else not callable(self.init)

    def steps(self, source: Source, rng: np.random.Generator) -> Iterator[Step]:
        """One run from `init`, with no search."""
        return self._steps_from(source, self._start(source, rng))

    def fit(
        self, source: Source, rng: np.random.Generator, observer: Observer | None = None
    ) -> KMeansFit:
        outcomes = (finish(self.steps(source, rng), observer) for _ in range(self._n_starts()))
        outcome = min(outcomes, key=lambda outcome: outcome.state.objective)
        return self._result(outcome)

    def _n_starts(self) -> int:
        if self.explicit:
            return 1
        if self.n_init == "auto":
            return 1 if self.search or self.init == "k-means++" else 10
        return self.n_init

    def _start(self, source: Source, rng: np.random.Generator) -> Centres:
        check_cluster_count(source, self.k, "n_clusters")
        if isinstance(self.init, str):
            return as_centres(STARTS[self.init](source, self.k, rng))
        start = as_centres(self.init(rng) if callable(self.init) else self.init)
        if start.means.shape != (self.k, source.shape[1]):
            raise ValueError(
                f"The shape of the initial centers {start.means.shape} does not match the number of "
                f"clusters {self.k} and of features {source.shape[1]}."
            )
        if not np.isfinite(start.means).all():
            raise ValueError("The initial centers contain NaN or infinity.")
        return start

    def _steps_from(self, source: Source, start: Centres) -> Iterator[Step]:
        run = Run(kmeans_model(source, self.k), source, self.k)
        return iterate(run, start, centres_rule(self.tol), self.max_iter)

    def _result(self, outcome: Outcome) -> KMeansFit:
        run, state = outcome.run, outcome.state
        # As in scikit-learn, the E-step that finds no change counts as an iteration.
        n_iter = min(outcome.n_iter + (state.residual == 0), self.max_iter)
        if not self.explicit:
            order = by_falling_size(sums_of_squares(state).masses, state.parameters.means)
            if (order != np.arange(self.k)).any():
                # A new pass, since a row halfway between two centres goes to the lower number.
                state = run.evaluate(Centres(state.parameters.means[order]))
        _, within, total = sums_of_squares(state)
        sizes = state.statistics[:, ROWS].astype(np.int64)
        return KMeansFit(
            state.prepared.centres,
            run.labels(state),
            sizes,
            within,
            total,
            n_iter,
            outcome.converged,
        )
