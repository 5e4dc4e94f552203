"""Shapes drawn from a seed, to find the cliffs between the fixed cases. No peer may be faster."""

from dataclasses import replace

import numpy as np

from benchmarks.data import SEPARATION, Shape
from benchmarks.race import FASTEST, Case
from benchmarks.suites import fit_kmeans, fit_mixture

ITERATIONS = 5
# For each model: most columns, most clusters, and most rows x clusters x columns, which keeps the
# slowest peer to a few seconds.
RANGES = {"k-means": (1536, 4096, 1e10), "full": (256, 64, 3e7), "diag": (768, 128, 1e8)}


def random_cases(count: int, seed: int) -> list[Case]:
    rng = np.random.default_rng(seed)

    def between(low: int, high: int) -> int:
        return round(float(np.exp(rng.uniform(np.log(low), np.log(high)))))

    cases: list[Case] = []
    while len(cases) < count:
        model = ("k-means", "full", "k-means", "diag")[len(cases) % 4]
        most_columns, most_k, most_work = RANGES[model]
        rows, columns, k = between(150, 10**7), between(1, most_columns), between(2, most_k)
        rows_for_each = 20 + 10 * columns if model == "full" else 20
        size = rows * max(columns, 16)
        if rows < k * rows_for_each or size * k > most_work or size > 1e8:
            continue
        source, dtype = rng.choice(list(SEPARATION)), rng.choice(["float32", "float64"])
        shape = Shape(str(source), rows, columns, k, str(dtype))
        if model == "k-means":
            case = fit_kmeans.case(shape, ITERATIONS)
        else:
            case = fit_mixture.case(shape, model, ITERATIONS)
        cases.append(replace(case, targets={FASTEST: 1}))
    return cases
