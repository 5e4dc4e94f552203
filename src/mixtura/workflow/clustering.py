"""`cluster`: from any table to an explained result."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mixtura.arrays import Array
from mixtura.engine.mixture import MixtureFit
from mixtura.tables import Table, check_destination
from mixtura.tables.atomic import StrPath
from mixtura.tables.large import LargeTable
from mixtura.tables.names import count
from mixtura.tables.opening import open_table

from .describing import describe_clusters
from .fitting import DISTINCT, Fitted, Progress
from .options import Options, default_model
from .result import Result
from .safeguard import guarded_fit
from .streaming import cluster_large, connected


def cluster(
    data: Any,
    k: int | Iterable[int] | None = None,
    model: str | None = None,
    *,
    columns: Sequence[str] | None = None,
    exclude: Sequence[str] | None = None,
    weights: str | None = None,
    roles: Mapping[str, str] | None = None,
    seed: int = 0,
    metric: str = "euclidean",
    memory: int | str | None = None,
    scheduler: str | None = None,
    checkpoint: StrPath | None = None,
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
    model : {"mixture", "kmeans"}, optional
        By default a mixture; k-means for the cosine metric.
    columns, exclude : names, optional
        Fit exactly these, or never these. By default the measurements are fitted.
    weights : name, optional
        A column that says how much each row counts. Only the ratios matter.
    roles : dict, optional
        Fit each of these columns as a "measurement", a "log" measurement or a "category".
    seed : int
    metric : {"euclidean", "cosine"}
        "cosine" clusters the rows' directions, as for embeddings, and standardises no column.
    memory : bytes, or text such as "500MB", default="2GB"
        Parquet, CSV or a mapped array that would need more is read in parts.
    scheduler : address, optional
        Of a Dask cluster whose workers can read the file at the same path.
    checkpoint : path, optional
        A file from which a killed fit resumes.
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
    options = Options(
        k=ks,
        model=model or default_model(metric),
        columns=columns,
        exclude=exclude,
        weights=weights,
        roles=roles,
        seed=seed,
        reading=reading,
        metric=metric,
        memory=memory,
        scheduler=scheduler,
        checkpoint=checkpoint,
    )
    return cluster_table(opened(data, options), options)


def opened(data: Any, options: Options) -> Table | LargeTable:
    table = open_table(data, options.memory, in_parts=bool(options.scheduler), **options.reading)
    if options.scheduler and isinstance(table, Table):
        raise ValueError(
            f"Workers can read Parquet and CSV files, but not {table.origin}. "
            "Save it as Parquet, or do without the scheduler."
        )
    if options.checkpoint:
        check_destination(options.checkpoint, inputs=[table.path])
    return table


def cluster_table(
    table: Table | LargeTable, options: Options, progress: Progress = lambda *_: None
) -> Result:
    if isinstance(table, LargeTable):
        with connected(options.scheduler) as workers:
            found = cluster_large(replace(table, workers=workers), options, progress)
        table, roles, fitted, assignment, profiles, set_aside = found
    else:
        progress("Preparing the columns", None)
        roles = options.roles_in(table)
        fitted = guarded_fit(table, roles, options, progress)
        profiles, assignment = describe_clusters(table, roles, fitted), fitted.assignment
        set_aside = np.flatnonzero(fitted.data.set_aside & (assignment.labels >= 0))
    model = replace(fitted.model, names=tuple(it.name for it in profiles), source=table.path)
    about_rows = *assignment, tuple(_concerns(fitted))
    notes = (*table.notes, *_notes(fitted, table, set_aside))
    return Result(model, table, *about_rows, profiles, roles, set_aside, notes, options, fitted)


def _notes(fitted: Fitted, table: Table | LargeTable, set_aside: Array) -> Iterator[str]:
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
        numbers = table.take(set_aside[:8]).row_numbers
        shown = ", ".join(map(str, numbers)) + ", ..." * (len(set_aside) > 8)
        rows = count(len(set_aside), "row")
        yield f"Labelled, but kept out of the fit as extreme: {rows} ({shown})."


def _concerns(fitted: Fitted) -> Iterator[str]:
    fit = fitted.fit
    yield from fit.concerns(fitted.model.columns) if isinstance(fit, MixtureFit) else fit.concerns()
    if not fit.converged:
        yield f"The fit had not settled after {fit.n_iter:,} iterations. Try fewer clusters."
