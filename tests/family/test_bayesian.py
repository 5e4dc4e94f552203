"""Variational Bayes, against scikit-learn's from the same partition."""

import pickle

import numpy as np
import pytest
from core.catalogue import COVARIANCE_TYPES, blobs, overlapping
from core.test_scikit_learn import assert_same_interface
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import mixture

from mixtura import BayesianGaussianMixture

every_type = pytest.mark.parametrize("kind", COVARIANCE_TYPES)
every_prior = pytest.mark.parametrize("prior", ["dirichlet_process", "dirichlet_distribution"])
unconverged = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def theirs_from(labels, **options):
    model = mixture.BayesianGaussianMixture(**options)
    start = np.eye(model.n_components)[labels]
    model._initialize_parameters = lambda X, *_, **__: model._initialize(X, start)
    return model


def partition(X, k):
    return np.argsort(np.argsort(X[:, 0])) * k // len(X)


@unconverged
@every_type
@every_prior
@pytest.mark.parametrize(("d", "tol", "own_prior"), [(3, 1e-3, 0), (3, 0, 1), (1, 0.1, 1)])
def test_it_matches_scikit_learn(kind, prior, d, tol, own_prior):
    X = overlapping(d=d)
    options = {"n_components": 5, "covariance_type": kind, "tol": tol, "reg_covar": 1e-6}
    options |= {"max_iter": 300 if tol else 9, "weight_concentration_prior_type": prior}
    if own_prior:
        covariance = {"diag": np.arange(d) + 1.0, "spherical": 0.7}.get(kind, np.eye(d) + 0.3)
        options |= {"covariance_prior": covariance, "mean_prior": np.ones(d), "reg_covar": 0.1}
        options |= {"weight_concentration_prior": 3.0, "mean_precision_prior": 0.02}
        options |= {"degrees_of_freedom_prior": d + 2.5}
    ours = BayesianGaussianMixture(**options).fit(X, init_labels=partition(X, 5))
    theirs = theirs_from(partition(X, 5), **options).fit(X)
    for name in ("lower_bound_", "lower_bounds_"):  # when tied, theirs have a spare axis
        setattr(theirs, name, np.reshape(getattr(theirs, name), np.shape(getattr(ours, name))))
    assert_same_interface(
        ours, theirs, 2 * X, ["predict", "predict_proba", "score_samples", "score"]
    )
    assert_array_equal(ours.labels_, theirs.predict(X))


@every_type
@every_prior
@pytest.mark.parametrize("gaps", [False, True])
def test_the_bound_never_falls_and_the_last_step_is_the_fit(kind, prior, gaps):
    X = overlapping()
    X[::7, 1] = np.nan if gaps else X[::7, 1]
    model = BayesianGaussianMixture(5, covariance_type=kind, weight_concentration_prior_type=prior)
    steps = list(model.steps(X, init_labels=partition(X, 5)))
    assert np.diff([step.objective for step in steps]).min() > -1e-12
    model.fit(X, init_labels=partition(X, 5))
    assert model.converged_
    assert steps[-1].objective * len(X) == pytest.approx(model.lower_bound_, abs=1e-4)
    assert_allclose(steps[-1].weights, model.weights_)
    assert_allclose(steps[-1].responsibilities, model.predict_proba(X), atol=1e-12)


@unconverged
@every_type
def test_weights_count_rows_and_a_warm_start_goes_on(kind):
    X, counts = overlapping(), np.random.default_rng(0).integers(1, 4, 600)
    labels, options = partition(X, 4), {"covariance_type": kind, "tol": 0}
    repeated = BayesianGaussianMixture(4, max_iter=6, **options)
    repeated.fit(np.repeat(X, counts, 0), init_labels=np.repeat(labels, counts))
    warm = BayesianGaussianMixture(4, max_iter=3, warm_start=True, **options)
    warm.fit(X, sample_weight=counts, init_labels=labels)
    warm = pickle.loads(pickle.dumps(warm)).fit(X, sample_weight=counts)
    for name in ("weights_", "means_", "covariances_", "lower_bound_"):
        assert_allclose(getattr(warm, name), getattr(repeated, name), 1e-9, err_msg=name)


@every_prior
@pytest.mark.parametrize(("size", "dtype"), [(100, "f8"), (20_000, "f8"), (20_000, "f4")])
def test_the_default_empties_the_needless_components_in_any_units(prior, size, dtype):
    X, groups = blobs([[0, 0], [14, 0], [0, 14]], [4 * size, 3 * size, 2 * size])
    X = (X * [1e4, 1e-4]).astype(dtype)
    model = BayesianGaussianMixture(8, weight_concentration_prior_type=prior, random_state=0)
    assert_array_equal(model.fit_predict(X), groups)
    assert_array_equal(model.predict(X), groups)
    assert model.converged_


@pytest.mark.parametrize(
    "options",
    [
        {"covariance_type": "VEV"},
        {"degrees_of_freedom_prior": 2},
        {"weight_concentration_prior": 0},
        {"mean_precision_prior": np.nan},
        {"mean_prior": [0, 0]},
        {"covariance_prior": -np.eye(3)},
        {"weight_concentration_prior_type": "flat"},
    ],
)
def test_a_bad_prior_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        BayesianGaussianMixture(2, **options).fit(overlapping())


SEPARATED = {
    "wide": (np.random.default_rng(0).normal(size=(3, 20)) * 2, 100),
    "grid": ([[10 * i, 10 * j] for i in range(4) for j in range(4)], 50),
    "line": (10 * np.arange(8)[:, None], 40),
    "far pairs": ([[-1e5, 0], [-1e5, 10], [1e5, 0], [1e5, 10]], 400),
}


def assert_same_groups(labels, groups):
    assert len(set(zip(labels, groups, strict=True))) == len(set(labels)) == len(set(groups))


@every_type
@pytest.mark.parametrize("spare", [0, 5])
@pytest.mark.parametrize("case", SEPARATED)
def test_the_default_keeps_separated_groups_apart_and_whole(case, spare, kind):
    X, groups = blobs(*SEPARATED[case])
    model = BayesianGaussianMixture(groups.max() + 1 + spare, covariance_type=kind, random_state=0)
    assert_same_groups(model.fit_predict(X), groups)
    means = model.means_
    assert_allclose(model.set_params(warm_start=True).fit(X).means_, means, atol=1e-3)


@every_type
@pytest.mark.parametrize("k", [4, 10])
def test_a_wild_row_does_not_set_the_prior(kind, k):
    X, groups = blobs([[0, 0], [10, 0], [0, 10]], [300, 200, 100])
    model = BayesianGaussianMixture(k, covariance_type=kind, random_state=0)
    assert_same_groups(model.fit_predict(np.r_[X, [[1e12, 1e12]]]), [*groups, 3])
