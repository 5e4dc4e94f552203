"""The report's first line, on data whose groups are known."""

import numpy as np
import polars as pl
import pytest

import mixtura as mx
from mixtura.report.evidence import Verdict, weigh
from mixtura.report.gaps import separate_groups
from mixtura.report.wording import answer, listed

MODELS = ["mixture", "kmeans"]
CLOUDS = {
    "uniform": lambda rng: rng.random((600, 2)),
    "one column": lambda rng: rng.random((400, 1)),
    "gaussian": lambda rng: rng.normal(size=(400, 4)),
    "slanted": lambda rng: rng.normal(size=(100, 20)) @ (np.eye(20) + 1),
    "rounded": lambda rng: (3 * rng.normal(size=(1500, 2))).round(),
    "gaps": lambda rng: np.where(rng.random((400, 3)) < 0.15, np.nan, rng.normal(size=(400, 3))),
}


def blobs(centres, sizes):
    X = np.repeat(centres, sizes, axis=0)
    return X + np.random.default_rng(0).normal(size=X.shape)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("cloud", CLOUDS)
def test_slices_of_one_cloud_are_no_groups(cloud, model):
    result = mx.cluster(CLOUDS[cloud](np.random.default_rng(0)), 3, model)
    assert answer(result, weigh(result)).headline == "No real groups were found"


@pytest.mark.parametrize("model", MODELS)
def test_true_groups_are_counted_whatever_k_is(model):
    X = blobs([[0, 0], [9, 0], [0, 9]], [200, 150, 100])
    assert weigh(mx.cluster(X, 3, model)).verdict is Verdict.SEPARATE
    result = mx.cluster(X, 5, model)
    found = weigh(result)
    assert answer(result, found).headline == "5 clusters, in 3 separate groups"
    truth = np.repeat(range(3), [200, 150, 100])
    for group in found.groups:
        assert len(set(truth[np.isin(result.labels, group)])) == 1


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(("apart", "k"), [(4, 2), (4, 4), (5, 4), (5, 7)])
def test_close_groups_are_never_denied(model, apart, k):
    found = weigh(mx.cluster(blobs([[0, 0], [apart, 0]], [140, 70]), k, model))
    assert found.verdict not in (Verdict.NO_GROUPS, Verdict.TOO_FEW_ROWS)


def test_clusters_that_cut_across_the_groups():
    rng = np.random.default_rng(0)
    along, across = rng.normal(0, 20, 600), rng.normal(size=600) + 8 * (np.arange(600) % 2)
    result = mx.cluster(np.column_stack([along + across, along - across]), 2, "kmeans")
    found = answer(result, weigh(result))
    assert found.headline == "At least 2 groups, which these clusters miss"
    assert found.meaning.endswith("Try the other model.")


def test_a_small_far_group_has_a_gap_and_a_single_row_is_not_judged():
    sizes = [3000, 8, 1]
    X, labels = blobs([[0, 0], [40, 0], [0, 90]], sizes), np.repeat(range(3), sizes)
    assert separate_groups(X, labels, np.ones(len(X))) == [[0], [1]]


def test_uneven_weights_make_no_gap():
    rng = np.random.default_rng(0)
    for _ in range(30):
        X = rng.random((200, 1))
        labels = (4 * X[:, 0]).astype(int)
        assert len(separate_groups(X, labels, 1e4 * rng.lognormal(0, 1.5, 200))) == 1


def test_a_dense_core_in_a_wide_cloud_overlaps():
    X = np.random.default_rng(0).normal(size=(800, 3)) * np.repeat([1, 8], 400)[:, None]
    assert weigh(mx.cluster(X, 2)).verdict is Verdict.OVERLAPPING


@pytest.mark.parametrize(("loyalty", "verdict"), [(0.8, Verdict.PATTERNS), (0, Verdict.NO_GROUPS)])
def test_categories_must_go_together(loyalty, verdict):
    rng = np.random.default_rng(0)
    codes = np.where(
        rng.random((300, 4)) < loyalty,
        rng.integers(3, size=(300, 1)),
        rng.integers(3, size=(300, 4)),
    )
    table = pl.DataFrame(np.array(list("abc"))[codes], schema=list("wxyz"))
    assert weigh(mx.cluster(table, 3)).verdict is verdict


def test_nothing_is_claimed_without_a_test():
    X = blobs([[0, 0], [9, 0]], [60, 60])
    assert weigh(mx.cluster(X, 1)).verdict is Verdict.ONE_ASKED
    assert weigh(mx.cluster(X[:12], 2, "kmeans")).verdict is Verdict.TOO_FEW_ROWS


def test_lists_of_clusters():
    assert listed([2]) == "cluster 2"
    assert listed([0, 1, 4]) == "clusters 0, 1 and 4"
    assert listed(range(20)) == "clusters 0, 1, 2, 3, 4, 5, 6 and 13 more"
