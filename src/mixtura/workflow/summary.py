"""A result in words and small tables of plain text, for the terminal and for notebooks."""

import html
import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from mixtura.analysis.profiles import Profile, Summary
from mixtura.analysis.selection import spelled
from mixtura.sources.files import in_pieces
from mixtura.tables import Role
from mixtura.tables.names import count

from .describing import Outlier
from .model import Labelled

if TYPE_CHECKING:
    from .result import Result

#: A row is uncertain below this confidence.
SURE = 0.8

_MOST_COLUMNS, _MOST_OTHERS, _LONGEST = 12, 8, 32


class Sheet(NamedTuple):
    title: str
    header: Sequence[str]
    lines: Sequence[Sequence[str]]


def number(value: float, resolution: float = 0.0) -> str:
    """Three significant digits, or as many as show two of `resolution`."""
    if not value or not math.isfinite(value):
        return "0" if value == 0 else "-"
    size = math.floor(math.log10(abs(value)))
    places = max(2 - size, 1 - math.floor(math.log10(resolution)) if resolution > 0 else -size)
    places = min(places, 9 - size)
    return f"{value:,.{max(places, 0)}f}" if -5 < size < 12 else f"{value:.{places + size}e}"


def percent(share: float) -> str:
    """Never 0% or 100% unless it is exactly so."""
    return "<1%" if 0 < share < 0.005 else ">99%" if 0.995 <= share < 1 - 1e-12 else f"{share:.0%}"


def headline(result: "Result") -> str:
    model = result.model
    kind = "k-means" if model.kind == "kmeans" else f"mixture, {model.structure.name}"
    rows, columns = count(len(result.labels), "row"), count(len(model.columns), "column")
    return f"{count(result.k, 'cluster')} in {rows}, on {columns} ({kind})"


def choice(result: "Result") -> list[str]:
    """How k was chosen, if it was."""
    selection = result.selection
    if not selection or len(ks := selection.table["k"].unique()) < 2:
        return []
    among = f"Among k = {ks.min()!s} to {ks.max()!s}"
    if result.model.kind == "kmeans" and result.k == 1:
        return [f"{among}, the gap statistic chooses 1; the other criteria cannot judge one group."]
    rivals = {"bic"} if result.model.kind == "mixture" else set(selection.choices)
    others = [
        f"{spelled(name)} chooses {line['k']}"
        for name, line in selection.choices.items()
        if name in rivals - {selection.criterion}
    ]
    return [f"{among}, {spelled(selection.criterion)} chooses {result.k}; {', '.join(others)}."]


def certainty(labelled: Labelled) -> list[str]:
    """How many rows have no cluster, and how many an uncertain one."""
    sentences = []
    if labelled.k > 1 and labelled.sizes.any():
        sure = sum(int((it >= SURE).sum()) for _, it in in_pieces(labelled.confidence))
        share = sure / labelled.sizes.sum()
        sentences.append(f"{percent(share)} of rows have a confidence of {SURE} or more.")
    if empty := labelled.unassigned:
        sentences.append(f"No cluster for {count(empty, 'row')} with no value in a fitted column.")
    return sentences


def clusters_sheet(profiles: Sequence[Profile]) -> Sheet:
    lines = [
        [str(it.cluster), it.name, f"{it.size:,}", percent(it.share), _numbers(it.typical_rows)]
        for it in profiles
    ]
    return Sheet("Clusters", ["cluster", "name", "rows", "share", "typical rows"], lines)


def sizes_sheet(labelled: Labelled) -> Sheet:
    sizes = zip(labelled.model.names, labelled.sizes, strict=True)
    total = max(labelled.sizes.sum(), 1)
    lines = [[str(j), name, f"{n:,}", percent(n / total)] for j, (name, n) in enumerate(sizes)]
    return Sheet("Clusters", ["cluster", "name", "rows", "share"], lines)


def centres_sheet(result: "Result") -> Sheet:
    """A line for each fitted column; of many, for those that set a cluster apart most."""
    profiles, strength = result.profiles, dict.fromkeys(result.columns, 0.0)
    for trait in (trait for it in profiles for trait in it.traits):
        strength[trait.column] = max(strength[trait.column], trait.strength)
    shown = set(sorted(strength, key=lambda name: -strength[name])[:_MOST_COLUMNS])
    logs = {it.name for it in result.roles if it.role is Role.LOG_MEASUREMENT}
    names = [name for name in strength if name in shown]
    lines = [[name, *(centre_text(it, name, name in logs) for it in profiles)] for name in names]
    title = "Centres" + ": mean ± standard deviation" * bool(profiles[0].measurements.keys() - logs)
    title += ("; " if ":" in title else ": ") * bool(logs)
    title += "geometric mean (middle half) on a log scale" * bool(logs)
    if len(shown) < len(strength):
        title += f". The {len(shown)} most telling of {len(strength):,} columns"
    return Sheet(title, _by_cluster(profiles), lines)


def centre_text(profile: Profile, column: str, is_log: bool) -> str:
    if column in profile.categories:
        return _leading(profile.categories[column])
    return _centre(profile.measurements[column], is_log)


def others_sheet(profiles: Sequence[Profile]) -> Sheet:
    names = list(profiles[0].others)[:_MOST_OTHERS]
    lines = [[name, *(_leading(it.others[name]) for it in profiles)] for name in names]
    return Sheet("Columns that were not fitted", _by_cluster(profiles), lines)


def outliers_sheet(outliers: Sequence[Outlier]) -> Sheet:
    def line(it: Outlier) -> list[str]:
        expected = it.expected if isinstance(it.expected, str) else number(it.expected)
        p = f"{it.outlier_p:.0e}" if it.outlier_p >= 1e-99 else "<1e-99"
        return [str(it.row), str(it.cluster), p, it.column, it.value, expected]

    header = ["row", "cluster", "outlier_p", "column", "value", "expected"]
    return Sheet("Most unusual rows", header, [line(it) for it in outliers[:5]])


def roles_sheet(result: "Result") -> Sheet:
    """Columns with the same role and reason share a line."""
    groups: dict[tuple[str, str], list[str]] = {}
    for it in sorted(result.roles, key=lambda it: not it.fitted):
        role = str(it.role) if it.fitted else f"{it.role}, not fitted"
        groups.setdefault((role, it.reason), []).append(it.name)
    lines = [
        [*why, ", ".join(names[:20]) + f" and {len(names) - 20:,} more" * (len(names) > 20)]
        for why, names in groups.items()
    ]
    return Sheet("Columns", ["role", "reason", "columns"], lines)


def notebook_html(result: "Result") -> str:
    def cells(tag: str, texts: Sequence[str]) -> str:
        row = (f'<{tag} style="text-align:left">{html.escape(text)}</{tag}>' for text in texts)
        return f"<tr>{''.join(row)}</tr>"

    parts = [f"<p><b>{html.escape(headline(result))}</b></p>"]
    sheets = clusters_sheet(result.profiles), centres_sheet(result), outliers_sheet(result.outliers)
    for title, header, lines in (sheet for sheet in sheets if sheet.lines):
        body = cells("th", header) + "".join(cells("td", line) for line in lines)
        parts.append(f"<table><caption>{html.escape(title)}</caption>{body}</table>")
    sentences = [*choice(result), *certainty(result), *result.notes, *result.warnings]
    parts.append(f"<p>{'<br>'.join(map(html.escape, sentences))}</p>")
    # The classes keep MathJax from reading the user's dollar signs as formulas.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _by_cluster(profiles: Sequence[Profile]) -> list[str]:
    return ["cluster", *(str(it.cluster) for it in profiles)]


def _numbers(rows: Sequence[int]) -> str:
    return ", ".join(map(str, rows))


def _centre(it: Summary, is_log: bool) -> str:
    if math.isnan(it.centre):
        return "-"
    if is_log:
        return f"{number(it.centre)} ({number(it.low)} to {number(it.high)})"
    centre = number(it.centre, it.spread)
    if "e" in centre:
        return f"{centre} ± {number(it.spread)}"
    places = len(centre.partition(".")[2])
    if it.spread > abs(it.centre):
        places = len(number(it.spread).partition(".")[2])
    return f"{it.centre:z,.{places}f} ± {it.spread:,.{places}f}"


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST - 3]}..."


def _leading(shares: Mapping[str, float]) -> str:
    """The largest share, and the second if it is a fifth or more."""
    leaders = [it for i, it in enumerate(shares.items()) if i == 0 or (i == 1 and it[1] >= 0.2)]
    return ", ".join(f"{_cut(level)}: {percent(share)}" for level, share in leaders) or "-"
