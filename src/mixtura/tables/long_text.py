"""A text file of any length, parsed once into temporary Parquet files of its cells."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO, cast

import numpy as np
import polars as pl

from mixtura.leftovers import temporary_folder
from mixtura.sources.files import temporary_space
from mixtura.tables import layout as layouts
from mixtura.tables.delimited import find_dialect, read_body, short_rows_note
from mixtura.tables.large import LargeTable, Piece
from mixtura.tables.parts import Part, stamp_of
from mixtura.tables.reading import BINARY_STARTS, damaged, text_match
from mixtura.tables.records import is_json
from mixtura.tables.table import Table

_HEAD_BYTES = 2**20
_NUMBERS = "row"


def is_delimited(path: Path) -> bool:
    head = _head(path)
    text = head[:100].decode(errors="ignore").lstrip("\ufeff")
    return bool(head.strip()) and not head.startswith(BINARY_STARTS) and not is_json(text)


def text_in_parts(
    like: Table, path: Path, size: int, header: bool | None, encoding: str | None
) -> LargeTable:
    """Parts of about `size` characters, which together are what `read_table` would give."""
    head = _head(path)
    if len(head) == _HEAD_BYTES and b"\0" not in head:  # lest the cut split a character
        head = head[: max(head.rfind(b"\n"), head.rfind(b"\r")) + 1] or head
    found = encoding or text_match(head, like.origin, None).encoding
    # A head in plain ASCII says nothing of the accents that may follow.
    for attempt in [found] if encoding or not head.isascii() else [found, "utf_8", "cp1252"]:
        try:
            with _opened(path) as file, io.TextIOWrapper(file, attempt, newline="") as text:
                return _parsed(like, text, size, header)
        except (UnicodeError, LookupError):
            continue
        except (pl.exceptions.PolarsError, gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise damaged(like.origin, error) from None
    raise ValueError(f"Cannot read {like.origin} as text in {found}. Name its encoding.")


def _opened(path: Path) -> IO[bytes]:
    with path.open("rb") as file:
        is_packed = file.read(2) == b"\x1f\x8b"
    return cast("IO[bytes]", gzip.open(path) if is_packed else path.open("rb"))


def _head(path: Path) -> bytes:
    try:
        with _opened(path) as file:
            return file.read(_HEAD_BYTES)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise damaged(str(path), error) from None


def _parsed(like: Table, text: IO[str], size: int, header: bool | None) -> LargeTable:
    head = (text.read(_HEAD_BYTES // 2) + text.readline()).removeprefix("\ufeff")
    dialect = find_dialect(head, like.origin, header)
    layout, folder = dialect.layout, temporary_folder()
    filled, parts = np.zeros(dialect.width, bool), list[Part]()
    n_short, first_short, last_row = 0, 0, layout.start
    held = pl.DataFrame()  # the last rows so far, which may turn out to end in a footer

    def store(rows: pl.DataFrame) -> None:
        if len(rows):
            parts.append(_stored(rows, Path(folder.name, f"{len(parts)}.parquet")))

    try:
        for chunk in _chunks(head, text, size, dialect.separator):
            body, short = read_body(chunk, dialect, like.origin)
            n_short, first_short = n_short + len(short), first_short or min(short, default=0)
            start = dialect.layout.start
            dialect = dialect._replace(skipped=0, layout=layout._replace(start=start + len(body)))
            filled |= layouts.filled_columns(body, layout)
            body, numbers = layouts.without_empty_rows(body, start)
            if len(body):
                last_row, n_held = int(numbers[-1]), max(len(body), layouts.FOOTER_ROWS)
                held = pl.concat([held, body.with_columns(row=numbers)], how="diagonal")
                store(held.head(-n_held))
                held = held.tail(n_held)
        if held.is_empty():
            raise ValueError(f"There are no rows of data in {like.origin}.")
        n_rows, numbers = sum(it.length for it in parts) + len(held), held[_NUMBERS].to_numpy()
        body, footer = layouts.without_footer(held.drop(_NUMBERS), numbers, int(filled.sum()))
        store(held.head(len(body)))
    except BaseException:
        folder.cleanup()
        raise
    names, renamed = layouts.column_names(layout, filled)
    skipped = layouts.empty_rows_note(last_row - layout.start - n_rows)
    notes = *layout.notes, *short_rows_note(n_short, first_short), *renamed, *skipped, *footer
    cells = pl.DataFrame(schema=dict.fromkeys(names, pl.String))
    like = replace(like, cells=cells, separator=dialect.separator)
    stored = dict(zip(names, map(str, np.flatnonzero(filled)), strict=True))
    starts = np.cumsum([0, *(part.length for part in parts)]).tolist()
    pieces = [Piece(*it, like, stored, _NUMBERS) for it in zip(parts, starts, strict=False)]
    return LargeTable(pieces, notes, folder)


def _stored(body: pl.DataFrame, file: Path) -> Part:
    body.write_parquet(encoded := io.BytesIO(), compression="lz4", statistics=False)
    with temporary_space():
        file.write_bytes(encoded.getbuffer())
    return Part(file, 0, len(body), stamp_of(file))


def _chunks(head: str, text: IO[str], size: int, separator: str) -> Iterator[str]:
    """Whole rows. A short remainder joins the chunk before it."""
    edge = f"[{re.escape(separator)}\\r\\n]"
    opens = f'(?:^|(?<={edge})|(?<={edge} ))"'
    # This stops at a quoted cell that is not closed. A quote inside a plain cell opens nothing.
    closed = re.compile(f'(?:[^"]++|{opens}(?:[^"]++|"")*+"|(?!{opens})")*+')
    chunk, size = head, max(size, 2**14)
    while True:
        end, limit = 0, len(chunk) + max(size, 2**24)
        while '"' in chunk and len(chunk) < limit:
            match = closed.match(chunk, end)
            end = match.end() if match else end
            if end == len(chunk) or not (
                more := text.read((len(chunk) - end) // 256) + text.readline()
            ):
                break
            chunk += more
        following = text.read(size) + text.readline()
        if len(following) < size:
            yield chunk + following
            return
        yield chunk
        chunk = following
