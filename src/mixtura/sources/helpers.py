"""The pool's threads, which take up and hand back a job within microseconds."""

import atexit
import contextlib
import ctypes
import os
import sys
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import NamedTuple

import numpy as np

from mixtura.kernels.waiting import await_count

#: Microseconds for which a thread stays awake for another: enough for most M-steps.
PATIENCE = 1000.0

#: Microseconds that a caller takes to reach its first kernel, and so to give up the GIL.
HEAD_START = 12.0

_sched_getcpu = sys.platform == "linux" and getattr(ctypes.PyDLL(None), "sched_getcpu", None)


class Place(NamedTuple):
    """Where a thread is, and where it may be."""

    core: int
    allowed: set[int]


def own_place() -> Place | None:
    """None where the system does not say. A helper may be wherever its caller may."""
    if not _sched_getcpu:
        return None
    caller = getattr(threading.current_thread(), "caller", None)
    return Place(
        _sched_getcpu(), caller.allowed if isinstance(caller, Place) else os.sched_getaffinity(0)
    )


class Helper(threading.Thread):
    """A thread that runs the jobs it is handed, in turn. A job must not raise."""

    def __init__(self) -> None:
        super().__init__(name="mixtura", daemon=True)
        self.caller: Place | None = None
        self._jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._handed, self._done, self._waits = np.zeros((3, 16), np.int64)  # a cache line each
        self.ends_soon()  # compiles here, since a fork while the thread compiles would deadlock
        self.start()
        atexit.register(self._retire)  # a kernel must not outlive the interpreter

    def hand(self, job: Callable[[], None], caller: Place | None) -> None:
        """It keeps off the caller's core.

        Linux in a virtual machine takes a sleeping core for a busy one. It would wake the thread
        beside the caller, and leave both there for milliseconds.
        """
        if caller and caller != self.caller:
            self.caller, (core, allowed) = caller, caller
            with contextlib.suppress(OSError):  # only a hint, which a sandbox may refuse
                os.sched_setaffinity(self.native_id or 0, allowed - {core} or allowed)
        self._jobs.put(job)
        self._handed[0] += 1

    def ends_soon(self) -> bool:
        """Wait a moment for its jobs to end."""
        return await_count(self._waits, self._done, self._handed[0], PATIENCE, 0.0)[0]

    def run(self) -> None:
        for job in iter(self._jobs.get, None):
            job()
            del job  # it holds the user's rows
            if self._jobs.empty():  # Ctrl-C may have come between a job and its count
                self._done[0] = self._handed[0] - 1
            await_count(self._done, self._handed, self._done[0] + 2, PATIENCE, HEAD_START)

    def _retire(self) -> None:
        self._jobs.put(None)
        self.join()


#: The helpers that no caller has hired.
idle: list[Helper] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=idle.clear)  # a child inherits no threads


def hire() -> Helper:
    try:
        return idle.pop()
    except IndexError:
        return Helper()
