"""SuperKMeans is approximate and takes no start, so the race is to the error that it reaches."""

from collections.abc import Callable
from functools import cache, partial
from importlib import import_module

from benchmarks import data
from benchmarks.data import Array, Shape
from benchmarks.race import FASTEST, OURS, Case, Entry
from benchmarks.suites.fit_kmeans import mean_squared_error

MOST_ITERATIONS = 25


def trainer(shape: Shape, mode: str) -> Callable[[], Array]:
    X, SuperKMeans = data.load(shape), import_module("superkmeans").SuperKMeans
    flat = {
        "hierarchical": False,
        "iters": 10,
        "sampling_fraction": 1.0,
        "max_points_per_cluster": shape.rows,
        "early_termination": False,
    }
    return lambda: SuperKMeans(shape.k, shape.columns, **flat if mode == "flat" else {}).train(X)


@cache
def goal(shape: Shape, mode: str) -> float:
    return mean_squared_error(data.load(shape), trainer(shape, mode)())


def superkmeans(shape: Shape, mode: str) -> Entry:
    return Entry(trainer(shape, mode), note=f"SuperKMeans' error is {goal(shape, mode):.6g}")


def ours(shape: Shape, mode: str) -> Entry:
    """The shortest fit that reaches the goal, from random rows or, failing that, k-means++."""
    X = data.load(shape)
    KMeans = partial(import_module("mixtura").KMeans, shape.k, n_init=1, tol=0, random_state=0)
    for init in ("random", "k-means++"):
        centres = init
        for iterations in range(1, MOST_ITERATIONS + 1):
            step = KMeans(init=centres, search=0, max_iter=1).fit(X)
            centres = step.cluster_centers_
            if step.inertia_ / len(X) > goal(shape, mode):
                continue
            whole = KMeans(init=init, search=0, max_iter=iterations)
            error = mean_squared_error(X, whole.fit(X).cluster_centers_)
            if error <= goal(shape, mode):
                note = f"ours is {error:.6g} with init={init}, max_iter={iterations}"
                return Entry(partial(whole.fit, X), note=note)
    raise RuntimeError(f"{MOST_ITERATIONS} iterations do not reach SuperKMeans' error")


def case(shape: Shape, mode: str, quick: bool = False) -> Case:
    return Case(
        f"to SuperKMeans' error ({mode})",
        str(shape),
        {"SuperKMeans": partial(superkmeans, shape, mode), OURS: partial(ours, shape, mode)},
        {FASTEST: 2},
        shape=shape,
        quick=quick,
    )


FASHION = Shape("fashion", 60_000, 784, 1024, "float32")
EMBEDDINGS = Shape("embeddings", 30_000, 384, 1024, "float32")

CASES = [
    case(FASHION, "flat"),
    case(FASHION, "defaults"),
    case(EMBEDDINGS, "flat", quick=True),
    case(EMBEDDINGS, "defaults", quick=True),
]
