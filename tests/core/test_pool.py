"""The thread pool."""

import os
import threading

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
