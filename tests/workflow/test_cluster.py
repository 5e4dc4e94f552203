"""`mixtura.cluster` and its result."""

import json

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score

import mixtura as mx
from mixtura.tables import Role, UnitChangeError

MODELS = pytest.mark.parametrize("model", ["mixture", "kmeans"])


def test_penguins(shared_data, penguins):
    result = mx.cluster(shared_data / "tables" / "penguins.csv")
    assert (result.k, result.selection.choices["bic"]["k"]) == (3, 4)
    assert result.columns == tuple(penguins.columns[2:6])
    assert np.flatnonzero(result.labels < 0).tolist() == [3, 271]
    known = result.labels >= 0
    assert adjusted_rand_score(penguins["species"].filter(known), result.labels[known]) > 0.9
    assert result.to_polars()["cluster"].null_count() == 2


@MODELS
def test_a_change_of_unit(make_table, model):
    grams = make_table()
    kilograms = grams.with_columns(pl.col("mass (g)") / 1000)
    result = mx.cluster(grams, 3, model)
    assert_array_equal(mx.cluster(kilograms, 3, model).labels, result.labels)
    with pytest.raises(UnitChangeError, match="mass"):
        result.predict(kilograms)
    with pytest.warns(UserWarning, match="mass"):
        result.predict(kilograms, force=True)


@MODELS
def test_predict_finds_columns_by_name(make_table, model):
    table = make_table()
    result = mx.cluster(table.to_pandas(), model=model)
    other = table.select(table.columns[::-1]).rename(str.upper).with_columns(extra=1)
    assert_array_equal(result.predict(other), result.labels)
    with pytest.raises(ValueError, match="no column 'depth'"):
        result.predict(table.drop("depth"))


def test_kmeans_labels_are_the_nearest_centres(make_table):
    table = make_table(spread=3).drop("kind")
    result, X = mx.cluster(table, 3, "kmeans"), table.to_numpy()
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    means = np.array([X[result.labels == j].mean(axis=0) for j in range(3)])
    assert_array_equal(((X[:, None] - means) ** 2).sum(axis=2).argmin(axis=1), result.labels)


def test_profiles_against_a_group_by(make_table):
    result = mx.cluster(make_table(), 3)
    for it in result.profiles:
        rows = result.to_polars().filter(cluster=it.cluster)
        mass = it.measurements["mass (g)"]
        assert it.size == len(rows)
        assert_allclose([mass.centre, mass.spread], [rows[:, 2].mean(), rows[:, 2].std(ddof=0)])
        quartiles = np.quantile(rows[:, 2], [0.25, 0.75], method="inverted_cdf")
        assert_allclose([mass.low, mass.high], quartiles)
        kind = next(iter(it.others["kind"]))
        assert it.others["kind"][kind] == pytest.approx((rows["kind"] == kind).mean())
        assert result.outlier_p[it.typical_rows[0] - 1] == rows["outlier_p"].max()
    assert result.profiles[0].name == "short bill, low mass"


def test_weights_count_rows(make_table):
    table = make_table().with_columns(n=np.random.default_rng(0).integers(0, 4, 350))
    repeated = table[np.repeat(np.arange(350), table["n"])].drop("n")
    weighted = mx.cluster(table, 3, "kmeans", weights="n")
    assert (weighted.labels >= 0).all()
    assert not len(weighted.set_aside)
    for own, other in zip(
        weighted.profiles, mx.cluster(repeated, 3, "kmeans").profiles, strict=True
    ):
        assert own.share == pytest.approx(other.share)
        assert own.measurements["depth"].centre == pytest.approx(other.measurements["depth"].centre)


def test_a_table_of_categories():
    rng = np.random.default_rng(0)
    groups = rng.integers(2, size=400)
    codes = np.where(rng.random((6, 400)) < 0.85, groups, rng.integers(3, size=(6, 400)))
    table = pl.DataFrame(
        {f"q{j}": np.array(["no", "yes", "maybe"])[it] for j, it in enumerate(codes)}
    )
    result = mx.cluster(table)
    assert adjusted_rand_score(groups, result.labels) > 0.95
    assert ((result.outlier_p > 0) & (result.outlier_p < 1)).all()
    with pytest.warns(UserWarning, match="never"):
        result.predict(table.with_columns(q0=pl.lit("never")))


def test_the_default_range_widens_for_many_distinct_groups():
    centres = np.array([(x, y) for x in range(4) for y in range(3)]) * 20
    X = np.repeat(centres, 25, axis=0) + np.random.default_rng(0).normal(size=(300, 2))
    assert mx.cluster(X).sizes.tolist() == [25] * 12


def test_roles_can_be_overridden(make_table):
    result = mx.cluster(make_table(), 3, roles={"DEPTH": "log", "kind": "category"})
    assert [it.role for it in result.roles[1::2]] == [Role.LOG_MEASUREMENT, Role.CATEGORY]


@MODELS
@pytest.mark.parametrize("n", [2, 3, 5, 9])
def test_tiny_tables(make_table, model, n):
    for k in (None, 1, n):
        result = mx.cluster(make_table(n), k, model)
        assert result.sizes.sum() == n
        assert np.isfinite([result.confidence, result.outlier_p]).all()
        json.dumps(result.to_dict(), allow_nan=False)


def test_the_result_shows_itself_and_keeps_text_as_text(make_table):
    result = mx.cluster(make_table().rename({"depth": "<script>"}), 3)
    assert "&lt;script&gt;" in result._repr_html_()
    assert "<script>" not in result._repr_html_()
    assert mx.plot.clusters(result, ax=Figure().add_subplot()).collections
    assert (result.stability(4) > 0.9).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "whole number"),
        ({"k": 2.5}, "whole number"),
        ({"k": "3"}, "whole number"),
        ({"k": 21}, "more than the 20 rows"),
        ({"k": 101}, "limit"),
        ({"k": range(1, 10**30)}, "At most"),
        ({"model": "gmm"}, "mixture or kmeans"),
        ({"seed": -1}, "seed"),
        ({"columns": ["dept"]}, "Did you mean 'depth'"),
        ({"roles": {"depth": "ordinal"}}, "Choose from"),
    ],
)
def test_bad_options(make_table, options, message):
    with pytest.raises(ValueError, match=message):
        mx.cluster(make_table(20), **options)
