"""The noise component."""

import naive
import numpy as np
import pytest
from core.catalogue import blobs
from numpy.testing import assert_allclose, assert_array_equal

import mixtura as mx
from mixtura import GaussianMixture

CLEAN, GROUPS = blobs([[0, 0, 0], [9, 9, 9], [-9, 18, -9]], [300, 200, 100])
STRAYS = np.random.default_rng(1).uniform(-80, 80, (30, 3))
X = np.vstack([CLEAN, STRAYS])


def noisy(k=3, **options):
    return GaussianMixture(k, noise=True, **{"random_state": 0} | options)


@pytest.mark.parametrize("gaps", [0, 0.15])
@pytest.mark.parametrize("name", ["full", "diag"])
def test_a_fit_is_a_fixed_point_of_naive_em(name, gaps):
    rows = np.where(np.random.default_rng(0).random(X.shape) < gaps, np.nan, X)
    fit = noisy(covariance_type=name).fit(rows)
    matrices, box = naive.matrices(fit.covariances_, name, 3, 3), fit.noise_bounds_
    expected = naive.incomplete_step(rows, fit.weights_, fit.means_, matrices, box=box)
    assert_allclose(box, [np.nanmin(rows, axis=0), np.nanmax(rows, axis=0)], atol=0.01)
    assert_allclose(fit.score_samples(rows), expected.scores, atol=1e-9)
    assert_allclose(fit.predict_proba(rows), expected.responsibilities, atol=1e-9)
    assert_array_equal(fit.labels_ % 4, expected.responsibilities.argmax(axis=1))
    assert_array_equal(fit.labels_, fit.predict(rows))
    assert_allclose(fit.weights_, expected.weights, atol=1e-6)
    assert_allclose(fit.means_, expected.means, atol=1e-5)
    assert_allclose(matrices, expected.matrices * (matrices != 0), atol=1e-5)
    assert fit.noise_weight_ == pytest.approx(30 / 630, abs=0.01)
    grouped = expected.responsibilities[:, -1] < 1e-3
    assert_allclose(fit.impute(rows)[grouped], expected.imputed[grouped], atol=0.1)


@pytest.mark.parametrize("name", ["full", "tied", "spherical"])
@pytest.mark.parametrize("strays", [STRAYS, STRAYS[:1] * 1e4], ids=["scattered", "one wild row"])
def test_outliers_do_not_bend_the_fit(name, strays):
    clean = naive.maximization(CLEAN, np.eye(3)[GROUPS], name)
    for seed in range(10):
        fit = noisy(covariance_type=name, random_state=seed).fit(np.vstack([CLEAN, strays]))
        assert_array_equal(fit.labels_, [*GROUPS, *[-1] * len(strays)], err_msg=f"seed {seed}")
        assert_allclose(fit.means_, clean["means"], atol=0.02)
        assert_allclose(fit.covariances_, clean["covariances"], atol=0.05)


def test_selection_counts_only_the_groups():
    choice = mx.select(X, range(1, 6), covariance_types=["EII", "VVV"], noise=True, stability=3)
    assert (choice.k, choice.best.covariance_type) == (3, "EII")
    assert choice.choices["bic"]["n_parameters"] == 2 + 9 + 1 + 2
    assert choice.best.bic(X) == pytest.approx(choice.choices["bic"]["bic"])
    assert choice.stability.min() > 0.95


def test_selection_gives_one_wild_row_to_the_noise():
    choice = mx.select(np.vstack([CLEAN, [[1e3, -1e3, 1e3]]]), range(1, 6), noise=True)
    assert_array_equal(choice.best.labels_, [*GROUPS, -1])


def test_clean_rows_leave_the_noise_empty():
    fit = noisy().fit(CLEAN)
    assert fit.converged_
    assert 0 <= fit.noise_weight_ < 0.005
    assert (fit.labels_ == GROUPS).mean() > 0.995
    assert fit.predict([[500, 0, 0]]).tolist() == [-1]


def test_samples_include_the_noise():
    fit = noisy().fit(X)
    rows, labels = fit.sample(40_000)
    shares = np.bincount(labels % 4) / len(labels)
    assert_allclose(shares, [*fit.weights_, fit.noise_weight_], atol=0.007)
    quantiles = np.quantile(rows[labels == -1], [0, 0.25, 1], axis=0)
    assert_allclose(quantiles, [[1, 0], [0.75, 0.25], [0, 1]] @ fit.noise_bounds_, atol=5)


def test_a_warm_start_can_add_and_drop_the_noise():
    model = GaussianMixture(3, warm_start=True, random_state=0).fit(CLEAN)
    assert (model.set_params(noise=True).fit(X).labels_[600:] == -1).all()
    assert model.set_params(noise=False).fit(CLEAN).predict_proba(X).shape == (630, 3)
    assert model.weights_.sum() == pytest.approx(1)
