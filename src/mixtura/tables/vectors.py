"""Columns whose cells are vectors, such as embeddings."""

from typing import Any

import polars as pl

from mixtura.arrays import Array


def holds_vectors(column: pl.Series) -> bool:
    """Lists of whole numbers count only at a fixed length, since most others are sets of codes."""
    kind = column.dtype
    if not isinstance(kind, pl.Array | pl.List):
        return False
    return kind.inner.is_float() or (isinstance(kind, pl.Array) and kind.inner.is_numeric())


def vector_width(column: pl.Series) -> int:
    """The length of the first vector in a column of lists or arrays; 0 if there is none."""
    return next((len(vector) for vector in column.drop_nulls().head(1)), 0)


def vector_rows(column: pl.Series, width: int, kind: Any, origin: object) -> Array:
    """(rows, width) A missing vector is a row of NaN."""
    try:
        return column.cast(pl.Array(kind, width)).to_numpy()
    except pl.exceptions.PolarsError:
        raise ValueError(
            f"The vectors in column {column.name!r} of {origin} must all have {width} numbers."
        ) from None
