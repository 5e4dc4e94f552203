"""The loop of every model: assign the rows (E), re-estimate the clusters (M), repeat."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias

from mixtura.models.base import State

from .progress import Progress
from .progress import Stop as Stop
from .run import Run
from .step import Step

Observer: TypeAlias = Callable[[Step], object]


def iterate(run: Run, start: Any, stop: Stop, max_iter: int) -> Iterator[Step]:
    """Yield the start, then E and M steps in turn. The last is an E-step on the final parameters.

    One pass over the data does an E-step and gathers the statistics of the next M-step.
    """
    at = run.progress = Progress(stop, max_iter, run.evaluate(start))
    yield Step("start", 0, run, at.state)
    while True:
        yield Step("expectation", at.iteration, run, at.state, converged=at.converged)
        if at.finished:
            return
        state = run.advance(at.state)
        yield Step("maximization", at.iteration, run, state, at.state)
        at.move_to(state)


class Outcome(NamedTuple):
    run: Run
    state: State
    n_iter: int  # M-steps
    converged: bool
    objectives: list[float]  # of each E-step


def finish(steps: Iterator[Step], observer: Observer | None = None) -> Outcome:
    """Run a loop to its end."""
    for step in steps:
        if observer:
            observer(step)
    objectives = step.run.progress.objectives
    return Outcome(step.run, step.state, step.iteration - 1, step.converged, objectives)
