"""Find the table on a sheet or in a text file: below titles, above totals, between gaps."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from mixtura.arrays import Array
from mixtura.tables.names import distinct_names, listed
from mixtura.tables.numbers import MISSING_NUMBER
from mixtura.tables.table import Table, as_text

Row = Sequence[str]

HEAD_ROWS = 200

#: Totals and footnotes are sought in this many last rows.
FOOTER_ROWS = 20

#: A loose test that also passes dates and times: enough to tell a value from a name.
FIGURE = re.compile(r"[^\w;|]{0,4}\d[\d.,:/'\u2019 \xa0\u202f-]*(?:[eE][-+]?\d+)?[^\w;|]{0,3}")
_UNIT = re.compile(
    r"(?i)[(\[].*[)\]]|\W{1,2}\w?|\w{1,4}/\w{1,4}|[kcdmµn]?[gmls][23²³]?|[kmh]?(pa|hz|wh?|v|j)"
    r"|in|ft|mi|lbs?|oz|t|h|min|sec|yrs?|k|deg|pp[mb]|mph|pcs|usd|eur|gbp|chf"
    r"|units?|years|months|days|hours|count|percent"
)
_TOTAL = re.compile(r"(?i)(grand )?(totals?|totale|totaal|sum|summe|gesamt|average|mean):?")


class Layout(NamedTuple):
    """The header's cells (none if there is no header) and how many rows precede the data."""

    header: Row
    start: int
    notes: tuple[str, ...]


def find_layout(head: Sequence[Row], header: bool | None) -> Layout:
    """Locate the header and the first data row among a file's first rows."""
    width = max(map(len, head), default=0)
    rows = [[cell.strip() for cell in row] + [""] * (width - len(row)) for row in head]
    filled = [i for i, row in enumerate(rows) if any(row) and not _is_comment(row)]
    if not filled:
        return Layout((), len(head), ())
    body = [rows[i] for i in filled[len(filled) // 2 :]]
    used = [j for j in range(width) if any(row[j] for row in body)]
    numeric = [j for j in used if _mostly_figures([row[j] for row in body])]
    wide = [i for i in filled if 2 * sum(bool(rows[i][j]) for j in used) > len(used)] or filled

    # The data begin, at the latest, where two full rows of figures follow each other.
    figures = {i for i in wide if not any(_is_word(rows[i][j]) for j in numeric)}
    end = next((i for i, after in pairwise(wide) if {i, after} <= figures), len(rows))
    named = [
        i
        for i in range(end if numeric else 0)
        if 2 * sum(_is_word(rows[i][j]) for j in numeric) >= len(numeric)
        and sum(map(bool, rows[i])) > min(len(used) - 1, max(1, len(used) / 2 - 1))
        and (i in filled or sum(map(bool, rows[i])) >= len(used) > 1)
        and i <= wide[min(len(wide) - 1, 20)]
    ]
    named = [i for i in named if i in filled] or named  # a header may be written as a comment
    top = _fullest(rows, named) if named else _first_of_table(rows, wide, filled, len(used))
    if header is None:
        below = [rows[i] for i in filled if i > top]
        header = bool(named) or _reads_as_names(rows[top], below, used, numeric)

    notes = []
    if titles := [row for row in rows[:top] if any(row)]:
        first = next(cell for cell in titles[0] if cell)
        notes.append(f"Skipped {len(titles)} row(s) above the table, from {listed([first])}.")
    if not header:
        notes.append("There is no header row, so the columns are column_1, column_2 and so on.")
        return Layout((), top, tuple(notes))
    start = top + 1
    if start < len(rows) and _is_units(rows[start], numeric):
        start += 1
        notes.append(f"Skipped row {start}, which holds units.")
    return Layout(head[top], start, tuple(notes))


def _is_comment(row: Row) -> bool:
    return row[0].startswith("# ")


def _is_word(cell: str) -> bool:
    return not FIGURE.fullmatch(cell) and cell.lower() not in MISSING_NUMBER


def _mostly_figures(cells: Row) -> bool:
    return sum(bool(FIGURE.fullmatch(cell)) for cell in cells) > sum(map(_is_word, cells))


def _fullest(rows: Sequence[Row], candidates: list[int]) -> int:
    """The row with the most distinct cells; of equals, the first one after the last gap."""
    counts = {i: len(set(rows[i]) - {""}) for i in candidates}
    best = [i for i in candidates if counts[i] == max(counts.values())]
    return max(i for i in best if i == best[0] or not any(rows[i - 1]))


def _first_of_table(rows: Sequence[Row], wide: list[int], filled: list[int], width: int) -> int:
    """With no row of names to go by: the first row that is not a title or a key and its value."""
    for i in filled:
        cells = [cell for cell in rows[i] if cell]
        is_title = _is_word(cells[0]) and len(cells) <= min(2, width - 1) and bool(rows[i][0])
        if not is_title or (i in wide and len(cells) > 1 and not cells[0].endswith(":")):
            return i
    return filled[0]


def _reads_as_names(row: Row, below: Sequence[Row], used: list[int], numeric: list[int]) -> bool:
    """Whether a first row with no words above its numbers is a header all the same."""
    if not numeric:  # names, unlike answers, do not come again in their columns
        return 2 * sum(any(row[j] == other[j] for other in below) for j in used) <= len(used)
    # Years, wavelengths or 0, 1, 2: whole numbers in equal steps, unlike the values below them.
    whole = [j for j in numeric if row[j].isdecimal() and len(row[j]) < 10]
    if len(whole) < len(numeric) - 1 or not whole:
        return False
    values = [int(row[j]) for j in whole]
    steps = {b - a for a, b in pairwise(values)}
    counting = values == list(range(len(values))) and len(values) > 1
    if len(steps) != 1 or min(steps) <= 0:
        return False
    if len(values) < 3 and not counting and not 1900 <= values[0] < values[1] <= 2100:
        return False
    alike = [
        other[j].isdecimal() and len(other[j]) == len(row[j]) for other in below for j in whole
    ]
    return 2 * sum(alike) < len(alike) or (counting and len(values) > 3)


def _is_units(row: Row, numeric: list[int]) -> bool:
    cells = [cell for cell in row if cell.lower() not in MISSING_NUMBER]
    return (
        any(_is_word(row[j]) for j in numeric)
        and all(_UNIT.fullmatch(cell) and not FIGURE.fullmatch(cell) for cell in cells)
        and (len(cells) > 1 or len(numeric) > 1 or cells[0][0] in "([")
    )


def tidy(body: pl.DataFrame, layout: Layout, origin: str) -> Table:
    """Name the rows below the header, without empty rows, nameless empty columns and footers."""
    filled = filled_columns(body, layout)
    body = body.select(body.columns[j] for j in np.flatnonzero(filled))
    body.columns, renamed = column_names(layout, filled)
    body, numbers = without_empty_rows(body, layout.start)
    skipped = empty_rows_note(int(numbers[-1]) - layout.start - len(body) if len(body) else 0)
    body, footer = without_footer(body, numbers, body.width)
    notes = *layout.notes, *renamed, *skipped, *footer
    return Table(body, numbers[: len(body)], origin, notes=notes)


def filled_columns(body: pl.DataFrame, layout: Layout) -> Array:
    """Which columns have a name or a cell."""
    header = [*layout.header, *[""] * body.width][: body.width]
    found = [bool(name.strip()) or not _blank(body[:, j]).all() for j, name in enumerate(header)]
    return np.array(found, bool)


def column_names(layout: Layout, filled: Array) -> tuple[list[str], tuple[str, ...]]:
    """The names of the filled columns, and a note on any that had to change."""
    header = [*layout.header, *[""] * len(filled)]
    given = [header[j].strip() for j in np.flatnonzero(filled)]
    names = distinct_names(given)
    renamed = [new for old, new in zip(given, names, strict=True) if old and old != new]
    return names, (f"Repeated or unusable column names became {listed(renamed)}.",) * bool(renamed)


def without_empty_rows(body: pl.DataFrame, start: int) -> tuple[pl.DataFrame, Array]:
    """The other rows and their numbers, if `start` rows of the file come before them."""
    numbers, empty = np.arange(body.height) + start + 1, np.arange(body.height)
    for column in body:  # the first column usually leaves no candidates
        if len(empty):
            cells = column if len(empty) == len(column) else column.gather(empty)
            empty = empty[_blank(cells).to_numpy()]
    if not len(empty):
        return body, numbers
    is_kept = np.ones(body.height, dtype=bool)
    is_kept[empty] = False
    return body.filter(is_kept), numbers[is_kept]


def empty_rows_note(count: int) -> tuple[str, ...]:
    return (f"Skipped {count:,} empty row(s).",) * (count > 0)


def without_footer(
    body: pl.DataFrame, numbers: Array, width: int
) -> tuple[pl.DataFrame, tuple[str, ...]]:
    """The rows above any totals or remarks, and a note on those. `width` columns are filled."""
    n_rows = body.height - _footer_rows(body, numbers[-FOOTER_ROWS:].tolist(), width)
    if n_rows == body.height:
        return body, ()
    note = f"Skipped the totals or notes below the table, from row {numbers[n_rows]}."
    return body.head(n_rows), (note,)


def _blank(column: pl.Series) -> pl.Series:
    if column.dtype != pl.String:
        return column.is_null()
    return (column.str.strip_chars() == "").fill_null(True)


def _footer_rows(body: pl.DataFrame, numbers: list[int], width: int) -> int:
    """How many last rows are totals, or lone remarks that are set apart from the data."""
    tail = body.tail(len(numbers))
    text = zip(*(as_text(column).to_list() for column in tail), strict=True)
    rows = [[cell.strip() for cell in row if cell and cell.strip()] for row in text]
    count = 0
    for i in range(len(rows) - 1, 0, -1):
        first = rows[i][0]
        if _TOTAL.fullmatch(first) and _occurs_once(body, first):
            count = len(rows) - i
        elif width > 1 and len(rows[i]) == 1 and _is_word(first):
            if numbers[i] > numbers[i - 1] + 1 or re.match(r"[#*`]|\w+: ", first):
                count = len(rows) - i
        else:
            break
    return count


def _occurs_once(body: pl.DataFrame, word: str) -> bool:
    """A word such as "Average" that comes again is an answer, not the label of a summary."""
    text = (column for column in body if column.dtype == pl.String)
    return sum((column.str.strip_chars() == word).sum() for column in text) == 1
