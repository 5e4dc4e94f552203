"""One run of a model over a source: its passes, and the row state that they share."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from mixtura.arrays import Array
from mixtura.models.base import Model, State
from mixtura.sources.base import Source

from .progress import Progress


class Run:
    #: Set by the loop.
    progress: Progress

    #: The attributes that later passes depend on, which a checkpoint must keep.
    remembers: tuple[str, ...] = ("_repairs",)

    def __init__(self, model: Model, source: Source, k: int) -> None:
        self.model, self.source, self.cost = model, source, model.cost(k)
        self.row_state = model.row_state(source.shape[0], k) if source.keeps_row_state else ()
        self.last: State | None = None  # the pass that the row state comes from
        self._repairs = 0

    def evaluate(self, parameters: Any, repair: bool = True) -> State:
        """One pass: the E-step on `parameters`, and the M-step from it."""
        model = self.model
        prepared = model.prepare(parameters, self.last)
        summarize = functools.partial(model.summarize, prepared)
        statistics = self.source.map_reduce(summarize, self.cost, *self.row_state)
        state = model.update(prepared, statistics)
        if repair and state.failed and (mended := model.repair(state, self._reach, self._repairs)):
            self._repairs += 1
            state = state._replace(successor=mended, repaired=True)
        if self.row_state:
            self.last = state
        return state

    def advance(self, state: State) -> State:
        """Move to the next parameters."""
        return self.evaluate(state.successor)

    def forget_rows(self) -> None:
        """Do without row state, so that a pass depends on its parameters alone, to the last bit."""
        self.row_state, self.last = (), None

    def labels(self, state: State, final: bool = False) -> Array:
        """`final` says that no pass will follow, so that they need not be copied."""
        if self.last and state.prepared is self.last.prepared:
            return self.row_state[0] if final else self.row_state[0].copy()
        fill = functools.partial(self.model.label, state.prepared)
        return self.source.collect(fill, self.cost, np.int32)

    def _reach(self, function: Callable[..., Any]) -> Iterator[Any]:
        return self.source.map(function, self.cost, *self.row_state)
