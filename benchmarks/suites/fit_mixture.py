"""Plain EM from the same parameters, for the same number of iterations."""

from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from scipy.special import logsumexp
from scipy.stats import multivariate_normal, norm

from benchmarks import data
from benchmarks.data import Array, Shape
from benchmarks.race import FASTEST, OURS, Case, Entry, Work


def start(shape: Shape, structure: str) -> tuple[Array, Array, Array]:
    """Equal weights, means towards random rows, and each column's variance."""
    sample = data.load(shape)[:10_000]
    centre, variances = sample.mean(axis=0), sample.var(axis=0)
    # In many columns, a component that starts on a row keeps only that row, and collapses.
    means = centre + (data.start(shape) - centre) * min(1, 8 / shape.columns)
    covariance = np.diag(variances) if structure == "full" else variances
    return np.full(shape.k, 1 / shape.k), means, np.stack([covariance] * shape.k)


def log_likelihood(X: Array, weights: Array, means: Array, covariances: Array) -> float:
    """The objective on the first rows, computed in one way for every contestant."""
    sample = X[:2_000].astype(np.float64)
    densities = [
        multivariate_normal(mean, covariance, allow_singular=True).logpdf(sample)
        if covariance.ndim == 2
        else norm(mean, np.sqrt(covariance)).logpdf(sample).sum(axis=1)
        for mean, covariance in zip(means, covariances.astype(np.float64), strict=True)
    ]
    return float(logsumexp(densities, axis=0, b=weights[:, None]).mean())


def unfitted(module: str, shape: Shape, structure: str, iterations: int, **options: Any) -> Any:
    weights, means, covariances = start(shape, structure)
    return import_module(module).GaussianMixture(
        shape.k,
        covariance_type=structure,
        weights_init=weights.astype(shape.dtype),
        means_init=means,
        precisions_init=np.linalg.inv(covariances) if structure == "full" else 1 / covariances,
        reg_covar=1e-6,
        max_iter=iterations,
        tol=0,
        **options | ({"algorithm": "em"} if module == "mixtura" else {}),
    )


def estimator(module: str, shape: Shape, structure: str, iterations: int, **options: Any) -> Entry:
    """A contestant with scikit-learn's interface."""
    X, mixture = data.load(shape), unfitted(module, shape, structure, iterations, **options)
    return Entry(
        lambda: mixture.fit(X),
        lambda fit: Work(
            fit.n_iter_, log_likelihood(X, fit.weights_, fit.means_, fit.covariances_)
        ),
    )


def onedal(shape: Shape, structure: str, iterations: int) -> Entry:
    X, em_gmm = data.load(shape), import_module("daal4py").em_gmm
    weights, means, covariances = start(shape, structure)
    tables = [np.atleast_2d(covariance) for covariance in covariances]

    def run() -> Any:
        return em_gmm(
            shape.k,
            fptype="float" if shape.dtype == "float32" else "double",
            maxIterations=iterations,
            accuracyThreshold=0.0,
            covarianceStorage="full" if structure == "full" else "diagonal",
        ).compute(X, weights[None].astype(shape.dtype), means, tables)

    def work(fit: Any) -> Work:
        fitted = np.reshape(fit.covariances, covariances.shape)
        return Work(fit.nIterations.item(), log_likelihood(X, fit.weights[0], fit.means, fitted))

    return Entry(run, work)


def flops(shape: Shape, structure: str) -> float:
    """Of one E-step or one M-step: a triangle of multiply-adds, or two for each column."""
    each = shape.columns + 3 if structure == "full" else 4
    return shape.rows * shape.k * shape.columns * each


def case(shape: Shape, structure: str, iterations: int, quick: bool = False) -> Case:
    targets = {FASTEST: 3.0 if shape.columns <= 32 else 2.0}
    if structure == "full" and shape.columns <= 32:
        targets["scikit-learn"] = 20
    return Case(
        f"{structure} mixture",
        f"{shape}, {iterations} iterations",
        {
            OURS: partial(estimator, "mixtura", shape, structure, iterations),
            "scikit-learn": partial(estimator, "sklearn.mixture", shape, structure, iterations),
            "oneDAL": partial(onedal, shape, structure, iterations),
        },
        targets,
        shape=shape,
        flops=2 * flops(shape, structure),
        tolerance=1e-4,
        quick=quick,
    )


CASES = [
    case(Shape("separated", 500_000, 2, 8), "full", 10, quick=True),
    case(Shape("photograph", 273_280, 3, 8), "full", 10),
    case(Shape("overlapping", 200_000, 8, 8, "float32"), "full", 10),
    case(Shape("separated", 200_000, 16, 16), "full", 10, quick=True),
    case(Shape("structureless", 50_000, 32, 8), "full", 10),
    case(Shape("overlapping", 50_000, 64, 10), "full", 10, quick=True),
    case(Shape("separated", 20_000, 256, 4), "full", 5),
    case(Shape("overlapping", 500_000, 2, 8), "diag", 10),
    case(Shape("separated", 200_000, 16, 16), "diag", 10, quick=True),
    case(Shape("structureless", 100_000, 32, 32, "float32"), "diag", 10),
    case(Shape("overlapping", 30_000, 384, 16, "float32"), "diag", 10),
    case(Shape("overlapping", 20_000, 768, 16), "diag", 10, quick=True),
]
