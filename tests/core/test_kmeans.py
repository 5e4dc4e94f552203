"""The starts, repairs and summaries of k-means."""

import naive
import numpy as np
import pytest
import scipy.sparse
from core.catalogue import blobs, overlapping
from numpy.testing import assert_allclose, assert_array_equal

from mixtura import KMeans, kmeans_plusplus

STARTS = ["k-means++", "random", "first", "random-partition"]
both_forms = pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])


def start_of(X, k, init, weights=None, seed=0):
    return next(KMeans(k, init=init, random_state=seed).steps(X, weights)).means


@both_forms
@pytest.mark.parametrize("init", STARTS)
def test_every_start_ends_at_a_fixed_point(init, form):
    X = overlapping()
    fitted = KMeans(4, init=init, tol=0, random_state=0).fit(form(X))
    assert fitted.converged_
    assert_allclose(fitted.cluster_centers_, naive.group_means(X, fitted.labels_, 4), atol=1e-12)
    assert_array_equal(
        fitted.labels_, naive.squared_distances(X, fitted.cluster_centers_).argmin(1)
    )


@both_forms
def test_first_starts_from_the_first_rows(form):
    X = overlapping()
    assert_array_equal(start_of(form(X), 4, "first"), X[:4])


@both_forms
@pytest.mark.parametrize("n", [30, 30_000])
@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_random_starts_are_distinct_rows_that_have_weight(init, n, form):
    X, weights = np.arange(n, dtype=float)[:, None], np.where(np.arange(n) % 3, 0, 3.0)
    starts = [start_of(form(X), 8, init, weights, seed).ravel() for seed in (0, 0, 1)]
    assert all(len(set(start)) == 8 and not (start % 3).any() for start in starts)
    assert set(starts[0]) == set(starts[1]) != set(starts[2])


def test_a_random_partition_starts_near_the_mean():
    X = overlapping(6000)
    assert_allclose(start_of(X, 4, "random-partition") - X.mean(axis=0), 0, atol=0.25)


def test_a_callable_start_is_given_what_scikit_learn_gives():
    def last_rows(rows, k, random_state):
        assert isinstance(random_state, np.random.RandomState)
        return rows[-k:]

    X = overlapping()
    assert_array_equal(start_of(X, 4, last_rows), X[-4:])


@both_forms
@pytest.mark.parametrize("size", [100, 40_000])
def test_plus_plus_finds_every_group_however_rare(size, form):
    X, groups = blobs([[0, 0], [200, 0], [0, 200], [3e4, 3e4]], [size, size, size, 2])
    for seed in range(5):
        centres, rows = kmeans_plusplus(form(X), 4, random_state=seed)
        assert_array_equal(centres, X[rows])
        assert sorted(groups[rows]) == [0, 1, 2, 3]


def test_plus_plus_draws_by_weighted_squared_distance():
    X, weights = np.array([[0.0], [1], [-2]]), np.array([1e9, 2, 1])
    options = {"sample_weight": weights, "n_local_trials": 1}
    seconds = [kmeans_plusplus(X, 2, random_state=seed, **options)[1][1] for seed in range(600)]
    assert_allclose(np.bincount(seconds) / 600, [0, 1 / 3, 2 / 3], atol=0.06)


def test_more_starts_find_a_lower_inertia():
    X, _ = blobs([[9 * i, 9 * j] for i in range(4) for j in range(4)], 20)
    one, many = (KMeans(16, init="random", n_init=n, search=0, random_state=0) for n in (1, 30))
    assert many.fit(X).inertia_ < one.fit(X).inertia_


@both_forms
@pytest.mark.parametrize("start", [np.zeros((6, 3)), 1e4 * np.arange(18.0).reshape(6, 3)])
def test_empty_clusters_are_given_rows(start, form):
    X, model = overlapping(), KMeans(6, init=start, tol=0)
    steps = list(model.steps(form(X)))
    objectives = [step.objective for step in steps]
    assert steps[2].repaired
    assert objectives == pytest.approx(sorted(objectives, reverse=True))
    model.fit(form(X))
    assert_allclose(model.cluster_centers_, naive.group_means(X, model.labels_, 6), atol=1e-9)


@pytest.mark.parametrize("init", STARTS)
def test_as_many_clusters_as_rows(init):
    fitted = KMeans(9, init=init, random_state=0).fit(overlapping(9))
    assert sorted(fitted.labels_) == list(range(9))
    assert fitted.inertia_ == pytest.approx(0, abs=1e-20)


@both_forms
@pytest.mark.parametrize("max_iter", [1, 300])
def test_sizes_and_sums_of_squares(max_iter, form):
    X = overlapping() + 1e4
    weights = np.random.default_rng(0).integers(3, size=len(X)) * 0.4
    fitted = KMeans(4, max_iter=max_iter, random_state=0).fit(form(X), sample_weight=weights)
    errors = naive.squared_distances(X, fitted.cluster_centers_).min(axis=1)
    total = weights @ naive.squared_distances(X, [np.average(X, 0, weights)])[:, 0]
    assert_array_equal(fitted.cluster_sizes_, np.bincount(fitted.labels_[weights > 0]))
    assert_allclose(fitted.within_ss_, np.bincount(fitted.labels_, weights * errors), rtol=1e-9)
    assert fitted.total_ss_ == pytest.approx(total, rel=1e-9)
    assert fitted.between_ss_ == pytest.approx(total - weights @ errors, rel=1e-9)


def test_repeated_and_unsorted_sparse_entries_are_summed_in_a_copy():
    X = scipy.sparse.csr_array(([1.0, 2, 3, 4, 5], [1, 0, 1, 0, 0], [0, 3, 3, 5]), shape=(3, 2))
    assert KMeans(3, init="first").fit(X).cluster_centers_.tolist() == [[2, 4], [0, 0], [9, 0]]
    assert X.data.tolist() == [1, 2, 3, 4, 5]
