"""Choosing k and the covariance structure by BIC, against a loop over scikit-learn's mixtures."""

from functools import partial
from importlib import import_module
from itertools import product

from benchmarks import data
from benchmarks.data import Shape
from benchmarks.race import OURS, Case, Entry

KS = range(1, 10)
STRUCTURES = ["spherical", "diag", "tied", "full"]


def select(shape: Shape) -> Entry:
    X, mixtura = data.load(shape), import_module("mixtura")
    return Entry(lambda: mixtura.select(X, k=KS, covariance_types=STRUCTURES, random_state=0))


def loop(shape: Shape) -> Entry:
    X, Mixture = data.load(shape), import_module("sklearn.mixture").GaussianMixture
    return Entry(
        lambda: min(
            Mixture(k, covariance_type=structure, random_state=0).fit(X).bic(X)
            for k, structure in product(KS, STRUCTURES)
        )
    )


SHAPE = Shape("overlapping", 5_000, 6, 5)

# No target: scikit-learn's default stops well short of convergence, so the work is not the same.
CASES = [
    Case(
        "select",
        f"1 to 9 components, 4 structures, {SHAPE}",
        {OURS: partial(select, SHAPE), "scikit-learn": partial(loop, SHAPE)},
        shape=SHAPE,
    )
]
