"""k-means on one column is exact."""

import naive
import numpy as np
import pytest

from mixtura import KMeans

COLUMNS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "heavy tails": lambda rng, n: rng.standard_cauchy(n),
    "evenly spaced": lambda rng, n: rng.permutation(n) * 0.1,
    "duplicates": lambda rng, n: rng.integers(25, size=n) * 1.0,
    "repeating pattern": lambda rng, n: np.arange(n) % 3 + np.arange(n) // 3 * 10.0,
    "groups 1e9 apart": lambda rng, n: rng.normal(size=n) + 1e9 * rng.integers(3, size=n),
    "far from zero": lambda rng, n: rng.normal(size=n) + 1e9,
    "geometric": lambda rng, n: np.geomspace(1e-6, 1e6, n),
    "float32": lambda rng, n: rng.exponential(size=n).astype("f4"),
}
WEIGHTS = {
    "none": lambda rng, n: None,
    "counts": lambda rng, n: rng.integers(4, size=n) * 1.0,
    "uneven": lambda rng, n: rng.lognormal(0, 3, n),
}


def assert_exact(x, weights, k, **options):
    model = KMeans(k, **{"random_state": 0} | options).fit(x[:, None], sample_weight=weights)
    weights = np.ones(len(x)) if weights is None else weights
    counted = (weights > 0) & ~np.isnan(x)
    x, weights = x[counted], weights[counted]
    found = weights @ naive.squared_distances(x[:, None], model.cluster_centers_).min(axis=1)
    least = naive.least_inertia_on_a_line(x, weights, k)
    assert found == pytest.approx(least, rel=1e-7), k
    assert model.inertia_ == pytest.approx(least, rel=1e-5), k


@pytest.mark.parametrize("weighting", WEIGHTS)
@pytest.mark.parametrize("kind", COLUMNS)
def test_the_inertia_is_the_least_possible(kind, weighting):
    rng = np.random.default_rng(0)
    x, weights = COLUMNS[kind](rng, 120), WEIGHTS[weighting](rng, 120)
    for k in (2, 3, 4, 7, 13, 19):
        assert_exact(x, weights, k)


@pytest.mark.parametrize("kind", COLUMNS)
def test_enough_rows_for_the_price_to_come_from_a_sample(kind):
    assert_exact(COLUMNS[kind](np.random.default_rng(1), 1100), None, 4)


def test_every_k_when_partitions_tie():
    for k in range(2, 30):
        assert_exact(np.arange(30.0), None, k)


@pytest.mark.parametrize("init", ["random", "random-partition"])
def test_the_start_makes_no_difference(init):
    x = COLUMNS["groups 1e9 apart"](np.random.default_rng(2), 150)
    for seed in range(8):
        assert_exact(x, None, 5, init=init, random_state=seed)


def test_missing_values_are_passed_over():
    x = np.random.default_rng(3).lognormal(size=200)
    x[::5] = np.nan
    assert_exact(x, None, 6)


def test_as_many_clusters_as_values_or_more():
    X = np.repeat([[1.0], [2.0], [7.0]], 10, axis=0)
    assert KMeans(3, random_state=0).fit(X).inertia_ == 0
    with pytest.warns(UserWarning, match="distinct"):
        assert KMeans(4, random_state=0).fit(X).inertia_ == 0
