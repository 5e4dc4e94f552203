"""The report's pictures. Each is small enough to read on a phone, and two fit side by side."""

import base64
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mixtura import plot
from mixtura.plot.canvas import rendered
from mixtura.plot.layers import draw_clusters
from mixtura.plot.view import choose_view, telling_columns
from mixtura.workflow.result import Result

_INCHES, _DOTS_PER_INCH = (4.5, 3.7), 170


class Picture(NamedTuple):
    title: str
    address: str  # a data URL
    caption: str


def _axes() -> tuple[Figure, Axes]:
    figure = Figure(_INCHES, layout="constrained")
    return figure, figure.add_subplot()


def _picture(title: str, figure: Figure, caption: str = "") -> Picture:
    encoded = base64.b64encode(rendered(figure, "svg", _DOTS_PER_INCH)).decode()
    return Picture(title, f"data:image/svg+xml;base64,{encoded}", caption)


def of_rows(result: Result) -> list[Picture]:
    """Two columns as they are, and with more than two, a projection of them all."""
    if not result.model.preparation.measurements:
        figure, ax = _axes()
        plot.profiles(result, ax=ax)
        return [_picture("The share of each value in each cluster", figure)]
    found = result.to_clustering()
    shown, d = found.sample(), found.rows.shape[1]
    title = "The rows" if d <= 2 else "The two columns that differ most between clusters"
    views = {title if result.k > 1 or d <= 2 else "Two of the columns": telling_columns(shown, 2)}
    pictures = []
    for title, columns in [*views.items(), *[("All measurements at once", None)] * (d > 2)]:
        figure, ax = _axes()
        notes = draw_clusters(ax, found, shown, choose_view(shown, columns))
        if columns is None and result.k == 1:
            notes[0] = f"A projection of {d:,} columns, along which the rows spread most."
        elif columns is None:
            notes.insert(1, "It flatters any clusters, even those of noise.")
        for label in (ax.xaxis.label, ax.yaxis.label):
            label.set_fontsize(min(10, 400 / max(len(label.get_text()), 1)))
        pictures.append(_picture(title, figure, " ".join(notes)))
    return pictures


def of_selection(result: Result) -> list[Picture]:
    if not result.selection or result.selection.table["k"].n_unique() < 2:
        return []
    titles = {"icl": "ICL, which decides", "bic": "BIC, for comparison"}
    if result.model.kind == "kmeans":
        titles = {"silhouette": "Silhouette", "gap": "Gap"}
    pictures = []
    for criterion, title in titles.items():
        figure, ax = _axes()
        plot.selection(result, criterion, ax=ax)
        pictures.append(_picture(title, figure))
    return pictures
