"""A file whose columns are all numbers, as a source for the estimators."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from mixtura.arrays import Array
from mixtura.sources import files
from mixtura.sources.partitioned import spread_weights
from mixtura.tables.large import LargeTable
from mixtura.tables.names import find_name
from mixtura.tables.opening import EXPANSION, open_table
from mixtura.tables.parts import Part, index_columns, is_parquet, parquet_parts
from mixtura.tables.table import Table
from mixtura.tables.vectors import vector_rows, vector_width

#: Decoded rows of a Parquet file stay in memory up to this size.
SPARE_BYTES = 2**28


def table_source(
    path: Path, weights: Any, n_threads: int
) -> tuple[files.FileSource, Sequence[str] | None]:
    """The unchecked rows, and the names of their columns. `weights` may name a column."""
    if is_parquet(path):
        return _parquet_source(path, weights, n_threads)
    table = open_table(path, EXPANSION * files.PART_BYTES + 10**6)
    if isinstance(table, LargeTable):
        table = table.read_like(table.take(table.sample_positions()))
    names, column = _without_weights(table.names, weights, path)

    def numbers(part: Table, _start: int = 0) -> Array:
        wanted = names if column is None else [*names, column]
        return np.array([part.numbers(name) for name in wanted]).T

    X = files.spooled(table.map(numbers)) if isinstance(table, LargeTable) else numbers(table)
    weights = spread_weights(weights, len(X)) if column is None else X[:, -1]
    return files.mapped_source(X[:, : len(names)], weights, n_threads, str(path)), names


def _parquet_source(
    path: Path, weights: Any, n_threads: int
) -> tuple[files.FileSource, Sequence[str] | None]:
    schema, parts, _ = parquet_parts(path, files.PART_BYTES)
    index = index_columns(parts[0].file)
    names, column = _without_weights([it for it in schema if it not in index], weights, path)
    kinds = {name: getattr(schema[name], "inner", schema[name]) for name in names}
    for name, kind in kinds.items():
        if not (kind.is_numeric() or kind == pl.Boolean):
            raise ValueError(
                f"Column {name!r} of {path} holds {schema[name]}, not numbers. Leave it out of "
                "the file, or use mixtura.cluster, which chooses the columns."
            )
    single = set(kinds.values()) == {pl.Float32}
    widths = {name: _vector_width(parts, name) for name in names if schema[name].is_nested()}
    width, lengths = sum(widths.get(name, 1) for name in names), [it.length for it in parts]
    given = spread_weights(weights, sum(lengths)) if column is None else None

    def read(part: Part, start: int) -> tuple[Array, Array | None]:
        cells = part.read(names if column is None else [*names, column])
        X = _matrix(cells.select(pl.selectors.by_name(names)), widths, single, part.file)
        if column is not None:
            return X, cells[column].cast(pl.Float64, strict=False).to_numpy()
        return X, None if given is None else files.mapped_rows(given, slice(start, start + len(X)))

    starts = np.cumsum([0, *lengths]).tolist()
    readers = [functools.partial(read, *it) for it in zip(parts, starts, strict=False)]
    shape = lengths, width, np.float32 if single else np.float64
    source = files.FileSource(
        readers, *shape, n_threads, [str(it.file) for it in parts], SPARE_BYTES
    )
    return source, None if widths else names


def _without_weights(
    names: Sequence[str], weights: Any, path: Path
) -> tuple[list[str], str | None]:
    column = find_name(weights, names, str(path)) if isinstance(weights, str) else None
    return [name for name in names if name != column], column


def _vector_width(parts: Sequence[Part], name: str) -> int:
    return next(filter(None, (vector_width(part.read([name])[name]) for part in parts)), 0)


def _matrix(cells: pl.DataFrame, widths: dict[str, int], single: bool, file: Path) -> Array:
    kind = pl.Float32 if single else pl.Float64
    if not widths:
        return cells.cast(kind).to_numpy(order="c")
    columns = [
        vector_rows(it, widths[it.name], kind, file) if it.name in widths else it.cast(kind)
        for it in cells
    ]
    return np.asarray(columns[0]) if len(columns) == 1 else np.column_stack(columns)
