"""Threads. Kernels release the GIL, so Python threads run them in parallel."""

import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from queue import SimpleQueue
from typing import Any, TypeVar

from .helpers import Helper, hire, idle, own_place

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count(n_jobs: int | None) -> int:
    """None is every core that CPU affinity and `OMP_NUM_THREADS` allow; -1 too, -2 one fewer."""
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    if n_jobs == 0:
        raise ValueError("n_jobs is 0. Give a number of threads, or None for all the cores.")
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if limit.isdecimal() and int(limit):
        cores = min(cores, int(limit))
    return max(cores + 1 + (n_jobs or -1), 1)


def ordered_map(
    function: Callable[[Item], Result], items: Sequence[Item], n_threads: int
) -> Iterator[Result]:
    """Yield `function(item)` in order. The calling thread works too, so calls may nest."""
    if n_threads == 1 or len(items) <= 1:
        yield from map(function, items)
        return
    turns, stopped = itertools.count(), False
    finished: SimpleQueue[tuple[int, Any, BaseException | None]] = SimpleQueue()

    def help_out() -> None:
        while not stopped and (turn := next(turns)) < len(items):
            try:
                finished.put((turn, function(items[turn]), None))
            except BaseException as error:
                finished.put((turn, None, error))

    helpers: list[Helper] = []
    ready: dict[int, Result] = {}
    try:
        place = own_place()
        for _ in range(min(n_threads, len(items)) - 1):
            helpers.append(hire())
            helpers[-1].hand(help_out, place)
        for position in range(len(items)):
            while position not in ready:
                if finished.empty() and (turn := next(turns)) < len(items):
                    ready[turn] = function(items[turn])
                    continue
                if finished.empty():
                    all(helper.ends_soon() for helper in helpers)
                turn, ready_result, error = finished.get()
                if error is not None:
                    raise error
                ready[turn] = ready_result
            yield ready.pop(position)
    finally:
        stopped = True
        idle.extend(helpers)
