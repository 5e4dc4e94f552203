import contextlib
import math
import multiprocessing
import os
import signal

import numpy as np
import pytest
import scipy.sparse
from core.catalogue import blobs, overlapping
from numpy.testing import assert_array_equal
from sklearn.base import clone

import mixtura as mx
from mixtura import GaussianMixture, KMeans
from mixtura.engine.run import Run

pytestmark = pytest.mark.filterwarnings("ignore:.*(did not converge|degenerate|fork)")

X = overlapping(3000, k=4, seed=1)
ASTRAY = np.vstack([X[:3], [[90, 90, 90]]])  # the last cluster starts empty, and is repaired
ESTIMATORS = [
    KMeans(6, init="first"),
    KMeans(4, init=ASTRAY, tol=1e-6),
    KMeans(5, init="random", n_init=3, search=0, random_state=0),
    GaussianMixture(4, init_params="first"),
    GaussianMixture(4, init_params="first", covariance_type="VVE", algorithm="em", max_iter=40),
    GaussianMixture(4, means_init=ASTRAY, tol=1e-4),
    GaussianMixture(4, n_init=2, noise=True, init_params="random_from_data", random_state=0),
]


class Killed(BaseException):
    pass


@pytest.fixture(autouse=True)
def passes(monkeypatch):
    """The passes so far. Every step is saved, and `passes.then` may interrupt."""

    class Passes(list):
        then = staticmethod(lambda: None)

    def advance(self, state, original):
        done.append(state)
        done.then()
        return original(self, state)

    done = Passes()
    for kind in (Run, *Run.__subclasses__()):
        patched = lambda self, state, original=kind.advance: advance(self, state, original)  # noqa: E731
        if "advance" in vars(kind):
            monkeypatch.setattr(kind, "advance", patched)
    monkeypatch.setattr("mixtura.checkpoint._WORK_PER_SAVE", 0)
    return done


def assert_same_bits(fitted, expected):
    for name, value in vars(expected).items():
        if name.endswith("_"):
            assert_array_equal(getattr(fitted, name), value, err_msg=name)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda it: type(it).__name__)
def test_a_fit_that_is_interrupted_again_and_again_has_the_same_bits(estimator, passes, tmp_path):
    expected = clone(estimator).fit(X, checkpoint=tmp_path / "whole")
    n_steps, plain = len(passes), clone(estimator).fit(X)

    def interrupt():
        if len(passes) > stride:
            raise Killed

    passes.then, stride, fitted = interrupt, 1 + n_steps // 30, None
    for _ in range(math.ceil(n_steps / stride)):
        assert fitted is None
        passes.clear()
        with contextlib.suppress(Killed):
            fitted = clone(estimator).fit(X, checkpoint=tmp_path / "broken")
    assert n_steps > 3
    assert_same_bits(fitted, expected)
    assert_array_equal(fitted.labels_, plain.labels_)


def test_sigkill(passes, tmp_path):
    estimator, path = GaussianMixture(4, init_params="first"), tmp_path / "fit.checkpoint"
    expected = clone(estimator).fit(X, checkpoint=tmp_path / "whole")

    def fit_and_die():
        passes.clear()
        passes.then = lambda: len(passes) == 12 and os.kill(os.getpid(), signal.SIGKILL)
        estimator.fit(X, checkpoint=path)

    child = multiprocessing.get_context("fork").Process(target=fit_and_die)
    child.start()
    child.join()
    assert child.exitcode == -signal.SIGKILL
    passes.clear()
    assert_same_bits(estimator.fit(X, checkpoint=path), expected)
    assert len(passes) == expected.n_iter_ - 11


def test_the_same_rows_resume_however_they_are_stored(passes, tmp_path, small_parts):
    np.save(tmp_path / "rows.npy", X)
    expected = KMeans(6, init="first").fit(X, checkpoint=tmp_path / "fit")
    passes.clear()
    fitted = KMeans(6, init="first", n_jobs=1).fit(
        tmp_path / "rows.npy", checkpoint=tmp_path / "fit"
    )
    assert not passes
    assert_array_equal(fitted.cluster_centers_, expected.cluster_centers_)


@pytest.mark.parametrize("kind", [np.asarray, np.float32, scipy.sparse.csr_array])
def test_other_data_is_refused(kind, tmp_path):
    path, nudged = tmp_path / "fit", X.copy()
    nudged[1717, 1] += 1e-5
    KMeans(3, random_state=0).fit(kind(X), checkpoint=path)
    saved = path.read_bytes()
    for rows, weights in [(it, None) for it in (nudged, -X, X[::-1], X[:, ::-1], X[1:])] + [(X, 2)]:
        with pytest.raises(ValueError, match="fit is from a fit with other data"):
            KMeans(3, random_state=0).fit(kind(rows), sample_weight=weights, checkpoint=path)
    assert path.read_bytes() == saved


def test_other_settings_are_refused(tmp_path):
    path, first = tmp_path / "fit", GaussianMixture(3, means_init=X[:3], max_iter=2)
    first.fit(X, checkpoint=path)
    for name, value in [("tol", 0.1), ("covariance_type", "VEV"), ("means_init", X[:3] + 1e-12)]:
        with pytest.raises(ValueError, match=f"other settings .{name}"):
            clone(first).set_params(**{name: value}).fit(X, checkpoint=path)
    with pytest.raises(ValueError, match="other settings"):
        KMeans(3).fit(X, checkpoint=path)


def test_another_file_is_refused_and_kept(tmp_path):
    path = tmp_path / "fit"
    KMeans(3, random_state=0).fit(X, checkpoint=path)
    for content in (path.read_bytes()[:-30], b"my notes"):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="fit is not a checkpoint"):
            KMeans(3, random_state=0).fit(X, checkpoint=path)
        assert path.read_bytes() == content


def test_a_full_disk_is_named_and_leaves_nothing(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"fit\.npz .No space"):
        KMeans(3).fit(X, checkpoint=tmp_path / "fit.npz")
    assert not list(tmp_path.iterdir())


def test_select(tmp_path):
    rows, options = blobs(6 * np.eye(3), 100)[0], {"checkpoint": tmp_path / "fit"}
    first, again = (mx.select(rows, range(2, 5), covariance_types="EII", **options) for _ in "12")
    assert_same_bits(again.best, first.best)
    with pytest.raises(ValueError, match=r"other settings \(k\)"):
        mx.select(rows, range(2, 6), covariance_types="EII", **options)
