"""The parameters of a mixture."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mixtura.arrays import Array
from mixtura.kernels.gaussians import Rules, settle
from mixtura.kernels.table import WEIGHT, Space

from .covariance import Structure

_AS_GIVEN = Rules((0, 0, 0), np.empty(0), 0.0, np.empty(0, bool), 0.0, 0.0)


def space_of(
    structure: Structure, d: int, levels: Sequence[int] = (), bounds: Array | None = None
) -> Space:
    """For d measurements and variables of so many `levels`, with any noise within `bounds`."""
    rows = structure.rows(d)
    starts = np.array([*itertools.accumulate(levels, initial=d + rows * d)], np.int64)
    log_ranges = np.zeros(d) if bounds is None else np.log(bounds[1] - bounds[0])
    return Space(d, rows, starts, bounds is not None, log_ranges)


def width_of(space: Space) -> int:
    return int(space.level_starts[-1]) + 1


def covariances_in(table: Array, space: Space) -> Array:
    """A view of (..., rows, d)."""
    return table[..., space.d : space.level_starts[0]].reshape(
        *table.shape[:-1], space.rows, space.d
    )


def squares(vectors: Array, space: Space) -> Array:
    """(k, rows, d) The outer products of (k, d) vectors, or their diagonals."""
    return vectors[:, None] * (vectors[..., None] if space.rows > 1 else vectors[:, None])


def variances_in(table: Array, space: Space) -> Array:
    """A view of (..., d)."""
    return table[..., space.d : space.level_starts[0] : space.d + 1 if space.rows > 1 else 1]


class Gaussians(NamedTuple):
    """All in float64. The parts of `table` (see `kernels.table`) are views."""

    table: Array
    space: Space
    factors: Array  # (k, rows, d) the lower triangle or diagonal W for which W Σ W' = I
    constants: Array  # the logs of the weighted densities' peaks, with the noise's last
    collapsed: Array  # (k,) those that only the floor holds up
    axes: Array  # the common orientation, for the structures that iterate on it

    @property
    def weights(self) -> Array:
        """(k,) They leave the noise's weight over."""
        return self.table[:, WEIGHT]

    @property
    def means(self) -> Array:
        return self.table[:, : self.space.d]

    @property
    def covariances(self) -> Array:
        """(k, d, d), or (k, 1, d) if diagonal."""
        return covariances_in(self.table, self.space)

    @property
    def variances(self) -> Array:
        return variances_in(self.table, self.space)

    @property
    def probabilities(self) -> list[Array]:
        """(k, levels) for each categorical variable."""
        return [self.table[:, a:b] for a, b in itertools.pairwise(self.space.level_starts)]

    def matrices(self) -> Array:
        """The covariances as (k, d, d), whatever the structure."""
        return self.covariances * (np.eye(self.space.d) if self.space.rows == 1 else 1)

    def select(self, components: Array) -> "Gaussians":
        """The components in another order."""
        constants = np.concatenate([self.constants[components], self.constants[len(self.table) :]])
        table, factors, collapsed = (
            part[components] for part in (self.table, self.factors, self.collapsed)
        )
        return Gaussians(table, self.space, factors, constants, collapsed, self.axes)


def table_of(
    weights: Array, means: Array, covariances: Array, probabilities: Sequence[Array] = ()
) -> Array:
    parts = [means, covariances.reshape(len(means), -1), *probabilities, weights[:, None]]
    return np.ascontiguousarray(np.concatenate(parts, axis=1, dtype=np.float64))


def gaussians(
    table: Array, space: Space, rules: Rules = _AS_GIVEN, axes: Array | None = None
) -> Gaussians:
    """Take over a table, make it obey any rules, and factor its covariances."""
    k, d = len(table), space.d
    factors, constants = np.empty((k, space.rows, d)), np.empty(k + space.noise)
    collapsed, axes = np.empty(k, bool), np.zeros((space.rows, d)) if axes is None else axes.copy()
    if (failed := settle(table, space, rules, axes, factors, constants, collapsed)) >= 0:
        raise ValueError(f"The covariance of component {failed} is not positive definite.")
    return Gaussians(table, space, factors, constants, collapsed, axes)
