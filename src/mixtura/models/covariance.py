"""The 14 covariance structures. `kernels.structure` has their M-steps.

A covariance is volume x shape x orientation. In a name such as VEV, each of the three is Equal
across the components, Varying, or the Identity (Celeux and Govaert 1995; Browne and McNicholas
2014). Inside, covariances are (k, d, d), or (k, 1, d) where they are diagonal.
"""

from typing import NamedTuple

import numpy as np

from mixtura.arrays import Array


class Structure(NamedTuple):
    name: str

    @property
    def letters(self) -> tuple[int, int, int]:
        volume, shape, orientation = map("IEV".index, self.name)
        return volume, shape, orientation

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
        # Even common axes turn to where a small component is flat, if its shape is its own.
        if d > 1 and (self.name[2] == "V" or self.name[1:] == "VE"):
            return d + 1
        return 2 if "V" in self.name else 1

    def rows(self, d: int) -> int:
        """The rows of one covariance."""
        return max(d, 1) if self.full else 1

    def published(self, array: Array) -> Array:
        """A copy of per-component covariances or factors, in the shape that users see."""
        if self.full:
            return np.array(array[0] if self.compact else array)
        return np.array(array[:, 0, 0] if self.spherical else array[:, 0])

    def published_shape(self, k: int, d: int) -> tuple[int, ...]:
        if self.full:
            return (d, d) if self.compact else (k, d, d)
        return (k,) if self.spherical else (k, d)

    def expanded(self, array: Array, k: int, d: int) -> Array:
        """The reverse of `published`."""
        whole = np.empty((k, self.rows(d), d))
        whole[:] = array if self.full else array.reshape(k, 1, -1)
        return whole


_NAMES = "EII VII EEI VEI EVI VVI EEE VEE EVE VVE EEV VEV EVV VVV"
STRUCTURES = {name: Structure(name) for name in _NAMES.split()}

#: scikit-learn's names, and mclust's for one column.
ALIASES = {"full": "VVV", "tied": "EEE", "diag": "VVI", "spherical": "VII", "E": "EII", "V": "VII"}


def structure_named(name: str) -> Structure:
    if not isinstance(name, str) or ALIASES.get(name, name) not in STRUCTURES:
        raise ValueError(
            f"covariance_type is {name!r}. Choose from {', '.join([*ALIASES, *STRUCTURES])}."
        )
    return STRUCTURES[ALIASES.get(name, name)]
