"""Pictures of how good a clustering is: the criteria by k, and each row's silhouette."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from mixtura.analysis.scores import silhouette_widths
from mixtura.analysis.selection import KMEANS_CRITERIA, MIXTURE_CRITERIA, spelled
from mixtura.arrays import Array
from mixtura.tables.names import count

from .canvas import add_legend, add_note, axes_or_new, tidy
from .description import describe
from .marks import MAX_NUMBERED
from .palette import FAINT_INK, INK, colour, marker
from .ticks import set_ticks

#: The rows between all pairs of which distances are taken.
PAIRED_ROWS = 2000

_HIGHER_IS_BETTER = ("silhouette", "calinski_harabasz", "gap")


def selection(choice: Any, criterion: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw a criterion by k, with a line for each covariance structure, and ring its choice.

    Parameters
    ----------
    choice : what `mixtura.select` or `mixtura.cluster` returns
    criterion : str or None
        By default the one that decided. For mixtures "bic", "icl" or "aic". For k-means "elbow",
        "silhouette", "gap", "calinski_harabasz" or "davies_bouldin".
    ax : Axes or None
    """
    compared = getattr(choice, "selection", choice)
    if not hasattr(compared, "choices"):
        raise ValueError("No candidates were compared. Give select or cluster a range of k.")
    table, criterion = compared.table, criterion or compared.criterion
    is_mixture = "covariance_type" in table.columns
    offered = MIXTURE_CRITERIA if is_mixture else ("elbow", *KMEANS_CRITERIA)
    if criterion not in offered:
        raise ValueError(f"criterion is {criterion!r}. Choose from {', '.join(offered)}.")
    column = "inertia" if criterion == "elbow" else criterion
    judge = compared.criterion if criterion == "elbow" else criterion
    chosen = compared.choices[judge]
    table = table.with_columns(value=pl.col(column).cast(pl.Float64))
    sound = (table["status"] == "ok") & table["value"].is_finite()
    table, ax = table.with_columns(value=pl.when(sound).then("value")), axes_or_new(ax)
    if is_mixture:
        _structure_lines(ax, table, chosen["covariance_type"])
    else:
        errors = table["gap_error"].to_numpy() if criterion == "gap" else None
        ks, values = table["k"].to_numpy(), table["value"].to_numpy()
        ax.errorbar(ks, values, errors, color=INK, marker="o", ms=4, lw=1.4, elinewidth=0.8)
    notes = [_ring(ax, chosen, column, judge), *_cross_degenerate(ax, table)]
    notes += ["Bars are one standard error."] * (criterion == "gap")
    better = "higher" if criterion in _HIGHER_IS_BETTER else "lower"
    title = f"{spelled(criterion)} ({better} is better)"
    span = table["k"].to_numpy()[[0, -1]] + [-0.5, 0.5]
    ax.set(xlabel="number of clusters, k", xlim=span)
    ax.set_ylabel("inertia (look for a bend)" if criterion == "elbow" else title)
    ax.xaxis.set_major_locator(MaxNLocator(12, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    set_ticks(ax.yaxis, None)
    tidy(ax)
    add_note(ax, notes)
    return ax


def _structure_lines(ax: Axes, table: pl.DataFrame, chosen: str) -> None:
    for j, ((name,), lines) in enumerate(table.group_by("covariance_type", maintain_order=True)):
        style: dict[str, Any] = {"color": colour(j), "lw": 0.8, "ms": 3, "alpha": 0.75}
        if name == chosen:
            style = {"color": INK, "lw": 2, "ms": 5, "zorder": 3}
        ks, values = lines["k"].to_numpy(), lines["value"].to_numpy()
        ax.plot(ks, values, marker=marker(j), label=name, **style)
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "borderaxespad": 0.2}
    ax.legend(frameon=False, fontsize=8, labelspacing=0.25, handlelength=1.5, **place)


def _ring(ax: Axes, chosen: Mapping[str, Any], column: str, judge: str) -> str:
    ax.axvline(chosen["k"], color=FAINT_INK, lw=0.8, ls=":", gid="chosen")
    if chosen["status"] == "ok" and chosen[column] is not None:
        ax.plot(chosen["k"], chosen[column], "o", ms=13, mfc="none", mec=INK, zorder=4, gid="ring")
    if judge in KMEANS_CRITERIA and chosen["k"] == 1:
        return "No gap is clearly above that of one cluster, so k = 1."
    judge = spelled(judge) if judge in MIXTURE_CRITERIA else f"The {spelled(judge)} score"
    structure = f", {chosen['covariance_type']}" if "covariance_type" in chosen else ""
    return f"{judge} prefers k = {chosen['k']}{structure}."


def _cross_degenerate(ax: Axes, table: pl.DataFrame) -> list[str]:
    """Along the top, since a collapsed fit's score means nothing and can have any size."""
    failed = table.filter(pl.col("status") != "ok")
    if failed.is_empty():
        return []
    ks, edge = failed["k"].unique().to_numpy(), ax.get_xaxis_transform()
    ax.margins(y=0.1)
    ax.plot(ks, np.full(len(ks), 0.98), "x", ms=5, color=FAINT_INK, transform=edge, gid="failed")
    return [f"A cross marks a k with degenerate fits ({len(failed)} in all), which are left out."]


def silhouette(model: Any, X: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw each row's silhouette width, by cluster. `model` and `X` are as in `clusters`.

    Near 1 a row is much closer to its own cluster than to the next; below 0 it is closer to the
    next. Distances are Euclidean, on the scale on which the model was fitted.
    """
    found = describe(model, X)
    shown = found.sample(PAIRED_ROWS)
    shown = shown.take(np.flatnonzero(shown.labels >= 0))
    present, groups = np.unique(shown.labels, return_inverse=True)
    if len(present) < 2:
        raise ValueError("A silhouette needs two clusters or more, but the rows are in one.")
    widths, ax, top, middles = _widths(shown.filled(), groups), axes_or_new(ax), 0.0, []
    for j in present:
        own = np.sort(widths[shown.labels == j])[::-1]
        edges = top + np.arange(len(own) + 1)
        ax.stairs(own, edges, orientation="horizontal", fill=True, color=colour(j), gid=f"rows {j}")
        middles.append(edges.mean())
        top = edges[-1] + 0.1 * len(widths) / len(present)
    # Small clusters may have more than their share of the sample.
    means = np.bincount(groups, widths) / np.bincount(groups)
    mean = float(np.average(means, weights=found.sizes[present]))
    ax.axvline(mean, color=INK, lw=1, ls="--", gid="mean")
    ax.set(xlim=(min(widths.min(), 0) - 0.03, 1), ylim=(top, 0), yticks=[])
    ax.set(xlabel="silhouette width", ylabel="rows, by cluster")
    tidy(ax)
    if len(present) <= MAX_NUMBERED:
        ax.set_yticks(middles, map(str, present), fontsize=min(9, 220 / len(present)))
    notes = [f"Dashes mark the mean, {mean:.2f}."]
    if shown.n_rows and len(widths) < shown.n_rows:
        notes.append(f"From {len(widths):,} of {shown.n_rows:,} rows.")
    if gaps := int(np.isnan(shown.rows).any(axis=1).sum()):
        notes.append(f"{count(gaps, 'row')} with missing values: their group's centre stands in.")
    add_legend(ax, found)
    add_note(ax, notes)
    return ax


def _widths(rows: Array, groups: Array) -> Array:
    from scipy.spatial.distance import pdist, squareform

    return silhouette_widths(squareform(pdist(rows)), groups, np.ones(len(rows)))
