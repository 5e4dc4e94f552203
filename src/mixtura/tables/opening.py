"""Open a table in memory if it fits a budget, and otherwise in parts."""

import gzip
import itertools
import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from mixtura.arrays import Array
from mixtura.sources import files
from mixtura.tables.frames import to_polars
from mixtura.tables.large import LargeTable, Piece
from mixtura.tables.long_text import is_delimited, text_in_parts
from mixtura.tables.parts import ArrayPart, is_parquet, parquet_parts
from mixtura.tables.reading import check_decimal, read_table
from mixtura.tables.table import Table

#: The budget unless the user sets one. It is the same everywhere, so that results are too.
DEFAULT_MEMORY = 2 * 10**9

#: Clustering in memory takes about this many times the bytes of the cells, or of the text.
EXPANSION = 6

#: A part is this share of the budget: several are in hand at once, each in several forms.
_PARTS_IN_BUDGET = 128

_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
_UNITS |= {"ki": 2**10, "mi": 2**20, "gi": 2**30, "ti": 2**40}


def budget(memory: int | str | None) -> int:
    """Bytes, from a number of them or from text such as "500MB" or "2G"."""
    if memory is None:
        return DEFAULT_MEMORY
    match = re.fullmatch(r"(\d+\.?\d*)\s*([kmgt]i?|)b?", str(memory).strip().lower())
    if not match or (size := int(float(match[1]) * _UNITS[match[2]])) < 10**6:
        raise ValueError(f"memory is {memory!r}. Give a size of 1MB or more, such as 500MB or 4GB.")
    return size


def open_table(
    source: Any, memory: int | str | None = None, *, in_parts: bool = False, **reading: Any
) -> Table | LargeTable:
    """As `read_table`, and also a folder of Parquet files. Parquet and CSV can be `in_parts`."""
    allowed = budget(memory)
    if isinstance(source, LargeTable):
        return source
    if not in_parts and _is_large_array(source, allowed):
        return _array_in_parts(Table(pl.DataFrame(), np.arange(0)), source, part_bytes(allowed))
    if not isinstance(source, str | os.PathLike) or source == "-":
        return read_table(source, **reading)
    path, size = Path(source).expanduser().absolute(), part_bytes(allowed)
    check_decimal(decimal := reading.get("decimal"))
    like = Table(pl.DataFrame(), np.arange(0), str(source), path, decimal=decimal)
    if is_parquet(path):
        table, n_bytes = _parquet_in_parts(like, path, size)
        if in_parts or EXPANSION * n_bytes > allowed:
            return table
        if path.is_dir():
            return table.whole()
    elif not in_parts and _is_large_array(array := _mapped(path), allowed):
        return _array_in_parts(like, array, size)
    elif path.is_file() and (in_parts or _is_long(path, allowed)) and is_delimited(path):
        return text_in_parts(like, path, size // 2, reading.get("header"), reading.get("encoding"))
    return read_table(source, **reading)


def part_bytes(allowed: int) -> int:
    return min(1 << (allowed // _PARTS_IN_BUDGET).bit_length(), files.PART_BYTES)


def _is_long(path: Path, allowed: int) -> bool:
    with path.open("rb") as file:
        size = path.stat().st_size
        if file.read(2) == b"\x1f\x8b" and 1000 * EXPANSION * size > allowed:
            file.seek(0)
            try:
                size = size * len(gzip.GzipFile(fileobj=file).read(2**22)) // file.tell()
            except (OSError, EOFError):
                return False  # `read_table` says what is wrong
    return EXPANSION * size > allowed


def _mapped(path: Path) -> Any:
    try:
        return np.lib.format.open_memmap(path, "r") if path.is_file() else None
    except ValueError:  # it has another format, or `read_table` says what is wrong
        return None


def _is_large_array(array: Any, allowed: int) -> bool:
    return files.mapping_of(array) is not None and EXPANSION * 8 * array.size > allowed


def _array_in_parts(like: Table, array: Array, size: int) -> LargeTable:
    like = replace(like, cells=to_polars(array[:1], like.origin).clear())
    n, rows = len(array), files.part_rows(8 * len(like.names), size)
    parts = [ArrayPart(array, start, min(rows, n - start)) for start in range(0, n, rows)]
    stored = {name: name for name in like.names}
    return LargeTable([Piece(part, part.offset, like, stored) for part in parts])


def _parquet_in_parts(like: Table, path: Path, size: int) -> tuple[LargeTable, float]:
    schema, parts, row_bytes = parquet_parts(path, size)
    schema |= {name: pl.String() for part in parts for name in part.keys if name not in schema}
    like = replace(like, cells=to_polars(pl.DataFrame(schema=schema), like.origin))
    stored = dict(zip(like.names, schema, strict=True))
    starts = itertools.accumulate((part.length for part in parts), initial=0)
    table = LargeTable([Piece(*it, like, stored) for it in zip(parts, starts, strict=False)])
    return table, len(table) * row_bytes
