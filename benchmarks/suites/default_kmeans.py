"""k-means with no options set: how good the answer is, and how long it takes."""

from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
import polars as pl
from scipy.spatial.distance import cdist

from benchmarks import data
from benchmarks.data import Array, Shape
from benchmarks.race import OURS, Case, Entry
from benchmarks.suites.fit_kmeans import mean_squared_error

CLASSES = {
    OURS: ("mixtura", "KMeans"),
    "scikit-learn": ("sklearn.cluster", "KMeans"),
    "bkmeans": ("bkmeans", "BKMeans"),
}
SIPU = ["s1", "s2", "s3", "s4", "a1", "a2", "a3", "unbalance", "d31", "r15", "birch1", "birch2"]
SEEDS = 20

WRONG, EXCESS = "% of runs wrong", "% excess error"


def centres(who: str, X: Array, k: int, seeds: range, **options: Any) -> list[Array]:
    module, name = CLASSES[who]
    estimator = partial(getattr(import_module(module), name), n_clusters=k, **options)
    return [estimator(random_state=seed).fit(X).cluster_centers_ for seed in seeds]


def excess(X: Array, fits: list[Array], reference: float) -> float:
    return 100 * (float(np.mean([mean_squared_error(X, fit) for fit in fits])) / reference - 1)


def sipu(who: str, name: str) -> Entry:
    rows = pl.read_csv(data.SHARED / f"sipu/{name}.csv.gz", infer_schema_length=None)
    line = pl.read_csv(data.SHARED / "sipu/reference.csv").filter(name=name).row(0, named=True)
    X, k = np.ascontiguousarray(rows.drop("label"), np.float64), line["k"]
    truth = rows.group_by("label").mean().drop("label").to_numpy()
    timed = 1 if len(X) > 10_000 else 3

    def wrong(fit: Array) -> bool:
        distances = cdist(fit, truth)
        return any(len(set(distances.argmin(axis=axis))) < k for axis in (0, 1))

    def quality(fits: list[Array]) -> dict[str, float]:
        fits = fits + centres(who, X, k, range(timed, SEEDS if who == OURS else timed))
        return {
            WRONG: 100 * sum(map(wrong, fits)) / len(fits),
            EXCESS: excess(X, fits, line["reference_sse"] / len(X)),
        }

    return Entry(partial(centres, who, X, k, range(timed)), quality=quality)


def sipu_case(name: str) -> Case:
    entries = {who: partial(sipu, who, name) for who in CLASSES}
    targets, goals = {"scikit-learn": 1, "bkmeans": 4}, {WRONG: 2, EXCESS: 0.05}
    return Case(
        "default k-means", f"SIPU {name}", entries, targets, goals=goals, quick=name == "a3"
    )


def against_ten_starts(who: str, shape: Shape, seeds: int) -> Entry:
    X = data.load(shape)

    def ten_starts() -> float:
        return mean_squared_error(X, centres("scikit-learn", X, shape.k, range(1), n_init=10)[0])

    reference = data.reference(f"k-means {shape}", ten_starts)
    return Entry(
        partial(centres, who, X, shape.k, range(seeds)),
        quality=lambda fits: {EXCESS: excess(X, fits, reference)},
    )


def case(shape: Shape, seeds: int, most_excess: float = 0.05) -> Case:
    entries = {
        who: partial(against_ten_starts, who, shape, seeds) for who in (OURS, "scikit-learn")
    }
    label = f"{shape}, {seeds} seeds, against 10 starts"
    return Case("default k-means", label, entries, {"scikit-learn": 1}, goals={EXCESS: most_excess})


CASES = [
    *map(sipu_case, SIPU),
    case(Shape("digits", 1_797, 64, 10), 10),
    case(Shape("digits", 1_797, 64, 50), 10),
    case(Shape("photograph", 273_280, 3, 16), 3),
    case(Shape("photograph", 273_280, 3, 64), 2),
    case(Shape("fashion", 60_000, 784, 10, "float32"), 2),
    case(Shape("fashion", 60_000, 784, 32, "float32"), 2),
    # One column is solved exactly, so no start may do better.
    case(Shape("overlapping", 10_000, 1, 8), 3, 1e-9),
    case(Shape("structureless", 1_000_000, 1, 16), 2, 1e-9),
]
