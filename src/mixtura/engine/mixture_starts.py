"""Starting mixtures. Each comes from a partition of the rows, through an M-step."""

import functools

import numpy as np

from mixtura.arrays import Array, read_only
from mixtura.kernels.gaussians import estimate
from mixtura.kernels.mixture import HARD
from mixtura.kernels.table import WEIGHT, Space
from mixtura.models.gaussian import GaussianModel
from mixtura.models.parameters import Gaussians, gaussians, variances_in, width_of
from mixtura.sources.base import Source

from .centres import nearest_centres
from .columns import filled
from .kmeans import KMeansPlan
from .seeding import STARTS

#: The weight with which a noise component starts.
FIRST_NOISE = 0.02


def partition_table(
    model: GaussianModel, source: Source, labels: Array, k: int, anchors: Array | None = None
) -> Array:
    """The groups' own estimates. `anchors` are points near their means, if any are known."""
    space, known = model.space, read_only(np.array(labels, np.int32))
    table = np.zeros((k, width_of(space)))
    first = filled(source, source.take(np.array([0])).X)
    table[:, : space.d] = (first if anchors is None else anchors)[:, : space.d]
    table[:, space.level_starts[0] :] = 1 / (k + 1)
    variances_in(table, space)[:] = model.rules.floor if source.has_gaps else 1
    # Moments far from the means would cancel, and gaps are first filled with the anchors.
    for last_pass in range(-(anchors is None) - 2 * source.has_gaps, 1):
        prepared = model.prepare(gaussians(table, space))
        summarize = functools.partial(model.statistics, prepared, mode=HARD, known=known)
        moments, found = source.map_reduce(summarize, model.cost(k)).moments, np.empty_like(table)
        estimate(moments, prepared.table, space, model.rules, found)
        if last_pass:
            table[:, : space.d] = found[:, : space.d]
    found[:, WEIGHT] *= 1 - FIRST_NOISE * space.noise
    return found


def from_partition(
    model: GaussianModel, source: Source, labels: Array, k: int, anchors: Array | None = None
) -> Gaussians:
    """The M-step from labels."""
    mixture = model.constrain(partition_table(model, source, labels, k, anchors))
    return model.mend(mixture, 0) or mixture


def from_centres(model: GaussianModel, source: Source, means: Array) -> Gaussians:
    """The M-step from giving each row to its nearest centre."""
    return from_partition(model, source, nearest_centres(source, means), len(means), means)


def named_start(
    model: GaussianModel, source: Source, k: int, name: str, rng: np.random.Generator
) -> Gaussians:
    """One start by a value of `init_params` that works in the data's own units."""
    if name == "random":
        return from_partition(model, source, rng.permutation(np.arange(source.shape[0]) % k), k)
    if name == "kmeans":
        return from_centres(model, source, KMeansPlan(k, search=0).fit(source, rng).means)
    seeding = STARTS["random" if name == "random_from_data" else name]
    return from_centres(model, source, seeding(source, k, rng))


def restated(table: Array, old: Space, new: Space) -> Array:
    """A table with diagonal covariances in place of full ones, or the reverse."""
    if old.rows == new.rows:
        return table
    out = np.zeros((len(table), width_of(new)))
    out[:, : new.d], out[:, new.level_starts[0] :] = (
        table[:, : old.d],
        table[:, old.level_starts[0] :],
    )
    variances_in(out, new)[:] = variances_in(table, old)
    return out
