"""Pictures of a finished clustering."""

import itertools
import textwrap
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from . import marks
from .canvas import AnyFigure, add_legend, add_note, axes_or_new, figure_or_new, frame_axes
from .description import MAX_ROWS, Clustering, Units, describe, describe_classes, drawn_rows
from .layers import components_of, draw_clusters
from .palette import FAINT_INK, colour
from .view import Columns, caveats, choose_view, column_numbers, limits, telling_columns

DEFAULT_PAIRS, MAX_PAIRS = 5, 8


def clusters(
    model: Any,
    X: Any = None,
    *,
    columns: Columns | None = None,
    names: Sequence[str] | None = None,
    units: Units | None = None,
    ellipses: bool = True,
    regions: bool = True,
    uncertainty: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Draw the rows by cluster, with numbered centres.

    One column gives a histogram, two a plane, three a 3-D plot, and more a projection that
    separates the clusters. On a flat `ax`, three columns are projected too.

    Parameters
    ----------
    model : fitted estimator, `Clustering`, or an object with `to_clustering()`
    X : array, data frame or sparse matrix
        The rows to draw. Only an estimator needs them.
    columns : names or numbers of up to three columns
    names : the name of every column, if X is not a data frame
    units : for every column, None or a function from the fitted scale to that of the ticks
    ellipses : bool
        Outline 90% of each component of a mixture.
    regions : bool
        Tint the area of each cluster, if the model has two columns.
    uncertainty : bool
        Draw a row larger the less sure a mixture is of its cluster.
    ax : Axes or None
    """
    found = describe(model, X, names, units)
    if uncertainty and found.confidence is None:
        raise ValueError("Only a mixture has uncertainty. Fit one, or leave uncertainty off.")
    shown = found.sample()
    view = choose_view(shown, columns, 3 if ax is None or ax.name == "3d" else 2)
    ax = axes_or_new(ax, "3d" if len(view.titles) == 3 else None)
    notes = draw_clusters(ax, found, shown, view, ellipses, regions, uncertainty)
    add_legend(ax, found)
    add_note(ax, notes)
    return ax


def density(
    model: Any,
    X: Any = None,
    *,
    columns: Columns | None = None,
    names: Sequence[str] | None = None,
    units: Units | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the contours of a mixture's density over its rows. Parameters are as in `clusters`."""
    found = describe(model, X, names, units)
    if found.covariances is None:
        raise ValueError("Only a mixture has a density. For k-means, use plot.clusters.")
    shown = found.sample()
    view = choose_view(shown, columns)
    if len(view.titles) == 1:
        return clusters(found, columns=columns, ax=ax)
    ax, points, components = axes_or_new(ax), view.points(shown), components_of(shown, view)
    ranges = limits(points, components.means)
    # Contours are chosen on the whole mixture, part of which may lie beyond the axes.
    rng = np.random.default_rng(0)
    draws = rng.choice(found.k, 20_000, p=components.weights / components.weights.sum())
    try:
        roots = np.linalg.cholesky(view.spread(found.covariances))
    except np.linalg.LinAlgError:
        raise ValueError("The rows do not span a plane. Choose one column with columns=.") from None
    offsets = np.einsum("nij,nj->ni", roots[draws], rng.standard_normal((len(draws), 2)))
    shares = np.array([0.99, 0.9, 0.75, 0.5, 0.25])
    levels = np.quantile(components.density(components.means[draws] + offsets), 1 - shares)
    cells = marks.grid(ranges, 200)
    heights = components.density(cells.reshape(-1, 2)).reshape(200, 200)
    fills = ["#eef5fb", "#d9e8f5", "#bcd7ec", "#9ac3e2", "#74acd6"]
    ax.contourf(cells[..., 0], cells[..., 1], heights, levels, colors=fills, extend="max")
    ax.contour(cells[..., 0], cells[..., 1], heights, levels, colors=colour(0), linewidths=0.7)
    area = marks.point_area(len(points)) / 3
    ax.scatter(*points.T, s=area, c=FAINT_INK, lw=0, alpha=0.7, rasterized=len(points) > 1000)  # type: ignore[misc]
    marks.draw_incomplete(ax, points, np.full(len(points), FAINT_INK))
    marks.draw_centres(ax, components.means)
    frame_axes(ax, view, ranges)
    held = "Contours hold 25%, 50%, 75%, 90% and 99% of the mixture"
    held += ", without its noise." if components.weights.sum() < 1 - 1e-6 else "."
    add_note(ax, [*caveats(shown, view, ranges), held])
    return ax


def pairs(
    model: Any,
    X: Any = None,
    *,
    columns: Columns | None = None,
    names: Sequence[str] | None = None,
    units: Units | None = None,
    fig: AnyFigure | None = None,
) -> AnyFigure:
    """Draw each pair of columns, with histograms on the diagonal.

    Without `columns`, it takes the five on which the clusters differ most.
    """
    found = describe(model, X, names, units)
    shown, d = found.sample(2000), found.rows.shape[1]
    wanted = telling_columns(shown, DEFAULT_PAIRS) if columns is None else columns
    chosen = column_numbers(found, wanted)
    if (m := len(chosen)) > MAX_PAIRS:
        raise ValueError(f"Pairs of {m} columns would be too small. Give at most {MAX_PAIRS}.")
    fig = figure_or_new(fig, 2 + 1.6 * m, 1.5 + 1.5 * m)
    cells = fig.add_gridspec(m, m)
    for across, down in itertools.combinations_with_replacement(range(m), 2):
        ax = fig.add_subplot(cells[down, across])
        view = choose_view(shown, list(dict.fromkeys([chosen[across], chosen[down]])))
        draw_clusters(ax, found, shown, view, regions=False, small=m > 2)
        ax.label_outer()
        for label in (ax.xaxis.label, ax.yaxis.label):
            label.set(fontsize="small", text=textwrap.fill(label.get_text(), 20))
    whole = choose_view(shown, chosen, m)
    notes = caveats(shown, whole, limits(whole.points(shown), whole.place(found.centres)))
    if columns is None and m < d:
        notes.insert(0, f"The {m} of {d:,} columns on which the clusters differ most.")
    add_legend(fig, found)
    add_note(fig, notes + [marks.ELLIPSE_NOTE] * (found.covariances is not None and m > 1))
    return fig


def classes(
    X: Any,
    known: Any,
    *,
    columns: Columns | None = None,
    names: Sequence[str] | None = None,
    units: Units | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the rows by their known class, such as a species. `known` has a value for each row."""
    found = describe(describe_classes(X, known), None, names, units)
    shown = found.sample()
    view, ax = choose_view(shown, columns), axes_or_new(ax)
    add_note(ax, draw_clusters(ax, found, shown, view, regions=False, centres=False))
    add_legend(ax, found, numbered=False)
    return ax


def compare(
    model: Any,
    X: Any = None,
    *,
    known: Any,
    columns: Columns | None = None,
    names: Sequence[str] | None = None,
    units: Units | None = None,
    fig: AnyFigure | None = None,
) -> AnyFigure:
    """Draw the found clusters beside the known classes. A class takes its cluster's colour."""
    found = describe(model, X, names, units)
    truth, agreeing = _matched(describe_classes(found.rows, known), found)
    picks = np.union1d(*[drawn_rows(c.labels, c.rows.shape[1], MAX_ROWS) for c in (found, truth)])
    shown = found.take(picks)
    view, fig = choose_view(shown, columns), figure_or_new(fig, 11, 4.6)
    left, right = fig.subplots(1, 2)
    notes = draw_clusters(left, found, shown, view, regions=False)
    draw_clusters(right, truth, truth.take(picks), view, regions=False, centres=False, places=shown)
    right.set(xlim=left.get_xlim(), ylim=left.get_ylim(), ylabel="")
    for ax, title in ((left, "Found clusters"), (right, "Known classes")):
        ax.set_title(title, loc="left")
    add_legend(left, found)
    add_legend(right, truth, numbered=False)
    agreement = f"With clusters and classes paired one to one, {agreeing:.1%} of the rows agree."
    add_note(fig, [agreement, *notes])
    return fig


def _matched(truth: Clustering, found: Clustering) -> tuple[Clustering, float]:
    """The classes, renumbered as the clusters that they overlap most, and the share that agree."""
    from scipy.optimize import linear_sum_assignment

    k, has_class = max(truth.k, found.k), truth.labels >= 0
    table, both = np.zeros((truth.k, k)), has_class & (found.labels >= 0)
    np.add.at(table, (truth.labels[both], found.labels[both]), 1)
    _, numbers = linear_sum_assignment(table, maximize=True)
    labels = np.append(numbers, -1)[truth.labels]
    owner = np.zeros(k, np.intp)
    owner[numbers] = np.arange(truth.k)
    names = np.array(truth.cluster_names)[owner].tolist()
    matched = replace(truth, labels=labels, centres=truth.centres[owner], cluster_names=names)
    return matched, float((labels == found.labels)[has_class].mean())
