"""A run of EM that leaps ahead where that is no worse. `kernels.acceleration` says where to."""

import numpy as np

from mixtura.kernels.acceleration import DEPTH, LENGTH, RADIUS, RETREAT, Memory, propose
from mixtura.models.base import State
from mixtura.models.gaussian import GaussianModel
from mixtura.models.parameters import width_of
from mixtura.sources.base import Source

from .run import Run

#: The values that the memory of past steps may hold.
MEMORY_VALUES = 2**23


def new_memory(size: int) -> Memory:
    """For tables of `size` values."""
    depth = min(DEPTH, max(MEMORY_VALUES // (3 * size) - 2, 2))
    return Memory(np.empty((depth + 2, 3, size)), np.zeros(4))


class AcceleratedRun(Run):
    model: GaussianModel
    remembers = (*Run.remembers, "memory")

    def __init__(self, model: GaussianModel, source: Source, k: int) -> None:
        super().__init__(model, source, k)
        self.memory = new_memory(k * width_of(model.space))

    def advance(self, state: State) -> State:
        here, successor, notes = state.parameters, state.successor, self.memory.state
        table = np.empty_like(here.table)
        if state.repaired:
            notes[:] = 0
        elif propose(self.memory, here.table, here.factors, successor.table, here.space, table):
            trial = self.evaluate(self.model.constrain(table, successor.axes), repair=False)
            rounding = np.finfo(self.source.dtype).eps * (1 + abs(state.objective))
            if trial.objective >= state.objective - rounding and trial.failed <= state.failed:
                return trial._replace(leap=float(notes[LENGTH]))
            notes[RADIUS] = notes[LENGTH] * RETREAT
            return self.evaluate(successor)._replace(leap=float(notes[LENGTH]))
        return self.evaluate(successor)
