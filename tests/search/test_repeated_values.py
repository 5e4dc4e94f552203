"""Flags, shared zeros, collinear columns and tiny tables do not mislead the search."""

import numpy as np
import pytest
from core.catalogue import blobs
from sklearn.metrics import adjusted_rand_score

import mixtura as mx

pytestmark = pytest.mark.filterwarnings("error")
CENTRES, SIZES = [[0, 0], [11, 0], [0, 11]], [280, 190, 130]


def agreement(X, groups, structure, seed=0):
    model = mx.GaussianMixture(groups.max() + 1, covariance_type=structure, random_state=seed)
    return adjusted_rand_score(groups, model.fit(X).labels_)


@pytest.mark.parametrize("structure", ["full", "diag", "tied"])
@pytest.mark.parametrize("shares", [[0.99, 0.01], [0.9, 0.1], [0.5, 0.5], [0.3, 0.3, 0.4]])
def test_an_idle_column_of_few_values_takes_no_component(structure, shares):
    X, groups = blobs(CENTRES, SIZES)
    idle = np.random.default_rng(1).choice(len(shares), len(X), p=shares)
    assert agreement(np.c_[X, idle], groups, structure) > 0.99


def test_a_flag_is_found_where_nothing_else_divides_the_rows():
    rng = np.random.default_rng(0)
    groups = rng.integers(2, size=400)
    assert agreement(np.c_[rng.normal(size=400), 5 * groups], groups, "full") == 1


@pytest.mark.parametrize("structure", ["full", "diag"])
@pytest.mark.parametrize(("group", "columns"), [(0, [1]), (2, [0, 1])])
def test_a_group_may_share_one_value(structure, group, columns):
    X, groups = blobs(CENTRES, SIZES)
    X[np.ix_(groups == group, columns)] = np.array(CENTRES)[group, columns]
    assert all(agreement(X, groups, structure, seed) == 1 for seed in range(3))


@pytest.mark.parametrize("structure", ["EEE", "VEE", "EVE", "VVE", "EEV", "VEV", "EVV", "VVV"])
def test_a_column_that_sums_the_others_changes_no_group(structure):
    X, groups = blobs(CENTRES, SIZES)
    with pytest.warns(UserWarning, match="collinear"):
        assert agreement(np.c_[X, X.sum(axis=1)], groups, structure) == 1


@pytest.mark.parametrize("n", [10, 12, 15])
def test_a_tiny_table_is_not_cut_into_single_rows(n):
    tables = (np.random.default_rng(seed).normal(size=(n, 2)) for seed in range(4))
    assert max(mx.select(X).k for X in tables) <= n / 3
    assert mx.select(blobs(CENTRES, 5)[0]).k == 3
