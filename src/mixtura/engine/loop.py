"""The loop of every model: assign the rows (E), re-estimate the clusters (M), repeat."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias

from mixtura.models.base import State

from .run import Run
from .step import Step

#: Says from the last two states whether a run has converged. It may remember earlier ones.
Stop: TypeAlias = Callable[[State, State], bool]
Observer: TypeAlias = Callable[[Step], object]


def iterate(run: Run, start: Any, stop: Stop, max_iter: int) -> Iterator[Step]:
    """Yield the start, then E and M steps in turn. The last is an E-step on the final parameters.

    One pass over the data does an E-step and gathers the statistics of the next M-step.
    """
    state, converged = run.evaluate(start), False
    yield Step("start", 0, run, state)
    for iteration in itertools.count(1):
        yield Step("expectation", iteration, run, state, converged=converged)
        if converged or iteration > max_iter:
            return
        previous, state = state, run.advance(state)
        yield Step("maximization", iteration, run, state, previous)
        converged = stop(previous, state) and not (state.repaired or previous.repaired)


class Outcome(NamedTuple):
    run: Run
    state: State
    n_iter: int  # M-steps
    converged: bool
    objectives: list[float]  # of each E-step


def finish(steps: Iterator[Step], observer: Observer | None = None) -> Outcome:
    """Run a loop to its end."""
    objectives = []
    for step in steps:
        if observer:
            observer(step)
        if step.phase == "expectation":
            objectives.append(step.objective)
    return Outcome(step.run, step.state, step.iteration - 1, step.converged, objectives)
