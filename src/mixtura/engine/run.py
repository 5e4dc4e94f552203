"""One run of a model over a source: its passes, and the row state that they share."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from mixtura.arrays import Array
from mixtura.models.base import Model, State
from mixtura.sources.base import Source


class Run:
    def __init__(self, model: Model, source: Source, k: int) -> None:
        self.model, self.source, self.cost = model, source, model.cost(k)
        self.row_state = model.row_state(source.shape[0], k) if source.keeps_row_state else ()
        self._last: State | None = None  # the pass that the row state comes from
        self._repairs = 0

    def evaluate(self, parameters: Any) -> State:
        """One pass: the E-step on `parameters`, and the M-step from it."""
        model = self.model
        prepared = model.prepare(parameters, self._last)
        summarize = functools.partial(model.summarize, prepared)
        state = model.update(
            prepared, self.source.map_reduce(summarize, self.cost, *self.row_state)
        )
        if state.failed and (mended := model.repair(state, self._reach, self._repairs)) is not None:
            self._repairs += 1
            state = state._replace(successor=mended, repaired=True)
        if self.row_state:
            self._last = state
        return state

    def advance(self, state: State) -> State:
        """Move to the next parameters."""
        return self.evaluate(state.successor)

    def labels(self, state: State) -> Array:
        if state is self._last:
            return self.row_state[0].copy()
        return self.source.collect(
            functools.partial(self.model.label, state.prepared), self.cost, np.int32
        )

    def _reach(self, function: Callable[..., Any]) -> Iterator[Any]:
        return self.source.map(function, self.cost, *self.row_state)
