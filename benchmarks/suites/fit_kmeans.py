"""Lloyd's algorithm from the same centres, for the same number of iterations."""

from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from benchmarks import data
from benchmarks.data import Array, Shape
from benchmarks.race import FASTEST, OURS, Case, Entry, Work


def mean_squared_error(X: Array, centres: Array) -> float:
    """The objective, computed in one way for every contestant."""
    half_norms, total = (centres**2).sum(axis=1) / 2, 0.0
    for block in np.array_split(X, 1 + len(X) // 4096):
        nearest = (half_norms - block @ centres.T).argmin(axis=1)
        total += float(np.square(block - centres[nearest]).sum(dtype=np.float64))
    return total / len(X)


def estimator(module: str, shape: Shape, iterations: int, **options: Any) -> Entry:
    """A contestant with scikit-learn's interface."""
    X, start, KMeans = data.load(shape), data.start(shape), import_module(module).KMeans
    return Entry(
        lambda: KMeans(shape.k, init=start, n_init=1, max_iter=iterations, tol=0, **options).fit(X),
        lambda fit: Work(int(fit.n_iter_), mean_squared_error(X, fit.cluster_centers_)),
    )


def faiss(shape: Shape, iterations: int) -> Entry:
    X, start, Kmeans = data.load(shape), data.start(shape), import_module("faiss").Kmeans

    def run() -> Any:
        # By default faiss trains on a sample, and leaves the rows unlabelled.
        every_row = {"min_points_per_centroid": 1, "max_points_per_centroid": shape.rows}
        fit = Kmeans(shape.columns, shape.k, niter=iterations, **every_row)
        fit.train(X, init_centroids=start)
        fit.assign(X)
        return fit

    return Entry(run, lambda fit: Work(len(fit.obj), mean_squared_error(X, fit.centroids)))


def target(shape: Shape) -> float:
    if shape.columns <= 4 and shape.rows >= 100_000:
        return 6
    if shape.rows < 10_000:
        return 1
    if 8 <= shape.columns <= 64:
        return 4
    return 3 if shape.columns >= 128 and shape.k >= 256 else 2


def case(shape: Shape, iterations: int, quick: bool = False) -> Case:
    modules = {OURS: "mixtura", "scikit-learn": "sklearn.cluster", "oneDAL": "sklearnex.cluster"}
    entries = {name: partial(estimator, modules[name], shape, iterations) for name in modules}
    if shape.dtype == "float32":  # faiss has no float64
        entries["faiss"] = partial(faiss, shape, iterations)
    return Case(
        "k-means",
        f"{shape}, {iterations} iterations",
        entries,
        {FASTEST: target(shape)},
        shape=shape,
        flops=2 * shape.rows * shape.columns * shape.k,
        quick=quick,
    )


CASES = [
    # Up to 4 columns
    case(Shape("overlapping", 1_000_000, 1, 5), 20),
    case(Shape("separated", 1_000_000, 2, 8), 20, quick=True),
    case(Shape("structureless", 100_000, 4, 16), 20),
    case(Shape("overlapping", 10_000_000, 2, 8, "float32"), 5),
    case(Shape("photograph", 273_280, 3, 64, "float32"), 20, quick=True),
    # 8 to 64 columns
    case(Shape("structureless", 300_000, 8, 8, "float32"), 20),
    case(Shape("separated", 500_000, 16, 32), 20, quick=True),
    case(Shape("overlapping", 500_000, 16, 32), 20),
    case(Shape("structureless", 100_000, 32, 256, "float32"), 20, quick=True),
    case(Shape("overlapping", 100_000, 64, 64), 20),
    # Many columns and many clusters
    case(Shape("overlapping", 50_000, 128, 4096, "float32"), 5),
    case(Shape("structureless", 30_000, 256, 256), 10),
    case(Shape("embeddings", 30_000, 384, 1024, "float32"), 10, quick=True),
    case(Shape("fashion", 60_000, 784, 1024, "float32"), 10),
    case(Shape("overlapping", 20_000, 1536, 256, "float32"), 5),
    # Other shapes
    case(Shape("overlapping", 10_000, 2, 10), 20, quick=True),
    case(Shape("overlapping", 1_000_000, 6, 2), 5),
    case(Shape("overlapping", 50_000, 100, 10), 10),
    case(Shape("fashion", 60_000, 784, 64, "float32"), 10, quick=True),
    case(Shape("embeddings", 30_000, 384, 8, "float32"), 10),
]
