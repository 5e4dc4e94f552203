"""The numbering of clusters, and the check that there can be that many."""

import numpy as np

from mixtura.arrays import Array
from mixtura.sources.base import Source


def by_falling_size(sizes: Array, means: Array) -> Array:
    """The order in which the same solution always has the same labels. Means break the ties."""
    rounded = np.round(sizes / sizes.sum(), 12)
    return np.lexsort([*means.T[:16][::-1], -rounded])


def check_cluster_count(source: Source, k: int, name: str) -> None:
    n = source.shape[0]
    if k > n:
        raise ValueError(
            f"{name}={k} is more than the number of rows (n_samples={n}). Ask for fewer clusters."
        )
