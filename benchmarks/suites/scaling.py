"""Mixtura against itself (threads, rows, missing cells), and against the peers in hard settings."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from benchmarks import data
from benchmarks.data import Shape
from benchmarks.race import FASTEST, OURS, Case, Entry, Work
from benchmarks.suites import fit_kmeans, fit_mixture

ITERATIONS = 10
FITS: dict[str, Callable[..., Entry]] = {
    "k-means": partial(fit_kmeans.estimator, "mixtura", iterations=ITERATIONS),
    "full mixture": partial(
        fit_mixture.estimator, "mixtura", structure="full", iterations=ITERATIONS
    ),
}


def threads(model: str, shape: Shape, quick: bool = False) -> Case:
    entries = {
        OURS: partial(FITS[model], shape, n_jobs=2),
        f"{OURS}, one thread": partial(FITS[model], shape, n_jobs=1),
    }
    label = f"{model}, {shape}"
    return Case("two threads", label, entries, {FASTEST: 1.8}, tolerance=0, quick=quick)


def repeated(model: str, shape: Shape, times: int) -> Entry:
    """The data differ from the rival's, so only the iterations are compared."""
    fit = FITS[model](shape)
    return Entry(lambda: [fit.run() for _ in range(times)], lambda fits: Work(int(fits[0].n_iter_)))


def ten_times_the_rows(model: str, shape: Shape) -> Case:
    tenth = replace(shape, rows=shape.rows // 10)
    entries = {
        f"{OURS}, ten fits of a tenth": partial(repeated, model, tenth, 10),
        OURS: partial(repeated, model, shape, 1),
    }
    return Case("ten times the rows", f"{model}, {shape}", entries, {FASTEST: 10 / 11}, shape=shape)


def with_gaps(shape: Shape) -> Entry:
    X = data.load(shape).copy()
    X[np.random.default_rng(0).random(X.shape) < 0.1] = np.nan
    mixture = fit_mixture.unfitted("mixtura", shape, "full", ITERATIONS)
    return Entry(lambda: mixture.fit(X), lambda fit: Work(fit.n_iter_))


def missing_cells(shape: Shape) -> Case:
    entries = {
        OURS: partial(with_gaps, shape),
        f"{OURS}, no cell missing": partial(FITS["full mixture"], shape),
    }
    return Case("10% missing", f"full mixture, {shape}", entries, {FASTEST: 1 / 3}, shape=shape)


def altered(module: str, shape: Shape, cells: Any, added: float) -> Entry:
    """k-means on rows with something `added` to some cells, from the first rows without gaps."""
    X, KMeans = data.load(shape).copy(), import_module(module).KMeans
    X[cells] += added
    start = X[~np.isnan(X).any(axis=1)][: shape.k]
    model = KMeans(shape.k, init=start, n_init=1, max_iter=ITERATIONS, tol=0)
    return Entry(lambda: model.fit(X), lambda fit: Work(fit.n_iter_))


def few_gaps(shape: Shape) -> Case:
    added = {OURS: np.nan, f"{OURS}, no cell missing": 0.0}
    entries = {
        name: partial(altered, "mixtura", shape, np.s_[::100, 0], added[name]) for name in added
    }
    return Case("1% of rows with a gap", f"k-means, {shape}", entries, shape=shape)


def far_halves(shape: Shape) -> Case:
    modules = {OURS: "mixtura", "scikit-learn": "sklearn.cluster", "oneDAL": "sklearnex.cluster"}
    entries = {name: partial(altered, modules[name], shape, np.s_[::2], 1000.0) for name in modules}
    label = f"k-means, {shape}"
    return Case(
        "half the rows shifted by 1,000",
        label,
        entries,
        {FASTEST: fit_kmeans.target(shape)},
        shape=shape,
    )


def held_to_avx2(case: Case) -> Case:
    return replace(case, group=f"AVX2 {case.group}", targets={FASTEST: 1}, avx2=True)


CASES = [
    threads("k-means", Shape("structureless", 200_000, 64, 512, "float32"), quick=True),
    threads("full mixture", Shape("overlapping", 200_000, 32, 8)),
    ten_times_the_rows("k-means", Shape("overlapping", 5_000_000, 8, 32, "float32")),
    ten_times_the_rows("full mixture", Shape("overlapping", 2_000_000, 4, 8)),
    missing_cells(Shape("overlapping", 200_000, 10, 8)),
    missing_cells(Shape("overlapping", 50_000, 32, 4)),
    few_gaps(Shape("structureless", 30_000, 256, 256)),
    far_halves(Shape("structureless", 30_000, 256, 256)),
    held_to_avx2(fit_kmeans.case(Shape("separated", 1_000_000, 2, 8), 20)),
    held_to_avx2(fit_kmeans.case(Shape("overlapping", 500_000, 16, 32), 20)),
    held_to_avx2(fit_kmeans.case(Shape("embeddings", 30_000, 384, 512, "float32"), 10)),
    held_to_avx2(fit_mixture.case(Shape("overlapping", 100_000, 16, 8), "full", 10)),
    held_to_avx2(fit_mixture.case(Shape("overlapping", 20_000, 64, 4), "full", 10)),
    held_to_avx2(fit_mixture.case(Shape("overlapping", 200_000, 16, 16), "diag", 10)),
]
