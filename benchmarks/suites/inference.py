"""Seeding, the methods of a fitted model, and calls so small that only their overhead counts."""

from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from benchmarks import data
from benchmarks.data import Shape
from benchmarks.race import FASTEST, OURS, Case, Entry, Work
from benchmarks.suites import fit_kmeans, fit_mixture

KMEANS = {OURS: "mixtura", "scikit-learn": "sklearn.cluster"}
MIXTURE = {OURS: "mixtura", "scikit-learn": "sklearn.mixture"}


def seed(module: str, shape: Shape) -> Entry:
    X, kmeans_plusplus = data.load(shape), import_module(module).kmeans_plusplus
    return Entry(
        lambda: kmeans_plusplus(X, shape.k, random_state=0),
        lambda drawn: Work(objective=fit_kmeans.mean_squared_error(X, drawn[0])),
    )


def seeding(shape: Shape, quick: bool = False) -> Case:
    return Case(
        "k-means++",
        str(shape),
        {name: partial(seed, module, shape) for name, module in KMEANS.items()},
        {FASTEST: 3},
        shape=shape,
        tolerance=0.25,  # the libraries draw different random numbers
        quick=quick,
    )


def call(module: str, shape: Shape, model: str, method: str, rows: int) -> Entry:
    """`method` of a model that has taken one step from the common start."""
    X = data.load(shape)
    if model == "k-means":
        unfitted = import_module(module).KMeans(shape.k, init=data.start(shape), max_iter=1)
    else:
        unfitted = fit_mixture.unfitted(module, shape, model, 1)
    answer = getattr(unfitted.fit(X), method)
    repeats = 200 if rows == 1 else 1

    def work(answers: Any) -> Work:
        return Work(objective=float(np.square(answers[0], dtype=np.float64).mean()))

    return Entry(lambda: [answer(X[:rows]) for _ in range(repeats)], work)


def method(name: str, model: str, shape: Shape, quick: bool = False, one_row: bool = False) -> Case:
    modules = KMEANS if model == "k-means" else MIXTURE
    rows = 1 if one_row else shape.rows
    flops = 2.0 * rows * shape.columns * shape.k
    if model != "k-means":
        flops = fit_mixture.flops(shape, model)
    return Case(
        f"{name} on one row, 200 calls" if one_row else name,
        f"{model if model == 'k-means' else f'{model} mixture'}, {shape}",
        {who: partial(call, module, shape, model, name, rows) for who, module in modules.items()},
        {FASTEST: 1 if one_row else 3},
        shape=shape,
        flops=0 if one_row else flops,
        quick=quick,
    )


def default_fit(module: str, shape: Shape, estimator: str) -> Entry:
    X, Estimator = data.load(shape), getattr(import_module(module), estimator)
    return Entry(lambda: [Estimator(shape.k, random_state=seed).fit(X) for seed in range(20)])


def small_fit(estimator: str, modules: dict[str, str], shape: Shape) -> Case:
    return Case(
        "default fit, 20 seeds",
        f"{estimator}, {shape}",
        {name: partial(default_fit, module, shape, estimator) for name, module in modules.items()},
        {FASTEST: 1},
        quick=True,
    )


NARROW = Shape("overlapping", 1_000_000, 2, 8)
MEDIUM = Shape("overlapping", 200_000, 16, 16)
WIDE = Shape("overlapping", 100_000, 128, 256, "float32")
SMALL = Shape("overlapping", 150, 4, 3)

CASES = [
    seeding(NARROW),
    method("predict", "k-means", NARROW),
    method("predict", "full", NARROW),
    seeding(MEDIUM, quick=True),
    method("predict", "k-means", MEDIUM, quick=True),
    method("transform", "k-means", MEDIUM),
    method("predict_proba", "full", MEDIUM, quick=True),
    method("predict_proba", "diag", MEDIUM),
    method("score_samples", "full", MEDIUM, quick=True),
    seeding(Shape("overlapping", 100_000, 64, 32, "float32")),
    method("predict", "k-means", WIDE),
    small_fit("KMeans", KMEANS, SMALL),
    small_fit("GaussianMixture", MIXTURE, SMALL),
    method("predict", "k-means", SMALL, quick=True, one_row=True),
    method("predict", "full", SMALL, quick=True, one_row=True),
]
