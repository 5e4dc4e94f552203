"""The pool's threads, which take up and hand back a job within microseconds."""

import atexit
import contextlib
import ctypes
import os
import sys
import threading
from collections.abc import Callable
from queue import SimpleQueue

import numpy as np

from mixtura.kernels.waiting import await_count

#: Microseconds for which a thread stays awake for another: enough for most M-steps.
PATIENCE = 1000.0

#: Microseconds that a caller takes to reach its first kernel, and so to give up the GIL.
HEAD_START = 12.0


class Helper:
    """A thread that runs the jobs it is handed, in turn. A job must not raise."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._handed, self._done, self._waits = np.zeros((3, 16), np.int64)  # a cache line each
        self._avoids = -1
        self.ends_soon()  # compiles here, since a fork while the thread compiles would deadlock
        self._thread = threading.Thread(target=self._serve, name="mixtura", daemon=True)
        self._thread.start()
        atexit.register(self._retire)  # a kernel must not outlive the interpreter

    def hand(self, job: Callable[[], None]) -> None:
        if _current_core and (core := _current_core()) != self._avoids:
            self._avoid(core)
        self._jobs.put(job)
        self._handed[0] += 1

    def ends_soon(self) -> bool:
        """Wait a moment for its jobs to end."""
        return await_count(self._waits, self._done, self._handed[0], PATIENCE, 0.0)[0]

    def _avoid(self, core: int) -> None:
        """Keep off the caller's core.

        Linux in a virtual machine takes a sleeping core for a busy one. It would wake the thread
        beside the caller, and leave both there for milliseconds.
        """
        self._avoids, cores = core, os.sched_getaffinity(os.getpid())
        with contextlib.suppress(OSError):  # only a hint, which a sandbox may refuse
            os.sched_setaffinity(self._thread.native_id or 0, cores - {core} or cores)

    def _serve(self) -> None:
        for job in iter(self._jobs.get, None):
            job()
            del job  # it holds the user's rows
            await_count(self._done, self._handed, self._done[0] + 2, PATIENCE, HEAD_START)

    def _retire(self) -> None:
        self._jobs.put(None)
        self._thread.join()


_current_core = ctypes.PyDLL(None).sched_getcpu if sys.platform == "linux" else None

#: The helpers that no caller has hired.
idle: list[Helper] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=idle.clear)  # a child inherits no threads


def hire() -> Helper:
    try:
        return idle.pop()
    except IndexError:
        return Helper()
