"""What is known of whether a result's clusters are real, from a bounded sample of its rows."""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from mixtura.arrays import Array
from mixtura.tables.table import sample_rows
from mixtura.workflow.result import Result

from .cloud import better_labels
from .gaps import separate_groups

MOST_ROWS, MOST_CELLS, LEAST_PER_CLUSTER = 20_000, 2_000_000, 30

#: With fewer rows than this for each cluster, the want of a gap says nothing.
FEW_ROWS = 12

SECOND_LOOK_ROWS = 2000

#: The bounds of an unreliable and of a stable cluster's Jaccard index (Hennig 2007).
UNRELIABLE, STABLE = 0.6, 0.85


class Verdict(Enum):
    ONE_ASKED = auto()  # k = 1 was given, so nothing was tested
    NO_GROUPS = auto()
    TOO_FEW_ROWS = auto()
    OVERLAPPING = auto()  # no gap, but more than one plain cloud
    MISSED = auto()  # other clusters than these have a gap
    PATTERNS = auto()  # categories that go together
    PARTLY_SEPARATE = auto()
    SEPARATE = auto()


class Evidence(NamedTuple):
    verdict: Verdict
    groups: list[list[int]]  # sets of clusters with gaps between them; if MISSED, of the others
    stability: Array | None  # (k,)
    rounds: int


def weigh(result: Result) -> Evidence:
    if result.k == 1:
        asked = result.options.k is not None and len(result.options.k) == 1
        few = result.sizes.sum() < 2 * FEW_ROWS
        verdict = Verdict.TOO_FEW_ROWS if few else Verdict.NO_GROUPS
        return Evidence(Verdict.ONE_ASKED if asked else verdict, [], None, 0)
    d, groups = len(result.model.preparation.measurements), []
    if d:
        rows, labels, weights = _sample(result)
        groups = separate_groups(rows[:, :d], labels, weights)
    if len(groups) > 1:
        verdict = Verdict.SEPARATE if len(groups) == result.k else Verdict.PARTLY_SEPARATE
    else:
        verdict, groups = _second_look(result, d)
    rounds = 20 if result.k * len(result.columns) <= 200 else 10
    return Evidence(verdict, groups, result.stability(rounds), rounds)


def _sample(result: Result) -> tuple[Array, Array, Array]:
    """Fitted rows of every cluster, however small, weighted to stand for all of it."""
    (_, rows, weights, kept), labels = result.fitted.data, result.fitted.assignment.labels
    share, picks, scales = min(MOST_ROWS, MOST_CELLS // rows.shape[1]) / kept.sum(), [], []
    for j in range(result.k):
        own = np.flatnonzero(kept & (labels == j))
        picks.append(own[sample_rows(len(own), max(int(share * len(own)), LEAST_PER_CLUSTER))])
        scales.append(len(own) / max(len(picks[-1]), 1))
    chosen = np.concatenate(picks)
    given = 1 if weights is None else weights[chosen] / weights[chosen].max()
    return rows[chosen], labels[chosen], given * np.array(scales)[labels[chosen]]


def _second_look(result: Result, d: int) -> tuple[Verdict, list[list[int]]]:
    """With no gap between the clusters, the rows may still hold groups that they do not follow."""
    preparation, rows, weights, kept = result.fitted.data
    picks = np.flatnonzero(kept)[sample_rows(int(kept.sum()), SECOND_LOOK_ROWS)]
    rows, levels = rows[picks], tuple(len(it.levels) for it in preparation.categories)
    weights = None if weights is None else weights[picks] / min(weights[picks].mean(), 1)
    labels = better_labels(rows, weights, levels, result.k)
    if labels is None:
        few = result.sizes.sum() < FEW_ROWS * result.k
        return Verdict.TOO_FEW_ROWS if few else Verdict.NO_GROUPS, []
    if not d:
        return Verdict.PATTERNS, []
    groups = separate_groups(
        rows[:, :d], labels, np.ones(len(rows)) if weights is None else weights
    )
    return (Verdict.MISSED, groups) if len(groups) > 1 else (Verdict.OVERLAPPING, [])
