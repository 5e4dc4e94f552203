"""JSON Lines, and a JSON array of records."""

import io
import json
import re

import polars as pl

_START = re.compile(r'\s*(\[\s*)?\{\s*"')


def is_json(text: str) -> bool:
    """Whether the text begins like a record or an array of them."""
    return _START.match(text) is not None


def read_records(text: str, origin: str) -> pl.DataFrame:
    """One row per record, and one column per key that any record has."""
    is_array = text.lstrip().startswith("[")
    reader = pl.read_json if is_array else pl.read_ndjson
    try:
        return reader(text.encode(), infer_schema_length=None)
    except pl.exceptions.PolarsError:
        pass
    # Python writes NaN, which strict JSON lacks. Its own parser reads that, and locates errors.
    records = []
    for number, line in enumerate([text] if is_array else io.StringIO(text, newline=None), 1):
        try:
            if line.strip():
                records.append(json.loads(line, parse_constant=_constant))
        except json.JSONDecodeError as error:
            raise ValueError(
                f"Line {error.lineno if is_array else number} of {origin} is not valid JSON "
                f"({error.msg}). JSON Lines has one whole record on each line."
            ) from None
    rows = records[0] if is_array else records
    if not all(isinstance(row, dict) for row in rows):
        raise ValueError(f'Every row of {origin} must be a record, such as {{"x": 1}}.')
    return pl.read_json(json.dumps(rows).encode(), infer_schema_length=None)


def _constant(name: str) -> str | None:
    return None if name == "NaN" else name
