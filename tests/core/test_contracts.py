"""What holds for every model and source in the catalogue."""

import naive
import numpy as np
import pytest
from core.catalogue import blobs, every_model, overlapping
from numpy.testing import assert_allclose, assert_array_equal

pytestmark = [every_model, pytest.mark.filterwarnings("ignore:.*did not converge")]

#: Enough for a pass to be cut into several blocks.
MANY_ROWS = 120_000


def assert_same_fit(model, fitted, other, tolerance=1e-9):
    for name, value in model.parameters(other).items():
        actual = model.parameters(fitted)[name]
        assert_allclose(actual, value, rtol=tolerance, atol=tolerance, err_msg=name)


@pytest.mark.parametrize("weighted", [False, True])
def test_each_step_equals_the_naive_one(model, weighted):
    X = overlapping()
    weights = np.random.default_rng(1).uniform(0, 3, len(X)) if weighted else np.ones(len(X))
    start = model.start(X, 3)
    rounds = model.naive(X, start, weights)
    estimator = model.started(start, max_iter=8)
    steps = list(estimator.steps(model.source(X), weights if weighted else None))
    phases = ["start", *["expectation", "maximization"] * (len(steps) // 2 - 1), "expectation"]
    assert [step.phase for step in steps] == phases
    assert [step.iteration for step in steps] == [(i + 1) // 2 for i in range(len(steps))]
    assert len(steps) > 6

    assigned = current = next(rounds)
    for step in steps:
        if step.phase == "maximization":
            current = next(rounds)
            moved = current.parameters["means"] - assigned.parameters["means"]
            assert step.shift == pytest.approx(np.linalg.norm(moved), abs=1e-9)
        else:
            assigned = current
            assert step.objective == pytest.approx(current.objective, rel=1e-10)
        for name, value in current.parameters.items():
            assert_allclose(getattr(step, name), value, atol=1e-9, err_msg=name)
        assert_array_equal(step.labels, assigned.labels)
        if assigned.responsibilities is not None:
            assert_allclose(step.responsibilities, assigned.responsibilities, atol=1e-9)


def test_the_last_step_is_the_fit(model):
    X = overlapping()
    estimator = model.started(model.start(X, 3), max_iter=5)
    *_, last = estimator.steps(model.source(X))
    assert not hasattr(estimator, "n_features_in_")
    estimator.fit(model.source(X))
    assert_array_equal(last.means, model.parameters(estimator)["means"])
    assert_array_equal(last.labels, estimator.labels_)


def test_split_equals_whole(model):
    """Copies of a few rows fill many blocks, and must give what the few give in one."""
    X = overlapping()
    copies = np.repeat(X, MANY_ROWS // len(X), axis=0)
    whole = model.started(model.start(X, 3), max_iter=4).fit(model.source(X))
    split = model.started(model.start(X, 3), max_iter=4).fit(model.source(copies))
    assert_same_fit(model, split, whole)
    assert_array_equal(split.labels_, np.repeat(whole.labels_, MANY_ROWS // len(X)))


def test_integer_weights_equal_repeated_rows(model):
    X = overlapping()
    counts, start = np.random.default_rng(1).integers(4, size=len(X)), model.start(X, 3)
    copies = model.source(np.repeat(X, counts, axis=0))
    weighted = model.started(start, max_iter=6).fit(model.source(X), sample_weight=counts)
    repeated = model.started(start, max_iter=6).fit(copies)
    assert_same_fit(model, weighted, repeated)
    score = weighted.score(model.source(X), sample_weight=counts)
    assert score == pytest.approx(repeated.score(copies), rel=1e-10)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-4), ("float64", 1e-9)])
@pytest.mark.parametrize("factor", [1e-60, 1e60])
def test_the_unit_of_the_weights_changes_nothing(model, factor, dtype, tolerance):
    X = overlapping().astype(dtype)
    weights, start = np.random.default_rng(1).uniform(0.5, 2, len(X)), model.start(X, 3)
    plain, scaled = (
        model.started(start, max_iter=6).fit(model.source(X), sample_weight=weights * unit)
        for unit in (1, factor)
    )
    assert_same_fit(model, scaled, plain, tolerance)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_thread_count_changes_no_bits(model, dtype):
    X = model.source(blobs(4 * np.eye(4), MANY_ROWS // 4)[0].astype(dtype))
    one, *others = (model.estimator(4, n_jobs=n, max_iter=5).fit(X) for n in (1, 2, 3, 4))
    for other in others:
        assert_same_fit(model, other, one, tolerance=0)
        assert_array_equal(other.labels_, one.labels_)
        assert other.score(X) == one.score(X)


@pytest.mark.parametrize("tol", [0, "auto"])
@pytest.mark.parametrize("seed", range(3))
def test_the_objective_never_worsens(model, seed, tol):
    X = overlapping(seed=seed)
    steps = model.estimator(3, tol=tol, max_iter=60, random_state=seed).steps(model.source(X))
    objectives, repaired = np.array([(step.objective, step.repaired) for step in steps]).T
    gains = model.direction * np.diff(objectives)
    assert (gains[repaired[1:] == 0] >= -1e-12 * abs(objectives[0])).all()


@pytest.mark.parametrize(
    ("scale", "shift"), [(1, 1e6), (1e-9, 0), (1e9, 0), (3e-4, -77), (1e90, 0)]
)
def test_shifting_or_rescaling_changes_no_label(model, scale, shift):
    X = overlapping(seed=2)
    plain = model.estimator(3).fit(model.source(X))
    moved = model.estimator(3).fit(model.source(X * scale + shift))
    assert_array_equal(moved.labels_, plain.labels_)


def test_resumed_equals_uninterrupted(model):
    X = overlapping()
    start, rows = model.start(X, 3), model.source(X)
    halfway = model.started(start, max_iter=2).fit(rows)
    resumed = model.started(model.parameters(halfway), max_iter=3).fit(rows)
    assert_same_fit(model, resumed, model.started(start, max_iter=5).fit(rows))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("options", [{}, {"max_iter": 1}, {"tol": 0.1}, {"n_init": 3}], ids=str)
def test_labels_equal_predict(model, options, dtype):
    X = model.source(np.round(overlapping(k=5), 1).astype(dtype))  # a grid makes ties
    fitted = model.estimator(5, **options).fit(X)
    assert_array_equal(fitted.labels_, fitted.predict(X))


@pytest.mark.parametrize("seed", range(3))
def test_clusters_are_numbered_by_falling_size(model, seed):
    X, groups = blobs([[0, 0], [20, 0], [0, 20], [20, 20]], [90, 70, 50, 30])
    assert_array_equal(model.estimator(4, random_state=seed).fit_predict(model.source(X)), groups)


def test_an_explicit_start_keeps_its_order(model):
    X, groups = blobs([[0, 0], [20, 0], [0, 20]], [30, 90, 50])
    start = model.start(np.vstack([naive.group_means(X, groups, 3), X]), 3)
    assert_array_equal(model.started(start, max_iter=5).fit_predict(model.source(X)), groups)


AWKWARD = [
    lambda rng, shape: rng.integers(2, size=shape),
    lambda rng, shape: rng.standard_cauchy(shape),
    lambda rng, shape: np.round(rng.normal(size=shape)),
    lambda rng, shape: np.outer(rng.normal(size=shape[0]), rng.normal(size=shape[1])),
    lambda rng, shape: rng.lognormal(0, 4, shape) * rng.integers(2, size=shape),
]


@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::UserWarning")
def test_small_awkward_tables_get_a_finite_fit(model):
    for seed in range(15 if " on " in model.name else 60):  # files and Dask are slow to set up
        rng = np.random.default_rng(seed)
        n, d = int(2 ** rng.uniform(2, 7)), rng.integers(1, 6)
        X = AWKWARD[seed % len(AWKWARD)](rng, (n, d)) * 10 ** rng.uniform(-4, 4, d)
        rows = model.source(X.astype(rng.choice(["f4", "f8"])))
        weights = rng.lognormal(0, 4, n) if seed % 2 else None
        fitted = model.estimator(rng.integers(1, 5), max_iter=30).fit(rows, sample_weight=weights)
        assert all(np.isfinite(value).all() for value in model.parameters(fitted).values()), seed
        assert np.isfinite(fitted.score(rows)), seed
        assert_array_equal(fitted.predict(rows), fitted.labels_, err_msg=str(seed))
