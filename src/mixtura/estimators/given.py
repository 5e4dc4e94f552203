"""Checks on the start that a user gives a mixture."""

from typing import Any

import numpy as np

from mixtura.arrays import Array
from mixtura.engine.mixture import Given
from mixtura.models.covariance import Structure


def checked_start(
    weights: Any,
    means: Any,
    precisions: Any,
    labels: Any,
    structure: Structure,
    k: int,
    n: int,
    d: int,
) -> Given:
    if weights is not None:
        weights = _shaped("weights_init", weights, (k,))
        if weights.min() < 0 or abs(weights.sum() - 1) > 1e-6:
            raise ValueError(
                f"weights_init must be non-negative and sum to 1. Its sum is {weights.sum():.6g}."
            )
    return Given(
        weights,
        None if means is None else _shaped("means_init", means, (k, d)),
        None if precisions is None else _covariances(precisions, structure, k, d),
        None if labels is None else _components(labels, k, n),
    )


def _shaped(name: str, values: Any, shape: tuple[int, ...]) -> Array:
    array = np.array(values, np.float64, order="C")
    if array.shape != shape:
        raise ValueError(f"{name} should have the shape {shape}, but has {array.shape}.")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} contains NaN or infinity.")
    return array


def _covariances(values: Any, structure: Structure, k: int, d: int) -> Array:
    shape = structure.published(np.empty((k, structure.rows(d), d))).shape
    precisions = structure.expanded(_shaped("precisions_init", values, shape), k, d)
    if not structure.full:
        if precisions.min() <= 0:
            raise ValueError("precisions_init must be positive.")
        return 1 / precisions
    try:
        np.linalg.cholesky(precisions)
    except np.linalg.LinAlgError:
        raise ValueError("precisions_init must be positive definite.") from None
    scales = np.sqrt(precisions.diagonal(axis1=1, axis2=2))
    if (abs(precisions - precisions.mT) > 1e-4 * scales[:, None] * scales[..., None]).any():
        raise ValueError("precisions_init must be symmetric.")
    covariances = np.linalg.inv(precisions)
    return np.ascontiguousarray(covariances + covariances.mT) / 2


def _components(values: Any, k: int, n: int) -> Array:
    labels = np.asarray(values)
    if labels.shape != (n,):
        raise ValueError(f"init_labels has shape {labels.shape}, but there are {n} rows.")
    if labels.dtype.kind in "iu" and 0 <= labels.min() <= labels.max() < k:
        return labels
    classes, codes = np.unique(labels, return_inverse=True)
    if len(classes) != k:
        raise ValueError(
            f"init_labels has {len(classes)} distinct values, but n_components is {k}."
        )
    return codes
