"""Mixtures with no options set, against the best of ten long runs and against one default run."""

from functools import partial
from importlib import import_module
from itertools import product
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import data
from benchmarks.data import Array, Shape
from benchmarks.race import OURS, Case, Entry

MODULES = {OURS: "mixtura", "scikit-learn": "sklearn.mixture"}
STRUCTURES = ["full", "tied", "diag", "spherical"]
KS = [2, 3, 5, 8]

LOST, SHORTFALL = "% of trials lost", "log-likelihood lost a row"


def uneven(seed: int) -> Array:
    """Groups of random number, size, shape and overlap. Odd seeds have heavy tails."""
    rng = np.random.default_rng(seed)
    n, d, k = rng.choice([400, 1000, 3000]), rng.choice([2, 3, 6, 10]), rng.integers(3, 9)
    groups = rng.choice(k, n, p=rng.dirichlet(np.full(k, 3)))
    maps = (rng.normal(size=(k, d, d)) / d**0.5 + np.eye(d)) * rng.lognormal(-0.3, 0.4, (k, 1, 1))
    draws = rng.standard_t(5 if seed % 2 else 1000, (n, 1, d))
    return np.asarray((draws @ maps[groups])[:, 0] + rng.normal(0, 5 / d**0.5, (k, d))[groups])


def real_tables() -> dict[str, Array]:
    datasets, pixels = import_module("sklearn.datasets"), data.digits()
    left, lengths, _ = np.linalg.svd(pixels - pixels.mean(axis=0), full_matrices=False)
    return {
        "iris": datasets.load_iris().data,
        "wine": datasets.load_wine().data,
        "cancer": np.log(datasets.load_breast_cancer().data[:, :6]),
        "diabetes": datasets.load_diabetes(scaled=False).data[:, 2:7],
        "digits": (left * lengths)[:, :8],
        "photograph": data.photograph()[::137].astype(np.float64),
    }


def synthetic_tables() -> dict[str, Array]:
    return {f"uneven {seed}": uneven(seed) for seed in range(6)}


def best_of_ten(X: Array, k: int, structure: str) -> float | None:
    """The highest mean log-likelihood of a sound fit, if any is sound."""
    Mixture, scores = import_module("sklearn.mixture").GaussianMixture, []
    least_rows = {"full": X.shape[1] + 1, "tied": 1}.get(structure, 2)
    for seed in range(10):
        fit = Mixture(k, covariance_type=structure, tol=1e-6, max_iter=2000, random_state=seed)
        with threadpool_limits(1):  # threads only slow such small fits
            variances = fit.fit(X).covariances_
        if structure in ("full", "tied"):
            variances = np.linalg.eigvalsh(variances)
        if fit.weights_.min() * len(X) > least_rows - 0.5 and variances.min() > 10 * fit.reg_covar:
            scores.append(float(fit.score(X)))
    return max(scores, default=None)


def fit(who: str, X: Array, k: int, structure: str, seed: int = 0) -> Any:
    Mixture = import_module(MODULES[who]).GaussianMixture
    return Mixture(k, covariance_type=structure, random_state=seed).fit(X)


def trials(kind: str) -> dict[str, tuple[tuple[Array, int, str], float]]:
    """By name, what to fit and the score to reach."""
    tables, found = {"real": real_tables, "synthetic": synthetic_tables}[kind](), {}
    for (table, X), k, structure in product(tables.items(), KS, STRUCTURES):
        name = f"mixture {table} k={k} {structure}"
        if (best := data.reference(name, partial(best_of_ten, X, k, structure))) is not None:
            found[name] = (X, k, structure), best
    return found


def every_trial(who: str, kind: str) -> Entry:
    problems, bests = zip(*trials(kind).values(), strict=True)

    def quality(fits: list[Any]) -> dict[str, float]:
        lost = [
            found.score(X) < best - 1e-4 or np.any(getattr(found, "degenerate_", False))
            for found, (X, _, _), best in zip(fits, problems, bests, strict=True)
        ]
        return {LOST: 100 * float(np.mean(lost))}

    return Entry(lambda: [fit(who, *it, seed) for seed, it in enumerate(problems)], quality=quality)


def trials_case(kind: str) -> Case:
    entries = {who: partial(every_trial, who, kind) for who in MODULES}
    return Case("default mixture", f"trials on small {kind} tables", entries, goals={LOST: 5})


def one_default(who: str, shape: Shape, structure: str) -> Entry:
    X = data.load(shape)

    def quality(found: Any) -> dict[str, float]:
        rival = data.reference(
            f"default {structure} mixture {shape}",
            lambda: float(fit("scikit-learn", X, shape.k, structure).score(X)),
        )
        return {SHORTFALL: rival - found.score(X)} if who == OURS else {}

    return Entry(partial(fit, who, X, shape.k, structure), quality=quality)


def case(shape: Shape, structure: str, quick: bool = False) -> Case:
    entries = {who: partial(one_default, who, shape, structure) for who in MODULES}
    label, targets = f"{structure}, {shape}", {"scikit-learn": 1}
    return Case("default mixture", label, entries, targets, goals={SHORTFALL: 1e-4}, quick=quick)


CASES = [
    trials_case("real"),
    trials_case("synthetic"),
    case(Shape("separated", 10_000, 2, 3), "full"),
    case(Shape("overlapping", 10_000, 8, 8), "full", quick=True),
    case(Shape("overlapping", 10_000, 16, 5), "diag"),
    case(Shape("structureless", 10_000, 4, 4), "full"),
    case(Shape("separated", 20_000, 32, 8), "full"),
    case(Shape("overlapping", 100_000, 4, 6), "tied"),
    case(Shape("photograph", 273_280, 3, 8), "full"),
]
