import json

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mixtura.tables import Preparation, UnitChangeError, assign_roles, read_table


def draw(n, seed=0):
    rng = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "mass": rng.normal(4000, 500, n),
            "spend": rng.lognormal(7, 1.2, n),
            "balance": rng.normal(0, 300, n),
        }
    )


def learn(frame, **options):
    table = read_table(frame)
    preparation = Preparation.learn(table, assign_roles(table, **options))
    return preparation, preparation.transform(table)


FRAME = draw(400)
PREPARATION, PREPARED = learn(FRAME)


def test_the_matrix_is_the_standardised_table_and_maps_back():
    expected = FRAME.with_columns(pl.col("spend").log()).to_numpy()
    assert_allclose(PREPARED.X, (expected - expected.mean(0)) / expected.std(0), atol=1e-12)
    assert PREPARED.X.flags.c_contiguous
    assert_allclose(PREPARATION.restore(PREPARED.X), FRAME.to_numpy(), rtol=1e-10)


def test_a_long_table_with_gaps():
    X = np.random.default_rng(0).normal(5, 2, (70_000, 3))
    X[::7, 1] = X[3] = np.nan
    _, prepared = learn(X)
    assert_allclose(prepared.X, (X - np.nanmean(X, 0)) / np.nanstd(X, 0), atol=1e-12)
    assert np.flatnonzero(~prepared.has_values).tolist() == [3]


@pytest.mark.parametrize("factor", [1e-3, 2.2, 1e200, 1e-200])
def test_the_unit_does_not_matter(factor):
    frame = FRAME.with_columns(refund=pl.col("spend") * (pl.col("mass") > 3500))
    preparation, prepared = learn(frame * factor)
    assert_allclose(prepared.X, learn(frame)[1].X, atol=1e-10)
    assert_allclose(preparation.restore(prepared.X) / factor, frame.to_numpy(), atol=1e-6)


@pytest.mark.parametrize("factor", [10, 1e6, 0, -1])
def test_one_typo_changes_neither_transform_nor_scale(factor):
    X = FRAME.to_numpy(writable=True)
    X[5] *= factor
    preparation, prepared = learn(X)
    assert [it.transform for it in preparation.measurements] == ["identity", "log", "identity"]
    assert_allclose(np.delete(prepared.X, 5, 0), np.delete(PREPARED.X, 5, 0), rtol=0.1, atol=0.05)


def test_weights_act_like_repeated_rows():
    weights = np.arange(400) % 3
    weighted, _ = learn(FRAME.with_columns(w=weights), weights="w")
    repeated, _ = learn(FRAME[np.repeat(np.arange(400), weights)])
    for ours, theirs in zip(weighted.measurements, repeated.measurements, strict=True):
        assert (ours.centre, ours.scale) == pytest.approx((theirs.centre, theirs.scale))
    with pytest.raises(ValueError, match=r"'-1' in row 1 .* weight"):
        learn(FRAME.with_columns(w=weights - 1), weights="w")


def test_categories_match_across_spellings_and_unseen_ones_are_reported():
    frame = pl.DataFrame({"c": ["Red", "Red", "red", "None"] * 3, "n": [10, 2, 2, None] * 3})
    preparation, prepared = learn(frame, columns=["c", "n"])
    assert [it.levels for it in preparation.categories] == [("None", "Red"), ("2", "10")]
    assert (prepared.X.shape, prepared.codes.dtype) == ((12, 0), np.int32)
    new = pl.DataFrame({"c": [" RED", "pink", "NA"], "n": ["10.0", "2", None]})
    _, codes, (warning,) = preparation.apply(read_table(new))
    assert codes.tolist() == [[1, 1], [-1, 0], [-1, -1]]
    assert "1 row(s): 'pink'" in warning


def test_json_gives_back_the_same_preparation():
    frame = FRAME.with_columns(c=pl.col("mass") > 4000)
    preparation, _ = learn(frame, columns=frame.columns)
    saved = json.loads(json.dumps(preparation.to_dict(), allow_nan=False))
    assert Preparation.from_dict(saved) == preparation
    saved["measurements"][0]["scale"] = 0
    for damaged in (saved, {}, {"measurements": 3, "categories": []}):
        with pytest.raises(ValueError, match="damaged"):
            Preparation.from_dict(damaged)


def test_a_new_table_is_matched_by_name():
    new = FRAME.select(pl.lit("?!").alias("extra"), "balance", SPEND="spend", Mass="mass")
    assert_array_equal(PREPARATION.apply(read_table(new)).X, PREPARED.X)
    with pytest.raises(ValueError, match="no column 'balance'"):
        PREPARATION.apply(read_table(new.drop("balance")))


@pytest.mark.parametrize(
    ("name", "factor", "n_rows"),
    [
        *[("mass", factor, n) for factor in (1e-3, 0.1, 1e3) for n in (1, 2, 5, 300)],
        *[(name, f, n) for name in ("spend", "balance") for f in (1e-3, 1e3) for n in (5, 300)],
        *[("spend", 0.1, 300), ("spend", 100, 300), ("mass", 2.2, 20), ("mass", 1 / 2.2, 20)],
    ],
)
def test_a_changed_unit_stops_unless_forced(name, factor, n_rows):
    table = read_table(draw(n_rows, seed=1).with_columns(pl.col(name) * factor))
    with pytest.raises(UnitChangeError, match=f"'{name}'.*force"):
        PREPARATION.apply(table)
    assert name in PREPARATION.apply(table, force=True).warnings[0]


@pytest.mark.parametrize("n_rows", [1, 2, 3, 10, 100])
def test_fresh_rows_pass_quietly(n_rows):
    results = [PREPARATION.apply(read_table(draw(n_rows, seed))) for seed in range(1, 61)]
    assert sum(bool(result.warnings) for result in results) <= 1


def test_drift_or_one_segment_is_only_a_warning():
    heavier = draw(100, 1).with_columns(pl.col("mass") * 1.15)
    for name, frame in (("mass", heavier), ("spend", FRAME.top_k(40, by="spend"))):
        (warning,) = PREPARATION.apply(read_table(frame)).warnings
        assert f"'{name}' has drifted up" in warning


def test_one_typo_in_a_new_table_is_no_change_of_unit():
    for n_rows in (2, 5, 50):
        frame = draw(n_rows, 1)
        frame[0, "mass"] = 4e6
        assert PREPARATION.apply(read_table(frame)).X[0, 0] > 1000


def test_zero_and_negative_values_in_a_log_column_keep_their_order():
    frame = draw(50, 1)
    frame[[0, 1], "spend"] = [-5, 0]
    X, _, warnings = PREPARATION.apply(read_table(frame))
    assert -np.inf < X[0, 1] < X[1, 1] < PREPARED.X[:, 1].min()
    assert "'-5.0' in row 1" in warnings[0]
