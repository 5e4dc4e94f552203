"""Trial fits of mixtures on a sample: the starts, and the moves from one optimum to another."""

import functools
import math
from typing import NamedTuple

import numpy as np

from mixtura.arrays import Array
from mixtura.kernels.race import Terms, race
from mixtura.kernels.table import WEIGHT
from mixtura.models.covariance import Structure
from mixtura.models.gaussian import UNKNOWN, GaussianModel
from mixtura.models.moves import merge, merge_costs, split_anyhow
from mixtura.models.parameters import Gaussians, covariances_in
from mixtura.sources.base import Source
from mixtura.sources.checks import as_float64
from mixtura.sources.memory import MemorySource, held

from .acceleration import new_memory
from .centres import centre_distances
from .columns import Scales
from .coreset import coreset
from .densities import Survey
from .kmeans import KMeansPlan
from .mixture_starts import partition_table
from .plus_plus import plus_plus_centres

#: The estimated time after which a race returns to Python.
LONGEST_CALL_NANOSECONDS = 0.3e9


class Trial(NamedTuple):
    """Trials compare by `merit`, since a degenerate fit's likelihood means nothing."""

    sound: bool
    objective: float  # the mean log-likelihood
    classification: float  # the summed classification log-likelihood
    table: Array

    @property
    def merit(self) -> tuple[bool, float]:
        return self.sound, self.objective


class Arena:
    """A sample of some rows in float64, on which to try mixtures of any structure and size."""

    def __init__(
        self, source: Source, survey: Survey, size: int, k: int, rng: np.random.Generator
    ) -> None:
        self._scales = Scales.of(source, survey.levels)
        sample, rows = coreset(source, size, k, rng, self._scales)
        if sample.n_weighted_rows < sample.shape[0]:
            sample = held(sample, *sample.take(np.flatnonzero(sample.whole.weights))[:2])
        self.source, self.survey, self.whole = as_float64(sample), survey, rows is None

    @functools.cached_property
    def _standard(self) -> MemorySource:
        return MemorySource(*self._scales.apply(self.source.whole)[:2])

    def model(self, structure: Structure, hard: bool = False) -> GaussianModel:
        return self.survey.model(self.source, structure, hard)

    def start(self, model: GaussianModel, k: int, rng: np.random.Generator, care: int) -> Array:
        """From a partition of the standardised rows: see `_partition` for `care`."""
        rows, trimming = self._standard, 3 * model.space.noise
        if care == 1 and model.structure.spherical and self.source.shape == rows.shape:
            rows = self.source  # spheres take the units as they come
        labels, kept = _partition(rows, k, rng, care), np.ones(rows.shape[0], bool)
        # The rows of a cluster that is too small for a component start as noise.
        while trimming and (stray := np.bincount(labels, kept)[labels] < model.least_rows).any():
            if (kept & ~stray).sum() < k * model.least_rows:
                break
            kept, trimming = kept & ~stray, trimming - 1
            labels = _partition(
                held(rows, rows.whole.X, rows.whole.every_weight() * kept), k, rng, care
            )
        return partition_table(model, self.source, np.where(kept, labels, k), k)

    def scattered(self, mixture: Gaussians, count: int, rng: np.random.Generator) -> Array:
        """Tables that start afresh: equal components of the mean shape, at random rows."""
        (k, _), space, table = mixture.table.shape, mixture.space, mixture.table
        tables = _copies(_copies(mixture.weights @ table / mixture.weights.sum(), k), count)
        rows = self.rows(count * k, rng).reshape(count, k, space.d)
        np.copyto(tables[..., : space.d], rows, where=rows == rows)
        covariances_in(tables, space)[:] *= rng.uniform(1, 3, (count, 1, 1, 1))
        levels = tables[..., space.level_starts[0] : WEIGHT]
        levels *= rng.exponential(size=levels.shape)
        tables[..., WEIGHT] = mixture.weights.sum() / k
        return tables

    def rows(self, count: int, rng: np.random.Generator) -> Array:
        """Some measurements. A sample favours outlying rows, and so does this."""
        X: Array = self.source.whole.X
        return X[rng.integers(len(X), size=count), : len(self.survey.floor.firm)]

    def race(self, model: GaussianModel, tables: Array, terms: Terms) -> tuple[list[Trial], int]:
        """The fits from `tables`, which are used up, and the passes that they took."""
        X, weights, _ = self.source.whole
        lenient = terms.lenient and not model.space.noise
        terms = terms._replace(least_rows=model.least_rows, lenient=lenient)
        results, memory = np.zeros((len(tables), 3)), new_memory(tables[0].size)
        k, d = tables.shape[1], model.space.d
        step = model.cost(k).nanoseconds * (len(X) + 10 * model.space.rows + d)
        most = max(int(LONGEST_CALL_NANOSECONDS / step), 4)

        def call(trials: slice, terms: Terms) -> int:
            arguments = model.space, model.rules, model.mode, terms, memory, model.no_imputation
            return race(X, weights, UNKNOWN, tables[trials], *arguments, results[trials])

        def in_short_calls(i: int, terms: Terms) -> int:
            """Each goes on from where the last stopped, so that Ctrl-C is heard."""
            spent = 0
            for left in range(terms.most_steps, 0, -most):
                used = call(slice(i, i + 1), terms._replace(most_steps=min(left, most)))
                spent += used
                if used - (len(weights) > 0) < most:
                    break
            return spent

        if most >= len(tables) * terms.most_steps:
            passes = call(slice(None), terms)
        else:
            passes = 0
            for i in range(len(tables)):
                passes += in_short_calls(i, terms)
                if results[i, 2]:
                    terms = terms._replace(bar=max(terms.bar, results[i, 0] - terms.margin))
        found = [
            Trial(bool(sound), objective if objective == objective else -math.inf, hard, table)
            for (objective, hard, sound), table in zip(results.tolist(), tables, strict=True)
        ]
        return found, passes

    def grown(self, mixture: Gaussians, count: int, rng: np.random.Generator) -> Array:
        """Tables with one more component."""
        k, tables = (
            len(mixture.table),
            _copies(np.vstack([mixture.table, mixture.table[0] * 0]), count),
        )
        targets = np.full(count, k)
        split_anyhow(tables, mixture, targets, targets, self.rows(count, rng), rng)
        return tables

    def shrunk(self, mixture: Gaussians, count: int) -> Array:
        """Tables with one of the closest pairs merged."""
        k, costs = len(mixture.table), merge_costs(mixture)
        costs[np.tril_indices(k)] = np.inf
        keepers, others = np.divmod(np.argsort(costs, axis=None)[: min(count, k * (k - 1) // 2)], k)
        tables = _copies(mixture.table, len(others))
        merge(tables, mixture.space, keepers, others)
        kept: Array = tables[np.arange(k) != others[:, None]]
        return kept.reshape(len(others), k - 1, -1)

    def moved(self, mixture: Gaussians, count: int, rng: np.random.Generator) -> Array:
        """Tables with a close pair merged, and another component split (Ueda et al. 2000)."""
        k, tables = len(mixture.table), _copies(mixture.table, count)
        costs = merge_costs(mixture).ravel()
        costs = np.log(costs + 0.1 / k) - rng.gumbel(size=(count, k * k))
        keepers, others = np.divmod(costs.argmin(axis=1), k)
        merge(tables, mixture.space, keepers, others)
        split_anyhow(tables, mixture, others, keepers, self.rows(count, rng), rng)
        return tables


def _partition(rows: MemorySource, k: int, rng: np.random.Generator, care: int) -> Array:
    """Around k-means++ seeds if `care` is 0; by k-means if it is 1, and with its search if 2."""
    if care:
        return (
            KMeansPlan(
                min(k, rows.shape[0]), n_init=1, max_iter=30, tol=1e-3, search=(care - 1) / 4
            )
            .fit(rows, rng)
            .labels
        )
    labels: Array = centre_distances(rows, plus_plus_centres(rows, k, rng)).argmin(axis=1)
    return labels


def _copies(table: Array, count: int) -> Array:
    return np.repeat(table[None], count, axis=0)
