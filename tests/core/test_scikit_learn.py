"""Changing the import is enough."""

import inspect
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from core.catalogue import COVARIANCE_TYPES, Mixture, blobs, both_estimators, overlapping
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import cluster, mixture
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from mixtura import GaussianMixture, KMeans, kmeans_plusplus

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

RANDOM_STARTS_DIFFER = {
    f"check_sample_weight_equivalence_on_{kind}_data": "a random start depends on the rows' order"
    for kind in ("dense", "sparse")
}


@parametrize_with_checks(
    [KMeans(), GaussianMixture()], expected_failed_checks=lambda _: RANDOM_STARTS_DIFFER
)
def test_estimator_checks(estimator, check):
    check(estimator)


def assert_same_interface(ours, theirs, X, methods):
    for name in vars(theirs):
        if name.endswith("_") and not name.startswith("_"):
            assert np.shape(getattr(ours, name)) == np.shape(getattr(theirs, name)), name
            assert_allclose(getattr(ours, name), getattr(theirs, name), 1e-8, 1e-8, err_msg=name)
    for name in methods:
        assert_allclose(getattr(ours, name)(X), getattr(theirs, name)(X), 1e-8, 1e-8, err_msg=name)


@pytest.mark.parametrize(("tol", "max_iter"), [(0, 300), (1e-4, 300), (1e-2, 300), (0, 3)])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_matrix, scipy.sparse.coo_array])
def test_k_means_matches_from_the_same_start(form, weighted, tol, max_iter):
    X = np.maximum(overlapping(900, 5), 0)
    weights = np.random.default_rng(0).uniform(0, 3, len(X)) if weighted else None
    options = {"init": X[:6] + 0.01, "tol": tol, "max_iter": max_iter, "n_init": 1}
    ours = KMeans(6, **options).fit(form(X), sample_weight=weights)
    theirs = cluster.KMeans(6, **options).fit(form(X), sample_weight=weights)
    assert_same_interface(ours, theirs, form(2 * X), ["predict", "transform", "score"])


def test_a_numeric_tolerance_ignores_the_weights_as_in_scikit_learn():
    X = overlapping(900, 2)
    X[-100:] *= 30
    weights, options = np.r_[np.ones(800), np.full(100, 1e-6)], {"init": X[:6], "tol": 1e-3}
    ours = KMeans(6, **options).fit(X, sample_weight=weights)
    assert ours.n_iter_ == cluster.KMeans(6, **options).fit(X, sample_weight=weights).n_iter_


@pytest.mark.parametrize(("tol", "max_iter"), [(1e-3, 100), (1e-6, 500), (0, 7)])
@pytest.mark.parametrize("reg_covar", [0, 1e-6, 0.3])
@pytest.mark.parametrize("covariance_type", COVARIANCE_TYPES)
def test_a_mixture_matches_from_the_same_start(covariance_type, reg_covar, tol, max_iter):
    X, model = overlapping(), Mixture("", covariance_type, "auto")
    ours = model.started(model.start(X, 3), reg_covar=reg_covar, tol=tol, max_iter=max_iter)
    shared = mixture.GaussianMixture().get_params().keys() - {"init_params"}
    theirs = mixture.GaussianMixture(**{name: getattr(ours, name) for name in shared})
    assert_array_equal(ours.fit_predict(X), theirs.fit_predict(X))
    methods = ["predict", "predict_proba", "score_samples", "score", "bic", "aic"]
    assert_same_interface(ours, theirs, 2 * X, methods)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (KMeans, cluster.KMeans),
        (GaussianMixture, mixture.GaussianMixture),
        (kmeans_plusplus, cluster.kmeans_plusplus),
    ],
)
def test_every_parameter_and_method_is_there(ours, theirs):
    assert inspect.signature(ours).parameters.keys() >= inspect.signature(theirs).parameters.keys()
    assert {name for name in dir(theirs) if not name.startswith("_")} <= set(dir(ours))


@pytest.mark.parametrize("covariance_type", COVARIANCE_TYPES)
def test_attributes_set_by_hand_are_used(covariance_type):
    X = overlapping()
    theirs = mixture.GaussianMixture(3, covariance_type=covariance_type, random_state=0).fit(X)
    ours = GaussianMixture(3, covariance_type=covariance_type)
    for name in ("weights_", "means_", "covariances_", "precisions_cholesky_"):
        setattr(ours, name, getattr(theirs, name))
    assert_allclose(ours.score_samples(X), theirs.score_samples(X), rtol=1e-10)


def test_a_warm_start_goes_on_from_the_last_fit():
    X, options = overlapping(), {"tol": 0, "init_params": "first"}
    warm = GaussianMixture(3, max_iter=3, warm_start=True, **options).fit(X).fit(X)
    assert_allclose(warm.means_, GaussianMixture(3, max_iter=6, **options).fit(X).means_, 1e-10)


def test_a_loop_of_single_warm_steps_converges():
    X, model = overlapping(), GaussianMixture(3, max_iter=1, tol=1e-3, warm_start=True)
    assert any(model.fit(X).converged_ for _ in range(200))


def test_a_grid_search_over_a_pipeline_finds_the_groups():
    X, _ = blobs([[0, 0], [9, 0], [0, 9]], 100)
    pipeline = make_pipeline(StandardScaler(), GaussianMixture(random_state=0))
    search = GridSearchCV(pipeline, {"gaussianmixture__n_components": [1, 2, 3]}, cv=3).fit(X)
    assert search.best_estimator_[-1].n_components == 3


@both_estimators
def test_clones_and_pickles_agree_and_hold_no_rows(Estimator):
    X = overlapping(6000, 8)
    fitted = Estimator(3, random_state=0).fit(X)
    saved = pickle.dumps(fitted)
    assert_array_equal(pickle.loads(saved).predict(X), fitted.labels_)
    assert_array_equal(clone(fitted).fit_predict(X), fitted.labels_)
    assert len(saved) < X.nbytes / 4


@both_estimators
@pytest.mark.parametrize("Frame", [pd.DataFrame, pl.DataFrame])
def test_data_frames_are_taken_by_name(Estimator, Frame):
    X = overlapping()
    frame = Frame(dict(zip("abc", X.T, strict=True)))
    fitted = Estimator(3, random_state=0).fit(frame)
    assert fitted.feature_names_in_.tolist() == ["a", "b", "c"]
    assert_array_equal(fitted.predict(frame), Estimator(3, random_state=0).fit_predict(X))
    with pytest.raises(ValueError, match="same order"):
        fitted.predict(frame[["c", "b", "a"]])


@pytest.mark.parametrize(("output", "Frame"), [("pandas", pd.DataFrame), ("polars", pl.DataFrame)])
def test_set_output_names_the_distances(output, Frame):
    X, model = overlapping(), KMeans(2).set_output(transform=output)
    for distances in (model.fit_transform(X), model.transform(X)):
        assert isinstance(distances, Frame)
        assert list(distances.columns) == ["kmeans0", "kmeans1"]
