"""How far a run has come: all that its next steps depend on, apart from the rows."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from mixtura.models.base import State

if TYPE_CHECKING:
    from .run import Run

#: Says from the last two states whether a run has converged. It may remember earlier ones, in
#: attributes that are numbers.
Stop: TypeAlias = Callable[[State, State], bool]


class Progress:
    def __init__(self, stop: Stop, max_iter: int, state: State) -> None:
        self.stop, self.max_iter, self.state = stop, max_iter, state
        self.iteration, self.converged = 1, False
        self.objectives = [state.objective]  # of each E-step

    @property
    def finished(self) -> bool:
        return self.converged or self.iteration > self.max_iter

    def move_to(self, state: State) -> None:
        repaired = state.repaired or self.state.repaired
        self.converged = bool(self.stop(self.state, state)) and not repaired
        self.state, self.iteration = state, self.iteration + 1
        self.objectives.append(state.objective)

    def remembered(self, run: "Run") -> dict[str, Any]:
        """Arrays and numbers, in tuples and dictionaries."""
        state = self.state
        return {
            "iteration": self.iteration,
            "converged": self.converged,
            "objectives": np.array(self.objectives),
            "parameters": state.parameters,
            "outcome": {name: getattr(state, name) for name in ("successor", "repaired", "leap")},
            "stop": {name: it for name, it in vars(self.stop).items() if isinstance(it, float)},
            "run": {name: getattr(run, name) for name in run.remembers},
        }

    def resume(self, run: "Run", memory: dict[str, Any]) -> None:
        """Go on from what `remembered` gave. One pass finds the statistics again."""
        self.state = run.evaluate(memory["parameters"], repair=False)._replace(**memory["outcome"])
        self.iteration, self.converged = memory["iteration"], memory["converged"]
        self.objectives = memory["objectives"].tolist()
        vars(self.stop).update(memory["stop"])
        vars(run).update(memory["run"])
