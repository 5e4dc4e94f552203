"""`mixtura steps`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from . import arguments as shared
from .terminal import Status, show, warn

K = Annotated[int, Option("-k", metavar="N", help="The number of clusters.")]
Picture = Annotated[
    Path, Option("-o", "--output", help="A player (.html), a .gif, or a sheet (.png, .svg).")
]
Init = Annotated[
    Literal["k-means++", "random", "first", "random-partition"], Option(help="The first centres.")
]
Algorithm = Annotated[
    Literal["em", "hard", "auto"] | None,
    Option(help="A mixture's EM: plain, hard or accelerated. [default: em]"),
]
Raw = Annotated[bool, Option("--raw", help="Fit in the file's own units, with no scaling.")]


def steps(
    file: shared.File,
    k: K,
    output: Picture,
    model: shared.Kind = "mixture",
    init: Init = "k-means++",
    algorithm: Algorithm = None,
    raw: Raw = False,
    columns: shared.Columns = None,
    exclude: shared.Exclude = None,
    seed: shared.Seed = 0,
    decimal: shared.Decimal = None,
    header: shared.Header = None,
    sheet: shared.SheetName = None,
    encoding: shared.Encoding = None,
) -> None:
    """Draw every E and M step of one run."""
    from mixtura.plot.animation import SUFFIXES
    from mixtura.tables import read_table
    from mixtura.workflow.options import Options
    from mixtura.workflow.watching import watch

    columns, exclude = shared.names(columns), shared.names(exclude)
    options = Options(k=(k,), model=model, columns=columns, exclude=exclude, seed=seed)
    if algorithm and model == "kmeans":
        raise ValueError("--algorithm is for mixtures. Leave it out, or use --model mixture.")
    if output.suffix.lower() not in SUFFIXES:
        raise ValueError(f"Cannot write {output}. End the name with {', '.join(SUFFIXES)}.")
    shared.check_outputs([output], [file])
    with Status() as status:
        status(f"Reading {file}")
        table = status.run(
            lambda: read_table(file, decimal=decimal, header=header, sheet=sheet, encoding=encoding)
        )
        status("Fitting")
        animation, notes = status.run(lambda: watch(table, options, init, algorithm or "em", raw))
        status("Drawing")
        animation.save(output, inputs=[table.path])
    warn(notes)
    recording = animation.recording
    show(f"Drew {len(recording.curve.times):,} steps of {recording.method} in {output}.")
    show(recording.caveats[0])
