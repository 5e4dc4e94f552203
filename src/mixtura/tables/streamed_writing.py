"""Write a large table with its results, a part at a time."""

import functools
import gzip
import itertools
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import polars as pl
from polars.io.plugins import register_io_source

from mixtura.tables.atomic import StrPath, atomic_path
from mixtura.tables.large import LargeTable
from mixtura.tables.numbers import is_missing
from mixtura.tables.table import Table
from mixtura.tables.writing import (
    check_output,
    format_of,
    typed_column,
    with_columns,
    write_table,
    write_text,
)

#: Gives the added columns for a slice of the rows.
Added = Callable[[slice], Mapping[str, pl.Series]]


def write_large(table: LargeTable, path: StrPath, added: Added) -> dict[str, str]:
    """As `write_table`, with the same content."""
    check_output(path, table)
    suffix = format_of(path)
    if suffix == ".xlsx":
        return write_table(table.whole(), path, added(slice(0, len(table))))
    types = _number_types(table) if suffix == ".parquet" and table.like.separator else {}

    def labelled(part: Table, start: int) -> pl.DataFrame:
        frame = with_columns(part, added(slice(start, start + len(part))))
        return frame.with_columns(_as_numbers(part, *it) for it in types.items())

    frames = table.map(labelled)
    first = next(frames)
    with atomic_path(path, inputs=[table.path]) as temporary:
        if suffix == ".parquet":
            _sink(itertools.chain([first], frames), first.schema, temporary)
        else:
            opener: Any = functools.partial(gzip.open, compresslevel=3) if ".gz" in suffix else open
            with opener(temporary, "wb") as file:
                for frame in itertools.chain([first], frames):
                    write_text(frame, file, suffix.removesuffix(".gz"), header=frame is first)
    return dict(zip(added(slice(0, 0)), first.columns[len(table.names) :], strict=True))


def _number_types(table: LargeTable) -> dict[str, Any]:
    """The columns of a text file that every part can give as numbers, and a type for them all."""

    def types(part: Table, _start: int) -> list[Any]:
        return [
            None if is_missing(part.cells[name]).all() else typed_column(part, name).dtype
            for name in part.names
        ]

    found = zip(table.names, zip(*table.map(types), strict=True), strict=True)
    return {
        name: pl.Float64 if pl.Float64 in kinds else pl.Int64
        for name, kinds in found
        if pl.String not in kinds and any(kinds)
    }


def _as_numbers(part: Table, name: str, kind: Any) -> pl.Series:
    return pl.Series(name, part.numbers(name), nan_to_null=True).cast(kind)


def _sink(frames: Iterator[pl.DataFrame], schema: pl.Schema, file: Path) -> None:
    """Polars draws the frames as it needs them, but would disguise an error that they raise."""
    errors: list[BaseException] = []

    def source(*_: object) -> Iterator[pl.DataFrame]:
        try:
            yield from frames
        except Exception as error:
            errors.append(error)

    register_io_source(source, schema=schema).sink_parquet(file, compression="snappy")
    if errors:
        raise errors[0]
