"""Gross errors stay out of a fit, and nothing else does."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.metrics import adjusted_rand_score

import mixtura as mx
from mixtura.tables import Role

MODELS = pytest.mark.parametrize("model", ["mixture", "kmeans"])
MISTAKES = {
    "tenfold": lambda x: x * 10,
    "a tenth": lambda x: x / 10,
    "99999": lambda x: x * 0 + 99999,
    "-999": lambda x: x * 0 - 999,
    "zero": lambda x: x * 0,
}


@MODELS
@pytest.mark.parametrize("mistake", MISTAKES)
@pytest.mark.parametrize(("column", "count"), [("depth", 1), ("mass (g)", 3), ("depth", 12)])
def test_mistakes_bend_nothing(make_table, edited, model, mistake, column, count):
    table, rows = make_table(), np.arange(count) * 7
    result = mx.cluster(edited(table, column, rows, MISTAKES[mistake]), range(2, 5), model)
    others = np.delete(np.arange(len(table)), rows)
    assert_array_equal(result.set_aside, rows)
    assert_array_equal(result.labels[others], mx.cluster(table[others], 3, model).labels)
    assert set(np.argsort(result.outlier_p)[:count]) == set(rows)
    assert {it.column for it in result.outliers[:count]} == {column}


@MODELS
def test_mistakes_in_a_large_table(make_table, edited, model):
    table = make_table(30_000)
    table = edited(table, "depth", np.arange(300), MISTAKES["tenfold"])
    table = edited(table, "bill_length_mm", np.arange(300, 5000), lambda x: x * 0 + 999)
    table = edited(table, "mass (g)", [5000], lambda x: x * 1e200)
    result = mx.cluster(table, 3, model)
    assert_array_equal(result.set_aside, np.arange(5001))
    assert result.outlier_p.argmin() == 5000
    assert result.outlier_p.min() > 0
    # The rows' other cells still place them.
    assert adjusted_rand_score(table["kind"], result.labels) > 0.95
    assert result.profiles[0].measurements["bill_length_mm"].centre == pytest.approx(40, abs=0.2)


def test_codes_do_not_put_a_column_on_a_log_scale(edited):
    table = pl.DataFrame({"x": np.random.default_rng(0).uniform(0.1, 2.5, 150)})
    result = mx.cluster(edited(table, "x", np.arange(8), lambda x: x * 0 + 999), 1)
    assert result.roles[0].role is Role.MEASUREMENT


@MODELS
def test_a_cell_that_is_wrong_only_beside_the_others(make_table, edited, model):
    table = make_table(spread=0.3)
    row = table["kind"].index_of("ant")
    result = mx.cluster(edited(table, "mass (g)", [row], lambda x: x * 0 + 6000), 3, model)
    assert result.set_aside.tolist() == [row]


@MODELS
@pytest.mark.parametrize("centre", [[80, 30, 9000], [45, 17, 12000], [65, 17, 4200]])
def test_a_small_real_group_is_found(make_table, edited, model, centre):
    table = edited(make_table(342), "depth", [5], MISTAKES["tenfold"]).drop("kind")
    group = centre + np.random.default_rng(1).normal(size=(8, 3)) * [1.5, 0.7, 250]
    result = mx.cluster(np.vstack([table.to_numpy(), group]), 4, model)
    assert result.set_aside.tolist() == [5]
    assert_array_equal(np.flatnonzero(result.labels == 3), np.arange(342, 350))


@pytest.mark.parametrize(("model", "k"), [("mixture", range(2, 6)), ("kmeans", 4)])
def test_twenty_distant_rows_among_very_many(make_table, model, k):
    group = [400, 90, 40_000] + np.random.default_rng(1).normal(size=(20, 3)) * [1.5, 0.7, 250]
    result = mx.cluster(np.vstack([make_table(200_000).drop("kind").to_numpy(), group]), k, model)
    assert result.sizes[3:].tolist() == [20]
    assert not len(result.set_aside)


@MODELS
@pytest.mark.parametrize("seed", range(12))
def test_clean_data_is_fitted_whole(model, seed):
    rng = np.random.default_rng(seed)
    n, d = rng.choice([40, 150, 600, 4000]), rng.choice([1, 2, 5, 12])
    groups = rng.choice(3, n, p=[0.6, 0.25, 0.15])
    centres, spreads = rng.normal(size=(3, d)) * 10, rng.uniform(0.3, 3, (3, d))
    X = centres[groups] + rng.normal(size=(n, d)) * spreads[groups]
    assert not len(mx.cluster(X, 3, model).set_aside)


@MODELS
def test_one_tenfold_penguin_for_twenty_seeds(penguins, edited, model):
    clean = mx.cluster(penguins, 3, model).labels
    for seed in range(20):
        row = np.random.default_rng(seed).choice(np.flatnonzero(clean >= 0))
        table = edited(penguins, "body_mass_g", [row], MISTAKES["tenfold"])
        result = mx.cluster(table, 3, model, seed=seed)
        assert np.flatnonzero(result.outlier_p == np.nanmin(result.outlier_p)).tolist() == [row]
        assert np.delete(result.labels == clean, row).mean() >= 0.98
