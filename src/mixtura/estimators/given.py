"""Checks on what a user gives a mixture: a start, known labels and fixed parameters."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mixtura.arrays import Array, read_only
from mixtura.engine.mixture import Given
from mixtura.kernels.algebra import invert
from mixtura.models.covariance import Structure
from mixtura.models.guided import Held
from mixtura.sources.checks import finite_magnitude


def checked_start(
    weights: Any,
    means: Any,
    precisions: Any,
    labels: Any,
    structure: Structure,
    k: int,
    n: int,
    d: int,
    noise: bool = False,
) -> Given:
    if weights is not None:
        weights = shaped("weights_init", weights, (k,))
        if min(shares := weights.tolist()) < 0 or abs(sum(shares) - 1) > 1e-6:
            raise ValueError(
                f"weights_init must be non-negative and sum to 1. Its sum is {weights.sum():.6g}."
            )
    return Given(
        weights,
        None if means is None else shaped("means_init", means, (k, d)),
        None if precisions is None else _covariances(precisions, structure, k, d),
        None if labels is None else _components(labels, k, n, noise),
    )


def shaped(name: str, values: Any, shape: tuple[int, ...]) -> Array:
    array = np.array(values, np.float64, order="C")
    if array.shape != shape:
        raise ValueError(f"{name} should have the shape {shape}, but has {array.shape}.")
    if finite_magnitude(array) == np.inf:
        raise ValueError(f"{name} contains NaN or infinity.")
    return array


def checked_inverses(name: str, matrices: Array) -> Array:
    """Of (k, d, d) covariances or precisions, or of (k, 1, d) diagonals of them."""
    if matrices.shape[1] == 1:
        if matrices.min() <= 0:
            raise ValueError(f"{name} must be positive definite: every variance above 0.")
        return 1 / matrices
    inverses = np.empty_like(matrices)
    definite, symmetric = invert(matrices, inverses)  # LAPACK's bits would depend on its threads
    if not (definite and symmetric):
        raise ValueError(f"{name} must be {'symmetric' if definite else 'positive definite'}.")
    return inverses


def checked_known(values: Any, k: int, n: int) -> Array:
    """Each row's component or -1; empty if none is known."""
    labels = np.asarray(values)
    if np.ma.is_masked(values):
        labels = np.where(values.mask, np.int8(-1), labels)
    if labels.shape != (n,):
        raise ValueError(f"known_labels has shape {labels.shape}, but there are {n} rows.")
    valid = np.isin(labels, range(-1, k)) if labels.dtype.kind in "iuf" else np.zeros(n, bool)
    if not valid.all():
        row = int(valid.argmin())
        raise ValueError(
            f"known_labels has {labels.tolist()[row]!r} in row {row}. With n_components={k}, each "
            f"must be a whole number from 0 to {k - 1}, or -1 for unknown."
        )
    return read_only(labels[: n if labels.max() >= 0 else 0].astype(np.int32))


def checked_fixed(fixed: Any, given: Given, structure: Structure, k: int) -> Held:
    """`fixed` names parts of `given`, or maps their names to True or to components."""
    sources = {"weights": "weights_init", "means": "means_init", "covariances": "precisions_init"}
    if not isinstance(fixed, Mapping):
        names = fixed if isinstance(fixed, list | tuple | set | frozenset) else [fixed]
        fixed = dict.fromkeys(map(str, names), True)
    marks = {name: np.zeros(k, bool) for name in sources}
    for name, which in fixed.items():
        if name not in sources:
            raise ValueError(f"fixed has {name!r}. Choose from {', '.join(map(repr, sources))}.")
        chosen = np.arange(k * which) if isinstance(which, bool) else np.ravel(which)
        if len(chosen) and not (chosen.dtype.kind in "iu" and np.isin(chosen, range(k)).all()):
            raise ValueError(
                f"fixed[{name!r}] is {which!r}. Give True, or components from 0 to {k - 1}."
            )
        marks[name][chosen.astype(int)] = True
        if len(chosen) and getattr(given, name) is None:
            raise ValueError(f"fixed holds the {name} at their start, so give {sources[name]}.")
    weights, means, covariances = marks.values()
    if weights.any() and not weights.all():
        raise ValueError("fixed can hold all the weights or none, since they add up to 1.")
    if covariances.any() and not covariances.all() and "E" in structure.name:
        raise ValueError(
            f"With covariance_type {structure.name} the components share part of their covariance, "
            "so fixed can hold all the covariances or none."
        )
    values = (getattr(given, name) if marks[name].any() else None for name in sources)
    return Held(next(values), next(values), next(values), means, covariances)


def _covariances(values: Any, structure: Structure, k: int, d: int) -> Array:
    given = shaped("precisions_init", values, structure.published_shape(k, d))
    return checked_inverses("precisions_init", structure.expanded(given, k, d))


def _components(values: Any, k: int, n: int, noise: bool) -> Array:
    labels = np.asarray(values)
    if labels.shape != (n,):
        raise ValueError(f"init_labels has shape {labels.shape}, but there are {n} rows.")
    if np.ma.is_masked(values):
        raise ValueError("init_labels has masked values. Label every row, or use known_labels.")
    if noise and labels.dtype.kind in "if" and 0 < (kept := labels != -1).sum() < n:
        codes = np.full(n, -1)
        codes[kept] = _components(labels[kept], k, int(kept.sum()), False)
        return codes
    if labels.dtype.kind in "iu" and 0 <= labels.min() <= labels.max() < k:
        return labels
    classes, codes = np.unique(labels, return_inverse=True)
    if len(classes) != k:
        raise ValueError(
            f"init_labels has {len(classes)} distinct values, but n_components is {k}."
        )
    return codes
