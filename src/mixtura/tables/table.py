"""A table: the user's cells as they were, and their reading as numbers or labels."""

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mixtura.tables.names import find_name
from mixtura.tables.numbers import (
    MISSING,
    DecimalMark,
    decimal_evidence,
    is_ambiguous,
    is_missing,
    parse_numbers,
)
from mixtura.tables.vectors import holds_vectors, vector_rows, vector_width

Floats = NDArray[np.float64]
Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_COLUMNS = 20_000
_TEXT_SAMPLE = 1_000


@lru_cache(maxsize=8)
def sample_rows(n_rows: int, size: int) -> NDArray[np.int64]:
    """At most `size` positions, always the same, spread at random to miss any period."""
    if n_rows <= size:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(0).choice(n_rows, size, replace=False))


def check_width(n_columns: int, origin: str) -> None:
    """Refuse a table that is too wide, before any work is done per column."""
    if n_columns > MAX_COLUMNS:
        raise ValueError(
            f"There are {n_columns:,} columns in {origin}; the limit is {MAX_COLUMNS:,}. "
            "Each row must be one observation."
        )


class Parsed(NamedTuple):
    """A column read as numbers: NaN where there is none, and the positions of stray cells."""

    values: Floats
    strays: NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Table:
    """What `read_table` returns. Methods take a column's exact name; `find` gives it.

    Attributes
    ----------
    cells
        The data rows in order. Cells of a text file stay text, exactly as written.
    row_numbers
        Each row's number as a spreadsheet shows the file, counting titles and the header.
        Rows of other sources count from 1.
    origin
        What messages call the table.
    path
        The file that was read, if any.
    notes
        What the reader decided or skipped, as sentences to show to the user.
    separator, decimal
        The separator of a text file, and the decimal mark if the user gave it.
    marks
        The decimal marks of columns, if other rows of the file have shown them.
    spelled
        A sheet's columns of numbers that are held as text, to keep the likes of "N/A" among them.
    """

    cells: pl.DataFrame
    row_numbers: NDArray[np.int64]
    origin: str = "the table"
    path: Path | None = None
    notes: tuple[str, ...] = ()
    separator: str | None = None
    decimal: DecimalMark | None = None
    marks: Mapping[str, DecimalMark] = field(default_factory=dict)
    spelled: frozenset[str] = frozenset()
    _parsed: dict[str, Parsed] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return self.cells.height

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The column names, in order."""
        return tuple(self.cells.columns)

    @cached_property
    def vectors(self) -> dict[str, list[str]]:
        """The columns of vectors, and the names that `flat` gives their elements."""
        nested = (self.cells[name] for name, kind in self.cells.schema.items() if kind.is_nested())
        widths = {it.name: vector_width(it) for it in nested if holds_vectors(it)}
        check_width(sum(widths.values()), self.origin)
        return {name: [f"{name}[{j}]" for j in range(d)] for name, d in widths.items() if d}

    @property
    def flat(self) -> "Table":
        """The table as it is fitted: with a column for each element of a vector."""
        return self._flat if self.vectors else self

    @cached_property
    def _flat(self) -> "Table":
        columns: list[pl.Series] = []
        for column in self.cells:
            if names := self.vectors.get(column.name):
                rows = vector_rows(column, len(names), pl.Float64, self.origin)
                columns += map(pl.Series, names, np.ascontiguousarray(rows.T))
            else:
                columns.append(column)
        return replace(self, cells=pl.DataFrame(columns))

    def find(self, name: str) -> str:
        """The column that `name` means, ignoring letter case and spacing."""
        return find_name(str(name), self.names, self.origin)

    def take(self, positions: NDArray[np.int64]) -> "Table":
        """Some of the rows. Numbers that were already read keep the whole column's reading."""
        part = replace(self, cells=self.cells[positions], row_numbers=self.row_numbers[positions])
        for name, (values, strays) in self._parsed.items():
            part._parsed[name] = Parsed(
                values[positions], np.flatnonzero(np.isin(positions, strays))
            )
        return part

    def where(self, name: str, position: int) -> str:
        """The start of a message about one cell."""
        cell = str(self.cells[name][int(position)])[:60]
        return f"Column {name!r} has {cell!r} in row {self.row_numbers[position]} of {self.origin}"

    def numbers(self, name: str) -> Floats:
        """The column as read-only float64, NaN where missing. A word or infinity is an error."""
        values, strays = self.parse(name)
        if len(strays):
            others = f" ({len(strays):,} such cells in all)" if len(strays) > 1 else ""
            raise ValueError(
                f"{self.where(name, strays[0])}, which is not a finite number written like the "
                f"column's others{others}. Correct or empty the cell, or exclude the column."
            )
        return values

    def labels(self, name: str) -> pl.Series:
        """The column as trimmed text, null where missing. 3 and 3.0 are both "3"."""
        text = as_text(self.cells[name]).str.strip_chars()
        text = text.str.replace(r"^(-?[0-9]+)[.,]0{1,2}$", "${1}")
        return text.set(is_missing(text, MISSING), None)

    def is_numeric(self, name: str) -> bool:
        """Whether the column is meant to hold numbers, even if it has stray words."""
        column = self.cells[name]
        if column.dtype != pl.String:
            return column.dtype.is_numeric()
        cells = self.sample(name)
        if cells.cast(pl.Float64, strict=False).is_finite().sum() > 0.9 * len(cells):
            return True
        cells = cells.filter(~is_missing(cells))
        _, stray = parse_numbers(cells, self.decimal or decimal_evidence(cells) or ".")
        words, numbers = cells.filter(stray), cells.filter(~stray)
        codes = words.filter(words.str.contains(r"^\s*\p{L}.*[0-9]")).n_unique()
        if numbers.is_empty() or codes >= max(5, len(cells) / 10):  # like 3101 and PC 17599
            return False
        return len(numbers) >= len(words) or numbers.n_unique() >= 4 * words.n_unique()

    def sample(self, name: str) -> pl.Series:
        """A bounded sample of the column's filled cells, as text."""
        cells = self.cells[name].drop_nulls()
        return as_text(cells.gather(sample_rows(len(cells), _TEXT_SAMPLE)))

    def parse(self, name: str) -> Parsed:
        """The column's numbers and stray cells, computed once."""
        if name not in self._parsed:
            column = self.cells[name]
            stray = np.zeros(len(column), dtype=bool)
            if not (column.dtype.is_numeric() or column.dtype == pl.Boolean):
                column, words = parse_numbers(as_text(column), self.decimal_mark(name))
                stray = words.to_numpy()
            values = column.cast(pl.Float64).to_numpy()
            if (infinite := np.isinf(values)).any():
                values, stray = np.where(infinite, np.nan, values), stray | infinite
            values.flags.writeable = False
            self._parsed[name] = Parsed(values, np.flatnonzero(stray))
        return self._parsed[name]

    def decimal_mark(self, name: str) -> DecimalMark:
        """The column's decimal mark: from its own cells, else from the file's, else an error."""
        if name in self.spelled:
            return "."
        if mark := self.decimal or self.marks.get(name) or decimal_evidence(self.sample(name)):
            return mark
        cells = as_text(self.cells[name])
        positions = cells.str.contains("[.,]").arg_true()
        if positions.is_empty():
            return "."
        marked = cells.gather(positions)
        either_way = is_ambiguous(marked)
        others = marked.filter(~either_way)
        if mark := decimal_evidence(others.gather(sample_rows(len(others), _TEXT_SAMPLE))):
            return mark
        ambiguous = positions.filter(either_way)
        if ambiguous.is_empty():
            return "."
        if len(shown := {*self.shown_marks.values(), *self.marks.values()}) == 1:
            return shown.pop()
        if self.separator == ",":
            return "."
        # When every number has the mark that suits the separator, the other reading would
        # only change the column's unit.
        usual: DecimalMark = "," if self.separator == ";" else "."
        if cells.filter(~is_missing(cells)).str.contains(usual, literal=True).all():
            return usual
        raise ValueError(
            f"{self.where(name, ambiguous[0])}, and nothing shows whether that mark is for "
            "decimals or thousands. Set decimal to '.' or ',', or save the file without "
            "thousands marks."
        )

    def each(self, function: Callable[[Item], Result], columns: Iterable[Item]) -> list[Result]:
        """Map over columns, on as many threads as Polars uses when the table is long."""
        if len(self) < 50_000:
            return [function(column) for column in columns]
        with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
            return list(pool.map(function, columns))

    @cached_property
    def shown_marks(self) -> dict[str, DecimalMark]:
        """The decimal marks that the table's columns of written numbers show."""
        text = [name for name, dtype in self.cells.schema.items() if dtype == pl.String]
        marks = {it: decimal_evidence(self.sample(it)) for it in text if self.is_numeric(it)}
        return {name: mark for name, mark in marks.items() if mark}


def as_text(column: pl.Series) -> pl.Series:
    """Any column as text. Lists and records become JSON."""
    if column.dtype.is_nested():
        wrapped = column.rename("v").to_frame().select(pl.struct("v").struct.json_encode())
        text = wrapped.to_series().str.strip_prefix('{"v":').str.strip_suffix("}")
        return text.set(column.is_null(), None).rename(column.name)
    if column.dtype == pl.Duration:
        return column.dt.to_string()
    if column.dtype == pl.Binary:
        return column.bin.encode("hex")
    if column.dtype == pl.Object:
        items = [None if item is None else str(item) for item in column]
        return pl.Series(column.name, items, pl.String)
    return column.cast(pl.String)
