"""Read a table from a file, standard input or memory."""

import gzip
import io
import os
import re
import sys
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from mixtura.tables.delimited import read_delimited
from mixtura.tables.frames import to_polars
from mixtura.tables.numbers import DecimalMark
from mixtura.tables.records import is_json, read_records
from mixtura.tables.sheets import read_workbook
from mixtura.tables.table import Table

# A table has too few words to tell one code page from another, so only the commonest is tried.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]

_PARQUET, _ARRAY, _WORKBOOKS = b"PAR1\x15", b"\x93NUMPY", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
BINARY_STARTS = _PARQUET, _ARRAY, *_WORKBOOKS


def read_table(
    source: Any,
    *,
    decimal: DecimalMark | None = None,
    header: bool | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Table:
    """Read a table, keeping its cells as they are.

    Parameters
    ----------
    source
        A path, "-" for standard input, a pandas, Polars or Arrow table, a NumPy array, or a
        `Table`, which is returned as it is. A file's content tells its format: CSV or TSV,
        Parquet, xlsx, JSON Lines or .npy, any of them gzipped.
    decimal
        The decimal mark, for a table whose numbers do not show it.
    header
        Whether a text file or sheet has a header row. By default the cells tell.
    sheet
        The sheet of a workbook. By default, the largest.
    encoding
        The encoding of a text file that is neither Unicode nor Windows-1252, such as "cp1251".

    Raises
    ------
    ValueError, OSError
        With the cause and the way out, if the source is not a table with at least one row.
    """
    check_decimal(decimal)
    if isinstance(source, Table):
        return source
    path = None
    if not isinstance(source, str | os.PathLike):
        table = _from_memory(source, "the table")
    elif source == "-":
        table = _from_bytes(sys.stdin.buffer.read(), "standard input", header, sheet, encoding)
    else:
        path = Path(source).expanduser().absolute()
        if path.is_dir():
            raise IsADirectoryError(f"{source} is a folder. Give the path of a file in it.")
        if not path.exists():
            raise FileNotFoundError(f"There is no file {source}. Check the name and the folder.")
        table = _from_bytes(path.read_bytes(), str(source), header, sheet, encoding)
    if table.cells.is_empty():
        raise ValueError(f"There are no rows of data in {table.origin}.")
    return replace(table, path=path, decimal=decimal)


def check_decimal(decimal: object) -> None:
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', not {decimal!r}.")


def damaged(origin: str, error: Exception) -> ValueError:
    cause = str(error).splitlines()[0]
    return ValueError(
        f"Cannot read {origin}: it is damaged or cut short ({cause}). Save or copy it again."
    )


def _from_memory(data: Any, origin: str) -> Table:
    cells = to_polars(data, origin)
    return Table(cells, np.arange(1, cells.height + 1), origin)


def _from_bytes(
    data: bytes, origin: str, header: bool | None, sheet: str | None, encoding: str | None
) -> Table:
    try:
        if data.startswith(b"\x1f\x8b"):
            data = gzip.decompress(data)
        if data.startswith(_PARQUET):
            return _from_memory(pl.read_parquet(data), origin)
        if data.startswith(_ARRAY):
            return _from_memory(_load_array(data, origin), origin)
        if data.startswith(_WORKBOOKS):
            return read_workbook(data, origin, header, sheet)
        text = str(text_match(data, origin, encoding))
        del data
        if re.fullmatch(r"[\s,;|]*", text):
            raise ValueError(f"There is nothing in {origin}: it is empty.")
        if is_json(text):
            return _from_memory(read_records(text, origin), origin)
        return read_delimited(text, origin, header)
    except (pl.exceptions.PolarsError, gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise damaged(origin, error) from None


def _load_array(data: bytes, origin: str) -> Any:
    try:
        return np.load(io.BytesIO(data), allow_pickle=False)
    except ValueError as error:
        raise ValueError(f"Cannot read {origin} as an array of numbers ({error}).") from None


def text_match(data: bytes, origin: str, encoding: str | None) -> Any:
    """It has the `encoding`, and `str` gives the text."""
    from charset_normalizer import from_bytes

    # Tables are denser in symbols than prose, hence the high threshold.
    match = from_bytes(
        data,
        cp_isolation=[encoding] if encoding else _ENCODINGS,
        threshold=10 if encoding else 0.8,
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise ValueError(
            f"Cannot read {origin}: it is not text in {encoding or 'Unicode or Windows-1252'}, "
            "nor Parquet, xlsx or .npy. Save it as CSV in UTF-8, or name its encoding."
        )
    return match
