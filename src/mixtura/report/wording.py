"""The report's sentences."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mixtura.analysis.selection import spelled
from mixtura.workflow import summary
from mixtura.workflow.result import Result
from mixtura.workflow.summary import count

from .evidence import STABLE, UNRELIABLE, Evidence, Verdict

_MOST_LISTED = 8


class Answer(NamedTuple):
    headline: str
    meaning: str
    tone: str  # "good", "mixed" or "poor"


def listed(clusters: Sequence[int]) -> str:
    """As "cluster 2" or "clusters 0, 1 and 4"."""
    *most, last = map(str, clusters)
    if len(most) >= _MOST_LISTED:
        most, last = most[: _MOST_LISTED - 1], f"{len(clusters) - _MOST_LISTED + 1} more"
    return f"clusters {', '.join(most)} and {last}" if most else f"cluster {last}"


def answer(result: Result, evidence: Evidence) -> Answer:
    k, has_measurements = result.k, bool(result.model.preparation.measurements)
    match evidence.verdict:
        case Verdict.ONE_ASKED:
            meaning = "You asked for one cluster, so no groups were sought. Leave k out to look."
            return Answer("All rows, as one cluster", meaning, "mixed")
        case Verdict.TOO_FEW_ROWS:
            meaning = f"{count(int(result.sizes.sum()), 'row')} cannot show whether groups exist."
            return Answer("Too few rows to find real groups", meaning, "poor")
        case Verdict.NO_GROUPS:
            if k == 1:
                meaning = "No way of dividing the rows was better than keeping them together."
            elif has_measurements:
                meaning = (
                    f"The rows form one cloud, with no clear gap between the clusters. The {k} "
                    "clusters below are slices of it. They can serve as segments, but their "
                    "borders are arbitrary."
                )
            else:
                meaning = f"The {k} clusters below describe the rows no better than one group does."
            return Answer("No real groups were found", meaning, "poor")
        case Verdict.OVERLAPPING:
            meaning = (
                "The clusters describe the rows better than one group does, but there is no clear "
                "gap between them. They may be slices of one irregular cloud. Use them as "
                "segments, not as natural kinds."
            )
            return Answer(f"No separate groups: {k} clusters that overlap", meaning, "mixed")
        case Verdict.PATTERNS:
            meaning = f"Some values go together: {k} clusters describe the rows better than one."
            return Answer(f"{k} groups of rows with similar values", meaning, "good")
        case Verdict.PARTLY_SEPARATE:
            headline = f"{k} clusters, in {len(evidence.groups)} separate groups"
            return Answer(headline, " ".join(_touching(k, evidence.groups)), "mixed")
    meaning = "The rows thin out between the clusters, so these are real groups in the data."
    shaky = evidence.stability is not None and (evidence.stability < UNRELIABLE).any()
    return Answer(f"{k} separate groups", meaning, "mixed" if shaky else "good")


def _touching(k: int, groups: Sequence[Sequence[int]]) -> Iterator[str]:
    yield "The rows thin out between the groups, but not between all the clusters."
    joined = [group for group in groups if len(group) > 1]
    for group in joined[:3]:
        yield f"{listed(group).capitalize()} have no clear gap between them."
    if len(joined) > 3:
        yield f"The same holds for {count(len(joined) - 3, 'more set')} of clusters."
    if unjudged := sorted(set(range(k)).difference(*groups)):
        yield f"There are too few rows to judge {listed(unjudged)}."


def trust(result: Result, evidence: Evidence) -> Iterator[str]:
    """How far the clusters can be relied on."""
    if (indices := evidence.stability) is not None:
        low, middling = indices < UNRELIABLE, (indices >= UNRELIABLE) & (indices < STABLE)
        if low.any():
            yield f"Do not rely on {_marked(low)}: other samples of the rows give other clusters."
        if middling.any():
            yield f"The borders of {_marked(middling)} shift when the rows are sampled again."
        if (indices >= STABLE).all():
            sliced = evidence.verdict in (Verdict.NO_GROUPS, Verdict.OVERLAPPING)
            caveat = " Slices of one cloud can do that too." * sliced
            yield f"Every cluster comes back when the rows are sampled again.{caveat}"
    yield from summary.certainty(result)
    if len(result.set_aside):
        yield f"The fit left out {count(len(result.set_aside), 'extreme row')}."


def _marked(flags: np.ndarray) -> str:
    return "any cluster" if flags.all() else listed(np.flatnonzero(flags).tolist())


def stability_word(index: float) -> str:
    if np.isnan(index):
        return "not judged"
    return "stable" if index >= STABLE else "shifts" if index >= UNRELIABLE else "unreliable"


def why_this_k(result: Result) -> Iterator[str]:
    selection = result.selection
    if not selection or selection.table["k"].n_unique() < 2:
        given = result.options.k is not None
        yield f"You set k to {result.k}." if given else "There are too few rows to try more than 1."
        if given:
            yield "No other number was tried. Leave k out to have it chosen."
        return
    yield from summary.choice(result)
    if result.model.kind == "kmeans":
        yield (
            "The silhouette says how much closer rows are to their own cluster than to the next. "
            "The gap compares the clusters with those of evenly spread rows."
        )
        return
    yield f"{spelled(selection.criterion)} rewards a close fit and penalises overlap and detail."
    if selection.choices["bic"]["k"] > result.k:
        yield "BIC allows overlap, so it may spend several clusters on one group."
    yield "Each line is one rule for the clusters' sizes, shapes and directions."
