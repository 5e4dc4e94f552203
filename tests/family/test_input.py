"""Masks, data frames and flags, in every estimator."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from core.catalogue import blobs
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import cluster, mixture
from sklearn.exceptions import ConvergenceWarning

import mixtura as mx

every_estimator = pytest.mark.parametrize(
    "Model", [mx.KMeans, mx.MiniBatchKMeans, mx.GaussianMixture, mx.BayesianGaussianMixture]
)
X, GROUPS = blobs([[0, 0], [12, 12], [24, 24]], [300, 200, 100])
HIDDEN = np.arange(X.size).reshape(X.shape) % 13 == 0
MASKED, GAPS = np.ma.array(np.where(HIDDEN, -999, X), mask=HIDDEN), np.where(HIDDEN, np.nan, X)


@every_estimator
def test_masked_cells_are_missing(Model):
    model = Model(3, random_state=0).fit(MASKED)
    assert_array_equal(model.impute(MASKED), Model(3, random_state=0).fit(GAPS).impute(GAPS))
    assert (MASKED.data[HIDDEN] == -999).all()


def test_masks_count_in_select_weights_and_labels():
    ours, plain = (mx.select(rows, [2, 3], covariance_types="diag") for rows in (MASKED, GAPS))
    assert_array_equal(ours.best.means_, plain.best.means_)
    with pytest.raises(ValueError, match="sample_weight"):
        mx.KMeans(3).fit(X, sample_weight=np.ma.array(np.ones(600), mask=HIDDEN[:, 0]))
    known = np.ma.array(GROUPS * ~HIDDEN[:, 0], mask=HIDDEN[:, 0])
    assert_array_equal(mx.GaussianMixture(3).fit_predict(X, known_labels=known), GROUPS)


@every_estimator
@pytest.mark.parametrize("Frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize(
    "value", ["Oslo", datetime.date(2020, 1, 1), datetime.datetime(2020, 1, 1)], ids=str
)
def test_a_column_that_is_not_numbers_is_named(Model, Frame, value):
    with pytest.raises(ValueError, match="Column 'odd'"):
        Model(2).fit(Frame({"a": X[:, 0], "flag": X[:, 1] > 0, "odd": [value] * len(X)}))


@pytest.mark.parametrize(
    ("Model", "name"),
    [
        (mx.GaussianMixture, "noise"),
        (mx.GaussianMixture, "warm_start"),
        (mx.BayesianGaussianMixture, "warm_start"),
        (mx.MiniBatchKMeans, "compute_labels"),
    ],
)
def test_a_flag_is_true_or_false(Model, name):
    with pytest.raises(ValueError, match=f"{name}.*True or False"):
        Model(**{name: "no"}).fit(X)


@every_estimator
def test_too_few_distinct_rows_give_a_warning(Model):
    with pytest.warns(ConvergenceWarning, match=r"Only 5 distinct|clusters \(5\)"):
        Model(8, random_state=0).fit(np.repeat(X[:5], 200, axis=0))


@every_estimator
def test_a_generator_converts_to_a_seed(Model):
    theirs = Model(3, random_state=np.random.default_rng(0)).fit(X).to_sklearn()
    assert len(set(theirs.fit_predict(X))) > 1


@pytest.mark.parametrize(
    ("Theirs", "name"),
    [(mixture.GaussianMixture, "means_"), (cluster.MiniBatchKMeans, "cluster_centers_")],
)
def test_a_small_batch_goes_on_from_scikit_learn_s_fit(Theirs, name):
    theirs = Theirs(3, random_state=0).fit(X)
    ours = getattr(mx, Theirs.__name__).from_sklearn(theirs).partial_fit(X[:2])
    assert_allclose(getattr(ours, name), getattr(theirs, name), atol=0.1)
    assert (getattr(ours, name) != getattr(theirs, name)).any()
