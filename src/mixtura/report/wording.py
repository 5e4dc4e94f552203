"""The report's sentences."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mixtura.analysis.selection import Selection, spelled
from mixtura.arrays import Array
from mixtura.tables.names import count
from mixtura.workflow import summary
from mixtura.workflow.result import Result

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
                meaning = "The rows do not divide into separate groups, so they are kept together."
            elif has_measurements:
                meaning = (
                    f"The rows form one cloud, with no clear gap between the clusters. The {k} "
                    "clusters below are slices of it. They can serve as segments, but their "
                    "borders are arbitrary."
                )
            else:
                meaning = f"No values go together beyond chance, so the {k} clusters are arbitrary."
            return Answer("No real groups were found", meaning, "poor")
        case Verdict.OVERLAPPING:
            meaning = (
                "The rows are not one plain cloud, but there is no clear gap between these "
                "clusters. They may be groups that overlap, or slices of one irregular cloud."
            )
            return Answer(f"No separate groups: {k} clusters that overlap", meaning, "mixed")
        case Verdict.MISSED:
            seen = len(evidence.groups)
            advice = f"Try k = {seen}." if seen != k else "Try the other model."
            meaning = f"These {k} clusters have no clear gap between them, but others do. {advice}"
            return Answer(f"At least {seen} groups, which these clusters miss", meaning, "poor")
        case Verdict.PATTERNS:
            meaning = "Some values go together more often than chance explains."
            return Answer(f"{k} clusters of rows with similar values", meaning, "good")
        case Verdict.PARTLY_SEPARATE:
            headline = f"{k} clusters, in {len(evidence.groups)} separate groups"
            return Answer(headline, " ".join(_touching(k, evidence.groups)), "mixed")
    meaning = "The rows thin out between the clusters, so these are real groups in the data."
    shaky = evidence.stability is not None and (evidence.stability < UNRELIABLE).any()
    return Answer(f"{k} separate groups", meaning, "mixed" if shaky else "good")


def _touching(k: int, groups: Sequence[Sequence[int]]) -> Iterator[str]:
    yield "The rows thin out between the groups."
    joined = [group for group in groups if len(group) > 1]
    if joined:
        places = [f"between {listed(group)}" for group in joined[:3]]
        places += [f"within {count(len(joined) - 3, 'more group')}"] * (len(joined) > 3)
        yield f"There is no clear gap {', or '.join(places)}."
    if unjudged := sorted(set(range(k)).difference(*groups)):
        yield f"There are too few rows to judge {listed(unjudged)}."


def trust(result: Result, evidence: Evidence) -> Iterator[str]:
    """How far the clusters can be relied on."""
    if (indices := evidence.stability) is not None:
        low, middling = indices < UNRELIABLE, (indices >= UNRELIABLE) & (indices < STABLE)
        if low.any():
            shaky = _marked(low, "any cluster")
            yield f"Do not rely on {shaky}: other samples of the rows give other clusters."
        if middling.any():
            shifting = _marked(middling, "every cluster")
            yield f"The borders of {shifting} shift when the rows are sampled again."
        if (indices >= STABLE).all():
            sliced = evidence.verdict in (Verdict.NO_GROUPS, Verdict.OVERLAPPING)
            caveat = " Slices of one cloud can do that too." * sliced
            yield f"Every cluster comes back when the rows are sampled again.{caveat}"
    if (selection := compared(result)) and result.k == selection.table["k"].max():
        yield f"No k above {result.k} was tried, and more clusters might fit better."
    yield from summary.certainty(result)
    if len(result.set_aside):
        yield f"The fit left out {count(len(result.set_aside), 'extreme row')}."


def _marked(flags: Array, whole: str) -> str:
    return whole if flags.all() else listed(np.flatnonzero(flags).tolist())


def stability_word(index: float) -> str:
    if np.isnan(index):
        return "not judged"
    return "stable" if index >= STABLE else "shifts" if index >= UNRELIABLE else "unreliable"


def compared(result: Result) -> Selection | None:
    """The selection, if it had several values of k."""
    selection = result.selection
    return selection if selection and selection.table["k"].n_unique() > 1 else None


def selection_notes(result: Result) -> list[str]:
    """Those of the result's notes that are about the choice of k. It may have shortened them."""
    about_k = result.selection.notes if result.selection else ()
    return [note for note in result.notes if any(it.startswith(note) for it in about_k)]


def why_this_k(result: Result) -> Iterator[str]:
    if not (selection := compared(result)):
        if result.options.k is not None and len(result.options.k) == 1:
            yield f"You set k to {result.k}, so no other was tried. Leave k out to have it chosen."
        else:
            yield "There are too few rows to try another number."
        return
    if result.model.kind == "kmeans" and result.k == 1:
        yield (
            f"No k up to {selection.table['k'].max()!s} had a gap statistic clearly above that of "
            "one cluster. The gap compares the clusters with those of evenly spread rows."
        )
        return
    yield from summary.choice(result)
    yield from selection_notes(result)
    if result.model.kind == "kmeans":
        yield (
            "The silhouette says how much closer rows are to their own cluster than to the next. "
            "The gap compares the clusters with those of evenly spread rows."
        )
        return
    yield f"{spelled(selection.criterion)} rewards a close fit and penalises overlap and detail."
    if selection.choices["bic"]["k"] > result.k:
        yield "BIC allows overlap, so it may spend several clusters on one group."
    if selection.table["covariance_type"].n_unique() > 1:
        yield "Each line is one rule for the clusters' sizes, shapes and directions."
