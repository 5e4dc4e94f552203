"""Stepwise EM (Cappé and Moulines 2009): a mixture that learns from one batch after another.

An M-step sees the batch's moments and those of the rows before it, for which the mixture itself
stands in. Those were shared out by older parameters, so they fade.
"""

import functools
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mixtura.arrays import Array, Block
from mixtura.kernels.table import WEIGHT
from mixtura.models.covariance import STRUCTURES
from mixtura.models.parameters import Gaussians, covariances_in, squares, variances_in
from mixtura.sources.base import Source
from mixtura.sources.memory import MemorySource

from .densities import Scorer, Survey, survey, weight_of_a_row
from .mixture import MixtureFit, MixturePlan
from .mixture_search import sample_size

#: The t-th row counts as t^(FADING - 1), whatever the batches. That keeps 7/16 of the information.
FADING = 4

#: A stream's first rows are kept and fitted afresh, up to this many times a search's sample.
OPENING = 8


class Stream(NamedTuple):
    """What a mixture remembers of its rows, besides its parameters."""

    survey: Survey
    weight: float
    n_rows: int
    opening: tuple[Block, ...] = ()  # all the rows so far, while they are too few to settle on
    n_fitted: int = 0  # of those, the ones that the last fresh fit had


def presumed_stream(
    plan: MixturePlan, batch: Source, draws: Array, noise_bounds: Array | None
) -> Stream:
    """For a mixture whose rows are unknown: `draws` from it stand in, as many as a search needs."""
    sample = MemorySource(draws.astype(batch.dtype), None, batch.n_threads)
    found = survey(sample, plan.ridge, plan.structure.full)._replace(noise_bounds=noise_bounds)
    n_rows = sample_size(plan.model(sample, found), plan.k)
    return Stream(found, n_rows * weight_of_a_row(batch), n_rows)


def learn(
    plan: MixturePlan,
    source: Source,
    mixture: Gaussians | None,
    stream: Stream | None,
    rng: np.random.Generator,
) -> tuple[MixtureFit, Stream]:
    """One more batch. An optimum chosen on a small first batch would never be left."""
    if stream is None or mixture is None:
        return _afresh(plan, source, rng)
    n_rows = stream.n_rows + source.n_weighted_rows
    keeping = stream.opening and isinstance(source, MemorySource)
    opening = (*stream.opening, _copy(source)) if keeping else ()
    if opening and n_rows >= 2 * stream.n_fitted:
        X, weights = (np.concatenate(part) for part in [*zip(*opening, strict=True)][:2])
        gaps = bool(np.isnan(X).any())
        fit, stream = _afresh(plan, MemorySource(X, weights, source.n_threads, gaps), rng)
        return fit._replace(labels=fit.labels[-source.shape[0] :]), stream

    weight, added = stream.weight + source.total_weight, source.total_weight
    remembered = added / np.expm1(FADING * np.log1p(added / stream.weight))
    model = plan.model(source, stream.survey)
    rules = model.rules._replace(total_weight=added + remembered)
    model = replace(model, rules=rules, row_weight=min(weight / n_rows, 1.0))
    prepared = model.prepare(mixture)
    statistics = source.map_reduce(functools.partial(model.summarize, prepared), model.cost(plan.k))
    statistics.moments += remembered * _moments(mixture, prepared.table, rules.ridge)
    new = model.update(prepared, statistics).successor
    found, objectives = stream.survey, [statistics.log_likelihood / added, np.nan]
    about_rows = Scorer(source, new).labels(), model.degenerate(new), (), found.noise_bounds
    fit = MixtureFit(plan.structure, new, *about_rows, objectives, 1, False, found)
    return fit, Stream(found, weight, n_rows, opening, stream.n_fitted)


def _afresh(
    plan: MixturePlan, source: Source, rng: np.random.Generator
) -> tuple[MixtureFit, Stream]:
    fit, n = plan.fit(source, rng), source.n_weighted_rows
    enough = n >= OPENING * sample_size(plan.model(source, fit.survey), plan.k)
    stream = Stream(fit.survey, source.total_weight, n, () if enough else (_copy(source),), n)
    if enough and plan.search and plan.structure.full and not plan.explicit:
        # A search on a sample can spend components on handfuls of rows, and no later batch would
        # free them. With a shared covariance it cannot, so that gives a second start.
        tied = replace(plan, structure=STRUCTURES["EEE"], max_iter=20).fit(source, rng)
        other = plan.fit_from(source, fit.survey, tied.mixture.table)
        fit = max(fit, other, key=lambda it: (not it.degenerate.any(), it.objectives[-1]))
    return fit, stream


def _copy(source: Source) -> Block:
    """The caller may use its array again for the next batch."""
    block = source.take(np.arange(source.shape[0]))
    return Block(block.X, block.every_weight())


def _moments(mixture: Gaussians, anchors: Array, ridge: float) -> Array:
    """Those from which an M-step gives this mixture, for rows of total weight 1."""
    space, moments = mixture.space, mixture.table.copy()
    moments[:, : space.d] -= anchors[:, : space.d]
    covariances_in(moments, space)[:] += squares(moments[:, : space.d], space)
    variances_in(moments, space)[:] -= ridge
    moments[:, WEIGHT] = 1
    return np.asarray(moments * mixture.weights[:, None])
