"""The search of k-means: add centres where the error is large, and merge where it costs least.

Lloyd's algorithm cannot carry a centre across a gap. A *breath* can (Fritzke 2021). It is kept if
it lowers the inertia. The budget counts passes, so a search repeats exactly.
"""

import math
from dataclasses import dataclass

import numpy as np

from mixtura.arrays import Array, Block, dense
from mixtura.kernels.centres import MASS, SCATTER
from mixtura.kernels.seeding import draw_members
from mixtura.kernels.transfers import transfer_rows
from mixtura.kernels.ward import merge_cheapest
from mixtura.models.base import State
from mixtura.models.kmeans import Centres, KMeansModel
from mixtura.sources.memory import MemorySource

from .loop import Outcome, finish, iterate
from .run import Run

#: A descent ends when a pass gains less than this share of the inertia.
LEAST_GAIN = 1e-4

#: The passes that new centres get to find their places.
INHALE = 5

#: A descent is given up if this many passes at its present rate would not win.
HOPE = 12

#: Up to this many centres, moving a single one is worth a descent.
SWAP_CENTRES = 24


@dataclass(frozen=True)
class Descent:
    """Stops a run that is making too little progress, or too little to pass `bar`."""

    least_gain: float
    bar: float = math.inf

    def __call__(self, previous: State, state: State) -> bool:
        gain = previous.objective - state.objective
        return gain <= self.least_gain * state.objective or state.objective - HOPE * gain > self.bar


def breathe(
    model: KMeansModel,
    source: MemorySource,
    start: Centres,
    budget: float,
    rng: np.random.Generator,
) -> Centres:
    """Better centres, after about `budget` passes or once several breaths have failed."""
    k, spent = len(start.means), 0

    def descend(means: Array, stop: Descent, most: int = 100) -> Outcome:
        nonlocal spent
        outcome = finish(iterate(Run(model, source, len(means)), Centres(means), stop, most))
        spent += outcome.n_iter + 3
        outcome.run.row_state = outcome.run.row_state[:1]  # only the labels are read again
        return outcome

    def breath(depth: int, chance: float) -> Array | None:
        """None if it only merges what it has split."""
        grown, parents = _inhale(model, source.whole, best, depth, chance, rng)
        wide = descend(grown, Descent(30 * LEAST_GAIN), INHALE).state
        means, homes, loss = _exhale(wide, depth)
        undone = (homes[k:] == homes[parents]).all() and wide.interim + loss > best.state.interim
        return None if undone else means[homes == np.arange(len(means))]

    def swap() -> Array | None:
        """Merge first, whatever that costs at once. None if no split could repay it."""
        means, homes, loss = _exhale(best.state, 1)
        if loss > 0.5 * best.state.statistics[:, SCATTER].max():
            return None
        means[homes != np.arange(k)] = _inhale(model, source.whole, best, 1, 5.0, rng)[0][-1]
        return means

    best = descend(start.means, Descent(30 * LEAST_GAIN))
    depth, failures = min(2 + k // 5, k, source.shape[0] - k), 0.0
    patience = min(1 + budget / 40, budget * k / 200)  # a few centres have few arrangements
    while depth and spent < budget and failures < patience and best.state.objective > 0:
        swapped = swap() if failures and k <= SWAP_CENTRES else None
        means = breath(depth, 1.5 * failures**0.5) if swapped is None else swapped
        failures += 1 if swapped is None else 0.3
        if means is None:
            continue
        trial = descend(means, Descent(LEAST_GAIN, best.state.interim))
        if trial.state.interim < best.state.interim * (1 - 3 * LEAST_GAIN):
            failures = 0
        else:
            depth = max(depth * 2 // 3, min(depth, 2))
        best = min(best, trial, key=lambda outcome: outcome.state.interim)
    means, masses = best.state.successor.means.copy(), best.state.statistics[:, MASS].copy()
    plain = type(model) is KMeansModel and not model.has_gaps
    n, d = source.shape
    # Transfers help where clusters have few rows, and have no screen to speed them up.
    if plain and source.origin is None and n < 30 * k * d and n * k * d < 2e8:
        transfer_rows(source.whole.X, source.whole.weights, best.run.row_state[0], masses, means)
    return Centres(means)


def _exhale(state: State, count: int) -> tuple[Array, Array, float]:
    """The means after `count` merges, the cluster that each has joined, and the inertia added."""
    means, masses = state.successor.means.copy(), state.statistics[:, MASS].clip(0)
    homes = np.arange(len(means))
    return means, homes, merge_cheapest(means, masses, count, homes)


def _inhale(
    model: KMeansModel,
    block: Block,
    best: Outcome,
    count: int,
    chance: float,
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """The centres with more after them, and the clusters that these split."""
    state, labels = best.state, best.run.row_state[0]
    means, tally = state.parameters.means, state.statistics
    scatter, k = tally[:, SCATTER].clip(0), len(means)
    parents = np.argsort(-scatter * np.exp(chance * 0.3 * rng.standard_normal(k)))[:count]
    errors, picks = model.errors(state.prepared, block, labels), np.zeros(k, np.intp)
    draw_members(errors, block.weights, labels, scatter * rng.random(k), picks)
    rows = picks[parents]
    offsets = np.nan_to_num(dense(block.X[rows]) - means[parents])
    # A row that is far out gets a centre. Any other shows in which direction to cut the cluster.
    far = errors[rows] * tally[parents, MASS] > 12 * scatter[parents]
    grown = np.concatenate([means, means[parents] + offsets * np.where(far, 1, 0.3)[:, None]])
    return grown, parents
