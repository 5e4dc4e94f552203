"""Bad input gets an error that names the cause."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from core.catalogue import both_estimators, overlapping
from sklearn.exceptions import NotFittedError

from mixtura import GaussianMixture, KMeans, kmeans_plusplus

X = overlapping(30, 2)


@both_estimators
@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (np.empty((0, 2)), "0 sample"),
        (np.empty((9, 0)), "0 feature"),
        (X[:2], "more than the number of rows"),
        (X[:, 0], "2D array"),
        (X[:, :, None], "dim 3"),
        ([["a", "b"]] * 9, "string"),
        (X * 1j, "Complex"),
    ],
)
def test_bad_rows(Estimator, rows, cause):
    with pytest.raises(ValueError, match=cause):
        Estimator(3).fit(rows)


@both_estimators
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("n", "row"), [(30, 0), (30, 29), (600_003, 600_002)])
def test_infinity_is_located(Estimator, n, row, dtype):
    frame = pd.DataFrame(np.ones((n, 2), dtype), columns=["width", "height"])
    fitted = Estimator(2).fit(pd.DataFrame(X, columns=frame.columns))
    frame.loc[row, "height"] = -np.inf
    for method in (fitted.predict, fitted.score, fitted.fit):
        with pytest.raises(ValueError, match=f"infinity in row {row}, column 'height'"):
            method(frame)


def test_infinity_is_located_in_sparse_rows():
    with pytest.raises(ValueError, match="infinity in row 2, column 1"):
        KMeans(2).fit(scipy.sparse.csr_array([[1, 0], [0, 0], [0, np.inf]]))


@both_estimators
@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        (np.r_[np.ones(29), -1], "Negative.*row 29"),
        (np.r_[np.nan, np.ones(29)], "NaN.*row 0"),
        (np.r_[np.inf, np.ones(29)], "infinite"),
        (np.zeros(30), "zero"),
        (np.ones(29), "30 rows"),
        (np.ones((30, 1)), "shape"),
    ],
)
def test_bad_weights(Estimator, weights, cause):
    with pytest.raises(ValueError, match=cause):
        Estimator(3).fit(X, sample_weight=weights)


@pytest.mark.parametrize(
    ("Estimator", "name", "value"),
    [
        *[
            (Estimator, *setting)
            for Estimator in (KMeans, GaussianMixture)
            for setting in [
                ("n_init", 0),
                ("max_iter", -1),
                ("max_iter", 2.5),
                ("tol", -1),
                ("tol", np.nan),
                ("tol", "small"),
                ("search", -1),
                ("algorithm", "fast"),
                ("n_jobs", 0),
                ("n_jobs", "all"),
            ]
        ],
        (KMeans, "n_clusters", 0),
        (KMeans, "n_clusters", "3"),
        (KMeans, "init", "best"),
        (KMeans, "init", np.full((2, 2), np.inf)),
        (GaussianMixture, "n_components", 1.5),
        (GaussianMixture, "covariance_type", "round"),
        (GaussianMixture, "reg_covar", -1),
        (GaussianMixture, "init_params", "best"),
        (GaussianMixture, "weights_init", [0.5, 0.6]),
        (GaussianMixture, "weights_init", [1.5, -0.5]),
        (GaussianMixture, "means_init", np.zeros((3, 2))),
        (GaussianMixture, "means_init", np.full((2, 2), np.nan)),
        (GaussianMixture, "precisions_init", np.ones((2, 2))),
        (GaussianMixture, "precisions_init", [[[1, 2], [2, 1]]] * 2),
        (GaussianMixture, "precisions_init", [[[1, 0.5], [0, 1]]] * 2),
    ],
)
def test_a_bad_parameter_is_named(Estimator, name, value):
    with pytest.raises(ValueError, match=name):
        Estimator(2).set_params(**{name: value}).fit(X)


@pytest.mark.parametrize("init", [X[:3], X[:2, :1], lambda rows, k, random_state: rows[:3]])
def test_centres_of_the_wrong_shape(init):
    with pytest.raises(ValueError, match="shape of the initial centers"):
        KMeans(2, init=init).fit(X)


@pytest.mark.parametrize("labels", [np.zeros(29, int), np.arange(30) % 3])
def test_bad_starting_labels(labels):
    with pytest.raises(ValueError, match="init_labels"):
        GaussianMixture(2).fit(X, init_labels=labels)


@pytest.mark.parametrize(
    ("name", "value"),
    [("n_clusters", 0), ("n_clusters", -1), ("n_clusters", 31), ("n_local_trials", -1)],
)
def test_a_bad_parameter_of_plus_plus_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        kmeans_plusplus(X, **{"n_clusters": 2, name: value})


@both_estimators
def test_predict_needs_a_fit_and_the_same_columns(Estimator):
    with pytest.raises(NotFittedError):
        Estimator(2).predict(X)
    with pytest.raises(ValueError, match="expecting 2 features"):
        Estimator(2).fit(X).predict(X[:, :1])


@both_estimators
def test_a_refused_fit_leaves_no_model_that_takes_the_wrong_columns(Estimator):
    """The kernels check no bounds, so they must never see centres and rows of different widths."""
    fitted, wider = Estimator(3).fit(X), np.ones((2, 40))
    with pytest.raises(ValueError, match="more than the number of rows"):
        fitted.fit(wider)
    with pytest.raises(ValueError, match=r"features|not fitted"):
        fitted.predict(wider)


def test_a_mixture_refuses_sparse_rows():
    with pytest.raises(TypeError, match="dense"):
        GaussianMixture(2).fit(scipy.sparse.csr_array(X))
