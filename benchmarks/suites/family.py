"""The variants: variational Bayes, cosines, size limits, batches, known labels, conditioning."""

from functools import cache, partial
from importlib import import_module
from typing import Any

import numpy as np

from benchmarks import data
from benchmarks.data import Array, Shape
from benchmarks.race import OURS, Case, Entry, Work

from .fit_kmeans import mean_squared_error

ITERATIONS = 10
BAYESIAN = Shape("overlapping", 200_000, 16, 16)
EMBEDDINGS = Shape("embeddings", 30_000, 384, 256, "float32")
LIMITED = Shape("overlapping", 50_000, 8, 20)
STREAM = Shape("overlapping", 1_000_000, 16, 16)


def partition(shape: Shape) -> Array:
    X, centres = data.load(shape), data.start(shape)
    return np.asarray(((centres**2).sum(axis=1) / 2 - X @ centres.T).argmin(axis=1))


def bayesian(module: str, shape: Shape) -> Entry:
    X, labels = data.load(shape), partition(shape)
    options = {"n_components": shape.k, "tol": 0, "max_iter": ITERATIONS, "reg_covar": 1e-6}
    model = import_module(module).BayesianGaussianMixture(**options)
    run = partial(model.fit, X, init_labels=labels)
    if module != "mixtura":  # scikit-learn has no public way to give a start
        start, run = np.eye(shape.k)[labels], partial(model.fit, X)
        model._initialize_parameters = lambda X, *_, **__: model._initialize(X, start)
    return Entry(run, lambda fit: Work(fit.n_iter_, fit.lower_bound_))


def mean_cosine(X: Any, centres: Array) -> float:
    """For rows of unit length."""
    return float((X @ (centres.T / np.linalg.norm(centres, axis=1))).max(axis=1).mean())


def from_centres(module: str, X: Any, start: Array) -> Entry:
    options = {"init": start, "n_init": 1, "max_iter": ITERATIONS, "tol": 0}
    metric = {"metric": "cosine"} if module == "mixtura" else {}
    model = import_module(module).KMeans(len(start), **options, **metric)
    return Entry(
        lambda: model.fit(X), lambda fit: Work(fit.n_iter_, mean_cosine(X, fit.cluster_centers_))
    )


def cosine(shape: Shape) -> Entry:
    return from_centres("mixtura", data.load(shape), data.start(shape))


def spherical_faiss(shape: Shape) -> Entry:
    X, start, Kmeans = data.load(shape), data.start(shape), import_module("faiss").Kmeans

    def run() -> Any:
        every_row = {"min_points_per_centroid": 1, "max_points_per_centroid": shape.rows}
        fit = Kmeans(shape.columns, shape.k, niter=ITERATIONS, spherical=True, **every_row)
        fit.train(X, init_centroids=start)
        fit.assign(X)
        return fit

    return Entry(run, lambda fit: Work(len(fit.obj), mean_cosine(X, fit.centroids)))


@cache
def definitions() -> Any:
    """TF-IDF of Princeton WordNet's 82,000 noun definitions, from Debian's wordnet-base."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    texts = [line.split("|")[1] for line in data.WORDNET.read_text().splitlines() if "|" in line]
    return TfidfVectorizer().fit_transform(texts).sorted_indices()


def text(module: str, k: int) -> Entry:
    """From the means of random groups. Their objectives differ, so only iterations compare."""
    X = definitions()
    groups = np.random.default_rng(0).choice(X.shape[0], (k, 100), replace=False)
    entry = from_centres(module, X, np.vstack([np.asarray(X[rows].mean(0)) for rows in groups]))
    return Entry(entry.run, lambda fit: Work(fit.n_iter_))


def limited(module: str, name: str, shape: Shape, **options: Any) -> Entry:
    X, size = data.load(shape), shape.rows // shape.k
    limits = {"size_min": size, "size_max": size, "random_state": 0}
    model = getattr(import_module(module), name)(shape.k, **limits, **options)
    return Entry(lambda: model.fit(X), lambda fit: Work(objective=fit.inertia_))


def minibatch(module: str, shape: Shape) -> Entry:
    X, model = data.load(shape), import_module(module).MiniBatchKMeans(shape.k, random_state=0)
    run = partial(model.fit, X)
    error = mean_squared_error(X, run().cluster_centers_)
    return Entry(run, note=f"{module}: mean squared error {error:.4f}")


def online(shape: Shape, batch: int | None) -> Entry:
    """One pass in batches, or the fit on all the rows."""
    X, GaussianMixture = data.load(shape), import_module("mixtura").GaussianMixture

    def run() -> Any:
        model = GaussianMixture(shape.k, random_state=0)
        for first in range(0, len(X), batch) if batch else ():
            model.partial_fit(X[first : first + (batch or 0)])
        return model if batch else model.fit(X)

    return Entry(run, lambda fit: Work(objective=fit.score(X)))


def guided(shape: Shape, fixed: bool) -> Entry:
    X, start = data.load(shape), data.start(shape)
    known = np.where(np.arange(len(X)) % 100, -1, partition(shape))
    options = {"means_init": start, "fixed": {"means": [0]}} if fixed else {"search": 0}
    model = import_module("mixtura").GaussianMixture(shape.k, max_iter=ITERATIONS, tol=0, **options)
    return Entry(lambda: model.fit(X, known_labels=None if fixed else known))


def conditioning(shape: Shape) -> Entry:
    X = data.load(shape)
    model = import_module("mixtura").GaussianMixture(shape.k, search=0, tol=0.01).fit(X)
    return Entry(lambda: model.condition(range(8), X[0, :8]))


CASES = [
    Case(
        "Bayesian mixture",
        f"{BAYESIAN}, {ITERATIONS} iterations",
        {
            OURS: partial(bayesian, "mixtura", BAYESIAN),
            "scikit-learn": partial(bayesian, "sklearn.mixture", BAYESIAN),
        },
        {"scikit-learn": 15},
        shape=BAYESIAN,
        tolerance=1e-6,
    ),
    Case(
        "cosine k-means",
        f"{EMBEDDINGS}, {ITERATIONS} iterations",
        {OURS: partial(cosine, EMBEDDINGS), "faiss": partial(spherical_faiss, EMBEDDINGS)},
        {"faiss": 2},
        shape=EMBEDDINGS,
    ),
    *[
        Case(
            "cosine k-means",
            f"sparse TF-IDF 82k x 43k k={k}, {ITERATIONS} iterations",
            {
                OURS: partial(text, "mixtura", k),
                "scikit-learn": partial(text, "sklearn.cluster", k),
            },
            {"scikit-learn": 2},
        )
        for k in (20, 100)
    ],
    Case(
        "size limits",
        f"{LIMITED}, equal sizes; the peer makes one start",
        {
            OURS: partial(limited, "mixtura", "KMeans", LIMITED),
            "k-means-constrained": partial(
                limited, "k_means_constrained", "KMeansConstrained", LIMITED, n_init=1
            ),
        },
        {"k-means-constrained": 5},
        shape=LIMITED,
        tolerance=0.01,
    ),
    Case(
        "mini-batch k-means",
        f"{STREAM}, defaults",
        {
            OURS: partial(minibatch, "mixtura", STREAM),
            "scikit-learn": partial(minibatch, "sklearn.cluster", STREAM),
        },
        {"scikit-learn": 3},
        shape=STREAM,
    ),
    Case(
        "online mixture",
        f"{STREAM}, one pass in batches of 10k",
        {OURS: partial(online, STREAM, 10_000), "mixtura, batch": partial(online, STREAM, None)},
        tolerance=4e-4,  # 0.01 a row
    ),
    *[
        Case(
            "guided mixture",
            f"{BAYESIAN}, {label}, {ITERATIONS} iterations",
            {OURS: partial(guided, BAYESIAN, fixed)},
            shape=BAYESIAN,
        )
        for label, fixed in (("1% of labels known", False), ("one mean fixed", True))
    ],
    Case("conditioning", "8 of 16 columns, k=16", {OURS: partial(conditioning, BAYESIAN)}),
]
