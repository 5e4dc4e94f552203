"""The pass over rows with gaps, where both columns and components spill over a vector."""

import naive
import numpy as np
from numpy.testing import assert_allclose

from mixtura import GaussianMixture


def test_one_step_with_gaps():
    rng, k = np.random.default_rng(0), 9
    X = rng.normal(size=(333, 11)) + rng.normal(size=(333, 1))
    X[rng.random(X.shape) < 0.2] = np.nan
    model = GaussianMixture(k, algorithm="em", max_iter=1)
    start, expectation, step, _ = model.steps(X, init_labels=np.arange(len(X)) % k)
    expected = naive.incomplete_step(X, start.weights, start.means, start.covariances)
    assert_allclose(expectation.objective, expected.scores.mean())
    assert_allclose(expectation.responsibilities, expected.responsibilities, atol=1e-10)
    assert_allclose(step.means, expected.means, atol=1e-10)
    assert_allclose(step.covariances, expected.matrices, atol=1e-10)
