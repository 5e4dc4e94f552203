"""The search for the best mixture of one size and structure, under a counted budget."""

import math

import numpy as np

from mixtura.arrays import Array
from mixtura.kernels.race import Terms
from mixtura.kernels.table import WEIGHT
from mixtura.models.gaussian import GaussianModel
from mixtura.models.parameters import width_of
from mixtura.sources.base import Source
from mixtura.sources.pool import ordered_map

from .densities import Survey
from .trials import Arena, Trial

#: Trials in a round. They are raced in two heats, on any number of threads.
ROUND = 8

#: The budget is this many passes over all the rows, spent on a sample, and at most `MOST` there.
PASSES, MOST = 30, 1500

#: Small data gets up to this many more passes: they take a few hundredths of a second.
ALLOWANCE, SMALL_ROWS = 1200, 8000

#: The best few optima of the sample are compared on one this many times as large, if it fits.
FINALISTS, GROWTH, MOST_VALUES = 4, 8, 2**22


def sample_size(model: GaussianModel, k: int) -> int:
    """Enough rows to tell good optima from bad: several for each parameter."""
    space = model.space
    return max(1000, k * min(30 + 8 * width_of(space), 100 + 20 * space.rows + space.d))


def search_mixture(
    model: GaussianModel,
    source: Source,
    survey: Survey,
    k: int,
    effort: float,
    rng: np.random.Generator,
) -> Array:
    """The table of a good start for `model`, which does not depend on the columns' units."""
    n, space = source.n_weighted_rows, model.space
    effort *= n >= k * model.least_rows  # or no fit can be sound
    size = max(sample_size(model, k), min(n // 60, 16_000))
    contest = _Contest(Arena(source, survey, size, k, rng), model, k)
    first = contest.arena.start(contest.model, k, rng, care=2 if effort else 1)
    if not effort or k == 1:
        return first

    rows = contest.arena.source.shape[0]
    budget = min(PASSES * n / rows + ALLOWANCE * max(1 - n / SMALL_ROWS, 0), MOST) * effort
    # Wide covariances leave less to spare, and their M-step costs as much as many rows.
    budget *= min(1, 24 / space.rows) * rows / (rows + 4 * space.rows)
    contest.allow(budget / 2)
    contest.explore(first, budget, effort * (1 + k * (0.5 + budget / 2000)), rng)
    finalists = contest.finalists()
    larger = min(GROWTH * size, MOST_VALUES // source.shape[1])
    if len(finalists) > 1 and not contest.arena.whole and larger > 2 * size:
        contest = _Contest(Arena(source, survey, larger, k, rng), model, k)
        contest.allow(budget / GROWTH)
        contest.race(np.array([trial.table for trial in finalists]))
        finalists = contest.finalists()
    # A trial stops short of its fixed point, and may have been on its way to collapse.
    for trial in finalists:
        if trial is finalists[-1] or contest.least_count(trial) > 10:
            return trial.table
        if contest.race_to_the_end(trial).sound:
            return trial.table
    return first


class _Contest:
    """The trials on one sample."""

    def __init__(self, arena: Arena, model: GaussianModel, k: int) -> None:
        self.arena, self.model, self._k = arena, arena.model(model.structure, model.hard), k
        self._rows = arena.source.shape[0]
        # What is behind by less than this on a sample may be ahead on all the rows.
        self._margin = 0.0 if arena.whole else 1.5 / math.sqrt(self._rows)
        self._terms = Terms(100, 0.05 / self._rows, 15.0, lenient=True)
        self._trials: list[Trial] = []  # the best first

    def allow(self, passes: float) -> None:
        """Hold each trial to about this many."""
        self._terms = self._terms._replace(most_steps=min(max(round(passes), 10), 100))

    def explore(
        self, first: Array, budget: float, patience: float, rng: np.random.Generator
    ) -> None:
        """Try moves from the best so far, until the passes run out or `patience` rounds fail."""
        arena, model, k = self.arena, self.model, self._k
        others = [arena.start(model, k, rng, care=i % 2) for i in range(1 + 2 * (budget > 400))]
        spent, failures, fresh = self.race(np.array([first, *others])), 0, round(ROUND / k**0.7)
        while spent < budget and failures < patience:
            best = self._trials[0]
            mixture = model.constrain(best.table.copy())
            moves = arena.moved(mixture, ROUND - fresh, rng), arena.scattered(mixture, fresh, rng)
            tables = np.concatenate(moves)
            if not best.sound:
                tables[0] = arena.start(model, k, rng, care=0)
            spent += self.race(tables)
            better = self._trials[0].merit > (best.sound, best.objective + 0.5 / self._rows)
            failures = 0 if better else failures + 1

    def race(self, tables: Array) -> int:
        """Add the fits from `tables` to the trials, and count the passes."""
        arena, terms = self.arena, self._terms._replace(margin=self._margin)
        if self._trials and self._trials[0].sound:
            terms = terms._replace(bar=self._trials[0].objective - self._margin)
        threads = arena.source.n_threads if self._rows * self.model.cost(self._k)[0] > 300 else 1
        heats = [tables[::2].copy(), tables[1::2].copy()]
        results = list(
            ordered_map(lambda heat: arena.race(self.model, heat, terms), heats, threads)
        )
        self._trials += [trial for trials, _ in results for trial in trials]
        self._trials.sort(key=lambda trial: trial.merit, reverse=True)
        del self._trials[8 * FINALISTS :]
        return sum(passes for _, passes in results)

    def race_to_the_end(self, trial: Trial) -> Trial:
        terms = self._terms._replace(
            least_gain=1e-4 / self._rows, most_steps=2 * self._terms.most_steps
        )
        return self.arena.race(self.model, trial.table[None], terms)[0][0]

    def least_count(self, trial: Trial) -> float:
        """The rows of the smallest component, as a multiple of those that it needs."""
        return float(trial.table[:, WEIGHT].min()) * self._rows / self.model.least_rows

    def finalists(self) -> list[Trial]:
        """The best sound trials that are not the same optimum."""
        best, found = self._trials[0].objective, self._trials[:0]
        for trial in self._trials:
            near = self.arena.whole or trial.objective > best - self._margin
            if trial.sound and near and all(self._differ(trial, other) for other in found):
                found.append(trial)
            if len(found) == FINALISTS:
                break
        return found

    def _differ(self, one: Trial, other: Trial) -> bool:
        if abs(one.objective - other.objective) * self._rows > 2:
            return True
        weights = (sorted(trial.table[:, WEIGHT].tolist()) for trial in (one, other))
        return any(abs(a - b) > 0.03 for a, b in zip(*weights, strict=True))
