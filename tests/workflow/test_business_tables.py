"""What a table of customers holds besides its groups must not mislead the defaults."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.metrics import adjusted_rand_score

import mixtura as mx
from mixtura.tables import UnitChangeError, assign_roles, read_table

N, KS = 600, range(2, 6)


def customers(seed=0):
    rng = np.random.default_rng(seed)
    groups = rng.choice(3, N, p=[0.5, 0.3, 0.2])
    table = {
        "age": rng.normal(np.array([28, 45, 63])[groups], 4).round(),
        "spend": rng.lognormal(np.array([4, 6.5, 5.2])[groups], 0.35).round(2),
        "visits": rng.poisson(np.array([4, 25, 11])[groups]),
    }
    return pl.DataFrame(table), groups


EXTRAS = {
    "refunds": lambda rng: (rng.random(N) < 0.3) * rng.lognormal(3, 1, N).round(2),
    "fees": lambda rng: (rng.random(N) < 0.5) * rng.normal(50, 10, N).round(2),
    "prices": lambda rng: rng.choice([9.99, 19.99, 49.99, 99.99], N),
}


@pytest.mark.parametrize("extra", EXTRAS)
def test_repeated_values_make_no_clusters(extra):
    table, groups = customers()
    result = mx.cluster(table.with_columns(x=EXTRAS[extra](np.random.default_rng(1))), KS)
    assert adjusted_rand_score(groups, result.labels) > 0.95
    assert not len(result.set_aside)


def test_a_group_that_spends_nothing():
    table, groups = customers()
    result = mx.cluster(table.with_columns(pl.col("spend") * (groups > 0)), KS)
    assert adjusted_rand_score(groups, result.labels) > 0.95
    assert result.profiles[0].measurements["spend"].centre == 0


def test_groups_beside_shared_zeros_need_no_other_column():
    rng = np.random.default_rng(0)
    groups = rng.choice(3, N)
    table = {"x": (groups > 0) * rng.normal(50 * groups, 5), "noise": rng.normal(size=N)}
    assert adjusted_rand_score(groups, mx.cluster(pl.DataFrame(table), KS).labels) > 0.95


@pytest.mark.parametrize("code", [0, -1])
def test_an_age_of_nothing_is_a_code(edited, code):
    table, groups = customers()
    result = mx.cluster(edited(table, "age", np.arange(24), lambda x: x * 0 + code), KS)
    assert_array_equal(result.set_aside, np.arange(24))
    assert adjusted_rand_score(groups, result.labels) > 0.95


@pytest.mark.parametrize("visits", ["measurement", "log"])
def test_a_group_detached_in_two_columns_is_no_typo(edited, visits):
    table = edited(customers()[0], "spend", np.arange(12), lambda _: np.linspace(17e3, 23e3, 12))
    table = edited(table, "visits", np.arange(12), lambda _: np.arange(70, 94, 2))
    result = mx.cluster(table, KS, roles={"spend": "measurement", "visits": visits})
    assert_array_equal(np.flatnonzero(result.labels == result.k - 1), np.arange(12))


def test_population_weights_add_no_clusters():
    table = customers()[0].with_columns(w=np.random.default_rng(1).integers(500, 2000, N))
    assert mx.cluster(table, KS, weights="w").k == 3


def test_changed_units_stop_and_codes_do_not(edited):
    model, fifth = mx.cluster(customers()[0], 3, "kmeans").model, np.arange(N // 5)
    for seed in range(1, 9):
        table, groups = customers(seed)
        for rows, factor in ((np.arange(N), 10), (np.arange(N), 0.1), (fifth, 1e3), (fifth, 1e-3)):
            with pytest.raises(UnitChangeError):
                model.label(edited(table, "spend", rows, lambda x, factor=factor: x * factor))
        assert model.label(edited(table, "age", fifth, lambda x: x * 0 + 999)).sizes.all()
        assert model.label(table.filter(groups == 1)).sizes[1] > 100


def test_a_condemned_code_counts_as_missing(make_table, edited, tmp_path):
    rows = np.arange(22)
    table = edited(make_table(spread=1.6), "mass (g)", rows, lambda x: x * 0 + 999)
    result = mx.cluster(table, 3)
    result.save(tmp_path / "model.json")
    blank = result.model.label(edited(table, "mass (g)", rows, lambda x: x * np.nan))
    assert_array_equal(result.set_aside, rows)
    assert_array_equal(result.confidence, blank.confidence)
    assert_array_equal(mx.load(tmp_path / "model.json").label(table).confidence, blank.confidence)


def test_names_that_mislead(tmp_path):
    names = ["time_on_site", "visits_to_store", "ship_to_state", "__index_level_0__"]
    values = np.random.default_rng(0).integers(40, size=(N, 4))
    pl.DataFrame(values, schema=names).write_parquet(tmp_path / "in.parquet")
    roles = assign_roles(read_table(tmp_path / "in.parquet"))
    assert [it.name for it in roles if it.fitted] == names[:2]


def test_a_result_remembers_its_file(tmp_path):
    path = tmp_path / "in.csv"
    path.write_text(
        "x;y\n" + "".join(f"{i % 2 * 8 + 1},{100 + i};{i * 7 % 40}\n" for i in range(40))
    )
    result = mx.cluster(path, 2, "kmeans", decimal=".")
    assert_array_equal(result.predict(path), result.labels)
    with pytest.raises(ValueError, match="input file"):
        result.model.save(path)
