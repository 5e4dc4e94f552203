"""From a table to the model's matrices, the same way at the fit and ever after."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mixtura.tables.columns import SIZE_QUANTILES, Category, Measurement
from mixtura.tables.drift import UnitChangeError, drift, unit_change
from mixtura.tables.names import listed
from mixtura.tables.roles import ColumnRole, Role
from mixtura.tables.scales import observed
from mixtura.tables.table import Floats, Table

_BLOCK_CELLS = 1 << 17


class Prepared(NamedTuple):
    """A table as the model sees it, with one row for each of the table's.

    Attributes
    ----------
    X
        Standardised measurements: float64, C order, NaN where missing. May have no columns.
    codes
        Category codes: int32, C order, -1 where missing or unseen. May have no columns.
    warnings
        Sentences to show to the user.
    """

    X: Floats
    codes: NDArray[np.int32]
    warnings: tuple[str, ...]

    @property
    def has_values(self) -> NDArray[np.bool_]:
        """Which rows have at least one fitted column observed."""
        return np.asarray(~np.isnan(self.X).all(axis=1) | (self.codes >= 0).any(axis=1))


def cell_weights(table: Table, roles: Sequence[ColumnRole]) -> Floats | None:
    """The column whose role is the weights, with each cell checked; None if there is none."""
    name = next((role.name for role in roles if role.role is Role.WEIGHT), None)
    if name is None:
        return None
    weights = table.numbers(name)
    if len(bad := np.flatnonzero(~(weights >= 0))):
        raise ValueError(f"{table.where(name, bad[0])}. Every row needs a weight of 0 or more.")
    return weights


def row_weights(table: Table, roles: Sequence[ColumnRole]) -> Floats | None:
    """The `cell_weights` of a whole table, of which some must be positive."""
    weights = cell_weights(table, roles)
    if weights is not None and not weights.any():
        name = next(role.name for role in roles if role.role is Role.WEIGHT)
        raise ValueError(f"Every weight in column {name!r} is 0. Some must be positive.")
    return weights


@dataclass(frozen=True)
class Preparation:
    """The fitted columns, in the order of the columns of `Prepared.X` and `Prepared.codes`.

    >>> table = read_table("penguins.csv")  # doctest: +SKIP
    >>> preparation = Preparation.learn(table, assign_roles(table))  # doctest: +SKIP
    >>> X, codes, _ = preparation.transform(table)  # doctest: +SKIP
    >>> X, codes, warnings = preparation.apply(read_table("next_month.csv"))  # doctest: +SKIP
    """

    measurements: tuple[Measurement, ...]
    categories: tuple[Category, ...] = ()
    unscaled: frozenset[str] = frozenset()  # measurements that are fitted as they are
    cosine: bool = False  # whether each row is then scaled to unit length

    @classmethod
    def learn(
        cls,
        table: Table,
        roles: Sequence[ColumnRole],
        kept: NDArray[np.bool_] | None = None,
        cosine: bool = False,
    ) -> Self:
        """Learn each fitted column's levels, or its scale on the `kept` rows with their weights."""
        table = table.flat
        weights = row_weights(table, roles)
        if kept is not None:
            weights = kept.astype(np.float64) if weights is None else kept * weights

        def measure(role: ColumnRole) -> Measurement:
            log = role.role is Role.LOG_MEASUREMENT
            column = Measurement.learn(role.name, table.numbers(role.name), log, weights)
            return replace(column, centre=0.0, scale=1.0) if role.name in unscaled else column

        numeric = [role for role in roles if role.fitted and role.role is not Role.CATEGORY]
        unscaled = frozenset(it.name for it in numeric if cosine or it.role is Role.ELEMENT)
        named = [role.name for role in roles if role.role is Role.CATEGORY]
        categories = table.each(lambda name: Category.learn(name, table.labels(name)), named)
        return cls(tuple(table.each(measure, numeric)), tuple(categories), unscaled, cosine)

    @property
    def names(self) -> tuple[str, ...]:
        """The fitted columns: measurements, then categories."""
        return tuple(it.name for it in self.measurements) + tuple(it.name for it in self.categories)

    def transform(self, table: Table) -> Prepared:
        """Build the matrices, finding columns by name. Only unseen categories are reported."""
        found = self._match(table := table.flat)
        values = table.each(lambda it: table.numbers(found[it.name]), self.measurements)
        X = np.empty((len(table), len(values)))
        step = max(256, _BLOCK_CELLS // max(1, len(values)))

        def fill(start: int) -> None:  # a block at a time, so that the strided writes stay in cache
            rows = slice(start, start + step)
            for j, column in enumerate(self.measurements):
                X[rows, j] = column.standardise(values[j][rows])

        table.each(fill, range(0, len(table), step))
        if self.cosine:
            _to_unit_length(X)
        codes = np.empty((len(table), len(self.categories)), dtype=np.int32)
        warnings = []
        for j, category in enumerate(self.categories):
            labels = table.labels(found[category.name])
            codes[:, j] = category.encode(labels)
            if len(unseen := labels.filter(codes[:, j] < 0).drop_nulls()):
                warnings.append(
                    f"Column {category.name!r} has categories that were not fitted, in "
                    f"{len(unseen):,} row(s): {listed(unseen.unique().sort().to_list(), 5)}. "
                    "They count as missing."
                )
        return Prepared(X, codes, tuple(warnings))

    def apply(self, table: Table, *, force: bool = False) -> Prepared:
        """`transform` a new table, and check its columns against the fitted ones.

        Raises
        ------
        UnitChangeError
            If a column's unit must have changed. With `force` that is a warning, like drift.
        """
        prepared = self.transform(table)
        found = self._match(table := table.flat)
        changes, warnings = [], []
        for column in (it for it in self.measurements if it.name not in self.unscaled):
            cells = table.numbers(found[column.name])
            values = observed(cells)
            if not len(values):
                warnings.append(f"Column {column.name!r} has no values.")
            elif change := unit_change(column, values):
                changes.append(change)
            elif moved := drift(column, values):
                warnings.append(moved)
            if column.floor is not None and len(
                bad := np.flatnonzero((cells <= 0) & (cells < column.low))
            ):
                warnings.append(
                    f"{table.where(found[column.name], bad[0])}, but is fitted on a log scale. "
                    f"{len(bad):,} such value(s) count as lower than any that was fitted."
                )
        if changes and not force:
            raise UnitChangeError(
                " ".join(changes[:5]) + " Convert the values, or use force to go on regardless."
            )
        return prepared._replace(warnings=(*changes, *warnings, *prepared.warnings))

    def restore(self, X: ArrayLike) -> Floats:
        """Map points such as centres, with measurements on the last axis, to the file's units."""
        points = np.array(X, dtype=np.float64)
        if points.shape[-1:] != (len(self.measurements),):
            raise ValueError(f"Expected {len(self.measurements)} columns, not {points.shape}.")
        for j, column in enumerate(self.measurements):
            points[..., j] = column.restore(points[..., j])
        return points

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON. `from_dict` gives back the same bits."""
        return {
            "measurements": [
                {"name": it.name, "transform": it.transform, **asdict(it), "sizes": list(it.sizes)}
                for it in self.measurements
            ],
            "categories": [{"name": it.name, "levels": list(it.levels)} for it in self.categories],
            "unscaled": [name for name in self.names if name in self.unscaled],
            "metric": "cosine" if self.cosine else "euclidean",
        }

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """The inverse of `to_dict`. Anything else is a ValueError."""
        try:
            categories = [
                Category(str(it["name"]), tuple(map(str, it["levels"])))
                for it in data["categories"]
            ]
            measurements = tuple(map(_load_measurement, data["measurements"]))
            unscaled = frozenset(map(str, data.get("unscaled", ())))
            cosine = {"euclidean": False, "cosine": True}[data.get("metric", "euclidean")]
            return cls(measurements, tuple(categories), unscaled, cosine)
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(
                f"The saved preparation is damaged ({error!r}). Fit and save the model again."
            ) from None

    def _match(self, table: Table) -> dict[str, str]:
        found = {name: table.find(name) for name in self.names}
        if len(set(found.values())) < len(found):
            lacking = [name for name in found if name != found[name]]
            raise ValueError(
                f"There is no column of its own for {listed(lacking)} in {table.origin}."
            )
        return found


def _to_unit_length(X: Floats) -> None:
    """A row of zeros, or with a gap, has no direction, and so is left with no values."""
    with np.errstate(invalid="ignore"):
        X /= np.abs(X).max(axis=1, keepdims=True)  # so that no square overflows or vanishes
        X /= np.sqrt(np.einsum("ij,ij->i", X, X))[:, None]


def _load_measurement(saved: Mapping[str, Any]) -> Measurement:
    floor = float(saved["floor"]) if {"identity": False, "log": True}[saved["transform"]] else None
    centre, scale, low, high = (float(saved[key]) for key in ("centre", "scale", "low", "high"))
    sizes = tuple(map(float, saved["sizes"]))
    positive = (scale,) if floor is None else (scale, floor)
    is_finite = all(map(math.isfinite, (centre, low, high, *positive, *sizes)))
    if not is_finite or min(positive) <= 0 or len(sizes) != len(SIZE_QUANTILES):
        raise ValueError(f"impossible values for column {saved['name']}")
    return Measurement(str(saved["name"]), floor, centre, scale, low, high, sizes)
