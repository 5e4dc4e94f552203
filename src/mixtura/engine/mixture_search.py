"""The search for the best mixture of one size and structure, under a counted budget."""

import numpy as np

from mixtura.arrays import Array
from mixtura.kernels.race import Terms
from mixtura.models.gaussian import GaussianModel
from mixtura.models.parameters import width_of
from mixtura.sources.base import Source
from mixtura.sources.pool import ordered_map

from .densities import Survey
from .trials import Arena, Trial

#: Trials in a round. They are raced in two heats, on any number of threads.
ROUND = 8

#: The budget, in passes over all the rows; and the least and most passes over the sample.
PASSES, FEWEST, MOST = 40, 400, 1500


def sample_size(model: GaussianModel, k: int) -> int:
    """Enough rows to tell good optima from bad: several for each parameter."""
    d = model.space.d
    return max(1000, k * min(30 + 8 * width_of(model.space), 100 + 20 * model.space.rows + d))


def search_mixture(
    model: GaussianModel,
    source: Source,
    survey: Survey,
    k: int,
    effort: float,
    rng: np.random.Generator,
) -> Array:
    """The table of a good start for `model`, which does not depend on the columns' units."""
    n = source.shape[0]
    arena = Arena(
        source, survey, max(sample_size(model, k), n // 40 if n < 10**6 else 25_000), k, rng
    )
    model = arena.model(model.structure, model.hard)
    first = arena.start(model, k, rng, care=2 if effort else 1)
    if not effort or k == 1:
        return first
    rows, size = arena.source.shape[0], model.space.rows
    terms = Terms(100, 0.01 / rows, 30.0, lenient=True)
    # An M-step costs as much as a pass over a few rows for each column.
    budget = np.clip(PASSES * n / rows, FEWEST, MOST) * effort
    budget *= min(1, 24 / size) * rows / (rows + 4 * size)
    threads = source.n_threads if rows * model.cost(k).nanoseconds > 1e4 else 1

    def heats(tables: Array, best: Trial | None) -> tuple[Trial, int]:
        halves = [tables[::2].copy(), tables[1::2].copy()]
        results = list(
            ordered_map(lambda half: arena.race(model, half, terms, best), halves, threads)
        )
        winner = max((trial for trial, _ in results), key=lambda trial: trial.merit)
        return winner, sum(passes for _, passes in results)

    others = [arena.start(model, k, rng, care=i % 2) for i in range(1 + 2 * (budget > 100))]
    best, spent = heats(np.array([first, *others]), None)
    failures, winners = 0, [best]
    while spent < budget and failures < effort * (3 + k / 2):
        mixture, fresh = model.constrain(best.table.copy()), round(ROUND / max(k, 2) ** 0.7)
        moves = arena.moved(mixture, ROUND - fresh, rng), arena.scattered(mixture, fresh, rng)
        tables = np.concatenate(moves)
        if not best.sound:
            tables[0] = arena.start(model, k, rng, care=0)
        found, passes = heats(tables, best)
        failures = 0 if found.merit > (best.sound, best.objective + 0.5 / rows) else failures + 1
        winners += [found] * (found is not best)
        best, spent = found, spent + passes
    # A trial stops short of its fixed point, and may have been on its way to collapse.
    for winner in reversed(winners[-3:]):
        ended, _ = arena.race(model, winner.table[None], terms._replace(least_gain=1e-4 / rows))
        if ended.sound:
            return ended.table
    return first
