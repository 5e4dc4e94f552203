"""Mini-batch k-means (Sculley 2010): each E-step sees a few rows, drawn at random.

A centre is the mean of all the rows that it has ever been given.
"""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from mixtura.arrays import Array, Block, Cost, dense
from mixtura.kernels.centres import MASS
from mixtura.models.base import State
from mixtura.models.kmeans import Centres, KMeansModel
from mixtura.sources.base import Source
from mixtura.sources.memory import MemorySource, held

from .centres import as_centres, centre_distances, inertia, kmeans_model, nearest_centres, one_pass
from .columns import filled
from .coreset import coreset
from .kmeans import KMeansFit, KMeansPlan
from .loop import Observer, Stop, finish, iterate
from .ordering import by_falling_size, check_cluster_count
from .run import Run
from .seeding import random_indices
from .step import Step


class Running(NamedTuple):
    means: Array  # (k, d) float64
    masses: Array  # (k,) the weight that each centre has been given so far
    waiting: int = 0  # the rows since centres were last considered for a move


@dataclass(frozen=True)
class BatchPlan:
    """The settings of a fit; `mixtura.MiniBatchKMeans` describes them."""

    start: KMeansPlan  # its `max_iter` counts passes' worth of batches
    batch_size: int
    init_size: int | None
    patience: int | None
    reassignment_ratio: float | None  # None moves only a centre that has never had a row

    def steps(self, source: Source, rng: np.random.Generator) -> Iterator[Step]:
        _check_in_memory(source)
        plain = replace(self, start=replace(self.start, search=0, n_init=1))
        return plain.steps_from(source, plain.first(source, rng), rng)

    def fit(
        self, source: Source, rng: np.random.Generator, observer: Observer | None = None
    ) -> tuple[Running, float, int]:
        """The centres, an estimate of the inertia, and the number of batches."""
        _check_in_memory(source)
        start = self.first(source, rng)
        outcome = finish(self.steps_from(source, start, rng), observer)
        running = outcome.state.parameters
        if not self.start.explicit:
            order = by_falling_size(running.masses, running.means)
            running = Running(running.means[order], running.masses[order])
        recent = outcome.objectives[-(self.patience or 10) :]
        return running, float(np.mean(recent)), outcome.n_iter

    def labelled(
        self, source: Source, running: Running, renumber: bool
    ) -> tuple[Running, KMeansFit]:
        """One pass over all the rows, which may show that the order by size is another."""
        k = len(running.means)
        plan = KMeansPlan(k, "first", max_iter=0)
        fit = plan.fit_from(source, running.means)
        if renumber:
            weights = np.concatenate(list(source.map(Block.every_weight, Cost(0))))
            order = by_falling_size(np.bincount(fit.labels, weights, k), running.means)
            if (order != np.arange(k)).any():
                running = Running(running.means[order], running.masses[order])
                fit = plan.fit_from(source, running.means)
        return running, fit

    def first(self, source: Source, rng: np.random.Generator) -> Running:
        """From a sample that keeps rare groups, whose rows count as the first batch."""
        plan, k = self.start, self.start.k
        check_cluster_count(source, k, "n_clusters")
        if plan.explicit:
            return Running(plan.start(source, rng).means, np.zeros(k))
        size = self.init_size or max(3 * self.batch_size, 30 * k)
        sample = coreset(source, max(size, 3 * k), k, rng).source
        n_init = 3 if plan.n_init == "auto" and not plan.search else plan.n_init
        if plan.n_init == "auto" and plan.init == "k-means++":
            n_init = 1
        plan = replace(plan, n_init=n_init, max_iter=10 if plan.search else 0, tol="auto")
        fit = plan.fit(sample, rng)
        masses = np.bincount(fit.labels, sample.whole.every_weight(), k)
        return Running(as_centres(fit.means).means, masses * (sample.shape[0] / source.shape[0]))

    def learn(
        self, model: KMeansModel, batch: MemorySource, running: Running, rng: np.random.Generator
    ) -> State:
        """The E-step on a batch, and the M-step that joins it to those before."""
        k, prepared = len(running.means), model.prepare(Centres(running.means))
        tally = batch.map_reduce(functools.partial(model.summarize, prepared), model.cost(k))
        state = model.update(prepared, tally)
        added, means = state.statistics[:, MASS], state.successor.means
        masses, waiting = running.masses + added, running.waiting + batch.shape[0]
        kept = np.divide(running.masses, masses, out=np.zeros(k), where=masses > 0)
        means += (running.means - means) * kept[:, None]
        if waiting >= 10 * k or not masses.all():
            if self.reassignment_ratio is None:
                _reseed(model, batch, means, masses, running.masses)
            else:
                _reassign(batch, means, masses, self.reassignment_ratio, rng)
            waiting = 0
        successor = Running(means, masses, waiting)
        return state._replace(parameters=running, successor=successor, interim=math.nan)

    def steps_from(
        self, source: Source, start: Running, rng: np.random.Generator
    ) -> Iterator[Step]:
        assert isinstance(source, MemorySource)
        n = source.shape[0]
        size = min(self.batch_size, n)
        run = BatchRun(self, source, size, rng)
        return iterate(run, start, self._stop(source, size), self.start.max_iter * n // size)

    def _stop(self, source: Source, size: int) -> Stop:
        """scikit-learn's rules: a small shift, or a smoothed inertia that no longer falls."""
        limit = -1.0
        if tol := float(self.start.tol):
            middle = one_pass(source, np.zeros((1, source.shape[1]))).successor.means
            limit = tol * inertia(source, middle) / source.total_weight / source.shape[1]
        rate = min(2 * size / (source.shape[0] + 1), 1)
        smoothed, least, stale = math.nan, math.inf, 0

        def stop(previous: State, state: State) -> bool:
            nonlocal smoothed, least, stale
            smoothed = state.objective if math.isnan(smoothed) else smoothed
            smoothed += rate * (state.objective - smoothed)
            least, stale = (smoothed, 0) if smoothed < least else (least, stale + 1)
            if self.patience is not None and stale >= self.patience:
                return True
            shift = state.parameters.means - previous.parameters.means if tol else 0.0
            return bool(np.vdot(shift, shift) <= limit)

        return stop


def _reassign(
    batch: MemorySource, means: Array, masses: Array, ratio: float, rng: np.random.Generator
) -> None:
    """Move the centres that have had little weight onto random rows, as scikit-learn does."""
    light = masses < min(ratio, 1) * masses.max()
    if count := min(int(light.sum()), batch.n_weighted_rows // 2):
        moved = np.argsort(masses)[:count]
        means[moved] = dense(filled(batch, batch.take(random_indices(batch, count, rng)).X))
        masses[moved] = masses[~light].min()


def _reseed(
    model: KMeansModel, batch: MemorySource, means: Array, masses: Array, earlier: Array
) -> None:
    """Move each centre that has never had a row onto the row that is farthest from any centre.

    The centre that had that row forgets this batch's weight, which would hold it between groups.
    """
    if not len(empty := np.flatnonzero(masses == 0)[: batch.n_weighted_rows // 2]):
        return
    rows, labels = batch.whole, nearest_centres(batch, means)
    errors = model.errors(model.prepare(Centres(means)), rows, labels) * (rows.every_weight() > 0)
    trace = 1e-9 * masses.max()
    for j in empty:
        if not errors[row := errors.argmax()] > 0:
            return
        means[j] = dense(filled(batch, batch.take(np.array([row])).X))[0]
        masses[j], masses[labels[row]] = trace, earlier[labels[row]] + trace
        errors = np.minimum(errors, centre_distances(batch, means[j, None])[:, 0] ** 2)


def _check_in_memory(source: Source) -> None:
    if not isinstance(source, MemorySource):
        raise ValueError(
            "MiniBatchKMeans.fit draws rows at random, so it needs them in memory. For files and "
            "Dask use KMeans, or give partial_fit one batch after another."
        )


class BatchRun(Run):
    """A state's objective is the inertia of all the rows, as its batch estimates it."""

    model: KMeansModel
    source: MemorySource

    def __init__(
        self, plan: BatchPlan, source: MemorySource, size: int, rng: np.random.Generator
    ) -> None:
        super().__init__(kmeans_model(source, plan.start.k, passes=1), source, plan.start.k)
        self.row_state, self._plan, self._size, self._rng = (), plan, size, rng
        self._running_weights = np.cumsum(source.whole.weights)

    def evaluate(self, parameters: Any, repair: bool = True) -> State:
        source, size, n = self.source, self._size, self.source.shape[0]
        if len(running := self._running_weights):
            rows = np.searchsorted(running, self._rng.random(size) * running[-1], "right")
            weights = np.full(size, source.total_weight / source.n_weighted_rows)
        else:
            rows, weights = self._rng.integers(n, size=size), None
        batch = held(source, source.take(rows).X, weights)
        state = self._plan.learn(self.model, batch, parameters, self._rng)
        return state._replace(objective=state.objective * source.total_weight / batch.total_weight)
