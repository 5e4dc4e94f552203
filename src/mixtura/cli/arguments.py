"""The arguments that several commands share."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

File = Annotated[
    str,
    Argument(
        metavar="FILE", help="CSV, Parquet (or a folder), xlsx, JSON Lines, .npy; - is stdin."
    ),
]
Kind = Annotated[Literal["mixture", "kmeans"], Option("--model", help="The kind of clustering.")]
Columns = Annotated[list[str] | None, Option(metavar="A,B", help="Fit exactly these columns.")]
Exclude = Annotated[list[str] | None, Option(metavar="A,B", help="Leave these columns out.")]
Output = Annotated[
    Path | None,
    Option("-o", "--output", help="Write the labelled table: .csv, .tsv, .parquet or .xlsx."),
]
Json = Annotated[bool, Option("--json", help="Print one JSON object instead of tables.")]
Seed = Annotated[int, Option(min=0, metavar="N", help="The same seed gives the same result.")]
Decimal = Annotated[
    Literal[".", ","] | None, Option(help="The decimal mark, if the numbers do not show it.")
]
Header = Annotated[
    bool | None, Option("--header/--no-header", help="Whether the first row has the names.")
]
SheetName = Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook.")]
Encoding = Annotated[str | None, Option(metavar="NAME", help="A text encoding such as cp1251.")]
Memory = Annotated[
    str | None, Option(metavar="SIZE", help="Read a larger file in parts. [default: 2GB]")
]


def names(lists: Sequence[str] | None) -> list[str] | None:
    """Each is a line of CSV, so a name with a comma goes in double quotes."""
    if not lists:
        return None
    # Spacing does not count in a name, so a line break outside quotes is as good as a space.
    lines = (re.sub(r'((?:^|,) *"(?:[^"]|"")*")|[\r\n]', lambda it: it[1] or " ", x) for x in lists)
    return [name for line in csv.reader(lines, skipinitialspace=True) for name in line if name]


def cluster_counts(text: str | None) -> Sequence[int] | None:
    if text is None:
        return None
    if match := re.fullmatch(r"(\d+)(?:\.\.|-)(\d+)", text):
        return range(int(match[1]), int(match[2]) + 1)
    if re.fullmatch(r"\d+(,\d+)*", text):
        return tuple(map(int, text.split(",")))
    raise ValueError(f"-k is {text!r}. Give a number such as 3, or a range such as 2..12.")


def check_outputs(outputs: Sequence[Path | None], inputs: Sequence[str | Path]) -> None:
    """Refuse, before any work, a path that cannot be written or that is used twice."""
    from mixtura.tables import check_destination

    targets = [check_destination(path, inputs=inputs) for path in outputs if path]
    for target in targets:
        if targets.count(target) > 1:
            raise ValueError(f"{target} is named for two outputs. Give each its own file.")
