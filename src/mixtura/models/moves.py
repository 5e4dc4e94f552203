"""Splitting and merging components. Each function works on a batch of tables, in place.

Directions are measured against the components' own spread, so no move depends on the units.
"""

import math

import numpy as np

from mixtura.arrays import Array
from mixtura.kernels.table import WEIGHT, Space

from .parameters import Gaussians, covariances_in, gaussians, squares, variances_in


def split(tables: Array, space: Space, donors: Array, targets: Array, normals: Array) -> None:
    """Cut `donors[i]` of table i by a plane through its mean, and put one half at `targets[i]`.

    A row of `normals` has an entry for each measurement, then for each level of the categories.
    """
    batch, d, levels = np.arange(len(tables)), space.d, slice(*space.level_starts[[0, -1]])
    lines = tables[batch, donors]
    lines[:, WEIGHT] = (lines[:, WEIGHT] + tables[batch, targets, WEIGHT]) / 2
    covariances, across = covariances_in(lines, space), normals[:, :d]
    along = (
        (covariances @ across[..., None])[..., 0] if space.rows > 1 else covariances[:, 0] * across
    )
    # Each half of a Gaussian has its mean at sqrt(2/π) standard deviations.
    offsets = np.zeros_like(lines)
    spread = (along * across).sum(axis=1, keepdims=True) if d else 1
    offsets[:, :d] = along = along * np.sqrt(2 / math.pi / spread)
    offsets[:, levels] = lines[:, levels] * np.tanh(normals[:, d:]) * 0.7
    covariances -= squares(along, space)
    tables[batch, donors], tables[batch, targets] = lines - offsets, lines + offsets


def merge(tables: Array, space: Space, keepers: Array, others: Array) -> None:
    """Give `keepers[i]` the moments of both components, and leave `others[i]` without weight."""
    batch = np.arange(len(tables))
    first, second = tables[batch, keepers], tables[batch, others]
    weight = first[:, WEIGHT] + second[:, WEIGHT]
    share, change = (second[:, WEIGHT] / (weight + 1e-300))[:, None], second - first
    first += share * change
    gap = change[:, : space.d] * np.sqrt(share * (1 - share))
    covariances_in(first, space)[:] += squares(gap, space)
    first[:, WEIGHT] = weight
    tables[batch, keepers], tables[batch, others, WEIGHT] = first, 0


def squared_distances(mixture: Gaussians, points: Array) -> Array:
    """(k, points) Mahalanobis's, from each component."""
    full = mixture.space.rows > 1
    whitened = (
        (points - mean) @ factor.T if full else (points - mean) * factor
        for mean, factor in zip(mixture.means, mixture.factors, strict=True)
    )
    return np.array([np.einsum("ij,ij->i", gaps, gaps) for gaps in whitened])


def merge_costs(mixture: Gaussians) -> Array:
    """(k, k) Roughly the log-likelihood that merging would lose; infinite on the diagonal."""
    means, factors, weights = mixture.means, mixture.factors, mixture.weights + 1e-300
    full, k, d = mixture.space.rows > 1, len(means), mixture.space.d
    distances = squared_distances(mixture, means)
    distances = np.minimum(distances, distances.T)
    # Components with one mean may still differ in their shapes, or in their categories.
    precisions = factors.mT @ factors if full else factors**2
    traces = precisions.reshape(k, -1) @ mixture.covariances.reshape(k, -1).T
    distances += np.log1p(((traces + traces.T) / 2 - d).clip(0))
    for probabilities in mixture.probabilities:
        distances += 8 * (1 - np.sqrt(probabilities) @ np.sqrt(probabilities).T).clip(0)
    together = weights + weights[:, None]
    costs: Array = together * np.log1p(
        distances * (weights / together) * (weights[:, None] / together)
    )
    np.fill_diagonal(costs, np.inf)
    return costs


def extents(mixture: Gaussians) -> Array:
    """(k,) The log of weight times typical width: splitting helps most where it is large."""
    logs = np.log(mixture.weights + 1e-300)
    widths: Array = logs + (logs - mixture.constants[: len(logs)]) / max(mixture.space.d, 1)
    return widths


def repaired(mixture: Gaussians, small: Array, least_weight: float, attempt: int) -> Array | None:
    """A table in which each small component is half of a large one; None if there are too few."""
    tables, space, extent = mixture.table[None].copy(), mixture.space, extents(mixture)
    weights, variances = tables[0, :, WEIGHT], variances_in(tables[0], space)
    for j in np.flatnonzero(small):
        able = np.flatnonzero(weights >= least_weight)
        if not len(able):
            return None
        donor = able[np.argsort(-extent[able], kind="stable")][attempt % len(able)]
        # Across the column in which it is widest for its mixture.
        widths, normal = variances[donor] / (weights @ variances), np.zeros(space.d)
        normal[np.argsort(widths)[-1:]] = 1
        signs = (-1.0) ** np.arange(np.ptp(space.level_starts))
        split(tables, space, np.array([donor]), np.array([j]), np.append(normal, signs)[None])
        extent[j] = extent[donor] = extent[donor] - math.log(2)
    table: Array = tables[0]
    return table


def widened(mixture: Gaussians, narrow: Array) -> Gaussians:
    """With the others' mean covariance for the `narrow` components, or the whole mixture's."""
    table, space = mixture.table.copy(), mixture.space
    if narrow.all():
        merged = table[None].copy()
        for j in range(1, len(table)):
            merge(merged, space, np.array([0]), np.array([j]))
        line = merged[0, 0]
    else:
        line = np.average(table[~narrow], axis=0, weights=mixture.weights[~narrow])
    covariances_in(table, space)[narrow] = covariances_in(line, space)
    return gaussians(table, space)


def split_anyhow(
    tables: Array,
    mixture: Gaussians,
    targets: Array,
    barred: Array,
    rows: Array,
    rng: np.random.Generator,
) -> None:
    """Fill `targets[i]` with a new component, in one of several ways and from a random donor.

    `barred[i]` cannot be a donor. `rows[i]` is a point at which a small component may start.
    """
    (count, k, _), space, batch = tables.shape, mixture.space, np.arange(len(tables))
    d, levels = space.d, int(np.ptp(space.level_starts))
    priorities = np.full((count, k), -np.inf)
    priorities[:, : len(mixture.table)] = extents(mixture) + rng.gumbel(
        size=(count, len(mixture.table))
    )
    priorities[batch, barred] -= 2
    priorities[batch, targets] = -np.inf
    donors, ways = priorities.argmax(axis=1), (batch + rng.integers(4)) % 4
    normals = rng.standard_normal((count, d + levels))
    across = normals[:, :d]
    if space.rows > 1:  # thin directions get their chance too
        across[ways == 1] = (across[:, None] @ mixture.factors[donors])[ways == 1, 0]
    scaled = (ways != 1) | (space.rows == 1)
    across[scaled] *= (abs(across) / np.sqrt(mixture.variances[donors]))[scaled]
    whole = tables[batch, donors]
    split(tables, space, donors, targets, normals)
    if not d:
        return

    # A core inside the donor, or a small component anywhere.
    others = np.flatnonzero(ways >= 2)
    lines, donors, targets, anywhere = (
        whole[others],
        donors[others],
        targets[others],
        ways[others] == 3,
    )
    share = np.where(anywhere, 0.15, 0.5)
    kept = lines.copy()
    kept[:, WEIGHT] *= 1 - share
    lines[:, WEIGHT] *= share
    covariances_in(lines, space)[:] *= 0.4
    covariances_in(kept, space)[~anywhere] *= 1.6
    lines[:, :d] = np.where(anywhere[:, None] & ~np.isnan(rows[others]), rows[others], lines[:, :d])
    tables[others, donors], tables[others, targets] = kept, lines
