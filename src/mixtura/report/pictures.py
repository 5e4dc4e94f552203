"""The report's pictures. Each is small enough to read on a phone, and two fit side by side."""

import base64
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mixtura import plot
from mixtura.plot.canvas import rendered
from mixtura.plot.layers import draw_clusters
from mixtura.plot.view import Columns, choose_view, telling_pair
from mixtura.workflow.result import Result

from .wording import compared, listed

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


def _covered(ax: Axes) -> list[str]:
    """A sentence on the centres whose numbers lie under a later one's."""
    places = [text.get_position() for text in ax.texts if text.get_gid() == "centre"]
    shares = np.reshape(places, (-1, 2)) / np.ptp([ax.get_xlim(), ax.get_ylim()], axis=1)
    close = np.linalg.norm(shares[:, None] - shares, axis=2) < 0.035
    covered = np.flatnonzero(np.triu(close, 1).any(axis=1)).tolist()
    return [f"Another centre hides that of {listed(covered)}."] if covered else []


def of_rows(result: Result) -> list[Picture]:
    """Two columns as they are, and with more than two, a projection of them all."""
    if not result.model.preparation.measurements:
        figure, ax = _axes()
        plot.profiles(result, ax=ax)
        return [_picture("The share of each value in each cluster", figure)]
    found = result.to_clustering()
    found = replace(found, n_rows=len(result.labels))  # those of a large file are a sample
    shown, d, pictures = found.sample(), found.rows.shape[1], []
    views: dict[str, Columns | None] = {"The rows": range(d)}
    if d > 2:
        title = "Two columns that set the clusters apart" if result.k > 1 else "Two of the columns"
        views = {title: telling_pair(shown), "All measurements at once": None}
    for title, columns in views.items():
        figure, ax = _axes()
        notes = draw_clusters(ax, found, shown, choose_view(shown, columns)) + _covered(ax)
        if columns is None and result.k == 1:
            notes[0] = f"A projection of {d:,} columns, along which the rows spread most."
        elif columns is None:
            notes.insert(1, "It flatters any clusters, even those of noise.")
        for label in (ax.xaxis.label, ax.yaxis.label):
            label.set_fontsize(min(10, 400 / max(len(label.get_text()), 1)))
        pictures.append(_picture(title, figure, " ".join(notes)))
    return pictures


def of_selection(result: Result) -> list[Picture]:
    if not compared(result):
        return []
    titles = {"icl": "ICL, which decides", "bic": "BIC, for comparison"}
    if result.model.kind == "kmeans":
        titles = {"silhouette": "Silhouette, which decides", "gap": "Gap, for comparison"}
        titles = titles if result.k > 1 else {"gap": "Gap, which decides"}
    pictures = []
    for criterion, title in titles.items():
        figure, ax = _axes()
        plot.selection(result, criterion, ax=ax)
        pictures.append(_picture(title, figure))
    return pictures
