"""The models and sources that the contracts hold for. To cover another, add it to `MODELS`."""

import functools
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import naive
import numpy as np
import polars as pl
import pytest
import scipy.sparse

from mixtura import GaussianMixture, KMeans

COVARIANCE_TYPES = ["full", "tied", "diag", "spherical"]


def blobs(centres, size, seed=0):
    """Unit Gaussians about the centres, shuffled, and each row's group."""
    rng, centres = np.random.default_rng(seed), np.asarray(centres, float)
    groups = rng.permutation(np.repeat(np.arange(len(centres)), size))
    return centres[groups] + rng.normal(size=(len(groups), centres.shape[1])), groups


def overlapping(n=600, d=3, k=3, seed=0):
    """Groups on which EM takes many steps."""
    return blobs(1.5 * np.random.default_rng(seed).normal(size=(k, d)), n // k, seed)[0]


@dataclass(frozen=True)
class Centroids:
    """A model whose parameters are its means."""

    name: str
    source: Callable = np.asarray  # turns an array into what the estimator is given
    direction = -1  # in which the objective improves

    def estimator(self, k, **options):
        return KMeans(k, **{"random_state": 0} | options)

    def start(self, X, k):
        return {"means": np.array(X[:k], float)}

    def started(self, start, **options):
        """An estimator that takes plain steps from exactly `start`."""
        return self.estimator(len(start["means"]), init=start["means"], **{"tol": 0} | options)

    def parameters(self, fitted):
        return {"means": fitted.cluster_centers_}

    def naive(self, X, start, weights):
        return naive.lloyd(X, start["means"], weights)


@dataclass(frozen=True)
class Mixture:
    name: str
    covariance_type: str
    algorithm: str
    source: Callable = np.asarray
    direction = 1

    def estimator(self, k, **options):
        own = {"covariance_type": self.covariance_type, "algorithm": self.algorithm}
        return GaussianMixture(k, **{"random_state": 0} | own | options)

    def start(self, X, k):
        labels = naive.squared_distances(X, X[:k]).argmin(axis=1)
        return naive.maximization(X, np.eye(k)[labels], self.covariance_type)

    def started(self, start, **options):
        invert = np.linalg.inv if self.covariance_type in ("full", "tied") else np.reciprocal
        given = {
            "weights_init": start["weights"],
            "means_init": start["means"],
            "precisions_init": invert(start["covariances"]),
        }
        return self.estimator(len(start["means"]), **{"tol": 0} | given | options)

    def parameters(self, fitted):
        return {name: getattr(fitted, f"{name}_") for name in ("weights", "means", "covariances")}

    def naive(self, X, start, weights):
        return naive.em(X, start, weights, self.covariance_type, self.algorithm == "hard")


@functools.cache
def _folder():
    return tempfile.TemporaryDirectory()


def _uneven(X):
    return [0, len(X) // 3, 0, 1, len(X) - len(X) // 3 - 1]


def npy_file(X):
    path = Path(tempfile.mkdtemp(dir=_folder().name), "rows.npy")
    np.save(path, np.asfortranarray(X))
    return path


def parquet_folder(X):
    folder = Path(tempfile.mkdtemp(dir=_folder().name))
    for i, part in enumerate(np.split(X, np.cumsum(_uneven(X))[:-1])):
        pl.DataFrame(part, orient="row").write_parquet(folder / f"{i}.parquet")
    return folder


def dask_array(X):
    """For the scheduler in this process. tests/scale has the cluster."""
    import dask.array

    return dask.array.from_array(X, (tuple(_uneven(X)), -1))


MODELS = [
    Centroids("k-means"),
    Centroids("sparse k-means", scipy.sparse.csr_array),
    *[Mixture(kind, kind, "auto") for kind in COVARIANCE_TYPES],
    *[Mixture(f"hard {kind}", kind, "hard") for kind in COVARIANCE_TYPES],
    Centroids("k-means on Parquet", parquet_folder),
    Centroids("k-means on Dask", dask_array),
    Mixture("diag on a mapped file", "diag", "auto", npy_file),
    Mixture("full on Dask", "full", "auto", dask_array),
]


def over(models):
    """Run a test for each of these, as its argument `model`."""
    return pytest.mark.parametrize("model", models, ids=lambda model: model.name)


every_model = over(MODELS)
both_estimators = pytest.mark.parametrize("Estimator", [KMeans, GaussianMixture])
