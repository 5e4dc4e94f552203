"""The fused pass of a mixture equals the naive one, whatever is left over at a vector's edge."""

import naive
import numpy as np
import pytest
from numpy.testing import assert_allclose

from mixtura import GaussianMixture

#: Rows, columns and components.
SHAPES = [
    (13, 1, 1),
    (63, 1, 3),
    (65, 2, 2),
    (257, 3, 5),
    (1031, 4, 17),
    (515, 5, 2),
    (703, 7, 3),
    (1025, 9, 6),
    (901, 16, 3),
    (999, 17, 4),
    (1501, 35, 3),
    (2003, 67, 2),
    (2503, 131, 2),
]

pytestmark = [
    pytest.mark.parametrize("dtype", ["float32", "float64"]),
    pytest.mark.parametrize("covariance_type", ["full", "diag"]),
    pytest.mark.parametrize(("n", "d", "k"), SHAPES),
    pytest.mark.filterwarnings("ignore:.*did not converge"),
]


def problem(n, d, k, covariance_type, dtype, **options):
    """Correlated rows, a start whose components overlap, and an estimator for one step from it."""
    rng = np.random.default_rng(n)
    X = (rng.normal(size=(n, d)) @ (np.eye(d) + rng.normal(size=(d, d)) / (3 * d)) + 5).astype(
        dtype
    )
    start = naive.maximization(X, np.eye(k)[np.arange(n) % k], covariance_type)
    start["means"] = (start["means"] + rng.normal(size=(k, d)) / d).astype(dtype).astype(float)
    covariances = start["covariances"]
    model = GaussianMixture(
        k,
        covariance_type=covariance_type,
        weights_init=start["weights"],
        means_init=start["means"],
        precisions_init=np.linalg.inv(covariances) if covariances.ndim == 3 else 1 / covariances,
        reg_covar=1e-12,
        max_iter=1,
        **options,
    )
    return X, start, model, (3e-4 if dtype == "float32" else 1e-10)


@pytest.mark.parametrize("algorithm", ["em", "hard"])
def test_one_step(n, d, k, covariance_type, dtype, algorithm):
    X, start, model, tolerance = problem(n, d, k, covariance_type, dtype, algorithm=algorithm)
    weights = np.random.default_rng(0).integers(4, size=n) * 0.7
    expected = next(naive.em(X, start, weights, covariance_type, algorithm == "hard"))
    _, expectation, maximization, _ = model.steps(X, weights)
    assert_allclose(expectation.objective, expected.objective, rtol=tolerance / 30)
    joint = naive.log_joint(X, **start, covariance_type=covariance_type)
    assert_allclose(joint[np.arange(n), expectation.labels], joint.max(axis=1), atol=tolerance)

    shares = np.eye(k)[expectation.labels] if algorithm == "hard" else expected.responsibilities
    assert_allclose(expectation.responsibilities, shares, atol=tolerance)
    if not maximization.repaired:
        for name, value in naive.maximization(
            X, shares * weights[:, None], covariance_type
        ).items():
            assert_allclose(getattr(maximization, name), value, atol=tolerance, err_msg=name)


def test_scores_of_near_and_remote_rows(n, d, k, covariance_type, dtype):
    X, _, model, tolerance = problem(n, d, k, covariance_type, dtype, algorithm="em")
    model.fit(X)
    X = (X * np.geomspace(1, 1e6, n)[:, None]).astype(dtype)
    joint = naive.log_joint(X, model.weights_, model.means_, model.covariances_, covariance_type)
    assert_allclose(model.score_samples(X), np.logaddexp.reduce(joint, axis=1), rtol=tolerance)
    assert_allclose(joint[np.arange(n), model.predict(X)], joint.max(axis=1), rtol=tolerance)
    assert_allclose(model.predict_proba(X).sum(axis=1), 1, atol=tolerance)
