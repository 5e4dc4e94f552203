"""What the report tells of each cluster, and of the rows that sit between clusters."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mixtura.analysis.profiles import Profile
from mixtura.plot.palette import colour
from mixtura.plot.traits import DEEPEST
from mixtura.sources.files import lowest_below
from mixtura.tables import Role
from mixtura.workflow import summary
from mixtura.workflow.result import Result
from mixtura.workflow.summary import SURE, Sheet

from .evidence import Evidence
from .wording import stability_word

#: Only the largest clusters get a card. With more cells than this, each has just its own traits.
MOST_CARDS, MOST_CELLS, MOST_COLUMNS = 60, 150, 12

_UNCERTAIN_ROWS = 5


class Line(NamedTuple):
    column: str
    text: str
    bar: float | None  # from -1 to 1; None for a category or a column without values


class Card(NamedTuple):
    profile: Profile
    colour: str
    lines: Sequence[Line]
    others: Sequence[tuple[str, str]]  # the columns that were not fitted
    stability: str
    score: str  # the Jaccard index behind `stability`


def shows_every_column(result: Result) -> bool:
    return len(result.columns) <= min(MOST_COLUMNS, max(MOST_CELLS / result.k, 4))


def cards(result: Result, evidence: Evidence) -> list[Card]:
    logs = {it.name for it in result.roles if it.role is Role.LOG_MEASUREMENT}
    others = summary.others_sheet(result.profiles).lines

    def line(profile: Profile, name: str) -> Line:
        effect = profile.measurements[name].effect if name in profile.measurements else np.nan
        bar = None if np.isnan(effect) or result.k == 1 else float(np.clip(effect / DEEPEST, -1, 1))
        return Line(name, summary.centre_text(profile, name, name in logs), bar)

    def card(j: int, profile: Profile) -> Card:
        names: Sequence[str] = result.columns[:MOST_COLUMNS]
        if result.k > 1 and not shows_every_column(result):
            names = [trait.column for trait in profile.traits]
        index = np.nan if evidence.stability is None else float(evidence.stability[j])
        return Card(
            profile,
            colour(j),
            lines=[line(profile, name) for name in names],
            others=[(name, cells[j]) for name, *cells in others],
            stability=stability_word(index),
            score="" if np.isnan(index) else f"{np.floor(100 * index) / 100:.2f}",
        )

    return [card(j, profile) for j, profile in enumerate(result.profiles[:MOST_CARDS])]


def uncertain_sheet(result: Result) -> Sheet:
    picks = lowest_below(result.confidence, SURE, _UNCERTAIN_ROWS)
    lines = [
        [str(row), str(result.labels[i]), f"{result.confidence[i]:.2f}"]
        for i, row in zip(picks, result.table.take(picks).row_numbers, strict=False)
    ]
    return Sheet("Least certain rows", ["row", "cluster", "confidence"], lines)
