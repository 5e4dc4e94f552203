"""Missing values, against EM that marginalises row by row."""

import json

import naive
import numpy as np
import polars as pl
import pytest
from core.catalogue import blobs, both_estimators, overlapping
from numpy.testing import assert_allclose, assert_array_equal

import mixtura as mx
from mixtura import GaussianMixture, KMeans


def with_gaps(X, share=0.2):
    """The first row has nothing at all."""
    X = np.where(np.random.default_rng(1).random(X.shape) < share, np.nan, X).astype(X.dtype)
    X[0] = np.nan
    return X


@pytest.mark.parametrize("algorithm", ["em", "hard"])
@pytest.mark.parametrize("name", ["VVV", "EEE", "VVI", "VII", "EVV"])
@pytest.mark.parametrize(
    ("n", "d", "k", "dtype"),
    [
        (90, 1, 2, "f8"),
        (170, 4, 3, "f8"),
        (170, 4, 3, "f4"),
        (330, 2, 11, "f8"),
        (260, 67, 2, "f8"),
    ],
)
def test_one_step(n, d, k, dtype, name, algorithm):
    X, groups = blobs(np.outer(np.arange(k), np.full(d, 3 / d**0.5)), n // k)
    rows = with_gaps((X + 0.3 * X[:, :1]).astype(dtype))
    weights, tolerance = np.random.default_rng(0).integers(1, 9, len(X)) / 2, 1e-9
    model = GaussianMixture(k, covariance_type=name, algorithm=algorithm, max_iter=1)
    start, expectation, step, _ = model.steps(rows, weights, init_labels=groups)
    given = start.weights, start.means, naive.matrices(start.covariances, name, k, d)
    expected = naive.incomplete_step(rows, *given, weights, algorithm == "hard")

    matrices, identity = expected.matrices, np.eye(d)
    volumes = np.linalg.det(matrices)[:, None, None] ** (1 / d)
    constrained = {
        "VVV": matrices,
        "EEE": np.average(matrices, 0, expected.weights) + 0 * matrices,
        "VVI": matrices * identity,
        "VII": matrices.trace(axis1=1, axis2=2)[:, None, None] / d * identity,
        "EVV": matrices / volumes * np.average(volumes, 0, expected.weights),
    }
    for found, value in [
        (expectation.objective, np.average(expected.scores, weights=weights)),
        (expectation.responsibilities, expected.responsibilities),
        (step.weights, expected.weights),
        (step.means, expected.means),
        (naive.matrices(step.covariances, name, k, d), constrained[name]),
    ]:
        assert_allclose(found, value, atol=1e-4 if dtype == "f4" else tolerance)


@pytest.mark.parametrize("name", ["full", "diag", "VEV", "EVE"])
def test_scores_and_imputed_values(name):
    X = with_gaps(overlapping(240, 4))
    before, fit = X.copy(), GaussianMixture(3, covariance_type=name, random_state=0).fit(X)
    matrices = naive.matrices(fit.covariances_, name, 3, 4)
    expected = naive.incomplete_step(X, fit.weights_, fit.means_, matrices)
    assert_allclose(fit.score_samples(X), expected.scores, atol=1e-9)
    assert_allclose(fit.predict_proba(X), expected.responsibilities, atol=1e-9)
    assert_allclose(fit.predict_proba(X[:1])[0], fit.weights_)
    assert_array_equal(fit.labels_, expected.responsibilities.argmax(axis=1))
    assert_allclose(fit.means_, expected.means, atol=1e-5)
    assert_allclose(fit.impute(X), expected.imputed, atol=1e-9)
    assert_array_equal(fit.impute(X)[~np.isnan(X)], X[~np.isnan(X)])
    assert_array_equal(X, before)


def test_gaps_that_depend_on_another_column_cause_no_bias():
    """With one column complete, the estimate is a regression (Anderson 1957)."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=3000)
    y = np.where(x < 0.3, 2 * x + rng.normal(size=3000), np.nan)
    slope, intercept = np.polyfit(x[x < 0.3], y[x < 0.3], 1)
    rest = np.nanmean((y - slope * x - intercept) ** 2)
    fit = GaussianMixture().fit(np.c_[x, y])
    assert_allclose(fit.means_[0], [x.mean(), intercept + slope * x.mean()], atol=1e-4)
    expected = x.var() * np.outer([1, slope], [1, slope]) + np.diag([0, rest])
    assert_allclose(fit.covariances_[0], expected, rtol=1e-4)


def test_airquality(shared_data):
    expected = json.loads((shared_data / "mclust/airquality_mle.json").read_text())
    table = pl.read_csv(shared_data / "tables/airquality.csv", null_values="NA")
    X = table.select(expected["columns"]).to_numpy()
    fit = GaussianMixture().fit(X)
    assert_allclose(fit.means_[0], expected["mean"], rtol=1e-6)
    assert_allclose(fit.covariances_[0], expected["covariance"], rtol=1e-6)
    assert fit.score(X) * len(X) == pytest.approx(expected["loglik"], rel=1e-9)


@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_k_means_uses_the_observed_columns(dtype):
    X = with_gaps(overlapping(900, 5, 9).astype(dtype))
    weights = np.random.default_rng(0).integers(4, size=len(X)) * 1.0
    fit = KMeans(9, tol=0, random_state=0).fit(X, sample_weight=weights)
    distances = np.nansum((X[:, None] - fit.cluster_centers_) ** 2, axis=2, dtype=float)
    assert_array_equal(fit.labels_, distances.argmin(axis=1))
    assert_array_equal(fit.predict(X), fit.labels_)
    assert fit.inertia_ == pytest.approx(weights @ distances.min(axis=1), rel=1e-5)
    assert_allclose(fit.transform(X) ** 2, distances, atol=1e-3)
    members = np.eye(9)[fit.labels_].T * weights
    means = members @ np.nan_to_num(X) / (members @ ~np.isnan(X))
    assert_allclose(fit.cluster_centers_, means, atol=1e-5)
    assert_array_equal(fit.impute(X), np.where(np.isnan(X), fit.cluster_centers_[fit.labels_], X))
    overall = np.nansum(X.T * weights, axis=1) / (weights @ ~np.isnan(X))
    assert fit.total_ss_ == pytest.approx(np.nansum((X - overall).T ** 2 * weights), rel=1e-5)


@both_estimators
def test_groups_are_found_on_any_number_of_threads_when_no_row_is_complete(Estimator):
    X, groups = blobs(14 * np.outer(np.arange(4), np.ones(4)), 4000)
    X[np.arange(len(X)), np.arange(len(X)) % 4] = np.nan
    one, two = (Estimator(4, random_state=0, n_jobs=n).fit(X) for n in (1, 2))
    assert naive.same_partition(one.labels_, groups)
    assert_array_equal(one.impute(X), two.impute(X))


@pytest.mark.parametrize("model", ["mixture", "kmeans"])
@pytest.mark.parametrize("k", [1, 3])
def test_gaps_make_no_groups_of_their_own(model, k):
    X = with_gaps(blobs(9 * np.eye(4)[:k] - 9 * np.eye(4)[::-1][:k], 120)[0], 0.15)
    few = ["EII", "EEE", "VVI", "VVV"] if model == "mixture" else None
    assert mx.select(X, range(1, 6), model, few).k == k


@both_estimators
def test_a_column_with_no_values_is_named(Estimator):
    X = overlapping()
    X[:, 1] = np.nan
    with pytest.raises(ValueError, match="Column 1 has only missing values"):
        Estimator(2).fit(X)
    assert np.isfinite(Estimator(2, random_state=0).fit(overlapping()).impute(X)).all()


@both_estimators
def test_a_nearly_empty_column_is_not_an_empty_one(Estimator):
    X, groups = blobs([[0, 0, 0], [14, 0, 0], [0, 14, 0]], 10_000)
    X[:, 2] = np.nan
    X[5:9, 2] = [1, 2, 3, 5]
    assert naive.same_partition(Estimator(3, random_state=0).fit_predict(X), groups)
