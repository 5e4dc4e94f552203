"""The default mixture is the best sound one, whatever the seed, the units and the threads."""

import itertools

import naive
import numpy as np
import pytest
from core.catalogue import blobs, overlapping
from numpy.testing import assert_allclose, assert_array_equal

from mixtura import GaussianMixture


def test_a_wide_column_does_not_hide_groups_in_a_narrow_one():
    X, groups = blobs([[0, 0, 0], [0, 0, 11]], [300, 450])
    for seed in range(20):
        labels = GaussianMixture(2, random_state=seed).fit_predict(X * [5e3, 1, 0.01])
        assert naive.same_partition(labels, groups), seed


def test_a_rare_group_survives_the_sampling():
    for seed in range(20):
        X, groups = blobs([[0, 0], [14, 0], [-400, 300]], [20_000, 25_000, 15], seed)
        assert naive.same_partition(GaussianMixture(3, random_state=seed).fit_predict(X), groups)


@pytest.mark.parametrize("covariance_type", ["full", "tied", "diag", "spherical"])
def test_each_blob_of_a_lattice_gets_one_component(covariance_type):
    centres = [[8 * i, 8 * j] for i in range(5) for j in range(4)]
    X, _ = blobs(centres, 50)
    for seed in range(3):
        fit = GaussianMixture(20, covariance_type=covariance_type, random_state=seed).fit(X)
        assert naive.centroid_index(fit.means_, centres) == 0, seed


def test_groups_that_k_means_cannot_see():
    """A cross, and a core inside a halo."""
    X, groups = blobs([[0, 0]] * 4, 250)
    X = X * np.array([[5, 0.3], [0.3, 5], [0.4, 0.4], [4, 4]])[groups] + 30 * (groups > 1)[:, None]
    best = GaussianMixture(4).fit(X, init_labels=groups).score(X)
    for seed in range(10):
        assert GaussianMixture(4, random_state=seed).fit(X).score(X) > best - 1e-6, seed


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_slow_em_is_not_mistaken_for_convergence(dtype):
    X = blobs([[0], [2.2]], [9000, 3000], seed=4)[0].astype(dtype)
    fits = [GaussianMixture(2, random_state=seed).fit(X) for seed in range(10)]
    # Plain EM goes on from the first for long enough to show any drift.
    given = {"weights_init": fits[0].weights_, "means_init": fits[0].means_}
    plain = GaussianMixture(2, tol=1e-15, max_iter=5000, precisions_init=fits[0].precisions_)
    plain.set_params(**given).fit(X.astype(float))
    assert_allclose(plain.weights_, [0.75, 0.25], atol=0.06)
    for fit in fits:
        assert fit.converged_
        assert fit.n_iter_ < 100
        assert_allclose(fit.means_, plain.means_, atol=2e-3)


@pytest.mark.parametrize("algorithm", ["auto", "em"])
@pytest.mark.parametrize("seed", range(4))
def test_naive_em_stays_where_a_fit_converged(seed, algorithm):
    X = overlapping(300, 2, 3, seed)
    fit = GaussianMixture(3, algorithm=algorithm, max_iter=20_000, random_state=0).fit(X)
    start = {name: getattr(fit, f"{name}_") for name in ("weights", "means", "covariances")}
    later = next(itertools.islice(naive.em(X, start, np.ones(len(X)), "full"), 200, None))
    assert fit.converged_
    assert not fit.degenerate_.any()
    for name, value in start.items():
        assert_allclose(value, later.parameters[name], atol=1e-3, err_msg=name)


@pytest.mark.parametrize("covariance_type", ["full", "tied", "diag", "EVV", "VEE", "VEI"])
def test_each_column_may_have_its_own_units(covariance_type):
    X, units = overlapping(seed=2), np.array([1e-7, 1, 3e6])
    model = GaussianMixture(3, covariance_type=covariance_type, random_state=0)
    labels, score = model.fit_predict(X), model.score(X)
    assert_array_equal(model.fit_predict((X + 50) * units), labels)
    assert model.score((X + 50) * units) == pytest.approx(score - np.log(units).sum(), abs=1e-7)


def test_threads_change_no_bits():
    X = overlapping(30_000, 4, 5)
    one, two = (GaussianMixture(5, random_state=0, n_jobs=n).fit(X) for n in (1, 2))
    assert_array_equal(one.covariances_, two.covariances_)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_no_component_is_a_spike_on_rounded_values():
    X = np.round(np.random.default_rng(3).normal(20, 1.5, (800, 1)) * 2) / 2
    fits = [GaussianMixture(k, random_state=0).fit(X) for k in range(1, 13)]
    assert np.argmin([fit.bic(X) for fit in fits]) == 0
    assert min(fit.covariances_.min() for fit in fits) > 0.5**2 / 3.001


def test_a_component_without_enough_rows_is_marked():
    X = np.vstack([blobs([[0] * 4], 200)[0], blobs([[90] * 4], 3, seed=1)[0]])
    with pytest.warns(UserWarning, match="Component 1 is degenerate"):
        assert GaussianMixture(2, random_state=0).fit(X).degenerate_.tolist() == [False, True]
    assert not GaussianMixture(2, covariance_type="tied", random_state=0).fit(X).degenerate_.any()
