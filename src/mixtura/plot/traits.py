"""The clusters' profiles as a table of coloured cells."""

import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from mixtura.analysis import profiles as analysis
from mixtura.analysis.profiles import Profile
from mixtura.arrays import Array

from .canvas import add_note, axes_or_new
from .description import Clustering, Units, describe
from .marks import MAX_NUMBERED
from .palette import INK, colours
from .text import literal, number, shortened
from .view import Columns

MOST_LINES = 12

#: In standard deviations: where the colours are deepest.
DEEPEST = 2.0

#: From low to high, in two hues that colour-blind readers can tell apart.
SHADES = colormaps["RdBu_r"]


class Line(NamedTuple):
    """A measurement, or one value of a category, in every cluster."""

    column: str
    title: str
    effects: Array  # (k,) from all the rows, in their standard deviations
    texts: Sequence[str]


def profiles(
    model: Any,
    X: Any = None,
    *,
    columns: Columns | None = None,
    names: Sequence[str] | None = None,
    units: Units | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each cluster's centre in each column, coloured by how far it is from all the rows.

    Without `columns`, it takes the 12 on which the clusters differ most. Parameters are as in
    `clusters`. A result of `mixtura.cluster` also shows its fitted categories.
    """
    notes: list[str] = []
    if hasattr(model, "profiles") and X is None and names is None and units is None:
        described = model.profiles
    else:
        described, notes = _profiles_of(describe(model, X, names, units))
    lines, k = lines_of(described), len(described)
    if columns is not None:
        lines = _named(lines, [columns] if isinstance(columns, str | int) else columns)
    elif len(lines) > MOST_LINES:
        notes.append(f"The {MOST_LINES} most telling of {len(lines):,} lines.")
        strengths = [np.abs(np.nan_to_num(line.effects)).max() for line in lines]
        lines = [lines[i] for i in sorted(np.argsort(strengths, stable=True)[-MOST_LINES:])]
    ax, effects = axes_or_new(ax), np.array([line.effects for line in lines])
    style: dict[str, Any] = {"edgecolors": "white", "linewidth": float(k <= MAX_NUMBERED)}
    cells = ax.pcolormesh(effects, cmap=SHADES, vmin=-DEEPEST, vmax=DEEPEST, **style)
    bar = ax.figure.colorbar(cells, ax=ax, extend="both", aspect=30, ticks=range(-2, 3))
    bar.set_label("standard deviations from all rows", fontsize="small")
    titles = [textwrap.fill(shortened(line.title), 24) for line in lines]
    ax.set_yticks(np.arange(len(lines)) + 0.5, titles, size="small", **literal("".join(titles)))
    numbers = range(0, k, 1 + k // 36)
    ax.set_xticks(np.add(numbers, 0.5), map(str, numbers), size=9 if k <= 15 else 6)
    ax.set(xlabel="cluster", ylim=(len(lines) + 0.15, 0))
    ax.pcolormesh(range(k + 1), len(lines) + np.array([0.03, 0.15]), colours(np.arange(k))[None])
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    if _write_cells(ax, lines):
        notes.insert(0, "Numbers are the centres in each column's units, or shares of a category.")
    add_note(ax, notes)
    return ax


def lines_of(described: Sequence[Profile]) -> list[Line]:
    lines = []
    for name in described[0].measurements:
        own = [it.measurements[name] for it in described]
        centres = np.array([it.centre for it in own])
        sizes = np.abs(centres[np.isfinite(centres)])
        # Enough digits to tell centres apart that are far from zero, such as years.
        apart = sizes.max() / np.ptp(sizes) if len(sizes) and np.ptp(sizes) else 1
        digits = int(np.clip(2.5 + np.log10(apart), 3, 9))
        texts = ["" if np.isnan(centre) else number(centre, digits) for centre in centres]
        lines.append(Line(name, name, np.array([it.effect for it in own]), texts))
    for name in described[0].categories:
        for level in sorted({level for it in described for level in it.categories[name]}):
            shares = np.array([it.categories[name].get(level, 0.0) for it in described])
            overall = float(shares @ [it.share for it in described])
            effects = (shares - overall) / max(overall * (1 - overall), 0.05) ** 0.5
            lines.append(Line(name, f"{name}: {level}", effects, [f"{it:.0%}" for it in shares]))
    return lines


def _profiles_of(found: Clustering) -> tuple[Sequence[Profile], list[str]]:
    shown = found.sample(50_000)
    shown = shown.take(np.flatnonzero(shown.labels >= 0))
    n, units = len(shown.labels), found.units or [None] * found.rows.shape[1]
    measured = [
        analysis.Measured(found.name(j), shown.rows[:, j], unit or np.asarray)
        for j, unit in enumerate(units)
    ]
    sample = analysis.Sample(shown.labels, np.ones(n), np.arange(n), np.ones(n), measured, {}, {})
    notes = [f"From {n:,} of {shown.n_rows:,} rows."] * (n != shown.n_rows)
    return analysis.profiles(sample, found.sizes, found.sizes), notes


def _named(lines: Sequence[Line], columns: Columns) -> list[Line]:
    known = list(dict.fromkeys(line.column for line in lines))
    wanted = [known[it] if it in range(len(known)) else it for it in columns]  # type: ignore[index]
    if not wanted or set(wanted) - set(known):
        raise ValueError(f"columns must name fitted columns, such as {known[0]!r}. Got {wanted}.")
    return [line for name in wanted for line in lines if line.column == name]


def _write_cells(ax: Axes, lines: Sequence[Line]) -> bool:
    """Only if the numbers fit, at about five points for a character."""
    width, height = np.array([ax.bbox.width, ax.bbox.height]) * 72 / ax.figure.dpi
    longest = max(len(text) for line in lines for text in line.texts)
    if 5 * longest * len(lines[0].texts) > 0.85 * width or 10 * len(lines) > height:
        return False
    for i, line in enumerate(lines):
        for j, (effect, text) in enumerate(zip(line.effects, line.texts, strict=True)):
            ink = "white" if abs(effect) > 0.6 * DEEPEST else INK
            ax.text(j + 0.5, i + 0.5, text, ha="center", va="center", size=8, color=ink, gid="cell")
    return True
