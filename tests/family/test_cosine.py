"""Cosine k-means, against plain NumPy."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from core.catalogue import blobs, overlapping
from numpy.testing import assert_allclose, assert_array_equal

from mixtura import KMeans

every_form = pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])


def unit(X):
    return X / np.linalg.norm(X, axis=1, keepdims=True)


@every_form
@pytest.mark.parametrize(("n", "d", "k"), [(600, 3, 4), (3000, 96, 96)])
def test_each_step_equals_the_naive_one(form, n, d, k):
    rng, X = np.random.default_rng(0), overlapping(n, d) + 0.5
    weights, rows, centres = rng.uniform(0, 3, n), unit(X), unit(X[:k])
    X = X * 10 ** rng.uniform(-100, 100, (n, 1))
    model = KMeans(k, init="first", metric="cosine", max_iter=6, tol=0)
    for step in model.steps(form(X), weights):
        if step.phase == "maximization":
            centres = unit(np.eye(k)[step.labels].T * weights @ rows)
        else:
            assert_array_equal(step.labels, (rows @ centres.T).argmax(axis=1))
        assert_allclose(step.means, centres, atol=1e-12)
        distances = 1 - (rows * centres[step.labels]).sum(axis=1)
        assert step.objective == pytest.approx(weights @ distances)
    model.fit(form(X), sample_weight=weights)
    assert model.inertia_ == pytest.approx(step.objective)
    assert model.inertia_ == pytest.approx(-model.score(form(X), sample_weight=weights))
    assert model.total_ss_ == pytest.approx(weights.sum() - np.linalg.norm(weights @ rows))
    assert_allclose(model.transform(form(X)), 1 - rows @ centres.T, atol=1e-12)


@every_form
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_the_search_finds_directions_and_zero_rows_have_no_say(screened, form, dtype):
    X, groups = blobs(30 * np.eye(12), 1000 - 40 * np.arange(12))
    X = (X * np.random.default_rng(0).lognormal(0, 3, (len(X), 1))).astype(dtype)
    X[::50], groups[::50] = 0, 0
    before = X.copy()
    model = KMeans(12, metric="cosine", random_state=0).fit(rows := form(X))
    assert_array_equal(model.labels_, groups)
    assert_array_equal(model.predict(rows), groups)
    assert model.cluster_sizes_.sum() == X.any(axis=1).sum()
    assert (model.transform(rows)[::50] == 1).all()
    assert_array_equal(scipy.sparse.csr_array(rows).toarray(), before)


@pytest.mark.filterwarnings("ignore:Number of distinct clusters")
@pytest.mark.parametrize("X", [[[1], [-2], [3], [0]], [[1, 0], [-1, 0]], [[0, 0], [1, 1], [2, 2]]])
@pytest.mark.parametrize("k", [1, 2])
@pytest.mark.parametrize("init", ["first", "k-means++"])
def test_centres_have_unit_length_where_means_have_none(X, k, init):
    model = KMeans(k, metric="cosine", init=init, random_state=0).fit(X)
    assert_allclose(np.linalg.norm(model.cluster_centers_, axis=1), 1)
    assert model.converged_


def test_sparse_rows_stay_sparse():
    X = scipy.sparse.random_array((5000, 20_000), density=5e-4, format="csr", rng=0)
    model = KMeans(3, metric="cosine", random_state=0).fit(X)
    tracemalloc.start()
    model.fit_transform(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5000 * 20_000


@pytest.mark.parametrize(
    ("X", "message"), [([[0, 0]], "Every row is zero"), ([[np.nan, 1]], "NaN")]
)
def test_rows_with_no_direction_are_refused(X, message):
    with pytest.raises(ValueError, match=message):
        KMeans(1, metric="cosine").fit(X)
