"""Inputs on which floating point, or a plain implementation, gives a wrong answer."""

import naive
import numpy as np
import pytest
from core.catalogue import COVARIANCE_TYPES, MODELS, Mixture, blobs, every_model, over
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

from mixtura import GaussianMixture, KMeans

CENTRES = np.array([[0.0, 0, 3], [14, 1, 0], [2, -15, 1]])
MIXTURES = [model for model in MODELS if isinstance(model, Mixture)]


def fit_and_check(model, X, groups, **options):
    """Fit half of the rows, and check the groups of both halves."""
    seen, unseen = model.source(X[::2]), model.source(X[1::2])
    fitted = model.estimator(groups.max() + 1, **options).fit(seen)
    assert_array_equal(fitted.predict(seen), fitted.labels_)
    labels = np.r_[fitted.labels_, fitted.predict(unseen)]
    assert naive.same_partition(labels, np.r_[groups[::2], groups[1::2]])
    return fitted


def assert_groups_and_variances(model, X, groups, expected):
    fitted = fit_and_check(model, X, groups)
    if model in MIXTURES:
        matrices = naive.matrices(fitted.covariances_, model.covariance_type, *fitted.means_.shape)
        assert_allclose(matrices.diagonal(axis1=1, axis2=2), expected, rtol=0.3)
    else:
        errors = naive.squared_distances(X, fitted.cluster_centers_).min(axis=1)
        assert_allclose(errors.sum() / X.size, expected, rtol=0.1)
        assert_allclose(-fitted.score(model.source(X)), errors.sum(), rtol=1e-6)
        assert_allclose(fitted.inertia_, errors[::2].sum(), rtol=1e-3 if X.itemsize == 4 else 1e-6)


@every_model
@pytest.mark.parametrize(("dtype", "offset"), [("float64", -3e12), ("float32", 2e5)])
def test_a_far_offset(model, dtype, offset):
    X, groups = blobs(CENTRES + offset, 800)
    assert_groups_and_variances(model, X.astype(dtype), groups, 1)


@every_model
@pytest.mark.parametrize(("dtype", "gap"), [("float64", 1e11), ("float32", 3e5)])
def test_near_groups_at_two_distant_places(model, dtype, gap):
    X, groups = blobs(np.vstack([CENTRES[:2] - gap, CENTRES[1:] + gap]), 800)
    assert_groups_and_variances(model, X.astype(dtype), groups, 1)


@every_model
@pytest.mark.parametrize(
    ("dtype", "unit"), [("float64", 1e-7), ("float64", 1e-100), ("float32", 1e-7)]
)
def test_small_units(model, dtype, unit):
    X, groups = blobs(CENTRES, 800)
    assert_groups_and_variances(model, (X * unit).astype(dtype), groups, unit**2)


@over([model for model in MIXTURES if model.algorithm != "hard"])
@pytest.mark.filterwarnings("ignore:.*did not converge")
def test_bic_finds_the_number_of_groups_in_small_units(model):
    X = blobs(CENTRES, 200)[0] * 1e-7
    assert np.argmin([model.estimator(k).fit(X).bic(X) for k in range(1, 6)]) + 1 == 3


@every_model
def test_long_float32_sums(model):
    X, groups = blobs([[3000], [3100]], [1_300_000, 200_000])
    X = X.astype(np.float32)
    fitted = model.started(model.start(np.array([[2999.0], [3101], [3002], [3098]]), 2), tol="auto")
    means = model.parameters(fitted.fit(model.source(X)))["means"]
    assert_allclose(means, naive.group_means(X, groups, 2), rtol=0, atol=5e-4)


@every_model
@pytest.mark.parametrize("unit", [1e-30, 1e-20, 1e12, 1e19, 1e35])
def test_squares_beyond_float32_are_still_right(model, unit):
    X, groups = blobs(CENTRES, 200)
    fit_and_check(model, (X * unit).astype(np.float32), groups)


@every_model
@pytest.mark.parametrize(("unit", "cause"), [(1e170, "overflow"), (1e-170, "underflow")])
def test_squares_beyond_float64_are_refused(model, unit, cause):
    with pytest.raises(ValueError, match=cause):
        model.estimator(3).fit(model.source(blobs(CENTRES, 50)[0] * unit))


@every_model
def test_new_rows_whose_squares_overflow_are_refused(model):
    X, _ = blobs(CENTRES, 50)
    fitted = model.estimator(3).fit(model.source(X))
    with pytest.raises(ValueError, match="overflow"):
        fitted.predict(model.source(X * 1e170))


@over(MIXTURES)
@pytest.mark.parametrize(
    ("dtype", "unit", "far"), [("float32", 1e-7, 1e13), ("float64", 1e-100, 1e100)]
)
def test_rows_countless_deviations_away_get_probabilities_or_an_error(model, dtype, unit, far):
    X, _ = blobs(CENTRES, 50)
    fitted = model.estimator(3).fit((X * unit).astype(dtype))
    try:
        outcome = fitted.predict_proba(np.array([[far, -far, far]], dtype)).sum()
    except ValueError as error:
        outcome = str(error)
    assert outcome == pytest.approx(1) or "overflow" in str(outcome)


@every_model
@pytest.mark.filterwarnings("ignore:.*collinear")
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("column", ["dependent", "copy", "constant"])
def test_a_column_that_adds_nothing(model, column, dtype):
    X, groups = blobs(CENTRES, 300)
    extra = {"dependent": X @ [0.5, -1, 0.25], "copy": X[:, 1], "constant": np.full(len(X), 7.3)}
    fitted = fit_and_check(model, (3e5 * np.c_[X, extra[column]]).astype(dtype), groups)
    assert not np.any(getattr(fitted, "degenerate_", False))


@pytest.mark.parametrize("covariance_type", ["full", "tied"])
def test_a_dependent_column_is_named(covariance_type):
    X, _ = blobs(CENTRES, 300)
    with pytest.warns(ConvergenceWarning, match="Column 3 depends"):
        GaussianMixture(3, covariance_type=covariance_type).fit(3e5 * np.c_[X, X[:, 0] - X[:, 2]])


@over([model for model in MODELS if model not in MIXTURES])
@pytest.mark.parametrize("init", ["k-means++", "random", "first", "random-partition"])
def test_k_means_on_too_few_distinct_rows(model, init):
    X = np.repeat(np.random.default_rng(0).normal(size=(4, 2)), 150, axis=0)
    with pytest.warns(ConvergenceWarning, match=r"distinct clusters \(4\)"):
        fitted = model.estimator(7, init=init).fit(model.source(X))
    assert fitted.inertia_ == pytest.approx(0, abs=1e-20)
    assert fitted.n_iter_ < 10
    assert naive.same_partition(fitted.predict(model.source(X)), np.arange(600) // 150)


@over(MIXTURES)
@pytest.mark.parametrize("distinct", [1, 4])
def test_a_mixture_on_too_few_distinct_rows(model, distinct):
    X = np.repeat(np.random.default_rng(0).normal(size=(distinct, 2)), 150, axis=0)
    with pytest.warns(ConvergenceWarning, match="distinct"):
        fitted = model.estimator(7).fit(X)
    assert np.isfinite(fitted.score_samples(X)).all()
    assert naive.same_partition(fitted.predict(X), np.arange(len(X)) // 150)


@every_model
@pytest.mark.parametrize("far", [1e3, 1e9])
def test_a_start_far_from_the_data(model, far):
    X, groups = blobs(CENTRES, 200)
    start = np.array([CENTRES[0], CENTRES[1:].mean(axis=0), [far, far, far]])
    fit_and_check(model, X, groups, **{"means_init" if model in MIXTURES else "init": start})


@every_model
@pytest.mark.parametrize(("dtype", "far"), [("float64", 1e12), ("float32", 1e9)])
@pytest.mark.parametrize("place", [0, 600])
@pytest.mark.parametrize("explicit", [True, False])
def test_a_weightless_outlier_has_no_say(model, explicit, place, dtype, far):
    X = blobs(CENTRES, [250, 200, 150])[0].astype(dtype)
    estimator = model.started(model.start(X, 3), tol="auto") if explicit else model.estimator(3)
    expected = model.parameters(estimator.fit(model.source(X)))
    rows, weights = np.insert(X, place, far, axis=0), np.insert(np.ones(600), place, 0)
    estimator.fit(model.source(rows), sample_weight=weights)
    for name, value in model.parameters(estimator).items():
        assert_allclose(value, expected[name], atol=1e-3, err_msg=name)


@over([model for model in MODELS if getattr(model, "algorithm", None) != "hard"])
@pytest.mark.filterwarnings("ignore:.*degenerate")
@pytest.mark.parametrize(("dtype", "code"), [("float64", 9999), ("float32", 1e9)])
def test_one_wild_row_takes_the_spare_cluster(model, dtype, code):
    X, groups = blobs(CENTRES, 200)
    rows = np.vstack([X, np.full(3, code)]).astype(dtype)
    assert naive.same_partition(model.estimator(4).fit_predict(model.source(rows)), [*groups, 3])


def with_a_far_group():
    rng = np.random.default_rng(4)
    X = np.vstack([3e4 + rng.normal(size=(40, 2)) / 50, rng.triangular(0, 1, 3, (2500, 2))])
    return X, np.vstack([X[0], X[-5:]])


def test_a_far_group_does_not_stop_k_means_early():
    X, start = with_a_far_group()
    fixed_point = KMeans(6, init=start, tol=0).fit(X)
    assert KMeans(6, init=start).fit(X).inertia_ == pytest.approx(fixed_point.inertia_, rel=0.01)


@pytest.mark.parametrize("covariance_type", COVARIANCE_TYPES)
def test_a_far_group_does_not_stop_a_mixture_early(covariance_type):
    X, start = with_a_far_group()
    fitted = GaussianMixture(3, covariance_type=covariance_type, means_init=start[:3]).fit(X)
    reached = {"weights": fitted.weights_, "means": fitted.means_}
    rounds = naive.em(
        X, reached | {"covariances": fitted.covariances_}, np.ones(len(X)), covariance_type
    )
    objectives = [next(rounds).objective for _ in range(50)]
    assert objectives[-1] - objectives[0] < 1e-6
