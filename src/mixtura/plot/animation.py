"""Pictures of a fit as it runs."""

import html
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mixtura.tables.atomic import StrPath, atomic_path

from . import panels
from .canvas import AnyFigure, axes_or_new, figure_or_new, rendered
from .description import Units, column_names
from .player import page
from .recording import Recording, curve_of, record, steps_of
from .view import Columns

SUFFIXES = (".html", ".gif", ".png", ".svg")


class Animation:
    """The steps of one run. A notebook shows it as the player."""

    def __init__(self, recording: Recording) -> None:
        self.recording = recording

    def __repr__(self) -> str:
        return f"<Animation of {self.recording.method}: {len(self.recording.curve.times)} steps>"

    def sheet(self, fig: AnyFigure | None = None) -> AnyFigure:
        """Draw a panel for each step, and the objective's curve."""
        fig = figure_or_new(fig, *panels.sheet_size(self.recording))
        panels.draw_sheet(fig, self.recording)
        return fig

    def html(self) -> str:
        """The player, as a whole page."""
        return page(self.recording)

    def save(self, path: StrPath, *, inputs: Iterable[StrPath | None] = ()) -> None:
        """Write the player (.html), an animation (.gif) or the sheet (.png, .svg).

        A path that leads to one of `inputs` is refused.
        """
        suffix = Path(path).suffix.lower()
        if suffix not in SUFFIXES:
            raise ValueError(f"Cannot write {path}. End the name with {', '.join(SUFFIXES)}.")
        with atomic_path(path, inputs=inputs) as temporary:
            if suffix == ".html":
                temporary.write_text(self.html(), encoding="utf-8")
            elif suffix == ".gif":
                panels.write_gif(temporary, self.recording)
            else:
                figure = Figure(panels.sheet_size(self.recording), layout="constrained")
                self.sheet(figure)
                temporary.write_bytes(rendered(figure, suffix[1:]))

    def _repr_html_(self) -> str:
        # A frame keeps the player's styles and keys apart from the notebook's.
        return (
            f'<iframe sandbox="allow-scripts" title="Steps of the fit" width="100%" height="680" '
            f'style="border:0" srcdoc="{html.escape(self.html())}"></iframe>'
        )


def steps(
    source: Any,
    X: Any = None,
    *,
    columns: Columns | None = None,
    names: Sequence[str] | None = None,
    units: Units | None = None,
    random_start: bool = False,
) -> Animation:
    """Record the start and each E and M step of k-means, soft EM or hard EM.

    Parameters
    ----------
    source : `model.steps(X)`, or an estimator
        The steps may stop early, but must begin with the start.
    X : the data, if `source` is an estimator
    columns : names or numbers of one or two columns
        Without it, more than two columns are projected so as to separate the final clusters.
    names, units : as in `clusters`
    random_start : bool
        Colour the rows at random on the start, where they are otherwise grey.

    Examples
    --------
    >>> mx.plot.steps(mx.KMeans(3, init="first"), X).save("steps.html")  # doctest: +SKIP
    """
    names = column_names(X) if names is None else list(names)
    return Animation(record(steps_of(source, X), columns, names, units, random_start))


def objective(source: Any, X: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw the objective by iteration.

    `source` is `model.steps(X)`, an `Animation`, or an estimator with X. A fitted mixture without
    X gives the curve of its own fit.
    """
    if isinstance(source, Animation):
        curve = source.recording.curve
    elif X is None and hasattr(source, "lower_bounds_"):
        curve = curve_of(source.lower_bounds_, is_mixture=True)
        curve = curve._replace(times=np.arange(len(curve.values)))
    else:
        seen = [(step.objective, step.is_mixture) for step in steps_of(source, X)]
        curve = curve_of([value for value, _ in seen], seen[0][1])
    ax = axes_or_new(ax)
    panels.draw_curve(ax, curve)
    return ax
