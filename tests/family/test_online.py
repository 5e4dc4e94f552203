"""`GaussianMixture.partial_fit`."""

import pickle

import naive
import numpy as np
import pytest
from core.catalogue import COVARIANCE_TYPES, blobs, overlapping
from numpy.testing import assert_allclose, assert_array_equal

from mixtura import GaussianMixture
from mixtura.engine.online import FADING


@pytest.mark.parametrize(("kind", "batch"), [("full", 50), ("tied", 1000), ("VEV", 7000)])
def test_one_pass_comes_close_to_the_batch_fit(kind, batch):
    X, model = overlapping(40_000, 4, 5), GaussianMixture(5, covariance_type=kind, random_state=0)
    buffer = np.empty((batch, 4))
    for start in range(0, len(X) - batch + 1, batch):
        buffer[:] = X[start : start + batch]
        model.partial_fit(buffer)
    best = GaussianMixture(5, covariance_type=kind, random_state=0).fit(X)
    assert model.score(X) > best.score(X) - 0.01
    assert_array_equal(model.labels_, model.predict(buffer))
    assert len(pickle.dumps(model)) < 60_000


@pytest.mark.parametrize("kind", COVARIANCE_TYPES)
def test_a_step_is_an_m_step_on_the_faded_past_and_the_batch(kind):
    X, batch = blobs([[0, 0], [4, 0]], 300)[0], blobs([[1, 0], [4, 1]], 20, seed=1)[0]
    weights = np.random.default_rng(0).uniform(1, 3, len(batch))
    model = GaussianMixture(2, covariance_type=kind, random_state=0).fit(X)
    kept = (len(X) / (len(X) + weights.sum())) ** FADING
    past = model.predict_proba(X) * kept / len(X)
    present = model.predict_proba(batch) * weights[:, None] * (1 - kept) / weights.sum()
    expected = naive.maximization(np.vstack([X, batch]), np.vstack([past, present]), kind)
    model = pickle.loads(pickle.dumps(model)).partial_fit(batch, sample_weight=weights)
    for name, value in expected.items():
        assert_allclose(getattr(model, f"{name}_"), value, atol=1e-6, err_msg=name)


def test_single_rows_with_gaps_keep_what_is_fixed():
    X = overlapping()
    model = GaussianMixture(3, means_init=X[:3], fixed={"means": [1]}).partial_fit(X[:100])
    X[100::5, 0] = np.nan
    for row in X[100:300]:
        model.partial_fit([row])
    assert_array_equal(model.means_[1], X[1])
    assert np.isfinite(model.score(X))
