"""Known labels and fixed parameters, against plain NumPy."""

import pickle

import naive
import numpy as np
import pytest
from core.catalogue import COVARIANCE_TYPES, Mixture, blobs, overlapping
from numpy.testing import assert_allclose, assert_array_equal

from mixtura import GaussianMixture

every_type = pytest.mark.parametrize("kind", COVARIANCE_TYPES)


def assert_parameters(fitted, expected, tolerance=1e-9):
    for name, value in expected.items():
        assert_allclose(getattr(fitted, f"{name}_"), value, atol=tolerance, err_msg=name)


@every_type
def test_with_every_label_known_it_is_each_class_s_own_estimate(kind):
    X, groups = blobs([[0, 0], [1, 0], [0, 2]], [20_000, 50_000, 30_000])
    weights = np.random.default_rng(0).uniform(0, 3, len(X))
    fitted = GaussianMixture(3, covariance_type=kind).fit(X, None, weights, known_labels=groups)
    assert_parameters(fitted, naive.maximization(X, np.eye(3)[groups] * weights[:, None], kind))
    assert_array_equal(fitted.labels_, groups)


@every_type
def test_a_partly_labelled_fit_is_a_fixed_point(kind):
    X, groups = blobs([[0, 0], [3, 0], [0, 3]], 200)
    known = np.where(np.arange(600) < 60, groups, -1)
    model = GaussianMixture(3, covariance_type=kind, random_state=0)
    shares = model.fit(X, known_labels=known).predict_proba(X)
    shares[:60] = np.eye(3)[groups[:60]]
    assert_parameters(model, naive.maximization(X, shares, kind), 1e-6)
    steps = list(model.steps(X, known_labels=known))
    assert np.diff([step.objective for step in steps]).min() > -1e-12
    assert_array_equal(steps[1].labels[:60], groups[:60])
    assert_array_equal(steps[1].responsibilities[:60], shares[:60])
    assert len(pickle.dumps(model)) < X.nbytes


@pytest.mark.parametrize("labelled", [[0, 1, 2, 3], [3, 0], [2]])
@pytest.mark.parametrize("search", [0, 1])
def test_one_row_names_a_class_and_the_rest_go_by_size(labelled, search):
    sizes = {4: [50, 80, 110, 140], 2: [50, 140, 110, 80], 1: [140, 110, 50, 80]}[len(labelled)]
    X, groups = blobs([[0, 0], [15, 0], [0, 15], [15, 15]], sizes)
    known = np.full(len(X), -1)
    for label in labelled:
        known[np.argmax(groups == label)] = label
    model = GaussianMixture(4, search=search, random_state=0)
    assert_array_equal(model.fit_predict(X * [1e3, 1e-3], known_labels=known), groups)


@pytest.mark.parametrize("known", [[0, 1], [0, 1, 2], [0, -2, 1], [0, 0.5, 1], ["a", "b", "a"]])
def test_bad_known_labels_are_named(known):
    with pytest.raises(ValueError, match="known_labels"):
        GaussianMixture(2).fit(np.eye(3), known_labels=known)


@every_type
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("hold_covariances", [False, True])
def test_fixed_parameters_keep_their_bits_and_the_rest_are_best(kind, dtype, hold_covariances):
    X, entry = overlapping().astype(dtype), Mixture("", kind, "auto")
    start, which = entry.start(X, 3), True if kind == "tied" else [0, 2]
    fixed = {"weights": True, "means": [0], "covariances": hold_covariances and which}
    model = entry.started(start, fixed=fixed, tol="auto").fit(X)
    assert_array_equal(model.weights_, start["weights"])
    assert_array_equal(model.means_[0], start["means"][0])

    shares = model.predict_proba(X).astype(float)
    best = naive.maximization(X, shares, "full")
    offset = best["means"][0] - start["means"][0]
    full = best["covariances"] + np.outer(offset, offset) * np.eye(3)[0][:, None, None]
    variances = full.diagonal(axis1=1, axis2=2)
    expected = {"full": full, "tied": np.average(full, 0, best["weights"])}.get(kind)
    expected = {"diag": variances.copy(), "spherical": variances.mean(axis=1)}.get(kind, expected)
    if hold_covariances:
        held = ... if kind == "tied" else which
        expected[held] = start["covariances"][held]
        assert_array_equal(model.precisions_[held], model.precisions_init[held])
        first, *_, last = model.steps(X)
        assert_array_equal(first.covariances[held], last.covariances[held])
    assert_allclose(model.means_[1:], best["means"][1:], atol=1e-4)
    assert_allclose(model.covariances_, expected, atol=1e-4)


def test_fixed_parameters_are_not_counted_by_bic():
    X, means = blobs(5 * np.eye(3), 200)[0], 4.9 * np.eye(3)
    model = GaussianMixture(3, means_init=means, fixed=["means"]).fit(X)
    assert_array_equal(model.means_, means)
    assert model.bic(X) == pytest.approx(-2 * 600 * model.score(X) + (2 + 3 * 6) * np.log(600))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fixed": ["mean"]}, "Choose from"),
        ({"fixed": "means"}, "give means_init"),
        ({"fixed": {"weights": [0]}}, "all the weights"),
        ({"fixed": {"covariances": [2]}}, "from 0 to 1"),
        ({"fixed": {"covariances": [1]}}, "share part"),
        ({"fixed": ["weights"], "noise": True}, "noise"),
    ],
)
def test_what_cannot_be_fixed_is_refused(options, message):
    start = {"weights_init": [0.5, 0.5], "precisions_init": np.eye(3), "covariance_type": "tied"}
    with pytest.raises(ValueError, match=message):
        GaussianMixture(2, **start, **options).fit(overlapping())


@pytest.mark.parametrize("order", [[0, 1, 2], [2, 1, 0], [1, 2, 0]])
def test_found_groups_go_to_the_fixed_weights_or_covariances_that_suit_them(order):
    centres, sizes = np.array([[0, 0], [40, 0], [0, 40]]), np.array([300, 200, 100])[order]
    X, groups = blobs(centres, sizes)
    model = GaussianMixture(3, weights_init=sizes / 600, fixed=["weights"], random_state=0)
    assert_array_equal(model.fit_predict(X), groups)
    widths = np.array([1.0, 0.3, 3.0])
    X = centres[groups] + (X - centres[groups]) * widths[groups, None]
    options = {"covariance_type": "spherical", "fixed": ["covariances"], "random_state": 0}
    model = GaussianMixture(3, precisions_init=widths**-2, **options)
    assert_array_equal(model.fit_predict(X), groups)


@every_type
def test_known_classes_of_counts_get_no_rounding_floor(kind):
    groups = np.arange(3000) % 3
    X = np.random.default_rng(0).poisson(np.array([[0.1, 5], [2, 0.1], [6, 3]])[groups]) * 1.0
    fitted = GaussianMixture(3, covariance_type=kind).fit(X, known_labels=groups)
    assert_parameters(fitted, naive.maximization(X, np.eye(3)[groups], kind))


@pytest.mark.parametrize("names", [[0, 1, 2], [3.0, 5.0, 9.0]])
def test_minus_one_in_a_starting_partition_is_the_noise(names):
    X, groups = blobs([[0, 0], [12, 0], [0, 12]], 200)
    rows, labels = np.r_[X, [[90, 90]]], np.r_[np.array(names)[groups], -1]
    model = GaussianMixture(3, noise=True)
    first = next(model.steps(rows, init_labels=labels))
    assert_allclose(first.means, [X[groups == j].mean(axis=0) for j in range(3)], atol=1e-9)
    assert_array_equal(model.fit_predict(rows, init_labels=labels), [*groups, -1])
