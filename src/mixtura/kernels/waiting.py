"""Short waits between threads, spent awake and without the GIL. Waking a thread takes longer."""

import math
import sys

from numba import types

from mixtura.arrays import Array

from .jit import kernel
from .vector import peek

#: Square roots in a microsecond, each waiting for the last. They leave the core's other units free.
ROOTS = 200

_give_way = types.ExternalFunction(
    "SwitchToThread" if sys.platform == "win32" else "sched_yield", types.intc()
)


@kernel
def await_count(
    signal: Array, watched: Array, goal: int, patience: float, delay: float
) -> tuple[bool, float]:
    """Add 1 to `signal[0]`, and wait for `watched[0]` to reach `goal`. Say whether it did.

    Give up after `patience` microseconds, or else stay for `delay` more. The second result only
    keeps the compiler from removing the wait.
    """
    signal[0] += 1
    root, left, reached = patience, int(ROOTS * patience), False
    while left > 0:
        root, left = math.sqrt(root) + 1, left - 1
        if not reached and peek(watched) >= goal:
            left, reached = int(ROOTS * delay), True
        elif not reached and left % 1024 == 0:  # to a thread with work, if they share a core
            _give_way()
    return reached, root
