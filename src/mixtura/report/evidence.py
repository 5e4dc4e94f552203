"""What is known of whether a result's clusters are real, from a bounded sample of its rows."""

from dataclasses import replace
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from mixtura.analysis.selection import select_mixture
from mixtura.arrays import Array
from mixtura.engine.densities import Scorer
from mixtura.engine.mixture import MixtureFit, MixturePlan
from mixtura.sources.checks import checked_source
from mixtura.tables.table import sample_rows
from mixtura.workflow.result import Result

from .gaps import separate_groups

MOST_ROWS, MOST_CELLS, LEAST_PER_CLUSTER = 20_000, 2_000_000, 30

#: With fewer rows than this for each cluster, the want of a gap says nothing.
FEW_ROWS = 12

#: Without a gap, clusters must lower the ICL of one group by this much for each row.
GAIN_PER_ROW = 0.2

#: The bounds of an unreliable and of a stable cluster's Jaccard index (Hennig 2007).
UNRELIABLE, STABLE = 0.6, 0.85


class Verdict(Enum):
    ONE_ASKED = auto()  # k = 1 was given, so nothing was tested
    NO_GROUPS = auto()
    TOO_FEW_ROWS = auto()
    OVERLAPPING = auto()  # no gap, but far better than one group
    PATTERNS = auto()  # categories that go together
    PARTLY_SEPARATE = auto()
    SEPARATE = auto()


class Evidence(NamedTuple):
    verdict: Verdict
    groups: list[list[int]]  # of clusters, with gaps between the groups
    stability: Array | None  # (k,)
    rounds: int


def weigh(result: Result) -> Evidence:
    if result.k == 1:
        asked = result.options.k is not None and len(result.options.k) == 1
        few = result.sizes.sum() < 2 * FEW_ROWS
        verdict = Verdict.TOO_FEW_ROWS if few else Verdict.NO_GROUPS
        return Evidence(Verdict.ONE_ASKED if asked else verdict, [[0]], None, 0)
    d, groups = len(result.model.preparation.measurements), [list(range(result.k))]
    if d:
        rows, labels, weights = _sample(result)
        groups = separate_groups(rows[:, :d], labels, weights)
    if len(groups) > 1:
        verdict = Verdict.SEPARATE if len(groups) == result.k else Verdict.PARTLY_SEPARATE
    elif d and result.sizes.sum() < FEW_ROWS * result.k:
        verdict = Verdict.TOO_FEW_ROWS
    elif _beats_one_group(result):
        verdict = Verdict.OVERLAPPING if d else Verdict.PATTERNS
    else:
        verdict = Verdict.NO_GROUPS
    rounds = 20 if result.k * len(result.columns) <= 200 else 10
    return Evidence(verdict, groups, result.stability(rounds), rounds)


def _limit(result: Result) -> int:
    return min(MOST_ROWS, MOST_CELLS // len(result.columns))


def _sample(result: Result) -> tuple[Array, Array, Array]:
    """Fitted rows of every cluster, however small, weighted to stand for all of it."""
    (_, rows, weights, kept), labels = result.fitted.data, result.fitted.assignment.labels
    share, picks, scales = _limit(result) / kept.sum(), [], []
    for j in range(result.k):
        own = np.flatnonzero(kept & (labels == j))
        picks.append(own[sample_rows(len(own), max(int(share * len(own)), LEAST_PER_CLUSTER))])
        scales.append(len(own) / max(len(picks[-1]), 1))
    chosen = np.concatenate(picks)
    given = 1 if weights is None else weights[chosen] / weights[chosen].max()
    return rows[chosen], labels[chosen], given * np.array(scales)[labels[chosen]]


def _beats_one_group(result: Result) -> bool:
    """Whether a mixture describes the rows far better than the best single component does."""
    (_, rows, weights, kept), *_, plan, fit = result.fitted
    if not (isinstance(plan, MixturePlan) and isinstance(fit, MixtureFit)):
        return False
    picks = np.flatnonzero(kept)[sample_rows(int(kept.sum()), _limit(result))]
    given = None if weights is None else weights[picks] / min(weights[picks].mean(), 1)
    source = checked_source(rows[picks], given)
    alone, rng = replace(plan, k=1), np.random.default_rng(0)
    one = select_mixture(source, [1], None, "bic", alone, rng).choices["bic"]["bic"]
    own = Scorer(source, fit.mixture).criteria(plan.structure)
    if not result.model.preparation.measurements:
        return bool(own.bic < one - 10)  # very strong evidence, on Kass and Raftery's scale
    return bool(own.icl < one - 10 - GAIN_PER_ROW * source.total_weight)
