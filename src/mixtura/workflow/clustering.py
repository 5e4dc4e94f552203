"""`cluster`: from any table to an explained result."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mixtura.arrays import Array
from mixtura.engine.mixture import MixtureFit
from mixtura.tables import Table, assign_roles, read_table

from .describing import describe_clusters
from .fitting import DISTINCT, Fitted, Progress
from .options import Options
from .result import Result
from .safeguard import guarded_fit
from .summary import count


def cluster(
    data: Any,
    k: int | Iterable[int] | None = None,
    model: str = "mixture",
    *,
    columns: Sequence[str] | None = None,
    exclude: Sequence[str] | None = None,
    weights: str | None = None,
    roles: Mapping[str, str] | None = None,
    seed: int = 0,
    **reading: Any,
) -> Result:
    """Find the groups in a table, and describe them in its own units.

    Parameters
    ----------
    data : path, pandas, Polars or Arrow table, or NumPy array
        It may have gaps, text, identifiers and typos.
    k : int or range, optional
        The number of clusters, or those to choose among: by default 1 to 9, and more if that is too
        few. A mixture chooses k and its covariance structure by ICL; k-means uses the silhouette.
    model : {"mixture", "kmeans"}
    columns, exclude : names, optional
        Fit exactly these, or never these. By default the measurements are fitted.
    weights : name, optional
        A column that says how many rows each row stands for.
    roles : dict, optional
        Fit each of these columns as a "measurement", a "log" measurement or a "category".
    seed : int
    **reading
        `decimal`, `header`, `sheet` and `encoding`, as in `mixtura.tables.read_table`.

    Examples
    --------
    >>> table = {"height": [150, 152, 151, 149, 153, 190, 188, 191, 189], "name": list("abcdefghi")}
    >>> import polars as pl
    >>> cluster(pl.DataFrame(table), k=2)
    2 clusters in 9 rows, on 1 column (mixture, EII)
      0: 5 rows, low height
      1: 4 rows, high height
    """
    ks = k if k is None or isinstance(k, range) else tuple(k) if isinstance(k, Iterable) else (k,)
    columns, exclude = ([it] if isinstance(it, str) else it for it in (columns, exclude))
    options = Options(ks, model, columns, exclude, weights, roles, seed, reading)
    return cluster_table(read_table(data, **reading), options)


def cluster_table(table: Table, options: Options, progress: Progress = lambda *_: None) -> Result:
    progress("Preparing the columns", None)
    roles = assign_roles(
        table,
        columns=options.columns,
        exclude=options.exclude,
        weights=options.weights,
        categorical=options.model == "mixture",
        overrides=options.roles,
    )
    fitted = guarded_fit(table, roles, options, progress)
    profiles = describe_clusters(table, roles, fitted)
    model = replace(fitted.model, names=tuple(it.name for it in profiles))
    _, _, weights, kept = fitted.data
    left_out = ~kept & (fitted.assignment.labels >= 0)
    set_aside = np.flatnonzero(left_out if weights is None else left_out & (weights > 0))
    about_rows = *fitted.assignment, tuple(_concerns(fitted))
    notes = (*table.notes, *_notes(fitted, table.row_numbers[set_aside]))
    return Result(model, table, *about_rows, profiles, roles, set_aside, notes, options, fitted)


def _notes(fitted: Fitted, set_aside: Array) -> Iterator[str]:
    if selection := fitted.selection:
        ks, confidence = selection.table["k"], float(np.nanmean(fitted.assignment.confidence))
        sliced = ks.n_unique() > 2 and fitted.model.k == ks.max() and confidence < DISTINCT
        # Every criterion's choice is shown beside the result, and more slices would be no help.
        notes = (note for note in selection.notes if "disagree" not in note)
        yield from (note.removesuffix(" Try a wider range." * sliced) for note in notes)
        if sliced:
            yield (
                "These clusters overlap, so they may be slices of one irregular cloud and not "
                "natural groups. If you need segments, set k to a number that you can use."
            )
    if len(set_aside):
        shown = ", ".join(map(str, set_aside[:8])) + ", ..." * (len(set_aside) > 8)
        rows = count(len(set_aside), "row")
        yield f"Labelled, but kept out of the fit as extreme: {rows} ({shown})."


def _concerns(fitted: Fitted) -> Iterator[str]:
    fit = fitted.fit
    yield from fit.concerns(fitted.model.columns) if isinstance(fit, MixtureFit) else fit.concerns()
    if not fit.converged:
        yield f"The fit had not settled after {fit.n_iter:,} iterations. Try fewer clusters."
