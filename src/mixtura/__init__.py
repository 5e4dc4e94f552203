"""Find the groups in data with k-means and Gaussian mixtures.

Names are imported on first use, so the command line never pays for scikit-learn.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .estimators.bayesian import BayesianGaussianMixture as BayesianGaussianMixture
    from .estimators.kmeans import KMeans as KMeans
    from .estimators.kmeans import kmeans_plusplus as kmeans_plusplus
    from .estimators.minibatch import MiniBatchKMeans as MiniBatchKMeans
    from .estimators.mixture import GaussianMixture as GaussianMixture
    from .estimators.selection import select as select
    from .workflow.clustering import cluster as cluster
    from .workflow.saving import load as load

_HOMES = {
    "BayesianGaussianMixture": "estimators.bayesian",
    "GaussianMixture": "estimators.mixture",
    "KMeans": "estimators.kmeans",
    "cluster": "workflow.clustering",
    "MiniBatchKMeans": "estimators.minibatch",
    "kmeans_plusplus": "estimators.kmeans",
    "load": "workflow.saving",
    "select": "estimators.selection",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "plot":
        return importlib.import_module("mixtura.plot")
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("mixtura")
    if name not in _HOMES:
        raise AttributeError(f"module 'mixtura' has no attribute {name!r}")
    return getattr(importlib.import_module(f"mixtura.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "plot"]
