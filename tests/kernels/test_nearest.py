"""Pruning and screening are exact: every step gives the labels of a direct computation."""

import naive
import numpy as np
import pytest
import scipy.sparse
import scipy.spatial
from numpy.testing import assert_allclose

from mixtura import KMeans
from mixtura.engine.run import Run
from mixtura.kernels.vector import BYTE_DOT_LIMIT
from mixtura.models import screens

pytestmark = pytest.mark.filterwarnings("ignore:Number of distinct clusters")


def groups(rng, n, d):
    return rng.normal(size=(n, d)) + 2 * rng.normal(size=(12, d))[rng.integers(12, size=n)]


DATA = {
    "groups": groups,
    "structureless": lambda rng, n, d: rng.random((n, d)),
    "heavy tails": lambda rng, n, d: rng.standard_cauchy((n, d)),
    "uneven norms": lambda rng, n, d: groups(rng, n, d) * rng.lognormal(0, 3, (n, 1)),
    "dominant column": lambda rng, n, d: groups(rng, n, d) * np.r_[1e3, np.ones(d - 1)],
    "duplicates": lambda rng, n, d: groups(rng, n // 8, d)[rng.integers(n // 8, size=n)],
    "ties": lambda rng, n, d: rng.integers(3, size=(n, d)),
    "far offset": lambda rng, n, d: groups(rng, n, d) + 1e5,
    "far halves": lambda rng, n, d: groups(rng, n, d) + rng.choice([-1e4, 1e4], (n, 1)),
    "mostly zero": lambda rng, n, d: groups(rng, n, d) * (rng.random((n, 1)) < 0.04),
    "wild rows": lambda rng, n, d: groups(rng, n, d) * np.where(rng.random((n, 1)) < 0.01, 1e11, 1),
    "small units": lambda rng, n, d: groups(rng, n, d) * 1e-7,
}

#: Rows, columns and clusters.
SHAPES = {
    "one column": (1003, 1, 5),
    "few columns": (2051, 3, 13),
    "float screen": (4099, 27, 45),
    "byte screen": (4101, 131, 133),
    "byte screen, few centres": (10_501, 101, 5),
}


def assert_nearest(X, centres, labels):
    distances = naive.squared_distances(X, centres)
    rounding = np.finfo(X.dtype).eps * (4 + np.sqrt(X.shape[1]))
    assert_allclose(distances[np.arange(len(X)), labels], distances.min(axis=1), rtol=2 * rounding)


def assert_exact_steps(X, k, weights=None, form=np.asarray, max_iter=4):
    """Each step is judged from the one before it, so that a tie cannot excuse what follows."""
    for step in KMeans(k, init="first", max_iter=max_iter, tol=0).steps(form(X), weights):
        labels, means = step.labels, step.means
        if step.phase == "expectation":
            assert_nearest(X, means.astype(X.dtype), labels)
        elif step.phase == "maximization" and not step.repaired:
            present, groups = np.unique(labels, return_inverse=True)
            expected = naive.group_means(X, groups, len(present), weights)
            size = naive.group_means(abs(X), groups, len(present)).max(axis=1, keepdims=True)
            assert (abs(means[present] - expected) <= 1e-7 * size + 1e-12 * abs(X).mean()).all()
    return step


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("kind", DATA)
def test_every_step_is_exact(kind, shape, dtype):
    n, d, k = SHAPES[shape]
    last = assert_exact_steps(DATA[kind](np.random.default_rng(0), n, d).astype(dtype), k)
    used = last.run.model.screens
    assert (used is not None) == ("screen" in shape)
    assert bool(used and used.in_bytes) == ("byte" in shape and BYTE_DOT_LIMIT > 0)


@pytest.mark.parametrize("seed", range(40))
def test_odd_shapes_are_exact(seed, request):
    if seed % 3:
        request.getfixturevalue("screened")
    rng = np.random.default_rng(seed)
    n, d, k = (int(2 ** rng.uniform(*powers)) for powers in [(3, 12), (0, 7), (0, 7)])
    X = list(DATA.values())[seed % len(DATA)](rng, n + k, d).astype(rng.choice(["f4", "f8"]))
    assert_exact_steps(X, k, rng.uniform(0.1, 3, len(X)) if seed % 2 else None)


@pytest.mark.parametrize("shape", ["float screen", "byte screen"])
def test_rows_with_gaps_pass_through_the_screens(shape):
    (n, d, k), rng = SHAPES[shape], np.random.default_rng(9)
    X = groups(rng, n, d).astype("float32")
    X[k:][rng.random((n - k, d)) < 0.2 / d] = np.nan
    for step in KMeans(k, init="first", max_iter=3, tol=0).steps(X):
        if step.phase == "expectation":
            found = np.column_stack([np.nansum((X - mean) ** 2, axis=1) for mean in step.means])
            assert_allclose(found[np.arange(n), step.labels], found.min(axis=1), rtol=1e-5)
            assert_allclose(step.objective, found.min(axis=1).sum(), rtol=1e-6)
    assert step.run.model.screens is not None


@pytest.fixture
def bounded(monkeypatch, screened):
    """Keep a bound for each row and centre on shapes that are too small for that to pay."""
    if not BYTE_DOT_LIMIT:
        pytest.skip("the bounds rest on the byte screen")
    monkeypatch.setattr(screens, "_bounds_pay", lambda *_: True)
    monkeypatch.setattr(screens, "_most_near", lambda k, _: k - 1)


def flattened(X, rng):
    """The same rows in more columns. As in images, few centres are near any one row."""
    return X @ np.linalg.qr(rng.normal(size=(99, X.shape[1])))[0].T


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("kind", DATA)
def test_bounds_for_each_centre_are_exact(bounded, kind, dtype):
    rng = np.random.default_rng(4)
    X = flattened(DATA[kind](rng, 701, 7), rng).astype(dtype)
    last = assert_exact_steps(X, 70, max_iter=8)
    if kind in ("groups", "structureless", "duplicates", "far offset"):
        assert last.run.row_state[4].mean() > 0.5  # the rows that have bounds


def test_rows_beyond_the_memory_allowance_do_without_bounds(bounded, monkeypatch):
    rng = np.random.default_rng(5)
    X = flattened(groups(rng, 3001, 5), rng).astype("float32")
    monkeypatch.setattr(screens, "ALLOWANCE", 136 * 70 * 99)
    kept = assert_exact_steps(X, 70, max_iter=6).run.row_state[4]
    assert 0 < kept.sum() <= len(kept) < len(X)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_every_bound_holds_through_searches_and_renumbering(bounded, monkeypatch, metric):
    evaluate, checked = Run.evaluate, []

    def evaluate_and_check(run, *arguments, **options):
        state = evaluate(run, *arguments, **options)
        if len(run.row_state) > 2 and (kept := run.row_state[4]).any():
            travels, centres = state.prepared.packed.travels, state.prepared.centres
            grains = run.row_state[5][kept, : len(centres)] - travels.travelled[: len(centres)]
            bounds = grains * (travels.grain / run.model.screens.scale)
            assert (bounds <= scipy.spatial.distance.cdist(run.source.whole.X[kept], centres)).all()
            checked.append(bounds.max() > 0)
        return state

    monkeypatch.setattr(Run, "evaluate", evaluate_and_check)
    rng = np.random.default_rng(6)
    X = flattened(rng.random((701, 4)) + 0.1, rng)
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    model = KMeans(70, metric=metric, search=0.1, random_state=0).fit(X)
    assert_nearest(X, model.cluster_centers_, model.labels_)
    assert sum(checked) > 2


@pytest.mark.parametrize("d", [8, 99])
def test_a_score_that_overflows_proves_nothing(screened, d):
    X, edge = np.random.default_rng(8).uniform(-0.4, 0.4, (4001, d)), 2.0**64
    model = KMeans(70, init="first", max_iter=1, tol=0).fit(X)
    model.cluster_centers_[-2:, 0], X[-40:, 0] = [0.97 * edge, 1.004 * edge], 0.999 * edge
    assert_nearest(X, model.cluster_centers_, model.predict(X))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("shape", [(70_001, 2, 5), (15_001, 16, 20), (3001, 64, 70)])
def test_a_long_predict_meets_unusual_values_in_its_last_rows(shape, dtype):
    n, d, k = shape
    X = groups(np.random.default_rng(7), n, d).astype(dtype)
    model = KMeans(k, init="first", max_iter=1, tol=0).fit(X)
    for value in (np.nan, 1e25):
        X[-9:, 1] = value
        expected = np.r_[model.predict(X[: n // 2]), model.predict(X[n // 2 :])]
        assert (model.predict(X) == expected).all()
    X[-3, 1] = -np.inf
    with pytest.raises(ValueError, match=f"infinity in row {n - 3}, column 1"):
        model.predict(X)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_bounds_hold_over_a_long_run(dtype):
    X = np.random.default_rng(0).random((5003, 2)).astype(dtype)
    for step in KMeans(17, init="first", tol=0).steps(X):
        if step.phase == "expectation":
            assert_nearest(X, step.means.astype(dtype), step.labels)
    assert step.iteration > 20


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("shape", SHAPES)
def test_rows_almost_halfway_between_centres_go_to_the_nearer(shape, dtype):
    (n, d, k), rng = SHAPES[shape], np.random.default_rng(1)
    model = KMeans(k, init="first").fit(rng.normal(size=(k, d)).astype(dtype))
    left, right = model.cluster_centers_[rng.integers(k, size=(2, n))]
    shares = 0.5 + rng.choice([-1, 1], (n, 1)) * 10 ** rng.uniform(-13, -1, (n, 1))
    X = (left + shares * (right - left)).astype(dtype)
    assert_nearest(X, model.cluster_centers_, model.predict(X))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("shape", SHAPES)
def test_distances_keep_their_digits_far_from_the_origin(screened, shape, dtype):
    n, d, k = SHAPES[shape]
    X = DATA["far halves"](np.random.default_rng(2), n // 4, d).astype(dtype)
    model = KMeans(k, init="first", max_iter=1, tol=0).fit(X)
    expected = naive.squared_distances(X, model.cluster_centers_)
    rounding = 100 * np.finfo(dtype).eps
    assert_allclose(model.transform(X), np.sqrt(expected), rtol=rounding)
    assert_allclose(-model.score(X), expected.min(axis=1).sum(), rtol=rounding)


@pytest.mark.parametrize("kind", ["groups", "heavy tails", "ties", "far column"])
def test_sparse_rows_are_exact(kind):
    rng = np.random.default_rng(3)
    X = DATA.get(kind, groups)(rng, 1003, 37) * (rng.random((1003, 37)) < 0.2) * 1.0
    X[:, 0] += 1.7e9 if kind == "far column" else 0
    assert_exact_steps(X, 11, form=scipy.sparse.csr_array)
