"""Decide what each column is, and so whether and how it is fitted."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np
import polars as pl

from mixtura.tables.names import fold, listed
from mixtura.tables.scales import needs_log, observed, sorted_sample
from mixtura.tables.signs import date_sign, identifier_sign, is_code_name, name_sign
from mixtura.tables.table import Floats, Table

MAX_FITTED_COLUMNS = 5_000
MAX_CATEGORIES = 200
_FEW_NUMBERS = 11  # a rating from 0 to 10
_FEW_WORDS = 30
_RESULT = re.compile(r"(cluster|confidence|outlier_p)(_\d+)?")


class Role(StrEnum):
    """What a column is. The first four are fitted."""

    MEASUREMENT = "measurement"
    LOG_MEASUREMENT = "log measurement"
    CATEGORY = "category"
    ELEMENT = "element of a vector"
    WEIGHT = "weight"
    IDENTIFIER = "identifier"
    DATE = "date"
    CONSTANT = "constant"
    CODE = "code"
    TEXT = "text"
    EMPTY = "empty"
    EXCLUDED = "excluded"


@dataclass(frozen=True)
class ColumnRole:
    """A column's role, and the reason as a phrase to print."""

    name: str
    role: Role
    reason: str

    @property
    def fitted(self) -> bool:
        """Whether the model is fitted on this column."""
        return self.role in (Role.MEASUREMENT, Role.LOG_MEASUREMENT, Role.CATEGORY, Role.ELEMENT)


def assign_roles(
    table: Table,
    *,
    columns: Sequence[str] | None = None,
    exclude: Sequence[str] | None = None,
    weights: str | None = None,
    categorical: bool = True,
    overrides: Mapping[str, str] | None = None,
) -> tuple[ColumnRole, ...]:
    """Give every column a role, in the table's order. At least one is fitted.

    Parameters
    ----------
    columns
        Fit exactly these. Text, and numbers with few values, are fitted as categories.
    exclude
        Never fit these, nor check their cells.
    weights
        The column of row weights.
    categorical
        Whether the model can fit categories. If not, as in k-means, ratings and named codes are
        fitted as numbers, and naming a text column is an error.
    overrides
        Fit each of these too, as a "measurement", a "log" measurement or a "category".
    """
    if table.vectors:
        asked = columns, exclude, weights, categorical, overrides
        return _with_vectors(table, *asked)
    forced = {table.find(name): role for name, role in (overrides or {}).items()}
    chosen, excluded = _find_all(table, columns) | set(forced), _find_all(table, exclude)
    weight = None if weights is None else table.find(weights)
    if clash := [name for name in table.names if name in chosen and name in {*excluded, weight}]:
        raise ValueError(f"{listed(clash)} cannot be both fitted and excluded or used as weights.")
    _check_count(len(chosen))
    results = {name: match[1] for name in table.names if (match := _RESULT.fullmatch(fold(name)))}
    is_labelled = len(set(results.values())) > 1 and "cluster" in results.values()

    def decide(name: str) -> ColumnRole:
        if name == weight:
            return ColumnRole(name, Role.WEIGHT, "named as the weights")
        if name in excluded:
            return ColumnRole(name, Role.EXCLUDED, "excluded by name")
        if name in forced:
            return _as_told(table, name, forced[name], categorical)
        if name in chosen:
            return _as_fitted(table, name, categorical, "named")
        if columns is not None:
            return ColumnRole(name, Role.EXCLUDED, "not among the named columns")
        if is_labelled and name in results:
            return ColumnRole(name, Role.EXCLUDED, "the result of an earlier clustering")
        return ColumnRole(name, *_detect(table, name))

    roles = {role.name: role for role in table.each(decide, table.names)}
    for name, why in _also_fitted(table, list(roles.values()), categorical).items():
        roles[name] = _as_fitted(table, name, categorical, why)
    n_fitted = sum(role.fitted for role in roles.values())
    _check_count(n_fitted)
    if not n_fitted:
        found = "; ".join(f"{it.name!r}: {it.reason}" for it in list(roles.values())[:12])
        raise ValueError(
            f"No column of {table.origin} can be fitted ({found}). Name the columns to fit."
        )
    return tuple(roles.values())


def _with_vectors(
    table: Table,
    columns: Sequence[str] | None,
    exclude: Sequence[str] | None,
    weights: str | None,
    categorical: bool,
    overrides: Mapping[str, str] | None,
) -> tuple[ColumnRole, ...]:
    """The roles in `table.flat`. By default the vectors are fitted, and nothing beside them."""
    excluded, vectors = _find_all(table, exclude), table.vectors
    chosen = _find_all(table, columns) if columns is not None else vectors.keys() - excluded
    if clash := sorted(chosen & excluded):
        raise ValueError(f"{listed(clash)} cannot be both fitted and excluded.")
    fitted, named = chosen & vectors.keys(), sorted(chosen - vectors.keys())
    plain = replace(table, cells=table.cells.drop(pl.selectors.by_name(vectors)))
    if named or overrides or not fitted:
        options = {"weights": weights, "categorical": categorical, "overrides": overrides}
        given = named if chosen else None, sorted(excluded - vectors.keys())
        others = assign_roles(plain, columns=given[0], exclude=given[1], **options)  # type: ignore[arg-type]
    else:
        weight = None if weights is None else plain.find(weights)
        others = tuple(
            ColumnRole(name, Role.WEIGHT, "named as the weights")
            if name == weight
            else ColumnRole(name, Role.EXCLUDED, "not among the vectors")
            for name in plain.names
        )
    elements = [it for name in vectors if name in fitted for it in vectors[name]]
    _check_count(len(elements))
    return *(ColumnRole(name, Role.ELEMENT, "fitted as it is") for name in elements), *others


def _find_all(table: Table, names: Sequence[str] | None) -> set[str]:
    if names is None:
        return set()
    return {table.find(name) for name in ([names] if isinstance(names, str) else names)}


def _check_count(n_fitted: int) -> None:
    if n_fitted > MAX_FITTED_COLUMNS:
        raise ValueError(
            f"{n_fitted:,} columns would be fitted; the limit is {MAX_FITTED_COLUMNS:,}. "
            "Name fewer columns, or reduce them first, for example to principal components."
        )


def _detect(table: Table, name: str) -> tuple[Role, str]:
    if sign := name_sign(name):
        return Role.IDENTIFIER, sign
    if sign := date_sign(table, name):
        return Role.DATE, sign
    if not table.is_numeric(name):
        return _detect_text(table, name)
    values = observed(table.parse(name).values)
    if len(values) and (sign := identifier_sign(table, name, values)):
        return Role.IDENTIFIER, sign
    table.numbers(name)
    if not len(values):
        return Role.EMPTY, "no values"
    if values.min() == values.max():
        return Role.CONSTANT, "the same in every row"
    if 20 * len(values) < len(table):
        return Role.EMPTY, "missing in over 95% of rows"
    if count := _few_values(name, values):
        return Role.CODE, f"only {count} distinct values"
    return _measurement(values)


def _detect_text(table: Table, name: str) -> tuple[Role, str]:
    labels = table.labels(name).drop_nulls()
    count = labels.str.to_lowercase().n_unique()
    if count == 0:
        return Role.EMPTY, "no values"
    if count == 1:
        return Role.CONSTANT, "the same in every row"
    if count == len(labels):
        return Role.IDENTIFIER, "text that differs in every row"
    return Role.TEXT, f"text with {count:,} distinct values"


def _is_boolean(table: Table, name: str) -> bool:
    return table.cells[name].dtype == pl.Boolean


def _few_values(name: str, values: Floats) -> int:
    """The number of distinct values if they are few and repeat, as codes and ratings do, or 0."""
    distinct = np.unique(sorted_sample(values))
    limit, repeats = 3, 4
    if (distinct == distinct.round()).all():
        limit, repeats = (100, 2) if is_code_name(name) else (_FEW_NUMBERS, 4)
    if len(distinct) > limit:
        return 0
    count = len(np.unique(values))
    return count if count <= limit and count * repeats <= len(values) else 0


def _measurement(values: Floats) -> tuple[Role, str]:
    if needs_log(values):
        return Role.LOG_MEASUREMENT, "positive and heavily skewed"
    return Role.MEASUREMENT, "numbers"


def _as_fitted(table: Table, name: str, categorical: bool, why: str) -> ColumnRole:
    """The role of a column that is to be fitted whatever it looks like."""
    if not (table.is_numeric(name) or (not categorical and _is_boolean(table, name))):
        return _as_category(table, name, categorical, why)
    values = observed(table.numbers(name))
    if not len(values) or values.min() == values.max():
        return ColumnRole(name, Role.CONSTANT, f"{why}, but its values do not vary")
    if categorical and (count := _few_values(name, values)):
        return ColumnRole(name, Role.CATEGORY, f"{why}; {count} distinct values")
    role, reason = _measurement(values)
    return ColumnRole(name, role, f"{why}; {reason}")


def _as_category(table: Table, name: str, categorical: bool, why: str) -> ColumnRole:
    count = table.labels(name).drop_nulls().str.to_lowercase().n_unique()
    if count < 2:
        return ColumnRole(name, Role.CONSTANT, f"{why}, but its values do not vary")
    if not categorical:
        raise ValueError(
            f"Column {name!r} holds text or categories, and this model fits only numbers. "
            "Use a mixture, or leave the column out."
        )
    check_category_count(name, count)
    return ColumnRole(name, Role.CATEGORY, f"{why}; {count} distinct values")


def check_category_count(name: str, count: int) -> None:
    if count > MAX_CATEGORIES:
        raise ValueError(
            f"Column {name!r} has {count:,} categories; the limit is {MAX_CATEGORIES}. "
            "Merge the rare ones, or leave the column out."
        )


def _as_told(table: Table, name: str, wanted: str, categorical: bool) -> ColumnRole:
    roles = {
        "measurement": Role.MEASUREMENT,
        "log": Role.LOG_MEASUREMENT,
        "category": Role.CATEGORY,
    }
    if wanted not in roles:
        raise ValueError(f"The role of {name!r} is {wanted!r}. Choose from {', '.join(roles)}.")
    if wanted == "category":
        return _as_category(table, name, categorical, "as told")
    values = observed(table.numbers(name))
    if not len(values) or values.min() == values.max():
        return ColumnRole(name, Role.CONSTANT, "its values do not vary")
    if wanted == "log" and values.max() <= 0:
        raise ValueError(f"Column {name!r} has no positive value, so it has no log scale.")
    return ColumnRole(name, roles[wanted], "as told")


def _also_fitted(table: Table, roles: list[ColumnRole], categorical: bool) -> dict[str, str]:
    """Codes and text that are the substance of the table, each with the reason."""
    codes = [role.name for role in roles if role.role is Role.CODE]
    n_measurements = sum(role.fitted for role in roles)
    if not n_measurements:
        words = [
            role.name
            for role in roles
            if (categorical or _is_boolean(table, role.name))
            and role.role is Role.TEXT
            and table.labels(role.name).drop_nulls().n_unique() <= min(_FEW_WORDS, len(table) / 2)
        ]
        return dict.fromkeys(codes + words, "the table has no measurements")
    # A questionnaire: more answers on one scale than measurements, such as age, beside them.
    answers = {name: observed(table.numbers(name)) for name in codes if not is_code_name(name)}
    tops = {
        name: it.max() for name, it in answers.items() if it.min() >= -5 and 3 <= it.max() <= 10
    }
    for top, count in Counter(tops.values()).most_common(1):
        if count >= 3 and count > n_measurements:
            ratings = [name for name in tops if top - 2 <= tops[name] <= top + 1]
            return dict.fromkeys(ratings, "ratings make up most of the table")
    return {}
