"""Excel workbooks."""

import datetime
from dataclasses import replace
from functools import partial
from itertools import compress

import polars as pl

from mixtura.tables.layout import HEAD_ROWS, column_names, filled_columns, find_layout, tidy
from mixtura.tables.names import listed
from mixtura.tables.table import Table, as_text

#: Excel stores a time of day as a moment of this day.
_DAY_ZERO = datetime.date(1899, 12, 31)


def read_workbook(data: bytes, origin: str, header: bool | None, sheet: str | None) -> Table:
    """Read the named sheet, or else the visible one with the most cells. Cells keep their types."""
    import fastexcel

    try:
        book = fastexcel.read_excel(data)
        names = book.sheet_names
        if sheet is not None and sheet not in names:
            raise ValueError(f"There is no sheet {sheet!r} in {origin}, only {listed(names)}.")
        heads = [
            book.load_sheet(name, header_row=None, skip_rows=0, n_rows=HEAD_ROWS, dtypes="string")
            for name in (names if sheet is None else [sheet])
        ]
        head = max(heads, key=lambda it: (it.visible == "visible", it.total_height * it.width))
        rows = [[cell or "" for cell in row] for row in head.to_polars().rows()]
        layout = find_layout(rows, header)
        if sum(other.width > 0 for other in heads) > 1:
            note = f"Read the largest sheet, {head.name!r}, of {listed(names)}."
            layout = layout._replace(notes=(note, *layout.notes))
        if layout.start >= head.total_height:
            return tidy(pl.DataFrame(), layout, origin)
        load = partial(book.load_sheet, head.name, header_row=None, skip_rows=layout.start)
        body = load(schema_sample_rows=None).to_polars()
        if pl.String in body.dtypes:
            body = body.with_columns(map(_all_digits, body, load(dtypes="float").to_polars()))
        body = words = body.with_columns(map(_as_shown, body))
        if any(it.has_nulls() and it.dtype != pl.String for it in body):
            words = body.with_columns(map(_with_words, body, load(dtypes="string").to_polars()))
    except fastexcel.FastExcelError as error:
        cause = str(error).splitlines()[0]
        raise ValueError(
            f"Cannot read {origin} as a workbook ({cause}). Save it again as xlsx or CSV."
        ) from None
    filled = filled_columns(words, layout)
    kinds = compress(zip(body.dtypes, words.dtypes, strict=True), filled)
    named = zip(column_names(layout, filled)[0], kinds, strict=True)
    spelled = frozenset(name for name, (was, now) in named if was.is_numeric() and was != now)
    return replace(tidy(words, layout, origin), spelled=spelled)


def _with_words(column: pl.Series, text: pl.Series) -> pl.Series:
    """Put back the words, such as N/A, that fastexcel drops among numbers and dates."""
    is_word = (column.is_null() & (text.str.strip_chars() != "")).fill_null(False)
    return as_text(column).zip_with(~is_word, text) if is_word.any() else column


def _all_digits(column: pl.Series, numbers: pl.Series) -> pl.Series:
    """Put back the digits that fastexcel rounds off when a column mixes numbers and text."""
    if column.dtype != pl.String:
        return column
    is_rounded = (column.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    return column.zip_with(~is_rounded, numbers.cast(pl.String))


def _as_shown(column: pl.Series) -> pl.Series:
    """Excel has only floats, but shows 2007 and not 2007.0, and a time of day without a date."""
    if column.dtype == pl.String:
        return column.str.replace(rf"^{_DAY_ZERO} ([0-9:.]+)$", "${1}")
    if column.dtype == pl.Datetime and (column.dt.date() == _DAY_ZERO).all():
        return column.dt.time()
    if column.dtype.is_float() and ((column == column.round()) & (column.abs() < 2**53)).all():
        return column.cast(pl.Int64)
    return column
