"""Tables that are already in memory, as Polars frames."""

from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mixtura.tables.names import distinct_names
from mixtura.tables.table import check_width


def to_polars(data: Any, origin: str) -> pl.DataFrame:
    """Convert a NumPy array or any frame that Narwhals knows, without needing PyArrow."""
    if isinstance(data, pl.LazyFrame):
        data = data.collect()
    if isinstance(data, np.ndarray):
        names, columns = _from_array(data, origin)
    elif isinstance(data, pl.DataFrame):
        names, columns = data.columns, data.get_columns()
    else:
        names, columns = _from_frame(data, origin)
    check_width(len(names), origin)
    frame = pl.DataFrame(dict(zip(distinct_names(names), columns, strict=True)))
    return frame.with_columns(pl.col(pl.Categorical, pl.Enum).cast(pl.String))


def _from_array(array: NDArray[Any], origin: str) -> tuple[list[str], list[pl.Series]]:
    if array.dtype.names and array.ndim == 1:
        return list(array.dtype.names), [_series(array[name]) for name in array.dtype.names]
    if array.ndim not in (1, 2):
        raise ValueError(f"Expected rows and columns, but {origin} has the shape {array.shape}.")
    array = array[:, None] if array.ndim == 1 else np.asanyarray(array)
    check_width(array.shape[1], origin)
    return [""] * array.shape[1], [_series(array[:, j]) for j in range(array.shape[1])]


def _from_frame(data: Any, origin: str) -> tuple[list[str], list[pl.Series]]:
    import narwhals as nw

    frame = nw.from_native(data, eager_only=True, allow_series=True, pass_through=True)
    if isinstance(frame, nw.Series):
        frame = frame.to_frame()
    if not isinstance(frame, nw.DataFrame):
        raise ValueError(
            f"Cannot read a {type(data).__name__} as a table. Give a path, a NumPy array, or a "
            "pandas, Polars or Arrow table."
        )
    check_width(len(frame.columns), origin)
    names = [str(name) for name in frame.columns]
    if not frame.implementation.is_pandas_like():
        return names, frame.to_polars().get_columns()
    columns = []
    for column in frame.iter_columns():
        missing = column.is_null().to_numpy()
        # With gaps, integers would become floats, which round long identifiers, and flags text.
        if column.dtype.is_integer() or column.dtype == nw.Boolean:
            column = column.fill_null(0 if column.dtype.is_integer() else False)
        series = _series(np.ma.masked_array(column.to_numpy(), missing))
        if zone := getattr(column.dtype, "time_zone", None):
            series = series.dt.replace_time_zone("UTC")
            with suppress(pl.exceptions.ComputeError):  # Polars has no bare offsets such as +05:30
                series = series.dt.convert_time_zone(zone)
        columns.append(series)
    return names, columns


def _series(array: NDArray[Any]) -> pl.Series:
    """One column of any dtype. Masked values are missing, and mixed objects become text."""
    missing = np.ma.getmaskarray(array).ravel()
    values = np.asarray(array).ravel()
    kind = values.dtype.kind
    if kind == "c":
        raise ValueError("Complex numbers cannot be clustered. Give their two parts as columns.")
    if kind in "biufmM":
        if kind == "f" and values.itemsize not in (4, 8):
            values = values.astype(np.float64)
        elif kind in "mM" and np.datetime_data(values.dtype)[0] != "ns":
            values = values.astype(f"{kind}8[us]")
        series = pl.Series(values.astype(values.dtype.newbyteorder("=")))
        return series.scatter(np.flatnonzero(missing), None) if missing.any() else series
    items = values.astype(str if kind == "S" else object).tolist()
    text = [None if gap or it is None else str(it) for it, gap in zip(items, missing, strict=True)]
    return pl.Series(text, dtype=pl.String)
