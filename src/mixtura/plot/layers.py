"""One axes of a clustering: which marks go on it, in what order, and the notes that they need."""

import numpy as np
from matplotlib.axes import Axes

from mixtura.arrays import Array

from . import marks
from .canvas import frame_axes
from .description import Clustering
from .marks import Components
from .palette import GREY, colour
from .view import View, caveats, limits


def components_of(shown: Clustering, view: View) -> Components:
    return Components.seen(view, shown.centres, shown.covariances, shown.weights)


def draw_clusters(
    ax: Axes,
    found: Clustering,
    shown: Clustering,
    view: View,
    ellipses: bool = True,
    regions: bool = True,
    uncertainty: bool = False,
    *,
    centres: bool = True,
    small: bool = False,
    places: Clustering | None = None,
) -> list[str]:
    """Fill one axes, and give its notes. Rows are placed as in `places`, if that is given."""
    points, components = view.points(places or shown), components_of(shown, view)
    ranges, m = limits(points, components.means), len(view.titles)
    if (ax.name == "3d") != (m == 3):
        raise ValueError("A 3-D axes needs exactly three columns. Choose them with columns=.")
    if m == 1:
        notes = _histogram(ax, found if isinstance(found.rows, np.ndarray) else shown, view, ranges)
        marks.draw_curves(ax, components, ranges[0])
        means = np.column_stack([components.means, np.zeros(found.k)])
    else:
        notes, means = caveats(shown, view, ranges, solid=m == 3), components.means
        areas: Array | float = marks.point_area(len(points)) / (2.5 if small else 1)
        if uncertainty and shown.confidence is not None:
            areas *= 0.3 + 8 * np.nan_to_num(1 - shown.confidence)
            notes.append("The larger a row, the less sure its cluster.")
        if m == 3:
            ax.computed_zorder = False  # type: ignore[attr-defined]
            empty = np.isnan(points).all(axis=1, keepdims=True)
            points = np.where(empty, np.nan, view.place(shown.filled()))
            points[((points < ranges[:, 0]) | (points > ranges[:, 1])).any(axis=1)] = np.nan
        elif regions and view.is_whole and _decides(components, points, shown.labels):
            marks.draw_regions(ax, components, ranges)
        marks.draw_rows(ax, points, shown.labels, areas)
        if ellipses and shown.covariances is not None:
            marks.draw_ellipses(ax, components)
            notes.append(marks.ELLIPSE_NOTE)
    if centres and not small:
        marks.draw_centres(ax, means)
    frame_axes(ax, view, ranges, 3 if small else 6)
    return notes


def _decides(components: Components, points: Array, labels: Array) -> bool:
    """Whether regions would be true. They are not if labels also rest on, say, a category."""
    own = ~np.isnan(points).any(axis=1) & (labels >= 0)
    return bool((components.assign(points[own]) != labels[own]).sum() <= 0.01 * own.sum())


def _histogram(ax: Axes, found: Clustering, view: View, ranges: Array) -> list[str]:
    """Bars stacked by cluster, from every row."""
    values = view.place(found.rows)[:, 0].astype(np.float64)
    edges = marks.bin_edges(values, ranges[0])
    groups = np.arange(-1.5, found.k)
    seen = ~np.isnan(values)
    counts, _, _ = np.histogram2d(found.labels[seen], values[seen], [groups, edges])
    tops = np.cumsum(counts, axis=0) / (max(seen.sum(), 1) * np.diff(edges))
    for j in np.flatnonzero(counts.any(axis=1)).tolist():
        paint, floor = (colour(j - 1), tops[j - 1]) if j else (GREY, 0)
        ax.stairs(tops[j], edges, baseline=floor, fill=True, color=paint, alpha=0.55, lw=0)
    peak = components_of(found, view).peak()
    marks.density_axis(ax, 1.08 * float(np.clip(peak, tops.max(), 1.5 * tops.max())) or 1.0)
    curves = "Lines are the components, and dashes their sum."
    return caveats(found, view, ranges) + [curves] * (found.covariances is not None)
