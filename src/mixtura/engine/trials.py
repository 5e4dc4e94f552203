"""Trial fits of mixtures on a sample: the starts, and the moves from one optimum to another."""

import math
from typing import NamedTuple

import numpy as np

from mixtura.arrays import Array
from mixtura.kernels.race import Terms, race
from mixtura.models.covariance import Structure
from mixtura.models.gaussian import UNKNOWN, GaussianModel
from mixtura.models.moves import merge, merge_costs, split_anyhow
from mixtura.models.parameters import Gaussians
from mixtura.sources.base import Source
from mixtura.sources.checks import as_float64
from mixtura.sources.memory import MemorySource, held

from .acceleration import new_memory
from .columns import Scales
from .coreset import coreset
from .densities import Survey
from .kmeans import KMeansPlan
from .mixture_starts import partition_table


class Trial(NamedTuple):
    """Trials compare by these fields in turn: a degenerate fit's likelihood means nothing."""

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
        scales = Scales.of(source, survey.levels)
        sample, rows = coreset(source, size, k, rng, scales)
        if sample.n_weighted_rows < sample.shape[0]:
            sample = held(sample, *sample.take(np.flatnonzero(sample.whole.weights))[:2])
        self.source, self.survey, self.whole = as_float64(sample), survey, rows is None
        self._standard = MemorySource(*scales.apply(self.source.whole)[:2])

    def model(self, structure: Structure, hard: bool = False) -> GaussianModel:
        return self.survey.model(self.source, structure, hard)

    def start(self, model: GaussianModel, k: int, rng: np.random.Generator, care: int) -> Array:
        """From k-means on standardised columns: barely begun at `care` 0, and searched at 2."""
        k_distinct = min(k, self.source.shape[0])
        plan = KMeansPlan(k_distinct, "k-means++", 1, 30 if care else 1, 1e-3, float(care > 1) / 4)
        return partition_table(model, self.source, plan.fit(self._standard, rng).labels, k)

    def rows(self, count: int, rng: np.random.Generator) -> Array:
        """Some measurements. A sample favours outlying rows, and so does this."""
        X: Array = self.source.whole.X
        return X[rng.integers(len(X), size=count), : len(self.survey.floor.firm)]

    def race(
        self, model: GaussianModel, tables: Array, terms: Terms, best: Trial | None = None
    ) -> tuple[Trial, int]:
        """The best of `best` and of the fits from `tables`, which are used up; and the passes."""
        X, weights, _ = self.source.whole
        terms = terms._replace(
            bar=best.objective if best and best.sound else -math.inf, least_rows=model.least_rows
        )
        results, memory = np.zeros((len(tables), 3)), new_memory(tables[0].size)
        arguments = model.space, model.rules, model.mode, terms, memory, model.no_imputation
        passes = race(X, weights, UNKNOWN, tables, *arguments, results)
        found = [
            Trial(bool(sound), objective if objective == objective else -math.inf, hard, table)
            for (objective, hard, sound), table in zip(results.tolist(), tables, strict=True)
        ]
        return max([best, *found] if best else found, key=lambda trial: trial.merit), passes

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
        with np.errstate(divide="ignore"):
            costs = np.log(merge_costs(mixture)).ravel() - rng.gumbel(size=(count, k * k))
        keepers, others = np.divmod(costs.argmin(axis=1), k)
        merge(tables, mixture.space, keepers, others)
        split_anyhow(tables, mixture, others, keepers, self.rows(count, rng), rng)
        return tables


def _copies(table: Array, count: int) -> Array:
    return np.repeat(table[None], count, axis=0)
