"""One fit to chosen rows of a table: prepare the columns, select, and calibrate."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from mixtura.analysis.outliers import Calibration, scorer, scores
from mixtura.analysis.selection import Selection, select_kmeans, select_mixture
from mixtura.arrays import Array
from mixtura.checkpoint import Checkpoint
from mixtura.engine.centres import nearest_in_block
from mixtura.engine.densities import survey
from mixtura.engine.kmeans import KMeansFit, KMeansPlan
from mixtura.engine.mixture import MixtureFit, MixturePlan
from mixtura.engine.mixture_starts import partition_table
from mixtura.engine.run import Run
from mixtura.engine.step import Step
from mixtura.models.covariance import STRUCTURES, Structure
from mixtura.models.parameters import Gaussians, gaussians
from mixtura.sources.base import SPREAD_ROWS, Source
from mixtura.sources.checks import checked_source
from mixtura.sources.files import in_pieces
from mixtura.sources.memory import MemorySource
from mixtura.tables import ColumnRole, Preparation, Table, row_weights
from mixtura.tables.table import sample_rows

from .model import Assignment, Model, has_values, rows_of
from .options import Options

#: Told what is being done, and what share of that is finished if it is known.
Progress: TypeAlias = Callable[[str, float | None], object]

#: Clusters are distinct from this mean confidence.
DISTINCT = 0.98

_CALIBRATION_ROWS, _SOFT_STEPS = 2**16, 3


class Data(NamedTuple):
    """A table as the model sees it."""

    preparation: Preparation
    rows: Array  # one for each of the table's
    weights: Array | None
    kept: Array  # (n,) whether a row is fitted

    @classmethod
    def of(cls, preparation: Preparation, roles: Sequence[ColumnRole], table: Table) -> "Data":
        """With every row kept that has a value and some weight."""
        weights, rows = row_weights(table, roles), rows_of(preparation.transform(table))
        kept = has_values(rows) if weights is None else has_values(rows) & (weights > 0)
        return cls(preparation, rows, weights, kept)

    @property
    def set_aside(self) -> Array:
        """(n,) Whether a row is left out for its values, and not for its weight."""
        return ~self.kept if self.weights is None else ~self.kept & (self.weights > 0)

    def source(self) -> MemorySource:
        picks = slice(None) if self.kept.all() else self.kept
        weights = None if self.weights is None else self.weights[picks]
        if weights is not None:  # the evidence is the rows, however many they stand for
            weights = weights / weights.mean()
        return checked_source(self.rows[picks], weights)

    def without(self, errors: Array, table: Table, roles: Sequence[ColumnRole]) -> "Data":
        """With more rows set aside, which then have no say in the columns' scales either."""
        if not len(errors):
            return self
        kept = self.kept.copy()
        kept[errors] = False
        preparation = Preparation.learn(table, roles, kept)
        return Data(preparation, rows_of(preparation.transform(table)), self.weights, kept)


class Fitted(NamedTuple):
    data: Data
    model: Model
    assignment: Assignment  # of every row, also those set aside
    selection: Selection | None  # None for k-means at a given k
    plan: MixturePlan | KMeansPlan
    fit: MixtureFit | KMeansFit


def checkpoint_for(source: Source, options: Options) -> Checkpoint | None:
    """One for all the fits of a clustering, of which the first is on `source`."""
    if options.checkpoint is None:
        return None
    settings = {name: getattr(options, name) for name in ("k", "model", "metric", "seed", "memory")}
    return Checkpoint(options.checkpoint, source, settings)


def fit(
    data: Data,
    options: Options,
    progress: Progress,
    checkpoint: Checkpoint | None = None,
    source: Source | None = None,
) -> Fitted:
    """With no k given, the range widens for as long as its largest k gives distinct clusters.

    If the rows to fit are a `source` of their own, `data` is a sample of them.
    """
    source = source or data.source()
    for ks in options.candidates(source.shape[0]):
        fitted = _fit_among(ks, data, source, options, progress, checkpoint)
        if fitted.model.k < max(ks) or np.nanmean(fitted.assignment.confidence) < DISTINCT:
            break
    return fitted


def _fit_among(
    ks: Sequence[int],
    data: Data,
    source: Source,
    options: Options,
    progress: Progress,
    checkpoint: Checkpoint | None,
) -> Fitted:
    rng, selection = np.random.default_rng(options.seed), None

    def comparing(share: float) -> None:
        progress("Comparing models", share)

    def observer(step: Step) -> None:
        progress(f"Fitting, iteration {step.iteration}", None)
        if checkpoint:
            checkpoint(step)

    comparing(0)
    if options.model == "mixture":
        levels = tuple(len(it.levels) for it in data.preparation.categories)
        base = MixturePlan(1, levels=levels, lumps=True)
        selection = select_mixture(source, ks, None, "icl", base, rng, comparing, observer)
    elif len(ks) > 1:
        centres = KMeansPlan(1, metric=options.metric)
        selection = select_kmeans(source, ks, "silhouette", centres, rng, comparing, observer)
    # A small table can afford the many starts that tell two nearly equal optima apart.
    starts = min(max(50_000 // (data.rows.size * int(ks[0])), 1), 10)
    plan = (
        selection.plan
        if selection
        else KMeansPlan(int(ks[0]), n_init=starts, metric=options.metric)
    )
    found = selection.fit if selection else plan.fit(source, rng, observer)
    progress("Labelling the rows", None)
    if isinstance(found, MixtureFit):
        found = _largest_first(found)
        model = _mixture_model(data.preparation, source, found, rng)
    else:
        model = _kmeans_model(data.preparation, source, found)
    model = model.distrusting(data.rows, data.kept, data.set_aside)
    return Fitted(data, model, model.assign(data.rows), selection, plan, found)


def _largest_first(found: MixtureFit) -> MixtureFit:
    """By the rows that a user can count, which need not be in the order of the weights.

    The labels are dropped, since they may not fit in memory. The `Assignment` takes their place.
    """
    k, none = len(found.degenerate), np.empty(0, np.int32)
    sizes = sum(np.bincount(labels, minlength=k) for _, labels in in_pieces(found.labels))
    order = np.argsort(-np.asarray(sizes), stable=True)
    mixture = found.mixture.select(order)
    return found._replace(mixture=mixture, labels=none, degenerate=found.degenerate[order])


def _as_loaded(mixture: Gaussians) -> Gaussians:
    """Factored afresh, so that a model has the same bits before saving as after."""
    return gaussians(mixture.table.copy(), mixture.space)


def _numbered(k: int) -> tuple[str, ...]:
    return tuple(map(str, range(k)))


def _mixture_model(
    preparation: Preparation, source: Source, found: MixtureFit, rng: np.random.Generator
) -> Model:
    mixture = _as_loaded(found.mixture)
    rows = source.take(source.spread_indices(SPREAD_ROWS)).X
    calibration = Calibration.by_simulation(mixture, rows, rng)
    return Model(preparation, found.structure, mixture, calibration, _numbered(len(mixture.table)))


def _kmeans_model(preparation: Preparation, source: Source, found: KMeansFit) -> Model:
    """k-means has no distribution to draw from, so its own rows calibrate it."""
    (k, d), structure = found.means.shape, _richest_structure(found)
    model = survey(source, None, structure.full).model(source, structure)
    labels = found.labels if source.keeps_row_state else nearest_in_block(source, found.means)
    table = partition_table(model, source, labels, k, found.means)
    run = Run(model, source, k)
    for _ in range(_SOFT_STEPS):  # hard borders cut the clusters' tails off, and gaps shrink them
        table = run.evaluate(model.constrain(table), repair=False).successor.table
        table[:, :d] = found.means
    shapes = _as_loaded(model.constrain(table))
    rows = source.take(sample_rows(source.shape[0], min(_CALIBRATION_ROWS, 2**22 // d))).X
    observed = scores(shapes, rows, scorer(rows, shapes).labels())
    calibration = Calibration.of(observed, least=0.02)
    variance = _boundary_variance(shapes)
    return Model(preparation, structure, shapes, calibration, _numbered(k), variance)


def _richest_structure(found: KMeansFit) -> Structure:
    """The most detailed description for which every cluster has enough rows."""
    (k, d), smallest = found.means.shape, found.sizes.min()
    if smallest >= 5 * d and k * d * d <= 10**6:
        return STRUCTURES["VVV"]
    return STRUCTURES["VVI" if smallest >= 5 else "EEI"]


def _boundary_variance(shapes: Gaussians) -> float:
    """The clusters' mean variance along the line to the nearest other centre."""
    variances = []
    for mean, covariance in zip(shapes.means, shapes.covariances, strict=True):
        lines = shapes.means - mean
        lengths = np.einsum("ij,ij->i", lines, lines)
        line = lines[np.where(lengths > 0, lengths, np.inf).argmin()]
        stretched = covariance @ line if len(covariance) > 1 else covariance[0] * line
        variances.append(line @ stretched / (line @ line) if line.any() else 1.0)
    return float(shapes.weights @ variances)
