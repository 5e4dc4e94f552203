"""A table that is read a part at a time, because it may not fit in memory."""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl

from mixtura.arrays import Array
from mixtura.sources.files import read_ahead
from mixtura.tables.parts import ArrayPart, Part
from mixtura.tables.scales import SAMPLE_ROWS
from mixtura.tables.table import Table, sample_rows

Result = TypeVar("Result")

#: A sample has about this many cells at most, unless that leaves it too few rows.
_SAMPLE_CELLS, _FEWEST_ROWS = 2**22, 2000


class Piece(NamedTuple):
    """A part, and what makes a `Table` of it on any machine."""

    part: Part | ArrayPart
    start: int
    like: Table  # without rows
    stored: Mapping[str, str]  # what the part calls each column
    numbers: str | None = None  # the part's column of row numbers, if rows were skipped

    def table(self, names: Sequence[str]) -> Table:
        stored = [self.stored[name] for name in names]
        cells = self.part.read([*stored, self.numbers] if self.numbers else stored)
        numbers = np.arange(self.start, self.start + len(cells)) + 1
        if self.numbers:
            numbers = cells.drop_in_place(self.numbers).to_numpy()
        cells.columns = list(names)
        cells = cells.cast({name: self.like.cells.schema[name] for name in names})
        return replace(self.like, cells=cells, row_numbers=numbers)


@dataclass(frozen=True, eq=False)
class LargeTable:
    """It has the attributes of a `Table` that do not need the cells, and `take` gives one."""

    pieces: Sequence[Piece]
    notes: tuple[str, ...] = ()
    folder: Any = None  # the temporary one that holds the parts of a text file
    workers: Any = field(default=None, repr=False)  # a Dask client that reads them

    def __len__(self) -> int:
        return self.pieces[-1].start + self.pieces[-1].part.length

    @property
    def like(self) -> Table:
        return self.pieces[0].like

    @property
    def names(self) -> tuple[str, ...]:
        return self.like.names

    @property
    def origin(self) -> str:
        return self.like.origin

    @property
    def path(self) -> Path | None:
        return self.like.path

    @functools.cached_property
    def head(self) -> Table:
        return self.take(np.arange(min(len(self), 100)))

    def sample_positions(self) -> Array:
        """The rows from which a table in memory learns its scales, unless they are very wide."""
        size = max(_SAMPLE_CELLS // len(self.head.flat.names), _FEWEST_ROWS)
        return sample_rows(len(self), min(size, SAMPLE_ROWS))

    def read_like(self, sample: Table) -> "LargeTable":
        """With the sample's decimal marks, lest each part draw its own conclusion."""
        like = replace(self.like, marks=sample.shown_marks)
        return replace(self, pieces=[piece._replace(like=like) for piece in self.pieces])

    def holding(self, columns: Iterable[str]) -> list[str]:
        """The table's own names for some columns, which may be elements of its vectors."""
        found = map(self.head.flat.find, columns)
        own = {name if name in self.names else name.rpartition("[")[0] for name in found}
        return [name for name in self.names if name in own]

    def map(
        self, function: Callable[[Table, int], Result], names: Sequence[str] | None = None
    ) -> Iterator[Result]:
        """Yield `function(these columns of a part, the position of its first row)` in order."""
        job = functools.partial(on_piece, function, names or self.names)
        if self.workers is None:
            return read_ahead(job, self.pieces)
        depth = 2 * sum(self.workers.nthreads().values())
        return read_ahead(job, self.pieces, self.workers.get_executor(pure=False), max(depth, 2))

    def take(self, positions: Array) -> Table:
        """Some of the rows, in memory."""
        rows, order = np.unique(positions, return_inverse=True)
        places = np.searchsorted([piece.start for piece in self.pieces], rows, "right") - 1
        touched = [self.pieces[place] for place in np.unique(places)]
        if not touched:
            return self.like
        tables = list(replace(self, pieces=touched).map(functools.partial(_taken, rows)))
        cells = pl.concat([it.cells for it in tables])
        numbers = np.concatenate([it.row_numbers for it in tables])
        return replace(self.like, cells=cells, row_numbers=numbers, notes=self.notes).take(order)

    def whole(self) -> Table:
        return self.take(np.arange(len(self)))


def on_piece(
    function: Callable[[Table, int], Result], names: Sequence[str], piece: Piece
) -> Result:
    return function(piece.table(names), piece.start)


def within(positions: Array, table: Table, start: int) -> Array:
    """Those of some rising positions that are in a part, counted from its first row."""
    first, last = np.searchsorted(positions, [start, start + len(table)])
    return positions[first:last] - start


def _taken(positions: Array, table: Table, start: int) -> Table:
    part = table.take(within(positions, table, start))
    # Gathered text would keep all the text of its part alive.
    return replace(part, cells=pl.read_ipc(part.cells.write_ipc(None).getvalue()))
