"""The 14 covariance structures, as a table of M-steps.

A covariance is volume x shape x orientation. In a name such as VEV, each of the three is Equal
across the components, Varying, or the Identity (Celeux and Govaert 1995; Browne and McNicholas
2014). An M-step takes the components' own covariances and masses, and the common axes or volumes
of the last step where it iterates. Diagonal structures work on (k, d) variances.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from mixtura.arrays import Array
from mixtura.kernels.structure import fit_variances, turn_axes

Fitted: TypeAlias = tuple[Array, Array | None]  # the covariances, and any common axes


class Structure(NamedTuple):
    name: str
    m_step: Callable[[str, Array, Array, Array | None], Fitted]

    @property
    def full(self) -> bool:
        return self.name[2] != "I"

    @property
    def spherical(self) -> bool:
        return self.name[1] == "I"

    @property
    def compact(self) -> bool:
        """Whether users see the repeats only once, as in scikit-learn's "tied" and "spherical"."""
        return self.spherical or self.name == "EEE"

    def n_parameters(self, k: int, d: int) -> int:
        """The free parameters of k covariances."""
        copies = {"I": 0, "E": 1, "V": k}
        sizes = (1, d - 1, d * (d - 1) // 2)
        return sum(copies[letter] * size for letter, size in zip(self.name, sizes, strict=True))

    def least_rows(self, d: int) -> int:
        """The rows that a component needs for the parts of its covariance that are its own."""
        if self.name[2] == "V" and d > 1:
            return d + 1
        return 2 if "V" in self.name else 1

    def published(self, array: Array) -> Array:
        """A copy of per-component covariances or factors, in the shape that users see."""
        if self.compact:
            return np.array(array[:, 0] if self.spherical else array[0])
        return array.copy()

    def expanded(self, array: Array, k: int, d: int) -> Array:
        """The reverse of `published`."""
        shape = (k, d, d) if self.full else (k, d)
        return np.array(
            np.broadcast_to(array[:, None] if self.spherical else array, shape),
            np.float64,
            order="C",
        )


def _variances(name: str, observed: Array, masses: Array) -> Array:
    fitted = np.empty_like(observed)
    fit_variances(observed, masses, "IEV".index(name[0]), "IEV".index(name[1]), fitted)
    return fitted


def _free(name: str, covariances: Array, masses: Array, axes: Array | None) -> Fitted:
    return covariances, None


def _pooled(name: str, covariances: Array, masses: Array, axes: Array | None) -> Fitted:
    pooled = np.einsum("j,j...->...", masses / masses.sum(), covariances)
    return np.repeat(pooled[None], len(masses), axis=0), None


def _along_columns(name: str, covariances: Array, masses: Array, axes: Array | None) -> Fitted:
    return _variances(name, covariances, masses), None


def _equal_volumes(name: str, covariances: Array, masses: Array, axes: Array | None) -> Fitted:
    """By determinants, which unlike eigenvalues lose no digits to columns in other units."""
    volumes = np.exp(np.linalg.slogdet(covariances)[1] / covariances.shape[1])
    scales = np.divide(
        masses @ volumes / masses.sum(), volumes, out=np.ones_like(volumes), where=volumes > 0
    )
    return covariances * scales[:, None, None], None


def _along_own_axes(name: str, covariances: Array, masses: Array, axes: Array | None) -> Fitted:
    observed, vectors = np.linalg.eigh(covariances)
    fitted = _variances(name, np.maximum(observed, 0), masses)
    return (vectors * fitted[:, None]) @ vectors.mT, None


def _along_common_axes(name: str, covariances: Array, masses: Array, axes: Array | None) -> Fitted:
    """Alternate the variances with plane rotations of the axes. Each turn raises the likelihood.

    The first M-step runs to the end. Later ones start from its axes, and a few sweeps suffice.
    """
    sweeps = 1000 if axes is None else 2
    if axes is None:
        axes = np.linalg.eigh(np.einsum("j,jab->ab", masses, covariances))[1].T
    axes = axes.copy()
    rotated = axes @ covariances @ axes.T
    observed = np.maximum(rotated.diagonal(axis1=1, axis2=2), 0, order="C")
    fitted = _variances(name, observed, masses)
    for _ in range(sweeps):
        gain = turn_axes(rotated, masses, fitted, axes, observed)
        fitted = _variances(name, observed, masses)
        if gain < 1e-10:
            break
    return (axes.T * fitted[:, None]) @ axes, axes


STRUCTURES = {
    name: Structure(name, m_step)
    for name, m_step in [
        ("EII", _along_columns),
        ("VII", _along_columns),
        ("EEI", _along_columns),
        ("VEI", _along_columns),
        ("EVI", _along_columns),
        ("VVI", _free),
        ("EEE", _pooled),
        ("VEE", _along_common_axes),
        ("EVE", _along_common_axes),
        ("VVE", _along_common_axes),
        ("EEV", _along_own_axes),
        ("VEV", _along_own_axes),
        ("EVV", _equal_volumes),
        ("VVV", _free),
    ]
}

#: scikit-learn's names, and mclust's for one column.
ALIASES = {"full": "VVV", "tied": "EEE", "diag": "VVI", "spherical": "VII", "E": "EII", "V": "VII"}


def structure_named(name: str) -> Structure:
    if not isinstance(name, str) or ALIASES.get(name, name) not in STRUCTURES:
        raise ValueError(
            f"covariance_type is {name!r}. Choose from {', '.join([*ALIASES, *STRUCTURES])}."
        )
    return STRUCTURES[ALIASES.get(name, name)]
