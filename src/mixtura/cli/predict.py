"""`mixtura predict`."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from . import arguments as shared
from .terminal import Status, say_written, show, show_sheet, warn

ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file from `mixtura fit --save`.")]
Force = Annotated[bool, Option("--force", help="Go on even if a column's unit has changed.")]


def predict(
    model_file: ModelFile,
    file: shared.File,
    output: shared.Output = None,
    force: Force = False,
    as_json: shared.Json = False,
    decimal: shared.Decimal = None,
    header: shared.Header = None,
    sheet: shared.SheetName = None,
    encoding: shared.Encoding = None,
    memory: shared.Memory = None,
) -> None:
    """Label a new table with a saved model."""
    from mixtura.tables import check_output
    from mixtura.tables.drift import UnitChangeError
    from mixtura.tables.names import count
    from mixtura.tables.opening import open_table
    from mixtura.workflow import summary
    from mixtura.workflow.describing import describe_outliers
    from mixtura.workflow.result import labelled_dict
    from mixtura.workflow.saving import load

    shared.check_outputs([output], [model_file, file])
    with Status() as status:
        model = status.run(lambda: load(model_file))
        status(f"Reading {file}")
        reading: Any = {"decimal": decimal, "header": header, "sheet": sheet, "encoding": encoding}
        table = status.run(lambda: open_table(file, memory, **reading))
        if output:
            check_output(output, table)
        status("Labelling the rows")
        try:
            labelled = status.run(lambda: model.label(table, force=force))
        except UnitChangeError as error:
            raise UnitChangeError("--force".join(str(error).rsplit("force", 1))) from None
        status("Writing")
        added = labelled.write(output) if output else {}
    if as_json:
        print(json.dumps(labelled_dict(labelled)))
    else:
        show(f"{count(len(table), 'row')} in {count(model.k, 'cluster')}", bold=True)
        show(*summary.certainty(labelled), *table.notes)
        show_sheet(summary.sizes_sheet(labelled))
        show_sheet(summary.outliers_sheet(describe_outliers(labelled)))
    warn(labelled.warnings)
    if output:
        say_written(output, added)
