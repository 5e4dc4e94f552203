"""The parts in which a Parquet file or folder, or a mapped array, is read."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from mixtura.arrays import Array
from mixtura.sources.files import mapped_rows, part_rows
from mixtura.tables.frames import to_polars
from mixtura.tables.names import listed

_SUFFIXES = (".parquet", ".parq", ".pq")


@dataclass(frozen=True)
class Part:
    """Some rows of a Parquet file. It can be sent to any machine that sees the file."""

    file: Path
    offset: int
    length: int
    stamp: tuple[int, int]  # the file's size and time when it was opened
    keys: Mapping[str, str] = field(default_factory=dict)  # from folders such as year=2020

    def read(self, columns: Sequence[str]) -> pl.DataFrame:
        with _reading(self.file):
            rows = _scan(self.file).slice(self.offset, self.length)
            if absent := set(columns).difference(rows.collect_schema() if self.keys else columns):
                rows = rows.with_columns(**{name: pl.lit(self.keys.get(name)) for name in absent})
            cells = rows.select(pl.selectors.by_name(columns)).collect(engine="in-memory")
            if stamp_of(self.file) != self.stamp:
                raise ValueError(f"{self.file} changed while it was in use. Start again.")
        return cells


@dataclass(frozen=True)
class ArrayPart:
    """Some rows of a memory-mapped array."""

    array: Array
    offset: int
    length: int

    def read(self, columns: Sequence[str]) -> pl.DataFrame:
        rows = mapped_rows(self.array, slice(self.offset, self.offset + self.length))
        return to_polars(rows, "the array").select(pl.selectors.by_name(columns))


def is_parquet(path: Path) -> bool:
    """Whether this is a folder, or a file that begins as Parquet does."""
    if not path.is_file():
        return path.is_dir()
    with path.open("rb") as file:
        return file.read(5) == b"PAR1\x15"


def parquet_files(path: Path) -> list[Path]:
    """A folder's files at any depth, part 9 before part 10. Hidden ones and _SUCCESS are not."""
    if not path.is_dir():
        return [path]
    files = [
        file
        for file in path.rglob("*")
        if file.is_file() and not any(name[0] in "._" for name in file.relative_to(path).parts)
    ]
    files = [it for it in files if it.suffix.lower() in _SUFFIXES or is_parquet(it)]
    if not files:
        raise ValueError(f"{path} is a folder without Parquet files. Give the path of a file.")
    return sorted(files, key=_natural_order)


def parquet_parts(path: Path, part_bytes: int) -> tuple[pl.Schema, list[Part], float]:
    """The columns that all files must have, parts of about `part_bytes`, and a row's bytes."""
    parts: list[Part] = []
    schema, first, row_bytes = pl.Schema(), path, 0.0
    for file in parquet_files(path):
        with _reading(file):
            stamp, scan = stamp_of(file), _scan(file)
            n, own = scan.select(pl.len()).collect().item(), scan.collect_schema()
            if n and not row_bytes:
                head = scan.head(256).collect()
                row_bytes = max(head.estimated_size() / head.height, 8 * head.width, 1)
                schema, first = own, file
        if n:
            schema = _common_schema(schema, own, first, file)
            pairs = (name.partition("=") for name in file.relative_to(path).parts[:-1])
            keys = {unquote(name): unquote(value) for name, _, value in pairs if value}
            size = part_rows(row_bytes, part_bytes)
            parts += [Part(file, at, min(size, n - at), stamp, keys) for at in range(0, n, size)]
    if not parts:
        raise ValueError(f"There are no rows of data in {path}.")
    return schema, parts, row_bytes


def index_columns(file: Path) -> set[str]:
    """The columns in which pandas or Dask stored an index."""
    notes = json.loads(pl.read_parquet_metadata(file).get("pandas", "{}"))
    return {name for name in notes.get("index_columns", ()) if isinstance(name, str)}


def _common_schema(schema: pl.Schema, other: pl.Schema, first: Path, file: Path) -> pl.Schema:
    """Columns may change places, and one that a file leaves empty may have no type there."""
    changed = [
        name
        for name in {**schema, **other}
        if name not in schema
        or name not in other
        or (schema[name] != other[name] and pl.Null not in (schema[name], other[name]))
    ]
    if changed:
        name = changed[0]
        raise ValueError(
            f"The schema of {file} differs from that of {first} in column {listed(changed)}: "
            f"{other.get(name, 'absent')} instead of {schema.get(name, 'absent')}. "
            "Every part needs the same columns and types."
        )
    return pl.Schema({name: other[name] if it == pl.Null else it for name, it in schema.items()})


def _natural_order(file: Path) -> list[str]:
    return [re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), name) for name in file.parts]


def _scan(file: Path) -> pl.LazyFrame:
    return pl.scan_parquet(file, glob=False, hive_partitioning=False)


def stamp_of(file: Path) -> tuple[int, int]:
    status = file.stat()
    return status.st_size, status.st_mtime_ns


@contextmanager
def _reading(file: Path) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise ValueError(
            f"Cannot read {file}: it is damaged, cut short or gone ({cause}). "
            "Save or copy it again."
        ) from None
