"""The search for the best mixture of every size and structure at once.

The candidates are each other's starts: a fit grows into the next size, shrinks into the last, and
is tried under every other structure. Those of one size run in parallel.
"""

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from mixtura.arrays import Array
from mixtura.kernels.race import Terms
from mixtura.models.covariance import STRUCTURES, Structure
from mixtura.models.gaussian import GaussianModel
from mixtura.sources.pool import ordered_map

from .mixture_starts import restated
from .trials import Arena, Trial

Cell: TypeAlias = tuple[int, Structure]

#: Gives a cell's starts, from a generator of its own.
Starts: TypeAlias = Callable[[int, GaussianModel, np.random.Generator], list[Array]]


def _by_likeness(structure: Structure, structures: Sequence[Structure]) -> list[Structure]:
    """The others, from those that differ least."""
    others = [other for other in structures if other != structure]
    return sorted(others, key=lambda other: math.dist(other.letters, structure.letters))


class Grid:
    def __init__(
        self, arena: Arena, structures: Sequence[Structure], effort: float, seed: int
    ) -> None:
        self.arena, self.effort, self.seed = arena, effort, seed
        self.models = {structure: arena.model(structure) for structure in structures}
        self.best: dict[Cell, Trial] = {}
        self._waves, self._neighbours = 0, {it: _by_likeness(it, structures) for it in structures}

    def search(self, ks: Sequence[int], progress: Callable[[float], object]) -> None:
        """Fill `best`. `ks` rises, and `progress` is told what share of the work is done."""
        done, work = 0, 2 * sum(ks)
        for k in ks:
            self._wave(k, self._from_below(k))
            if k > 1:
                self._wave(k, self._from_beside)
            progress((done := done + k) / work)
        for k in reversed(ks):
            if k > 1:
                self._wave(k, self._from_above)
            self._wave(k, self._as_it_is, polish=True)
            self._wave(k, self._if_degenerate, polish=True)
            progress((done := done + k) / work)

    def _count(self, ordinary: float) -> int:
        return max(round(ordinary * self.effort), 1)

    def _has_smaller(self, k: int) -> bool:
        """Whether the fits with one component fewer are at hand, to grow from."""
        return any(size == k - 1 for size, _ in self.best)

    def _wave(self, k: int, starts: Starts, polish: bool = False) -> None:
        rows = self.arena.source.shape[0]
        terms = Terms(300, 1e-4 / rows, 1e9) if polish else Terms(40, 0.03 / rows, 12.0)
        self._waves += 1

        def improve(job: tuple[int, GaussianModel]) -> Trial:
            (index, model), held = job, self.best.get((k, job[1].structure))
            tables = starts(k, model, np.random.default_rng([self.seed, self._waves, index]))
            if held and not tables:
                return held
            rivals = [held] if held and held.sound and not polish else []
            bar = max([rival.objective for rival in rivals], default=-math.inf)
            trials, _ = self.arena.race(model, np.array(tables), terms._replace(bar=bar))
            return max(rivals + trials, key=lambda trial: trial.merit)

        jobs = list(enumerate(self.models.values()))[::-1]  # the costly structures first
        threads = (
            self.arena.source.n_threads if k * math.prod(self.arena.source.shape) > 1500 else 1
        )
        found = list(ordered_map(improve, jobs, threads))
        self.best |= {(k, model.structure): it for (_, model), it in zip(jobs, found, strict=True)}

    def _from_below(self, k: int) -> Starts:
        full = any(structure.full for structure in self.models)
        general = self.arena.model(STRUCTURES["VVV" if full else "VVI"])
        # Splits and moves suffice for a few components.
        care = 2 if k > (9 if self._has_smaller(k) else 4) else 0
        shared = self.arena.start(general, k, np.random.default_rng([self.seed, k]), care)

        def starts(k: int, model: GaussianModel, rng: np.random.Generator) -> list[Array]:
            tables = [restated(shared, general.space, model.space)]
            if smaller := self.best.get((k - 1, model.structure)):
                grown = self.arena.grown(model.constrain(smaller.table.copy()), self._count(3), rng)
                tables += list(grown)
            elif k > 1:
                tables += [self.arena.start(model, k, rng, care=0) for _ in range(self._count(2))]
            return tables

        return starts

    def _from_beside(self, k: int, model: GaussianModel, rng: np.random.Generator) -> list[Array]:
        """The fits of the structures that differ least from this one."""
        others = self._neighbours[model.structure]
        return [
            restated(self.best[k, other].table, self.models[other].space, model.space)
            for other in others[: self._count(3)]
        ]

    def _from_above(self, k: int, model: GaussianModel, rng: np.random.Generator) -> list[Array]:
        own, tables = self.best[k, model.structure], []
        if larger := self.best.get((k + 1, model.structure)):
            tables += list(self.arena.shrunk(model.constrain(larger.table.copy()), self._count(2)))
        # With few other cells to learn from, a cell needs moves of its own.
        lonely = 0 if self._has_smaller(k) else 4
        wanted = min(2 * model.space.d, 12) / len(self.models) - 1 + lonely
        if (count := round(self.effort * wanted)) > 0:
            tables += list(self.arena.moved(model.constrain(own.table.copy()), count, rng))
        return tables

    def _as_it_is(self, k: int, model: GaussianModel, rng: np.random.Generator) -> list[Array]:
        return [self.best[k, model.structure].table]

    def _if_degenerate(self, k: int, model: GaussianModel, rng: np.random.Generator) -> list[Array]:
        """Splits lead to collapse more often than fresh starts do."""
        hopeless = self.arena.source.shape[0] < 3 * k * model.least_rows
        count = 0 if self.best[k, model.structure].sound or hopeless else self._count(2)
        return [self.arena.start(model, k, rng, care=0) for _ in range(count)]
