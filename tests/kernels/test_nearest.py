"""Pruning and screening are exact: every step gives the labels of a direct computation."""

import naive
import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

from mixtura import KMeans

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

#: Rows, columns and clusters, each far from where the choice of method changes.
SHAPES = {
    "one column": (1003, 1, 5),
    "few columns": (2051, 3, 13),
    "float screen": (4099, 27, 45),
    "byte screen": (4101, 131, 133),
}


def assert_nearest(X, centres, labels):
    distances = naive.squared_distances(X, centres)
    rounding = np.finfo(X.dtype).eps * (4 + np.sqrt(X.shape[1]))
    assert_allclose(distances[np.arange(len(X)), labels], distances.min(axis=1), rtol=2 * rounding)


def assert_exact_steps(X, k, weights=None, form=np.asarray):
    """Each step is judged from the one before it, so that a tie cannot excuse what follows."""
    for step in KMeans(k, init="first", max_iter=4, tol=0).steps(form(X), weights):
        labels, means = step.labels, step.means
        if step.phase == "expectation":
            assert_nearest(X, means.astype(X.dtype), labels)
        elif step.phase == "maximization" and not step.repaired:
            present, groups = np.unique(labels, return_inverse=True)
            expected = naive.group_means(X, groups, len(present), weights)
            size = naive.group_means(abs(X), groups, len(present)).max(axis=1, keepdims=True)
            assert (abs(means[present] - expected) <= 1e-7 * size + 1e-12 * abs(X).mean()).all()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("kind", DATA)
def test_every_step_is_exact(kind, shape, dtype):
    n, d, k = SHAPES[shape]
    assert_exact_steps(DATA[kind](np.random.default_rng(0), n, d).astype(dtype), k)


@pytest.mark.parametrize("seed", range(40))
def test_odd_shapes_are_exact(seed):
    rng = np.random.default_rng(seed)
    n, d, k = (int(2 ** rng.uniform(*powers)) for powers in [(3, 12), (0, 7), (0, 7)])
    X = list(DATA.values())[seed % len(DATA)](rng, n + k, d).astype(rng.choice(["f4", "f8"]))
    assert_exact_steps(X, k, rng.uniform(0.1, 3, len(X)) if seed % 2 else None)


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
def test_distances_keep_their_digits_far_from_the_origin(shape, dtype):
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
