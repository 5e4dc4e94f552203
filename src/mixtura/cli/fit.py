"""`mixtura fit`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from . import arguments as shared
from .terminal import Status, say, say_written, show, show_sheet, warn

if TYPE_CHECKING:
    from mixtura.workflow.result import Result

K = Annotated[
    str | None, Option("-k", metavar="N|A..B", help="Clusters, or a range. [default: chosen]")
]
Weights = Annotated[str | None, Option(metavar="COLUMN", help="How many rows each row stands for.")]
Roles = Annotated[
    list[str] | None,
    Option(metavar="COLUMN=ROLE", help="Fit a column as a measurement, log or category."),
]
Save = Annotated[Path | None, Option(help="Write the model as JSON, for `mixtura predict`.")]
Report = Annotated[Path | None, Option(help="Write one HTML page that explains the clusters.")]
Kind = Annotated[
    Literal["mixture", "kmeans"] | None,
    Option("--model", help="The kind of clustering. [default: mixture; kmeans for cosine]"),
]
Metric = Annotated[
    Literal["euclidean", "cosine"], Option(help="Cosine compares directions, as for embeddings.")
]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Work on this Dask cluster.")]
Checkpoint = Annotated[Path | None, Option(help="Save progress here, and resume from it.")]


def fit(
    file: shared.File,
    k: K = None,
    model: Kind = None,
    metric: Metric = "euclidean",
    columns: shared.Columns = None,
    exclude: shared.Exclude = None,
    weights: Weights = None,
    role: Roles = None,
    output: shared.Output = None,
    save: Save = None,
    report: Report = None,
    as_json: shared.Json = False,
    seed: shared.Seed = 0,
    decimal: shared.Decimal = None,
    header: shared.Header = None,
    sheet: shared.SheetName = None,
    encoding: shared.Encoding = None,
    memory: shared.Memory = None,
    scheduler: Scheduler = None,
    checkpoint: Checkpoint = None,
) -> None:
    """Find the groups in a table and describe them."""
    from mixtura.tables import check_output
    from mixtura.workflow.clustering import cluster_table, opened
    from mixtura.workflow.options import Options, default_model

    reading = {"decimal": decimal, "header": header, "sheet": sheet, "encoding": encoding}
    options = Options(
        k=shared.cluster_counts(k),
        model=model or default_model(metric),
        columns=shared.names(columns),
        exclude=shared.names(exclude),
        weights=weights,
        roles=_roles(role or []),
        seed=seed,
        reading=reading,
        metric=metric,
        memory=memory,
        scheduler=scheduler,
        checkpoint=checkpoint,
    )
    shared.check_outputs([output, checkpoint, save, report], [file])
    with Status() as status:
        status(f"Reading {file}")
        table = status.run(lambda: opened(file, options))
        if output:
            check_output(output, table)
        result = status.run(lambda: cluster_table(table, options, status))
        status("Writing")
        added = result.write(output) if output else {}
        if save:
            result.save(save)
        if report:
            status("Making the report")
            status.run(lambda: result.report(report))
    if as_json:
        print(json.dumps(result.to_dict()))
    else:
        _show(result)
    warn(result.warnings)
    if output:
        say_written(output, added)
    if save:
        say(f"Saved the model as {save}.")
    if report:
        say(f"Wrote the report {report}.")


def _roles(pairs: list[str]) -> dict[str, str]:
    for pair in pairs:
        if "=" not in pair:
            raise ValueError(f"--role is {pair!r}. Give a column and its role, as in price=log.")
    return {name: role for name, _, role in (pair.rpartition("=") for pair in pairs)}


def _show(result: "Result") -> None:
    from mixtura.workflow import summary

    show(summary.headline(result), bold=True)
    show(*summary.choice(result), *summary.certainty(result), *result.notes)
    show_sheet(summary.clusters_sheet(result.profiles))
    show_sheet(summary.centres_sheet(result), in_parts=True)
    show_sheet(summary.others_sheet(result.profiles), in_parts=True)
    show_sheet(summary.outliers_sheet(result.outliers))
    show_sheet(summary.roles_sheet(result))
    show("To change these, use --columns, --exclude or --role.")
