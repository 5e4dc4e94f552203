"""The thread pool."""

import os
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from mixtura.sources.pool import ordered_map, thread_count


def test_results_keep_their_order_when_they_finish_in_reverse():
    finished = [threading.Event() for _ in range(5)]
    finished[4].set()

    def after_the_next(i):
        assert finished[i + 1].wait(timeout=60)
        finished[i].set()
        return i

    assert list(ordered_map(after_the_next, range(4), 4)) == [0, 1, 2, 3]


@pytest.mark.parametrize("n_threads", [1, 3])
def test_an_error_reaches_the_caller(n_threads):
    with pytest.raises(ZeroDivisionError):
        list(ordered_map(lambda i: 1 / (i - 7), range(50), n_threads))


def test_calls_may_nest():
    def inner(i):
        return sum(ordered_map(lambda j: i * j, range(10), 4))

    assert list(ordered_map(inner, range(20), 4)) == [45 * i for i in range(20)]


def test_threads_are_used_again():
    list(ordered_map(abs, range(9), 3))
    before = threading.active_count()
    for _ in range(50):
        list(ordered_map(abs, range(9), 3))
    assert threading.active_count() == before


def test_an_idle_helper_lets_go_of_the_rows():
    rows = np.ones(9)
    alive = weakref.ref(rows)
    assert sum(ordered_map(rows.item, range(9), 2)) == 9
    del rows
    for _ in range(6000):
        if alive() is not None:
            time.sleep(0.01)
    assert alive() is None


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="Linux only")
def test_a_helper_keeps_to_the_callers_cores_and_leaves_them_as_they_are():
    cores, both = os.sched_getaffinity(0), threading.Barrier(2)

    def own_cores(_):
        both.wait(timeout=60)
        return os.sched_getaffinity(0)

    fewer, more = sorted(ordered_map(own_cores, range(2), 2), key=len)
    assert more == cores == os.sched_getaffinity(0)
    assert fewer <= cores
    assert len(fewer) == max(len(cores) - 1, 1)


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="Linux only")
def test_a_helper_follows_a_caller_that_is_held_to_one_core():
    core, both = {min(os.sched_getaffinity(0))}, threading.Barrier(2)

    def own_cores(_):
        both.wait(timeout=60)
        return os.sched_getaffinity(0)

    def call():
        os.sched_setaffinity(0, core)
        return list(ordered_map(own_cores, range(2), 2))

    with ThreadPoolExecutor(1) as caller:
        assert caller.submit(call).result() == [core, core]


def test_one_thread_is_the_callers():
    assert set(ordered_map(lambda _: threading.get_ident(), range(9), 1)) == {threading.get_ident()}


@pytest.mark.parametrize(
    ("n_jobs", "limit", "expected"),
    [
        (None, "", 6),
        (None, "2", 2),
        (None, "3,1", 3),
        (None, "64", 6),
        (None, "many", 6),
        (-1, "", 6),
        (-2, "", 5),
        (-99, "", 1),
        (9, "2", 9),
    ],
)
def test_the_count_obeys_n_jobs_then_the_environment(monkeypatch, n_jobs, limit, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(6)), raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", limit)
    assert thread_count(n_jobs) == expected
