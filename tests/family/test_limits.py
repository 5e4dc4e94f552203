"""Size limits, against a linear programme."""

import naive
import numpy as np
import pytest
import scipy.sparse
from core.catalogue import blobs
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import LinearConstraint, milp

from mixtura import KMeans


def least_cost(costs, least, most):
    n, k = costs.shape
    once = LinearConstraint(scipy.sparse.kron(scipy.sparse.eye(n), np.ones((1, k))), 1, 1)
    sizes = LinearConstraint(scipy.sparse.kron(np.ones((1, n)), scipy.sparse.eye(k)), least, most)
    return milp(costs.ravel(), constraints=[once, sizes]).fun


@pytest.mark.parametrize("seed", range(40))
def test_every_e_step_is_the_best_assignment(seed):
    rng = np.random.default_rng(seed)
    n, k = rng.integers(20, 150), rng.integers(2, 9)
    X = rng.lognormal(size=(n, 3))
    X = X.round() if seed % 2 else X  # ties
    if seed % 5 == 0:
        X[k::6, 0] = np.nan
    weights = rng.integers(4, size=n).astype(float) if seed % 3 == 0 else np.ones(n)
    counted = weights > 0
    least = max(counted.sum() // k - rng.choice([0, 2, n]), 0)
    most = -(-counted.sum() // k) + rng.choice([0, 2, n])
    model = KMeans(k, init="first", size_min=least, size_max=most, max_iter=3)
    steps = list(model.steps(X, weights))
    for step in steps[1::2]:
        costs = np.nansum((X[:, None] - step.means) ** 2, axis=2) * weights[:, None]
        sizes = np.bincount(step.labels[counted], minlength=k)
        assert least <= sizes.min() <= sizes.max() <= most
        assert step.objective == pytest.approx(costs[np.arange(n), step.labels].sum())
        assert step.objective == pytest.approx(least_cost(costs[counted], least, most))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("limits", [(3000, 3000), (2000, None), (None, 4000)])
def test_a_default_fit_keeps_the_limits(metric, dtype, limits):
    X = blobs([[9, 0], [0, 9], [-9, 0], [0, -1e4]], [9000, 2000, 990, 10])[0].astype(dtype)
    model = KMeans(4, size_min=limits[0], size_max=limits[1], metric=metric, random_state=0).fit(X)
    sizes = np.bincount(model.labels_)
    assert_array_equal(model.cluster_sizes_, sizes)
    assert (limits[0] or 0) <= sizes[-1] <= sizes[0] <= (limits[1] or len(X))
    assert (np.diff(sizes) <= 0).all()
    own = model.transform(X)[np.arange(len(X)), model.labels_].astype(float)
    assert model.inertia_ == pytest.approx((own if metric == "cosine" else own**2).sum(), 1e-4)


def test_loose_limits_change_nothing():
    X, groups = blobs([[0, 0], [20, 0], [0, 20]], [90, 70, 50])
    model = KMeans(3, size_min=50, size_max=90, random_state=0).fit(X)
    assert_array_equal(model.labels_, groups)
    assert_allclose(model.cluster_centers_, naive.group_means(X, groups, 3))


def test_identical_rows_are_shared_out():
    labels = KMeans(4, size_min=250, random_state=0).fit_predict(np.ones((1000, 2)))
    assert np.bincount(labels).tolist() == [250] * 4


@pytest.mark.parametrize(
    ("options", "form", "message"),
    [
        (
            {"size_min": 4},
            np.asarray,
            "3 x 4 = 12 rows, but there are 10 rows. Lower size_min to 3",
        ),
        ({"size_max": 3}, np.asarray, "3 x 3 = 9 rows, but there are 10 rows. Raise size_max to 4"),
        ({"size_min": 0.2}, np.asarray, "whole number"),
        ({"size_max": 5}, scipy.sparse.csr_array, "dense rows"),
    ],
)
def test_impossible_limits_are_refused(options, form, message):
    with pytest.raises(ValueError, match=message):
        KMeans(3, **options).fit(form(np.eye(10)))
