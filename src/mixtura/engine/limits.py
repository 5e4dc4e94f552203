"""Fitting k-means with limits on the clusters' sizes."""

import math
from dataclasses import dataclass, replace

import numpy as np

from mixtura.arrays import Array
from mixtura.models.base import State
from mixtura.models.kmeans import Centres, KMeansModel
from mixtura.models.limited import MOST_CLUSTERS, LimitedModel, LimitedSphericalModel
from mixtura.sources.base import Source
from mixtura.sources.memory import held

from .kmeans import KMeansPlan
from .loop import Outcome, finish

#: A search tries this many starts, on a sample with at least this many rows for each cluster.
STARTS, ROWS_EACH = 8, 200

NEEDS_AN_ARRAY = (
    "size_min and size_max need dense rows in memory, not sparse ones, files or Dask. "
    "Load the rows into an array; reduce sparse ones first, as by TruncatedSVD."
)


@dataclass(frozen=True)
class LimitedPlan(KMeansPlan):
    """The limits count the rows of positive weight."""

    size_min: int = 0
    size_max: int | None = None

    def model(self, source: Source) -> KMeansModel:
        kind = LimitedSphericalModel if self.metric == "cosine" else LimitedModel
        n, d = source.shape
        return kind(
            source.dtype, d, has_gaps=source.has_gaps, limits=self._limits(source), n_rows=n
        )

    def _rows(self, source: Source) -> Source:
        if source.stored_per_row is not None or not source.keeps_row_state:
            raise ValueError(NEEDS_AN_ARRAY)
        if self.k > MOST_CLUSTERS:
            raise ValueError(
                f"size_min and size_max work for up to {MOST_CLUSTERS} clusters, not {self.k}."
            )
        source = super()._rows(source)
        k, n, (least, most) = self.k, source.n_weighted_rows, self._limits(source)
        rows = f"{n} rows{' that count' * (n < source.shape[0])}"
        if k * least > n:
            raise ValueError(
                f"{k} clusters of at least size_min={least} need {k} x {least} = {k * least} rows, "
                f"but there are {rows}. Lower size_min to {n // k}, or ask for fewer clusters."
            )
        if k * most < n:
            raise ValueError(
                f"{k} clusters of at most size_max={most} hold {k} x {most} = {k * most} rows, but "
                f"there are {rows}. Raise size_max to {math.ceil(n / k)}, or ask for more clusters."
            )
        return source

    def _limits(self, source: Source) -> tuple[int, int]:
        n = source.n_weighted_rows
        return self.size_min, n if self.size_max is None else min(self.size_max, n)

    def searched(self, source: Source, rng: np.random.Generator) -> Centres:
        """The best centres without limits, or others that do better within them on a sample.

        Tight limits want centres where the rows are many, which is where random rows are.
        """
        n, size = source.shape[0], max(4096, ROWS_EACH * self.k)
        free = KMeansPlan(self.k, self.init, search=self.search, metric=self.metric)
        best = free.searched(source, rng)
        sample = source
        if n > 2 * size:
            sample = held(source, *source.take(rng.choice(n, size, replace=False))[:2])
        share, (least, most) = sample.n_weighted_rows / source.n_weighted_rows, self._limits(source)
        limits = {"size_min": math.floor(least * share), "size_max": math.ceil(most * share)}
        trial = replace(self, max_iter=50, tol="auto", **limits)  # type: ignore[arg-type]
        first = finish(trial.steps_from(sample, best))
        if not share or not first.state.prepared.closing.prices.any():  # the limits do not bind
            return best
        others = (
            replace(free, init=("random", "k-means++")[i % 2]).start(sample, rng)
            for i in range(math.ceil(self.search * STARTS) - 1)
        )
        states = [first.state, *(finish(trial.steps_from(sample, it)).state for it in others)]
        winner: Centres = min(states, key=lambda state: state.objective).successor
        return winner

    def _renumbered(self, outcome: Outcome, order: Array) -> State:
        """With the same assignment: solving again could settle a tie in another way."""
        run, state = outcome.run, outcome.state
        labels = run.labels(state)
        if not run.row_state:
            run.row_state = (labels,)
        run.row_state[0][:] = np.argsort(order)[labels]
        prepared = run.model.prepare(Centres(state.parameters.means[order]))
        run.last = run.model.update(prepared, state.statistics[order])
        return run.last
