"""Fits inside a real program: its arrays, threads, forks, signals and memory."""

import multiprocessing
import signal
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse
from core.catalogue import blobs, both_estimators, overlapping
from numpy.testing import assert_array_equal

from mixtura import GaussianMixture, KMeans
from mixtura.models import screens

pytestmark = pytest.mark.filterwarnings("ignore:.*did not converge")


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


def unaligned(X):
    return np.frombuffer(b"\0" + X.tobytes(), X.dtype, offset=1).reshape(X.shape)


LAYOUTS = {
    "plain": np.array,
    "read-only": read_only,
    "unaligned": unaligned,
    "fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=-1)[..., ::2],
    "reversed": lambda X: X[::-1].copy()[::-1],
    "integer": lambda X: X.astype(np.int64),
    "small integer": lambda X: X.astype(np.uint8),
    "half": lambda X: X.astype(np.float16),
    "big-endian": lambda X: X.astype(">f8"),
    "object": lambda X: X.astype(object),
    "list": np.ndarray.tolist,
}


@both_estimators
@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_gives_the_same_fit_and_is_left_unchanged(Estimator, layout):
    X = np.round(10 * overlapping() + 100)
    counts = np.arange(len(X)) % 3 + 1.0
    rows, weights = LAYOUTS[layout](X), LAYOUTS[layout](counts)
    plain = Estimator(3, random_state=0).fit(X, sample_weight=counts)
    fitted = Estimator(3, random_state=0).fit(rows, sample_weight=weights)
    assert fitted.score(rows) == plain.score(X)
    assert_array_equal(fitted.predict(rows), plain.labels_)
    assert_array_equal(rows, X)
    assert_array_equal(weights, counts)


@pytest.mark.parametrize(("Estimator", "name"), [(KMeans, "init"), (GaussianMixture, "means_init")])
def test_the_users_start_is_left_unchanged(Estimator, name):
    start = np.zeros((3, 3))
    Estimator(3, **{name: start}).fit(overlapping())
    assert not start.any()


def threaded_score(Estimator, seed=0):
    X, _ = blobs(5 * np.eye(4), 30_000, seed)
    return Estimator(4, n_jobs=3, max_iter=5, random_state=0).fit(X).score(X)


@both_estimators
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_fit(Estimator):
    expected = threaded_score(Estimator)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(threaded_score, [Estimator]).get(timeout=300) == expected


@both_estimators
def test_four_threads_can_fit_at_once(Estimator):
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(threaded_score, [Estimator] * 4, range(4)))
    assert together == [threaded_score(Estimator, seed) for seed in range(4)]


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_a_fit_that_would_go_on(n_jobs):
    X = overlapping(120_000)
    model = GaussianMixture(3, tol=0, max_iter=2, init_params="first", n_jobs=n_jobs)
    expected = model.fit(X).means_
    # A test runner started in the background ignores the signal.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.2, signal.raise_signal, [signal.SIGINT])
    try:
        timer.start()
        with pytest.raises(KeyboardInterrupt):
            model.set_params(max_iter=50_000).fit(X)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, handler)
    assert model.n_iter_ == 2
    assert_array_equal(model.set_params(max_iter=2).fit(X).means_, expected)


def peak_bytes(work):
    work()  # compiling allocates too
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@both_estimators
def test_memory_does_not_grow_with_rows_times_clusters(Estimator):
    n, k = 200_000, 200
    X = np.random.default_rng(0).random((n, 2))
    model = Estimator(k, max_iter=2, search=0, random_state=0, n_jobs=2)
    assert peak_bytes(lambda: (model.fit(X).predict(X), model.score(X))) < n * k / 2


@pytest.mark.parametrize("init", ["k-means++", "random", "random-partition"])
def test_sparse_rows_are_never_made_dense(init):
    n, d = 20_000, 5_000
    X = scipy.sparse.random_array((n, d), density=1e-3, format="csr", rng=0)
    model = KMeans(4, init=init, n_init=1, max_iter=3, random_state=0, n_jobs=2)
    assert peak_bytes(lambda: (model.fit_transform(X), model.score(X))) < n * d / 4


@pytest.mark.parametrize("options", [{"n_init": 3, "search": 0}, {"search": 0.02}], ids=str)
def test_restarts_and_searches_share_one_allowance(monkeypatch, options):
    monkeypatch.setattr(screens, "ALLOWANCE", 27e6)
    rng = np.random.default_rng(0)
    X = rng.random((10_000, 4)) @ rng.normal(size=(4, 128))
    model = KMeans(1024, init="random", max_iter=20, tol=0, random_state=0, **options)
    assert peak_bytes(lambda: model.fit(X)) < X.nbytes / 2 + 30e6
