"""Numbers as people write them: decimal commas, thousands marks, signs, units and gaps."""

from typing import Literal

import polars as pl

DecimalMark = Literal[".", ","]

#: Spellings of a missing value in any column, in lower case.
MISSING = (
    *("", "na", "n/a", "n.a.", "n.a", "nan", "-nan", "<na>", "nat", "null", "(null)", "\\n"),
    *("-", "--", "---", "\u2013", "\u2014", "?", ".", "..", "...", "missing", "(blank)"),
    *("#n/a", "#na", "#nv", "#value!", "#div/0!", "#ref!", "#num!", "#name?", "#null!"),
)
#: Among numbers these are gaps too; among words they can be answers.
MISSING_NUMBER = (
    *MISSING,
    *("none", "nil", "unknown", "undefined", "not available", "no data", "nd", "n.d.", "n/d"),
)

_CURRENCY = r"(?:[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|CAD|AUD|INR|BRL|SEK|NOK|DKK|PLN|kr\.?|zł)"
_UNIT = r"(?:[%‰]|°\s?[CF]?|\p{Ll}[\p{L}/]{0,7}[23]?|\s\p{L}[\p{L}/]{0,7}[23]?)"
_PARTS = (
    rf"^(?<before>[-+(]?)\s*(?<currency>{_CURRENCY})?\s*(?<inside>[-+(]?)"
    r"(?<digits>[.,]?[0-9](?:[0-9.,]|[ '\u2019][0-9]{3})*(?:[eE][-+]?[0-9]+)?)"
    rf"(?<after>[-)]?)(?:\s*(?<currency_after>{_CURRENCY})|\s*(?<unit>{_UNIT}))?(?<last>\)?)$"
)
_ORDINALS = ("st", "nd", "rd", "th")


def is_missing(cells: pl.Series, spellings: tuple[str, ...] = MISSING_NUMBER) -> pl.Series:
    """Which text cells are empty or spell a missing value."""
    return cells.str.strip_chars().str.to_lowercase().is_in(spellings).fill_null(True)


def _parts(cells: pl.Series) -> pl.DataFrame:
    """Split cells into sign, digits, currency and unit. Digits are null where there is none."""
    text = cells.str.normalize("NFKC").str.strip_chars().str.replace("^[\u2212\u2013]", "-")
    sign = pl.concat_str("before", "inside", "after", "last")
    unit = pl.col("unit").str.strip_chars().fill_null("")
    is_number = sign.is_in(["", "+", "-", "()"]) & ~unit.is_in(_ORDINALS)
    return (
        text.str.extract_groups(_PARTS)
        .struct.unnest()
        .select(
            negative=sign.is_in(["-", "()"]),
            digits=pl.when(is_number).then("digits"),
            currency=pl.coalesce("currency", "currency_after"),
            unit=unit,
        )
    )


def _valid(digits: pl.Series, mark: DecimalMark) -> pl.Series:
    """Which digit strings are well formed with this decimal mark. Indian grouping counts."""
    group = "[, '\u2019]" if mark == "." else "[. '\u2019]"
    whole = (
        rf"[0-9]*|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+|[1-9][0-9]?(?:,[0-9]{{2}})+,[0-9]{{3}}"
    )
    return digits.str.contains(rf"^(?:{whole})(?:[{mark}][0-9]*)?(?:[eE][-+]?[0-9]+)?$")


def decimal_evidence(cells: pl.Series) -> DecimalMark | None:
    """The decimal mark shown by the cells that can be read only one way, if there are any."""
    if cells.str.contains(r"^-?(?:[0-9]+\.[0-9]{1,2}|[0-9]+\.[0-9]{4,})$").sum() > len(cells) / 2:
        return "."  # the usual case, without the cost of the full patterns
    if not cells.str.contains("[.,$£]").any():
        return None
    parts = _parts(cells)
    point, comma = _valid(parts["digits"], "."), _valid(parts["digits"], ",")
    points, commas = (point & ~comma).sum(), (comma & ~point).sum()
    if points or commas:
        return "." if points >= commas else ","
    return "." if parts["currency"].is_in(["$", "£"]).any() else None


def is_ambiguous(cells: pl.Series) -> pl.Series:
    """Which cells, like 1.234 and 1,234, are a different number under each decimal mark."""
    pattern = r"^[^0-9.,]*[1-9][0-9]{0,2}[.,][0-9]{3}(?:[^0-9.,eE][^0-9]*[23]?|[eE]\pL+)?$"
    return cells.str.contains(pattern).fill_null(False)


def parse_numbers(cells: pl.Series, mark: DecimalMark) -> tuple[pl.Series, pl.Series]:
    """Return the cells' numbers, null where there is none, and which cells are stray text.

    Plain numbers take one cast; only the other cells meet the patterns. A unit or percent sign
    must be the same on every cell, and a currency the same wherever it is written.
    """
    plain = cells
    if mark == ",":
        plain = cells.str.replace(".", "_", literal=True).str.replace(",", ".", literal=True)
    values = plain.cast(pl.Float64, strict=False)
    stray = pl.repeat(False, len(cells), eager=True)
    if values.null_count() == cells.null_count():
        return values, stray
    values = plain.str.strip_chars().cast(pl.Float64, strict=False)
    rest = (values.is_null() & cells.is_not_null()).arg_true()
    rest = rest.filter(~is_missing(cells.gather(rest)))
    if rest.is_empty():
        return values, stray

    parts = _parts(cells.gather(rest))
    digits = parts["digits"]
    good = _valid(digits, mark).fill_null(False)
    if (currency := _commonest(parts["currency"].filter(good))) is not None:
        good &= parts["currency"].fill_null(currency) == currency
    bare = values.is_not_null() & (values != 0) & values.is_not_nan()
    unit = _commonest(parts["unit"].filter(good)) or ""
    if unit and (parts["unit"].filter(good) == unit).sum() > bare.sum():
        stray = bare.fill_null(False)
    else:
        unit = ""
    good &= parts["unit"] == unit
    size = digits.str.replace_all(rf"[^0-9eE+\-{mark}]", "").str.replace(",", ".", literal=True)
    parsed = size.cast(pl.Float64, strict=False) * (1 - 2 * parts["negative"].cast(pl.Float64))
    values = values.scatter(rest.filter(good), parsed.filter(good))
    stray = stray.scatter(rest.filter(~good), True)
    return values.set(stray, None), stray


def _commonest(cells: pl.Series) -> str | None:
    modes = cells.drop_nulls().mode().sort()
    return str(modes[0]) if len(modes) else None
