"""`outlier_p` and `confidence` mean what they say."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import mixtura as mx


def drawn(n, seed, apart, missing, categories):
    rng = np.random.default_rng(seed)
    groups = (rng.random(n) < 0.35).astype(int)
    shapes = np.array([[[1, 0, 0], [0.6, 0.8, 0], [0, 0, 1]], [[2, 0, 0], [-1, 1, 0], [0, 0, 0.5]]])
    X = np.einsum("nij,nj->ni", shapes[groups], rng.normal(size=(n, 3))) + apart * groups[:, None]
    X[rng.random(X.shape) < missing] = np.nan
    table = pl.DataFrame(X, schema=["a", "b", "c"])
    for j in range(categories):
        usual = rng.random(n) < 0.8
        codes = np.where(usual, groups, rng.integers(4, size=n))
        table = table.with_columns(pl.Series(f"word {j}", np.array(list("wxyz"))[codes]))
    return table


@pytest.mark.parametrize(
    ("model", "apart", "missing", "categories"),
    [
        ("mixture", 10, 0, 0),
        ("mixture", 1.5, 0, 0),
        ("mixture", 2, 0.25, 0),
        ("mixture", 2, 0.1, 2),
        ("kmeans", 10, 0, 0),
        ("kmeans", 2, 0.2, 0),
    ],
)
def test_outlier_p_is_uniform_on_new_rows(model, apart, missing, categories):
    table = drawn(20_000, 0, apart, missing, categories)
    result = mx.cluster(table, 2, model, columns=table.columns)
    p = result.model.label(drawn(50_000, 1, apart, missing, categories)).outlier_p
    p = p[~np.isnan(p)]
    assert stats.kstest(p, "uniform").statistic < 0.015
    assert (p < 0.01).mean() == pytest.approx(0.01, rel=0.25)
    assert (p < 0.001).mean() == pytest.approx(0.001, rel=0.6)


def test_the_far_tail_follows_chi_squared_and_then_keeps_its_order():
    X = np.random.default_rng(0).normal(size=(20_000, 4))
    model = mx.cluster(X, 1).model
    rows = np.outer([4, 5, 6, 8, 15, 30, 50, 1e3, 1e6, 1e30], [1, 0, 0, 0])
    p = model.label(rows, force=True).outlier_p
    squares = (((rows[:5] - X.mean(axis=0)) / X.std(axis=0)) ** 2).sum(axis=1)
    assert_allclose(np.log(p[:5]), stats.chi2.logsf(squares, 4), rtol=0.04)
    assert (np.diff(p) < 0).all()
    assert p[-1] > 0


@pytest.mark.parametrize("model", ["mixture", "kmeans"])
def test_confidence_is_how_often_a_label_is_right(model):
    rng = np.random.default_rng(0)
    groups = rng.integers(2, size=20_000)
    result = mx.cluster(rng.normal(size=(20_000, 2)) + 2.4 * groups[:, None], 2, model)
    right = result.labels == groups
    right = right if right.mean() > 0.5 else ~right
    for low, high in [(0.5, 0.7), (0.7, 0.9), (0.9, 1)]:
        band = (result.confidence >= low) & (result.confidence <= high)
        assert result.confidence[band].mean() == pytest.approx(right[band].mean(), abs=0.04)
