"""The starts, repairs, criteria and samples of a mixture."""

import naive
import numpy as np
import pytest
from core.catalogue import COVARIANCE_TYPES, blobs, overlapping
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning

from mixtura import GaussianMixture

every_type = pytest.mark.parametrize("covariance_type", COVARIANCE_TYPES)
STARTS = ["auto", "kmeans", "k-means++", "random", "random_from_data", "first"]


# With a tied covariance, a poor start can end on the plateau where all the means coincide.
@pytest.mark.parametrize("covariance_type", ["full", "diag", "spherical"])
@pytest.mark.parametrize("init", STARTS)
def test_every_start_ends_at_a_fixed_point(init, covariance_type):
    X, _ = blobs([[0, 0], [4, 1]], [300, 150])
    options = {"covariance_type": covariance_type, "init_params": init, "random_state": 0}
    fitted = GaussianMixture(2, **options).fit(X)
    assert fitted.converged_
    for name, value in naive.maximization(X, fitted.predict_proba(X), covariance_type).items():
        assert_allclose(getattr(fitted, f"{name}_"), value, atol=1e-4, err_msg=name)


@every_type
@pytest.mark.parametrize("names", [[0, 1, 2], ["a", "b", "c"], [-1, 5, 9], [1, 2, 3]])
def test_labels_start_with_an_m_step(names, covariance_type):
    X, groups = blobs(np.array([[0, 0], [3, 0], [0, 3]]) + 1e6, [50, 90, 70])
    weights = np.random.default_rng(0).uniform(0, 2, len(X))
    model = GaussianMixture(3, covariance_type=covariance_type)
    start = next(model.steps(X, weights, init_labels=np.array(names)[groups]))
    expected = naive.maximization(X, np.eye(3)[groups] * weights[:, None], covariance_type)
    for name, value in expected.items():
        assert_allclose(getattr(start, name), value, rtol=1e-8, err_msg=name)


@pytest.mark.parametrize(
    ("name", "given", "shown", "expected"),
    [
        ("weights_init", [0.1, 0.9], "weights", [0.1, 0.9]),
        ("means_init", [[1.0], [-1.0]], "means", [[1], [-1]]),
        ("precisions_init", [[[4.0]], [[0.5]]], "covariances", [[[0.25]], [[2]]]),
    ],
)
def test_one_part_of_a_start_is_used_as_given(name, given, shown, expected):
    start = next(GaussianMixture(2, random_state=0, **{name: given}).steps(overlapping(d=1)))
    assert_allclose(getattr(start, shown), expected)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("weights", "deviations"),
    [([0.3, 0.3, 0.4], [[1, 1], [2, 1], [0.5, 1]]), ([0.5, 0.5], [[1, 1], [2, 1]])],
)
def test_hard_em_on_iris_finishes_from_every_start(weights, deviations):
    X, k = load_iris().data[:, :2], len(weights)
    given = {"weights_init": weights, "precisions_init": np.power(deviations, -2.0)}
    for seed in range(200):
        means = np.random.default_rng(seed).choice(X, k, replace=False)
        model = GaussianMixture(k, covariance_type="diag", algorithm="hard", means_init=means)
        model.set_params(**given).fit(X)
        assert model.converged_
        assert np.bincount(model.labels_, minlength=k).min() >= 2, seed
        assert_allclose(model.means_, naive.group_means(X, model.labels_, k))


@pytest.mark.parametrize("covariance_type", ["full", "diag", "spherical"])
def test_a_spike_on_repeated_rows_is_repaired_or_reported(covariance_type, recwarn):
    X = np.vstack([overlapping(d=2), np.full((30, 2), 40.0)])
    fitted = GaussianMixture(2, covariance_type=covariance_type, means_init=X[[0, -1]]).fit(X)
    spike = abs(fitted.covariances_[1]).max() < 1e-6
    assert fitted.degenerate_.tolist() == [False, spike]
    assert any("degenerate" in str(warning.message) for warning in recwarn) == spike
    assert np.isfinite(fitted.score_samples(X)).all()


@pytest.mark.parametrize("covariance_type", ["full", "tied", "diag"])
def test_each_column_may_have_its_own_unit(covariance_type):
    X, units = overlapping(seed=2), np.array([1e-8, 1, 1e9])
    model = GaussianMixture(3, covariance_type=covariance_type, means_init=X[:3], algorithm="em")
    labels = naive.squared_distances(X, X[:3]).argmin(axis=1)
    plain = model.fit(X, init_labels=labels).predict_proba(X)
    model.set_params(means_init=X[:3] * units).fit(X * units, init_labels=labels)
    assert_allclose(model.predict_proba(X * units), plain, atol=1e-8)


@pytest.mark.parametrize(
    ("covariance_type", "n_parameters"),
    [("full", 29), ("tied", 17), ("diag", 20), ("spherical", 14)],
)
def test_criteria_count_weights_as_rows(covariance_type, n_parameters):
    X = overlapping(seed=2)
    counts = np.random.default_rng(0).integers(4, size=len(X))
    fitted = GaussianMixture(3, covariance_type=covariance_type, random_state=0).fit(X)
    joint = naive.log_joint(X, fitted.weights_, fitted.means_, fitted.covariances_, covariance_type)
    deviance = -2 * counts @ np.logaddexp.reduce(joint, axis=1)
    penalty = n_parameters * np.log(counts.sum())
    assert fitted.aic(X, counts) == pytest.approx(deviance + 2 * n_parameters, rel=1e-10)
    assert fitted.bic(X, counts) == pytest.approx(deviance + penalty, rel=1e-10)
    assert fitted.icl(X, counts) == pytest.approx(penalty - 2 * counts @ joint.max(1), rel=1e-10)


@every_type
def test_samples_follow_the_mixture(covariance_type):
    X = blobs([[0, 0], [9, 0]], [300, 100])[0] @ [[1, 0.6], [0, 0.5]]
    fitted = GaussianMixture(2, covariance_type=covariance_type, random_state=0).fit(X)
    rows, components = fitted.sample(100_000)
    assert_array_equal(fitted.sample(100_000)[0], rows)
    for name, value in naive.maximization(rows, np.eye(2)[components], covariance_type).items():
        assert_allclose(getattr(fitted, f"{name}_"), value, atol=0.03, err_msg=name)


@every_type
def test_float32_converges_to_the_float64_fit(covariance_type):
    X = (overlapping(3000, seed=2) + 1000).astype(np.float32)
    options = {"covariance_type": covariance_type, "means_init": X[:3]}
    single, double = (GaussianMixture(3, **options).fit(X.astype(kind)) for kind in "fd")
    assert single.converged_
    assert_allclose(single.means_, double.means_, rtol=0, atol=0.02)


def test_running_out_of_iterations_is_reported():
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        assert not GaussianMixture(3, max_iter=2, init_params="first").fit(overlapping()).converged_
