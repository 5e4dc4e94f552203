"""Figures, axes, legends, notes and files. Only a call with no `ax` or `fig` imports pyplot."""

import io
import textwrap
import warnings
from collections.abc import Sequence
from typing import Any, TypeAlias

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.lines import Line2D

from mixtura.arrays import Array

from .description import Clustering
from .palette import FAINT_INK, colour, marker
from .text import literal, shortened
from .ticks import set_ticks
from .view import View

AnyFigure: TypeAlias = Figure | SubFigure

#: With more clusters than this, the numbers on the centres do the work of a legend.
MAX_LEGEND = 12


def figure_or_new(fig: AnyFigure | None, width: float = 7, height: float = 5) -> AnyFigure:
    if fig is not None:
        return fig
    from matplotlib import pyplot

    return pyplot.figure(figsize=(width, height), layout="constrained")


def axes_or_new(ax: Axes | None, projection: str | None = None) -> Axes:
    return figure_or_new(None).add_subplot(projection=projection) if ax is None else ax


def tidy(ax: Axes) -> None:
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(FAINT_INK)
    ax.tick_params(color=FAINT_INK, labelcolor=FAINT_INK, labelsize="small")


def frame_axes(ax: Axes, view: View, ranges: Array, most_ticks: int = 6) -> None:
    """Set the limits, titles and ticks of each of a view's coordinates."""
    for letter, title, unit, span in zip("xyz", view.titles, view.units, ranges, strict=False):
        getattr(ax, f"set_{letter}lim")(*span)
        getattr(ax, f"set_{letter}label")(title, **literal(title))
        set_ticks(getattr(ax, f"{letter}axis"), unit, most_ticks)
    tidy(ax)


def add_note(target: Axes | AnyFigure, sentences: Sequence[str]) -> None:
    """Small print below an axes or a figure."""
    if not sentences:
        return
    style: dict[str, Any] = {"fontsize": 8, "color": FAINT_INK, "ha": "left", "parse_math": False}
    width = 15.5 * target.bbox.width / target.figure.dpi  # characters
    text = textwrap.fill(" ".join(sentences), max(int(width), 20))
    if not isinstance(target, Axes):
        target.supxlabel(text, x=0.01, **style)
        return
    below: Any = "axes fraction" if target.name == "3d" else ("axes fraction", target.xaxis.label)
    drop = -24 if target.name == "3d" else -6
    target.annotate(text, (0, 0), (0, drop), below, "offset points", va="top", **style)


def add_legend(target: Axes | AnyFigure, found: Clustering, numbered: bool = True) -> None:
    """Each cluster's marker, number, name and share of the rows, at the right."""
    listed = np.count_nonzero(found.sizes) if not numbered else found.k
    few = listed <= MAX_LEGEND
    if numbered and not few:
        return
    entries = {}
    for j, size in [*enumerate(found.sizes), (-1, (found.labels < 0).sum())]:
        name = (
            ""
            if found.cluster_names is None
            else shortened(found.cluster_names[j], 60 if few else 24)
        )
        title = "none" if j < 0 else f"{j} {name}".strip() if numbered else name
        share = size / len(found.labels)
        if size or (numbered and j >= 0):
            entries[j] = f"{title} ({'<1%' if 0 < share < 0.005 else f'{share:.0%}'})"
    handles = [Line2D([], [], ls="", marker=marker(j), color=colour(j), mew=0) for j in entries]
    style: dict[str, Any] = {"frameon": False, "handletextpad": 0.1, "borderaxespad": 0}
    style |= {"fontsize": "small" if listed <= 8 else 7, "ncols": 1 + listed // 23}
    if isinstance(target, Axes):
        style |= {"loc": "upper left", "bbox_to_anchor": (1.14 if target.name == "3d" else 1, 1)}
    for text in target.legend(handles, list(entries.values()), **style).get_texts():
        label = textwrap.fill(text.get_text(), 22 if listed <= 8 else 40, break_on_hyphens=False)
        text.set(text=label, **literal(label))


def rendered(figure: Figure, kind: str = "png", dpi: float = 110) -> bytes:
    """A figure as "png" or "svg". An SVG holds real text, for the reader's own fonts to draw."""
    out = io.BytesIO()
    settings: Any = {"svg.fonttype": "none", "svg.hashsalt": "mixtura"}
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        if kind == "svg":
            warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(out, format=kind, dpi=dpi, metadata={"Date": None})
    return out.getvalue()
