"""Signs that a column identifies or dates its rows. Each test returns its reason, or None."""

import re

import numpy as np
import polars as pl

from mixtura.tables.numbers import is_missing
from mixtura.tables.scales import observed, sorted_sample
from mixtura.tables.table import Floats, Table

_IDENTIFIERS = {"id", "uuid", "guid", "identifier", "zip", "zipcode", "postcode", "isbn", "sku"}
_SERIALS = {"number", "no", "nr", "num", "code", "key", "phone", "telephone", "account", "ref"}
_ROW_LABELS = {"index", "idx", "row", "rowid", "rownames", "unnamed", "0"}
_CODES = {
    *("code", "region", "zone", "district", "state", "country", "county", "store", "site"),
    *("branch", "department", "class", "cluster", "label", "group", "type", "category", "channel"),
}
_RELATIONS = {"on", "to", "at", "from", "with", "near"}  # time_on_site measures time
_ADDRESSED = {"ship", "shipped", "bill", "billed", "sold", "deliver", "delivered", "sent"}
_CALENDAR = {"month": 12, "day": 366, "weekday": 7, "week": 53, "quarter": 4, "hour": 24}
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = (
    r"(?i)^\s*(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d)|\d{4}-\d\d"
    rf"|\d\d?:\d\d(?::\d\d)?|(?:\d\d?[-. ]+)?{_MONTH}[- ]+\d+,?(?: \d{{4}})?)(?:[T ].*)?$"
)


def _words(name: str) -> list[str]:
    """The lower-case words of customer_id, CustomerID or "Customer ID (new)"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", re.sub(r"(?<=\w)\W*\(.*\)", "", name))
    return re.findall(r"[^\W_]+", spaced.lower()) or [""]


def is_code_name(name: str) -> bool:
    """Whether the name is that of a grouping, such as a region."""
    words = _words(name)
    named = words[-2] if len(words) > 1 and words[-1] in _SERIALS - {"code"} else words[-1]
    is_amount = bool(_RELATIONS & set(words[1:])) and words[0] not in _ADDRESSED
    return named in _CODES and not is_amount and not {"per", "by", "in"} & set(words)


def name_sign(name: str) -> str | None:
    """The name alone marks an identifier."""
    if re.fullmatch(r"__index_level_\d+__", name):
        return "the index that pandas stored"
    words = _words(name)
    is_named = words[-1] in _IDENTIFIERS or words[0] == "id" or words[0] in ("zip", "postal")
    return "named like an identifier" if is_named and "per" not in words else None


def identifier_sign(table: Table, name: str, values: Floats) -> str | None:
    """The complete `values` of a numeric column label the rows rather than measure them."""
    sample = sorted_sample(values)
    if (sample != sample.round()).any() or sample[0] < 0:
        return None
    words = _words(name)
    share_distinct = len(np.unique(sample)) / len(sample)
    is_serial = words[-1] in _SERIALS or set(words) <= _ROW_LABELS
    if (is_serial and share_distinct > 0.5 and not is_code_name(name)) or (
        words[-1] == "code" and len(np.unique(sample)) > min(100, len(sample) / 2)
    ):
        return "named like an identifier"
    cells = table.sample(name).str.strip_chars()
    if 10 * cells.str.contains(r"^0[0-9]{2,}$").sum() >= len(cells):
        return "written with leading zeros"
    start = values[:10_000]
    is_index = len(values) >= 3 and name == table.names[0] == "column_1" and start[0] <= 1
    if (len(values) >= 10 or is_index) and (np.diff(start) == 1).mean() >= 0.8:
        return "counts the rows"
    if len(values) >= 20 and share_distinct == 1 and sample[-1] - sample[0] < 1.2 * len(values):
        return "a different number of one series in every row"
    digits = len(cells[0])
    is_long = digits >= 13 or (digits >= 9 and name == table.names[0])
    if is_long and cells.is_unique().all() and cells.str.contains(f"^[0-9]{{{digits}}}$").all():
        return "long numbers of one length, different in every row"
    return None


def date_sign(table: Table, name: str) -> str | None:
    """The column holds dates or times, or a part of them."""
    if table.cells[name].dtype.is_temporal():
        return "dates or times"
    cells = table.sample(name)
    cells = cells.filter(~is_missing(cells))
    if cells.is_empty():
        return None
    if 2 * cells.str.contains(_DATE).sum() > len(cells):
        return "dates or times"
    if cells.str.contains(r"^(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])$").all():
        return "dates written as numbers"
    words = _words(name)
    values = observed(cells.str.strip_chars().cast(pl.Float64, strict=False).to_numpy())
    if "per" in words or 2 * len(values) <= len(cells):
        return None
    low, high = values.min(), values.max()
    is_stamp = words[-1] in ("time", "at", "ts", "created", "updated") and low > 5e8
    if is_stamp or ({"date", "datetime", "timestamp"} & {words[0], words[-1]} and low > 1e4):
        return "dates written as numbers"
    if (values == values.round()).all():
        if {"year", "yr"} & set(words) and low >= 1800 and high <= 2200:
            return "years"
        is_calendar = set(words) <= {*_CALENDAR, "of", "year"}
        if is_calendar and low >= 0 and high <= _CALENDAR.get(words[0], -1):
            return "part of a date"
    return None
