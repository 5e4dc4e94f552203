"""Fitting k-means: the starts, the search and the final run."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from mixtura.arrays import Array, Block
from mixtura.kernels.centres import MASS, ROWS, SCATTER
from mixtura.models.base import State
from mixtura.models.kmeans import Centres, KMeansModel, sums_of_squares
from mixtura.models.spherical import lengths_of
from mixtura.sources.base import Source
from mixtura.sources.checks import finite_magnitude
from mixtura.sources.memory import MemorySource

from .breathing import breathe
from .centres import as_centres, kmeans_model, one_pass
from .coreset import coreset
from .directions import directions, spherical
from .line import best_centres
from .loop import Observer, Outcome, finish, iterate
from .ordering import by_falling_size, check_cluster_count
from .plus_plus import plus_plus_centres
from .run import Run
from .seeding import STARTS, seeding_sample
from .step import Step
from .stopping import Tolerance, centres_rule

#: The budget of a search, in passes over its sample: this many, and one more for each centre.
PASSES = 60

METRICS = ("euclidean", "cosine")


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
        if 0 in self.sizes.tolist():
            causes = "max_iter cut the fit short", "the data has too few distinct rows"
            yield (
                f"Number of distinct clusters ({np.count_nonzero(self.sizes)}) found smaller than "
                f"n_clusters ({len(self.sizes)}): only that many exist, because "
                f"{causes[self.converged]}."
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
    metric: str = "euclidean"  # with "cosine", a fit's sums of squares are sums of 1 - cosine

    @property
    def explicit(self) -> bool:
        """Whether the user has said exactly where to start."""
        return self.init == "first" if isinstance(self.init, str) else not callable(self.init)

    def steps(self, source: Source, rng: np.random.Generator) -> Iterator[Step]:
        """One run from `init`, with no search."""
        source = self._rows(source)
        return self.steps_from(source, self.start(source, rng))

    def fit(
        self, source: Source, rng: np.random.Generator, observer: Observer | None = None
    ) -> KMeansFit:
        source = self._rows(source)
        begin = self.searched if self.search and self.k > 1 and not self.explicit else self.start
        runs = (self.steps_from(source, begin(source, rng)) for _ in range(self._n_starts()))
        outcomes: Iterator[Outcome] = (finish(steps, observer) for steps in runs)
        if self._n_starts() > 1:
            outcomes = map(_lightened, outcomes)
        return self._result(min(outcomes, key=lambda outcome: outcome.state.objective))

    def fit_from(self, source: Source, means: Array, observer: Observer | None = None) -> KMeansFit:
        """The final run, from the centres of a search."""
        steps = self.steps_from(self._rows(source), as_centres(means))
        return self._result(finish(steps, observer))

    def model(self, source: Source) -> KMeansModel:
        model = kmeans_model(source, self.k, passes=self.max_iter + 1)
        return spherical(model, source) if self.metric == "cosine" else model

    def _rows(self, source: Source) -> Source:
        """The rows as the model sees them, if they suit this plan."""
        if self.max_iter:
            check_cluster_count(source, self.k, "n_clusters")
        if self.metric != "cosine":
            return source
        if not (source := directions(source)).n_weighted_rows:
            raise ValueError('Every row is zero, so none has a direction for metric="cosine".')
        return source

    def _n_starts(self) -> int:
        if self.explicit:
            return 1
        if self.n_init == "auto":
            return 1 if self.search or self.init == "k-means++" else 10
        return self.n_init

    def start(self, source: Source, rng: np.random.Generator) -> Centres:
        if isinstance(self.init, str):
            return as_centres(STARTS[self.init](source, self.k, rng))
        start = as_centres(self.init(rng) if callable(self.init) else self.init)
        if start.means.shape != (self.k, source.shape[1]):
            raise ValueError(
                f"The shape of the initial centers {start.means.shape} does not match the number "
                f"of clusters {self.k} and of features {source.shape[1]}."
            )
        if finite_magnitude(start.means) == np.inf:
            raise ValueError("The initial centers contain NaN or infinity.")
        return start

    def searched(self, source: Source, rng: np.random.Generator) -> Centres:
        n, k = source.shape[0], self.k
        sample = coreset(source, max(4096, 150 * k, min(n // 16, 2**16)), k, rng).source
        if self.init == "k-means++":
            few = seeding_sample(sample, k, rng).source
            start = as_centres(plus_plus_centres(few, k, rng))
        else:
            start = self.start(source, rng)
        if source.shape[1] == 1 and source.stored_per_row is None and self.metric != "cosine":
            rows = source if isinstance(source, MemorySource) else sample
            exact = best_centres(rows.whole, k)
            return start if exact is None else Centres(exact)
        return breathe(self.model(sample), sample, start, self.search * (PASSES + k), rng)

    def steps_from(self, source: Source, start: Centres) -> Iterator[Step]:
        run = Run(self.model(source), source, self.k)
        return iterate(run, start, centres_rule(self.tol, source), self.max_iter)

    def _result(self, outcome: Outcome) -> KMeansFit:
        run, state = outcome.run, outcome.state
        # As in scikit-learn, the E-step that finds no change counts as an iteration.
        uncounted = state.residual == 0 and self.tol in (0, "auto")
        n_iter = min(outcome.n_iter + uncounted, self.max_iter)
        model = run.model
        assert isinstance(model, KMeansModel)
        if not self.explicit:
            masses = state.statistics[:, MASS] * (state.statistics[:, ROWS] > 0)
            order = by_falling_size(masses, state.parameters.means)
            if (order != np.arange(self.k)).any():
                state = self._renumbered(outcome, order)
        if not model.is_accurate(state):
            state = run.evaluate(state.parameters, repair=False)
        within, total = self._sums(run.source, state)
        sizes, labels = state.statistics[:, ROWS].astype(np.int64), run.labels(state, final=True)
        means = state.prepared.centres
        return KMeansFit(means, labels, sizes, within, total, n_iter, outcome.converged)

    def _renumbered(self, outcome: Outcome, order: Array) -> State:
        """With a new pass, since a row halfway between two centres goes to the lower number."""
        run, state = outcome.run, outcome.state
        assert isinstance(run.model, KMeansModel)
        run.last = run.model.renumbered(state, order, *run.row_state[:1])
        return run.evaluate(Centres(state.parameters.means[order]), repair=False)

    def _sums(self, source: Source, state: State) -> tuple[Array, float]:
        """Within each cluster, and as if there were only one."""
        if self.metric != "cosine":
            return sums_of_squares(state)[1:]
        tally, whole = state.statistics, one_pass(source, state.parameters.means[:1])
        # About their mean m, unit rows have the squares W (1 - |m|²) and the cosines W |m|.
        total = whole.interim / (1 + float(lengths_of(Block(whole.successor.means))[0]))
        return tally[:, SCATTER].clip(0) * (tally[:, ROWS] > 0) / 2, total


def _lightened(outcome: Outcome) -> Outcome:
    """A run that waits for its rivals gives up its codes and bounds, which are large."""
    if len(outcome.run.row_state) > 2:
        outcome.run.forget_rows()
    return outcome
