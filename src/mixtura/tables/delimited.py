"""Text with separators: CSV, TSV and their untidy relatives."""

import csv
import io
import re
from collections import Counter
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import polars as pl

from mixtura.tables.layout import FIGURE, HEAD_ROWS, Layout, find_layout, tidy
from mixtura.tables.table import Table, check_width

_SEPARATORS = "\t;|,"
_ONE_COLUMN = "\x1f"  # a separator that no text holds
_HEAD_CHARACTERS = 1 << 18
_ONE_NUMBER = re.compile(r"\W{0,3}(\d+|\d{1,3}([., ]\d{3})+)([.,]\d+)?(e[-+]?\d+)?\W{0,3}", re.I)


class Dialect(NamedTuple):
    separator: str
    layout: Layout
    skipped: int  # the lines above the data
    width: int
    is_plain: bool  # whether Polars' reader can be tried


def read_delimited(text: str, origin: str, header: bool | None) -> Table:
    """Read every cell as text."""
    dialect = find_dialect(text, origin, header)
    body, short = read_body(text, dialect, origin)
    notes = dialect.layout.notes + short_rows_note(len(short), min(short, default=0))
    table = tidy(body, dialect.layout._replace(notes=notes), origin)
    return replace(table, separator=dialect.separator)


def find_dialect(text: str, origin: str, header: bool | None) -> Dialect:
    """The separator and the layout, from the first rows."""
    end = text.find("\n", _HEAD_CHARACTERS)
    for _ in range(20):  # enough rows of a very wide table
        end = text.find("\n", end + 1) if end >= 0 else end
    head_text = text if end < 0 else text[:end]
    lines = list(islice(io.StringIO(head_text, newline=""), 5 * HEAD_ROWS))
    if declared := re.fullmatch(r'"?sep=(.)"?\s*', lines[0]):
        separator, lines[0] = declared[1], "\n"
    else:
        separator = _find_separator(lines)
    head, line_counts = _read_head(lines, separator)
    check_width(max(map(len, head), default=0), origin)
    layout = find_layout(head, header)
    skipped = line_counts[layout.start]
    width = max(len(layout.header), _usual_width(head[layout.start :])[0], 1)
    layout = _widen_header(layout, head[layout.start :], width, origin)
    padded_quotes = f'{separator} "' in head_text
    is_plain = separator != " " and not padded_quotes and not re.search("\r[^\n]", head_text)
    return Dialect(separator, layout, skipped, width, is_plain)


def read_body(text: str, dialect: Dialect, origin: str) -> tuple[pl.DataFrame, list[int]]:
    """The cells below the header, and the numbers of the rows that have too few."""
    separator, layout, skipped, width, is_plain = dialect
    if is_plain and (body := _read_regular(text, separator, skipped, width)) is not None:
        return body, []
    return _read_irregular(text, separator, skipped, width, layout, origin)


def short_rows_note(count: int, first: int) -> tuple[str, ...]:
    note = (
        f"{count:,} row(s) have too few cells, the first being row {first}. "
        "Their last columns count as missing."
    )
    return (note,) if count else ()


def _widen_header(layout: Layout, rows: list[list[str]], width: int, origin: str) -> Layout:
    """Accept rows longer than the header only if they begin with row names, as R writes them."""
    named = len(layout.header)
    long = [i for i, row in enumerate(rows) if "".join(row[named:]).strip()]
    if not layout.header or named == width or not long:
        return layout
    firsts = [row[0] for row in rows if row]
    is_counter = firsts == [str(i) for i in range(1, len(firsts) + 1)]
    are_names = len(set(firsts)) == len(firsts) and not any(map(FIGURE.fullmatch, firsts))
    if named + 1 < width or not (is_counter or are_names):
        raise _too_long(layout.start + long[0] + 1, len(rows[long[0]]), named, origin)
    note = "The header is one cell short, so the first column is taken as row names."
    return Layout(["", *layout.header], layout.start, (*layout.notes, note))


def _read_head(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """The first rows, and how many lines come before each."""
    if separator == " ":
        lines = [line.strip() + "\n" for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, counts = [], [0]
    try:
        for row in islice(reader, HEAD_ROWS):
            rows.append(row)
            counts.append(reader.line_num)
    except csv.Error:
        pass  # a huge cell ends the head; the full read deals with it
    return rows, counts


def _usual_width(rows: list[list[str]], least: int = 1) -> tuple[int, int]:
    """The commonest number of cells in a row, and how many rows have it."""
    widths = Counter(len(row) for row in rows if len(row) >= least and "".join(row).strip())
    return max(widths.items(), key=lambda item: (item[1], item[0]), default=(0, 0))


def _find_separator(lines: list[str]) -> str:
    """The separator that gives the most rows of one width, and then the most numbers."""
    filled = [line.strip() for line in lines if line.strip()]
    numbers = [line for line in filled if _ONE_NUMBER.fullmatch(line)]
    words = [line for line in filled[:1] if not _ONE_NUMBER.fullmatch(line)]
    if words and 2 * len(numbers) >= len(filled):  # a name above 1,5 and 2,25 is one column
        names = filled[: filled.index(numbers[0])]
        if not any(re.search(r"[,;|\t]", name) for name in names) and (
            " " not in names[-1] or not all(" " in line for line in numbers)
        ):
            return _ONE_COLUMN

    def score(separator: str) -> tuple[int, int]:
        rows = [row for row in _read_head(lines, separator)[0] if "".join(row).strip()]
        width, count = _usual_width(rows, least=2)
        first = next((i for i, row in enumerate(rows) if len(row) > 1), 0)
        if 2 * sum(len(row) > 1 for row in rows) <= len(rows) - first or (count == 1 and first):
            return 0, 0
        cells = [cell for row in rows[-10:] if len(row) == width for cell in row]
        return count, sum(bool(FIGURE.fullmatch(cell.strip())) for cell in cells)

    scores = {separator: score(separator) for separator in _SEPARATORS}
    most = max(count for count, _ in scores.values())
    if most:
        # A trailing separator or a short row can cost the right separator a few rows.
        close = [mark for mark, (count, _) in scores.items() if count >= 0.8 * most]
        return max(close, key=lambda mark: (scores[mark][1] > 0, scores[mark]))
    return " " if score(" ")[1] else _ONE_COLUMN


def _read_regular(text: str, separator: str, skipped: int, width: int) -> pl.DataFrame | None:
    """Polars' parallel reader, or None if the rows are ragged or the quotes are irregular."""
    data = text.encode()
    try:
        body = pl.read_csv(
            data,
            has_header=False,
            separator=separator,
            skip_lines=skipped,
            schema={str(j): pl.String for j in range(width)},
        )
    except pl.exceptions.PolarsError:
        return None
    if body[:, -1].has_nulls():  # Polars pads short rows silently, so count the separators
        start = 0
        for _ in range(skipped):
            start = data.index(b"\n", start) + 1
        found = data.count(separator.encode(), start)
        if b'"' in data:
            quoted = body.select(pl.all().str.count_matches(separator, literal=True).sum())
            found -= sum(quoted.row(0))
        n_rows = body.select(pl.any_horizontal(pl.all().is_not_null()).sum()).item()
        if found < n_rows * (width - 1):
            return None
    return body


def _read_irregular(
    text: str, separator: str, skipped: int, width: int, layout: Layout, origin: str
) -> tuple[pl.DataFrame, list[int]]:
    """The standard library's reader: slower, more tolerant, and it knows which row is wrong."""
    if not (is_aligned := separator == " "):  # only the spaces around a quoted cell are padding
        edge = re.escape(separator) + r"\r\n"
        text = re.sub(rf'(?<![^{edge}]) *+("(?:[^"]++|"")*+") *+(?![^{edge}])', r"\1", text)
    lines = islice(io.StringIO(text, newline=""), skipped, None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=is_aligned, strict=True)
    named = max((j for j, name in enumerate(layout.header, 1) if name.strip()), default=0)
    rows: list[list[str]] = []
    short = []
    try:
        for number, row in enumerate(reader, layout.start + 1):
            if "".join(row[width:]).strip():
                raise _too_long(number, len(row), width, origin)
            if 1 < len(row) < (named or width):
                short.append(number)
            rows.append(row[:width] + [""] * (width - len(row)))
    except csv.Error as error:
        raise ValueError(
            f"Row {layout.start + len(rows) + 1} of {origin} has a quotation mark that is not "
            f'closed at the end of its cell ({error}). Close it, or write it as "" inside quotes.'
        ) from None
    body = pl.DataFrame(rows, schema={str(j): pl.String for j in range(width)}, orient="row")
    return body.select(pl.all().replace("", None)), short


def _too_long(number: int, found: int, width: int, origin: str) -> ValueError:
    return ValueError(
        f"Row {number} of {origin} has {found} cells, but the table has {width} columns. "
        "Put quotes around a cell that holds the separator, or name every column."
    )
