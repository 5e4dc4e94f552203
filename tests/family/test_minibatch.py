"""`MiniBatchKMeans`, against scikit-learn's."""

import pickle

import numpy as np
import pytest
import scipy.sparse
from core.catalogue import blobs, overlapping
from core.test_scikit_learn import assert_same_interface
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import cluster

from mixtura import KMeans, MiniBatchKMeans

every_form = pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])


@every_form
def test_partial_fit_matches_scikit_learn(form):
    X, weights = overlapping(), np.random.default_rng(0).uniform(0, 3, 600)
    options = {"init": X[:4], "n_init": 1, "reassignment_ratio": 0}
    ours, theirs = MiniBatchKMeans(4, **options), cluster.MiniBatchKMeans(4, **options)
    for rows in np.split(np.arange(600), [50, 51, 53, 300]):
        ours = pickle.loads(pickle.dumps(ours))
        for model in (ours, theirs):
            model.partial_fit(form(X[rows]), sample_weight=weights[rows])
        assert_same_interface(ours, theirs, form(X), ["predict", "transform", "score"])


@every_form
@pytest.mark.parametrize("options", [{}, {"tol": 1e-4}, {"compute_labels": False}], ids=str)
def test_it_comes_close_to_k_means_and_keeps_a_rare_group(form, options):
    X, groups = blobs([[0, 0], [20, 0], [0, 20], [900, 900]], [20_000, 15_000, 10_000, 10])
    model = MiniBatchKMeans(4, random_state=0, **options)
    assert_array_equal(model.fit_predict(form(X)), groups)
    assert -model.score(X) < 1.01 * KMeans(4, random_state=0).fit(X).inertia_
    assert model.inertia_ == pytest.approx(-model.score(X), 0.05)
    assert 0 < model.n_iter_ < 20


def test_rows_are_drawn_by_weight():
    X = np.repeat([[0.0], [1.0], [1e6]], 1000, axis=0)
    model = MiniBatchKMeans(1, random_state=0).fit(X, sample_weight=np.repeat([1, 3, 0], 1000))
    assert_allclose(model.cluster_centers_, 0.75, atol=0.02)


@pytest.mark.parametrize(("ratio", "moves"), [("auto", True), (0.01, True), (0, False)])
def test_a_centre_without_rows_moves(ratio, moves):
    model = MiniBatchKMeans(2, init=[[0] * 3, [99] * 3], reassignment_ratio=ratio, random_state=0)
    assert (model.fit(overlapping()).cluster_centers_[1, 0] < 99) == moves


def test_the_last_step_is_the_fit():
    X = overlapping()
    model = MiniBatchKMeans(3, init="first", batch_size=50, max_iter=2, random_state=0)
    *_, last = model.steps(X)
    assert_array_equal(last.means, model.fit(X).cluster_centers_)
    assert_array_equal(last.labels, model.labels_)
    assert last.iteration - 1 == model.n_steps_ <= 24


@every_form
@pytest.mark.parametrize("seed", range(5))
def test_an_empty_centre_goes_to_a_group_that_has_none(form, seed):
    X, groups = blobs([[0, 0], [12, 0], [0, 12]], 200, seed)
    model = MiniBatchKMeans(3, init=[[0, 0], [6, 6], [1e3, 1e3]], random_state=seed).fit(form(X))
    assert model.inertia_ < 1.02 * sum(X[groups == j].var(axis=0).sum() * 200 for j in range(3))
