"""`select`: its table, its choice and what it says about them."""

import naive
import numpy as np
import polars as pl
import pytest
from core.catalogue import blobs
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics

import mixtura as mx

X, GROUPS = blobs([[0, 0], [12, 1], [3, 13]], [120, 80, 50])
both_models = pytest.mark.parametrize("model", ["mixture", "kmeans"])


def select(rows, k, model, **options):
    few = {"covariance_types": ["spherical", "full"]} if model == "mixture" else {}
    return mx.select(rows, k, model, **few | options)


def test_the_table_of_mixtures_agrees_with_separate_fits():
    choice = mx.select(X, range(1, 5))
    assert (choice.k, choice.best.covariance_type, choice.notes) == (3, "EII", ())
    assert (len(choice.table), choice.n_compared) == (4 * 14, len(X))
    assert naive.same_partition(choice.best.labels_, GROUPS)
    assert choice.best.bic(X) == pytest.approx(choice.table["bic"].min())
    for line in choice.table.filter(k=3).iter_rows(named=True):
        fit = mx.GaussianMixture(3, covariance_type=line["covariance_type"])
        fit.fit(X, init_labels=GROUPS)
        expected = [fit.score(X) * len(X), fit.bic(X), fit.icl(X), fit.aic(X)]
        found = [line[name] for name in ("log_likelihood", "bic", "icl", "aic")]
        assert_allclose(found, expected, atol=0.01, err_msg=line["covariance_type"])


def test_icl_counts_groups_where_bic_counts_components():
    rows, _ = blobs([[0, 0], [2, 0], [0, 20]], 700)
    bic, icl = (mx.select(rows, range(1, 5), "mixture", "EII", name) for name in ("bic", "icl"))
    assert (bic.k, icl.k) == (3, 2)
    assert icl.choices["bic"]["k"] == 3
    assert icl.notes == ("The criteria disagree on k: ICL 2, BIC 3.",)


def test_k_means_scores_are_scikit_learns():
    rows = np.random.default_rng(0).exponential(size=(300, 3))
    for k in (2, 5, 40):
        choice = mx.select(rows, k, "kmeans")
        line, labels = choice.table.row(0, named=True), choice.best.labels_
        assert line["inertia"] == pytest.approx(-choice.best.score(rows))
        for name in ("silhouette", "calinski_harabasz", "davies_bouldin"):
            expected = getattr(metrics, f"{name}_score")(rows, labels)
            assert line[name] == pytest.approx(expected, rel=1e-6), name


@pytest.mark.parametrize("criterion", ["silhouette", "calinski_harabasz", "davies_bouldin", "gap"])
def test_each_k_means_criterion_finds_clear_groups(criterion):
    choice = mx.select(X, model="kmeans", criterion=criterion)
    assert (choice.k, choice.notes) == (3, ())
    assert choice.table["inertia"].is_sorted(descending=True)


@both_models
@pytest.mark.parametrize("scales", [[1], [1, 1], [5, 1, 0.2]])
def test_one_group(model, scales):
    for seed in range(3):
        rows = np.random.default_rng(seed).normal(size=(300, len(scales))) * scales
        choice = select(rows, range(1, 6), model)
        assert choice.k == 1, seed
        assert "one group" in choice.notes[0]


@both_models
def test_a_rare_group_is_not_one_group(model):
    for seed in range(3):
        rows, _ = blobs([[0, 0], [300, 300]], [40_000, 8], seed)
        assert select(rows, range(1, 4), model).k == 2, seed


def test_spikes_on_rounded_values_do_not_win():
    for seed in range(10):
        rows = np.round(np.random.default_rng(seed).normal(3, 0.25, (700, 1)), 1)
        assert mx.select(rows, range(1, 13), random_state=seed).k == 1, seed


def test_components_with_hardly_more_rows_than_columns_do_not_win():
    for seed in range(10):
        rows = np.random.default_rng(seed).normal(size=(50, 8))
        choice = mx.select(rows, covariance_types="full", random_state=seed)
        assert choice.k == 1, seed
        assert set(choice.table.filter(pl.col("k") * 9 > 50)["status"]) == {"degenerate"}


@both_models
def test_the_edge_of_the_range_is_noted(model):
    assert "largest" in select(X, [2, 3], model).notes[0]
    assert "smallest" in select(X, [6, 3, 4], model).notes[0]
    assert select(X, 3, model).notes == ()


@both_models
def test_large_data_is_compared_on_a_sample_that_keeps_a_rare_group(model):
    rows, groups = blobs([[0, 0], [30, 0], [300, 300]], [15_000, 10_000, 25])
    options = {"criterion": "davies_bouldin"} if model == "kmeans" else {}
    choice = select(rows, range(3 if options else 1, 6), model, **options)
    assert choice.n_compared < len(rows) / 2
    assert f"{choice.n_compared:,} rows" in choice.notes[-1]
    assert naive.same_partition(choice.best.labels_, groups)
    means = choice.best.cluster_centers_ if options else choice.best.means_
    assert_allclose(means, naive.group_means(rows, groups, 3), atol=1e-6)


@both_models
def test_weights_count_as_repeated_rows(model):
    counts = np.random.default_rng(0).integers(4, size=len(X))
    weighted = select(X, 3, model, sample_weight=counts).table
    repeated = select(np.repeat(X, counts, axis=0), 3, model).table
    numbers = pl.selectors.float() - pl.selectors.starts_with("gap")
    assert_allclose(weighted.select(numbers), repeated.select(numbers), rtol=1e-6)


@both_models
def test_weights_that_add_up_to_one_choose_as_equal_weights_do(model):
    assert select(X, range(1, 7), model, sample_weight=np.full(len(X), 1 / len(X))).k == 3


@both_models
def test_threads_change_no_bits(model):
    one, two = (select(X, range(1, 6), model, stability=4, n_jobs=n) for n in (1, 2))
    assert one.table.equals(two.table)
    assert_array_equal(one.stability, two.stability)


@both_models
def test_real_groups_are_stable_and_slices_of_one_are_not(model):
    rows, groups = blobs([[0, 0], [400, 0]], [500, 60])
    rows[groups == 1] *= 0.1
    options = {"covariance_types": "EII"} if model == "mixture" else {}
    choice = select(rows, 5, model, stability=15, **options)
    real = np.arange(5) == choice.best.labels_[groups == 1][0]
    assert choice.stability[real] > 0.99
    assert choice.stability[~real].mean() < 0.8
    assert select(rows, 2, model).stability is None


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"k": []}, "whole numbers"),
        ({"k": [0, 1]}, "at least 1"),
        ({"k": 2.5}, "whole numbers"),
        ({"k": range(1, 10**12)}, "At most 200"),
        ({"k": 251}, "251"),
        ({"model": "dbscan"}, "kmeans"),
        ({"criterion": "gap"}, "bic, icl, aic"),
        ({"model": "kmeans", "criterion": "bic"}, "silhouette"),
        ({"model": "kmeans", "noise": True}, "mixture"),
        ({"covariance_types": ["VVV", "XYZ"]}, "XYZ"),
        ({"covariance_types": []}, "empty"),
        ({"stability": -1}, "stability"),
    ],
)
def test_bad_options_are_named(options, words):
    with pytest.raises(ValueError, match=words):
        mx.select(X, **options)


@pytest.mark.parametrize("name", ["iris", "faithful", "diabetes", "banknote", "thyroid", "acidity"])
def test_the_choice_is_as_good_as_mclusts(shared_data, name):
    rows = pl.read_csv(shared_data / f"mclust/{name}.csv", infer_schema_length=None)
    rows = rows.drop("class", strict=False)
    theirs = pl.read_csv(shared_data / "mclust/default_bic.csv").filter(data=name).drop_nulls()
    choice = mx.select(rows)
    assert not choice.best.degenerate_.any()
    assert choice.best.bic(rows) < 1e-3 - theirs["bic"].max()
    sound = choice.table.filter(status="ok")
    cells = sound.join(theirs, left_on=["k", "covariance_type"], right_on=["G", "model"])
    assert len(cells) > 0.8 * len(theirs)
    assert (cells["bic"] < 0.01 - cells["bic_right"]).mean() >= 0.9
