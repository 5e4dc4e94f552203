"""A mixture over some of its columns: with the others unknown, or at given values."""

import numpy as np

from mixtura.arrays import Array, Block, read_only
from mixtura.kernels.gaussians import Rules, estimate
from mixtura.kernels.mixture import HARD
from mixtura.models.covariance import STRUCTURES, Structure
from mixtura.models.gaussian import Density
from mixtura.models.parameters import Gaussians, covariances_in

Parts = tuple[Array, Array, Array]  # weights, means and (k, rows, d) covariances


def surviving_structure(structure: Structure) -> Structure:
    """What is sure to hold of fewer columns: equal volumes and shared axes are lost."""
    if structure.name in ("EII", "VII", "EEI", "VEI", "EEE", "VEE"):
        return structure
    return STRUCTURES["VVV" if structure.full else "VVI"]


def restricted(parts: Parts, kept: Array) -> Parts:
    """The marginal mixture of the `kept` columns, in that order."""
    weights, means, covariances = parts
    rows = covariances[:, kept] if covariances.shape[1] > 1 else covariances
    return weights.copy(), means[:, kept], rows[..., kept]


def completed(mixture: Gaussians, columns: Array, values: Array) -> Parts:
    """The mixture, given `values` in `columns`. Only its other columns are of use.

    These are missing values: the E-step on one row for each component finds their moments.
    """
    space, k = mixture.space, len(mixture.table)
    density = Density(np.dtype(np.float64), space, True)
    prepared, known = density.prepare(mixture), read_only(np.arange(k, dtype=np.int32))
    rules = Rules((0, 0, 0), np.empty(0), 0.0, np.empty(0, bool), 0.0, 1.0)

    def rows_at(given: Array) -> Block:
        rows = np.full((k, space.d), np.nan)
        rows[:, columns] = given
        return Block(read_only(rows))

    def estimates(block: Block) -> Array:
        table = np.empty_like(mixture.table)
        moments = density.statistics(prepared, block, HARD, known).moments
        estimate(moments, prepared.table, space, rules, table)
        return table

    shares = np.empty((k, len(mixture.constants)))
    density.responsibilities(prepared, rows_at(values), shares)
    # The covariances do not depend on the values, and at the means nothing cancels in them.
    covariances = covariances_in(estimates(rows_at(mixture.means[:, columns])), space)
    return shares[0, :k], estimates(rows_at(values))[:, : space.d], covariances
