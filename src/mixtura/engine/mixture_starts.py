"""Starting mixtures. Each comes from a partition of the rows, through an M-step."""

import functools
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from mixtura.arrays import Array, Block, read_only
from mixtura.kernels.gaussians import estimate
from mixtura.kernels.mixture import HARD
from mixtura.kernels.table import WEIGHT, Space
from mixtura.models.gaussian import GaussianModel
from mixtura.models.parameters import Gaussians, gaussians, variances_in, width_of
from mixtura.sources.base import Source

from .centres import nearest_in_block
from .columns import filled
from .kmeans import KMeansPlan
from .seeding import STARTS

#: The weight with which a noise component starts.
FIRST_NOISE = 0.02

#: A random partition repeats after this many rows: a prime, so that no period of theirs aliases.
RANDOM_PERIOD = 65521

#: Every row's group, or what finds those of a block.
Labels: TypeAlias = Array | Callable[[Block], Array]


def partition_table(
    model: GaussianModel, source: Source, labels: Labels, k: int, anchors: Array | None = None
) -> Array:
    """The groups' own estimates. `anchors` are points near their means, if any are known."""
    space = model.space
    per_row, label = ((), labels) if callable(labels) else ((labels,), None)
    table = np.zeros((k, width_of(space)))
    first = filled(source, source.take(np.array([0])).X)
    table[:, : space.d] = (first if anchors is None else anchors)[:, : space.d]
    table[:, space.level_starts[0] :] = 1 / (k + 1)
    variances_in(table, space)[:] = model.rules.floor if source.has_gaps else 1
    # Moments far from the means would cancel, and gaps are first filled with the anchors.
    for last_pass in range(-(anchors is None) - 2 * source.has_gaps, 1):
        prepared = model.prepare(gaussians(table, space))
        summarize = functools.partial(_moments, model, prepared, label)
        moments, found = source.map_reduce(summarize, model.cost(k), *per_row), np.empty_like(table)
        estimate(moments, prepared.table, space, model.rules, found)
        if last_pass:
            table[:, : space.d] = found[:, : space.d]
    found[:, WEIGHT] *= 1 - FIRST_NOISE * space.noise
    return found


def _moments(model: GaussianModel, prepared: Any, label: Any, block: Block, *given: Array) -> Array:
    known = read_only(np.ascontiguousarray(label(block) if label else given[0], np.int32))
    return model.statistics(prepared, block._replace(start=0), HARD, known).moments


def from_partition(
    model: GaussianModel, source: Source, labels: Labels, k: int, anchors: Array | None = None
) -> Gaussians:
    """The M-step from labels."""
    mixture = model.constrain(partition_table(model, source, labels, k, anchors))
    return model.mend(mixture, 0) or mixture


def from_centres(model: GaussianModel, source: Source, means: Array) -> Gaussians:
    """The M-step from giving each row to its nearest centre."""
    return from_partition(model, source, nearest_in_block(source, means), len(means), means)


def named_start(
    model: GaussianModel, source: Source, k: int, name: str, rng: np.random.Generator
) -> Gaussians:
    """One start by a value of `init_params` that works in the data's own units."""
    if name == "random":
        pattern = rng.permutation(np.arange(min(source.shape[0], RANDOM_PERIOD)) % k)
        return from_partition(model, source, functools.partial(_repeated, pattern), k)
    if name == "kmeans":
        return from_centres(model, source, KMeansPlan(k, search=0).fit(source, rng).means)
    seeding = STARTS["random" if name == "random_from_data" else name]
    return from_centres(model, source, seeding(source, k, rng))


def _repeated(pattern: Array, block: Block) -> Array:
    return np.resize(np.roll(pattern, -block.start), len(block.X))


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
