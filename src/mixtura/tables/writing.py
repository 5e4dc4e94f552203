"""Write the user's rows back with the results beside them."""

import datetime
import math
from collections.abc import Mapping
from decimal import Decimal
from pathlib import Path
from typing import IO, TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from mixtura.leftovers import temporary_folder
from mixtura.tables.atomic import StrPath, atomic_path, check_destination
from mixtura.tables.names import free_name
from mixtura.tables.numbers import is_missing
from mixtura.tables.table import Table, as_text

if TYPE_CHECKING:  # it brings the kernels with it
    from mixtura.tables.large import LargeTable

_FORMATS = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet", ".xlsx")
_XLSX_ROWS, _XLSX_COLUMNS, _XLSX_CHARACTERS = 1_048_575, 16_384, 32_767
_XLSX_DIGITS = 15


def result_columns(
    cluster: ArrayLike, confidence: ArrayLike | None = None, outlier_p: ArrayLike | None = None
) -> dict[str, pl.Series]:
    """The columns that a clustering adds. A negative cluster and NaN become empty cells."""
    labels = pl.Series(np.asarray(cluster)).cast(pl.Int64)
    columns = {"cluster": labels.set(labels < 0, None)}
    for name, values in (("confidence", confidence), ("outlier_p", outlier_p)):
        if values is not None:
            columns[name] = pl.Series(np.asarray(values, dtype=np.float64), nan_to_null=True)
    return columns


def with_columns(table: Table, added: Mapping[str, pl.Series]) -> pl.DataFrame:
    """The table's cells followed by `added`, each under a name that is still free."""
    cells = table.cells
    for name, column in added.items():
        if len(column) != len(table):
            raise ValueError(f"{name!r} has {len(column):,} values for {len(table):,} rows.")
        cells = cells.with_columns(column.rename(free_name(name, cells.columns)))
    return cells


def check_output(path: StrPath, table: "Table | LargeTable", *, n_added: int = 3) -> None:
    """Raise now, before a long fit, what `write_table` would raise about this path."""
    check_destination(path, inputs=[table.path])
    if format_of(path) != ".xlsx":
        return
    cells = table.cells if isinstance(table, Table) else table.head.cells
    lengths = _flat(cells).select(pl.col(pl.String).str.len_chars().max())
    longest = max((length or 0 for row in lengths.rows() for length in row), default=0)
    for found, limit, what in (
        (len(table), _XLSX_ROWS, "rows"),
        (cells.width + n_added, _XLSX_COLUMNS, "columns"),
        (longest, _XLSX_CHARACTERS, "characters in a cell"),
    ):
        if found > limit:
            raise ValueError(
                f"An xlsx sheet holds {limit:,} {what}, and {path} would need {found:,}. "
                "Write .csv or .parquet instead."
            )


def write_table(table: Table, path: StrPath, added: Mapping[str, pl.Series]) -> dict[str, str]:
    """Write every row and cell, in order, and then the `added` columns.

    The suffix sets the format: .csv, .tsv (either with .gz), .parquet or .xlsx. The write is
    atomic, and never replaces the table's own file. Returns the name given to each added column.
    """
    check_output(path, table, n_added=len(added))
    frame, suffix = with_columns(table, added), format_of(path)
    if suffix in (".parquet", ".xlsx"):
        frame = frame.with_columns(table.each(lambda name: typed_column(table, name), table.names))
    with atomic_path(path, inputs=[table.path]) as temporary:
        if suffix == ".parquet":
            frame.write_parquet(temporary)
        elif suffix == ".xlsx":
            _write_xlsx(frame, table.cells, temporary)
        else:
            write_text(frame, temporary, suffix)
    return dict(zip(added, frame.columns[table.cells.width :], strict=True))


def write_text(
    frame: pl.DataFrame, file: Path | IO[bytes], suffix: str, header: bool = True
) -> None:
    _flat(frame).write_csv(
        file,
        include_header=header,
        separator="\t" if suffix.startswith(".tsv") else ",",
        compression="gzip" if suffix.endswith(".gz") else "uncompressed",
        check_extension=False,
    )


def format_of(path: StrPath) -> str:
    for suffix in _FORMATS:
        if Path(path).name.lower().endswith(suffix):
            return suffix
    raise ValueError(f"Cannot tell a format from {path}. End the name with {', '.join(_FORMATS)}.")


def typed_column(table: Table, name: str) -> pl.Series:
    """A text file's column as numbers if nothing is lost that way, such as a leading zero."""
    cells = table.cells[name]
    if name not in table.spelled and (table.separator is None or not table.is_numeric(name)):
        return cells
    filled = cells.filter(~is_missing(cells)).str.strip_chars()
    whole = rf"-?(0|[1-9][0-9]{{0,{_XLSX_DIGITS - 1}}})"
    if not filled.str.contains(rf"^{whole}([.,][0-9]+([eE][-+]?[0-9]+)?|e[-+][0-9]+)?$").all():
        return cells
    try:
        values = pl.Series(name, table.numbers(name), nan_to_null=True)
    except ValueError:  # ambiguous or stray cells, in a column that was not fitted
        return cells
    if not _gives_back(filled.str.replace(",", ".", literal=True)):
        return cells
    return values if filled.str.contains("[.,e]").any() else values.cast(pl.Int64)


def _gives_back(numbers: pl.Series) -> bool:
    """Whether each number's float, printed to as many digits or to the fewest, is that number."""
    is_long = (numbers.str.len_bytes() > _XLSX_DIGITS + 1) | numbers.str.contains("-[0-9]{3,}$")
    long = numbers.filter(is_long)
    for text in long.filter(long != long.cast(pl.Float64).cast(pl.String)):
        exact, value = Decimal(text), float(text)
        printed = f"{value:.{len(exact.as_tuple().digits) - 1}e}"
        if exact != Decimal(printed) and exact != Decimal(repr(value)):
            return False
    return True


def _flat(frame: pl.DataFrame) -> pl.DataFrame:
    """Turn the columns that a cell cannot hold into text."""
    return frame.with_columns(
        as_text(column)
        for column in frame
        if column.dtype.is_nested() or column.dtype in (pl.Duration, pl.Binary, pl.Object)
    )


def _write_xlsx(frame: pl.DataFrame, cells: pl.DataFrame, path: Path) -> None:
    """A gap in `frame` gets the word that the table's own `cells` have there, such as N/A."""
    import xlsxwriter

    words = {j: it for j, it in enumerate(cells) if it.dtype == pl.String != frame.dtypes[j]}
    options = {"constant_memory": True, "use_zip64": True}
    with temporary_folder() as rows, xlsxwriter.Workbook(path, options | {"tmpdir": rows}) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        dates = {
            datetime.date: book.add_format({"num_format": "yyyy-mm-dd"}),
            datetime.datetime: book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"}),
            datetime.time: book.add_format({"num_format": "hh:mm:ss"}),
        }
        for j, name in enumerate(frame.columns):
            sheet.write_string(0, j, name)
        for i, row in enumerate(_flat(frame).iter_rows(), 1):
            for j, cell in enumerate(row):
                cell = words[j][i - 1] if cell is None and j in words else cell
                kind = type(cell)
                if cell is None or cell != cell:
                    continue
                if kind is bool:
                    sheet.write_boolean(i, j, cell)
                elif _is_excel_number(cell):
                    sheet.write_number(i, j, cell)
                elif kind in dates and _is_excel_date(cell):
                    sheet.write_datetime(i, j, cell, dates[kind])
                else:  # never `write`, which would make formulas and links of text
                    sheet.write_string(i, j, str(cell))


def _is_excel_date(cell: object) -> bool:
    return getattr(cell, "year", 1900) >= 1900 and not getattr(cell, "tzinfo", None)


def _is_excel_number(cell: object) -> bool:
    if isinstance(cell, Decimal):
        return len(cell.normalize().as_tuple().digits) <= _XLSX_DIGITS
    if isinstance(cell, int):
        return bool(abs(cell) < 10**_XLSX_DIGITS)
    return isinstance(cell, float) and math.isfinite(cell)
