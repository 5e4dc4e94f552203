"""A `Preparation` for a large table: a sample's, made exact by a pass over all the rows."""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from mixtura.arrays import Array
from mixtura.tables.columns import Category, Measurement
from mixtura.tables.large import LargeTable
from mixtura.tables.preparation import Preparation, cell_weights
from mixtura.tables.roles import ColumnRole, check_category_count
from mixtura.tables.scales import ordinary_range
from mixtura.tables.table import Table


@dataclass
class Totals:
    """Of the ordinary values in some rows. Those of the sample are near 0 in these sums."""

    sums: Array  # (measurements, 3) of the weights, times 1, z and z²
    lows: Array
    highs: Array
    counts: list[pl.DataFrame]  # of each category's labels

    def __iadd__(self, other: Self) -> Self:
        self.sums += other.sums
        self.lows = np.minimum(self.lows, other.lows)
        self.highs = np.maximum(self.highs, other.highs)
        self.counts = [
            pl.concat(pair).group_by("label").sum()
            for pair in zip(self.counts, other.counts, strict=True)
        ]
        return self


class Draft(NamedTuple):
    """A sample's preparation, and the standardised range of each column's ordinary values."""

    preparation: Preparation
    ranges: Sequence[tuple[float, float]]

    @classmethod
    def of(
        cls, table: LargeTable, sample: Table, roles: Sequence[ColumnRole], rough: Preparation
    ) -> Self:
        weights, sample = cell_weights(sample, roles), sample.flat
        columns, counted = list(rough.measurements), slice(None) if weights is None else weights > 0
        values = {it.name: sample.numbers(it.name)[counted] for it in columns}
        values = {name: it[~np.isnan(it)] for name, it in values.items()}
        # Where nearly every value is positive, the least of them is the floor of the logarithm.
        logs = [it.name for it in columns if it.floor == _least_positive(values[it.name])]
        if logs:
            least = functools.partial(_least_positives, logs, roles)
            parts = table.map(least, table.holding([*logs, *weight_names(roles)]))
            floors = dict(zip(logs, np.min(list(parts), axis=0).tolist(), strict=True))
            columns = [replace(it, floor=floors.get(it.name, it.floor)) for it in columns]
        ranges = [ordinary_range(it.standardise(values[it.name])) for it in columns]
        return cls(replace(rough, measurements=tuple(columns)), ranges)

    def totals(self, part: Table, weights: Array) -> tuple[Totals, Array, Array]:
        """Also a part's standardised measurements, and which of its rows have any value."""
        part, (columns, categories) = part.flat, self._columns()
        Z, sums = np.empty((len(columns), len(part))), np.empty((len(columns), 3))
        lows, highs, counted = np.empty(len(Z)), np.empty(len(Z)), weights > 0
        for j, (column, (low, high)) in enumerate(zip(columns, self.ranges, strict=True)):
            values, own = part.numbers(column.name), weights
            Z[j] = z = column.standardise(values)
            if not (keep := (low <= z) & (z <= high) & counted).all():
                values, z, own = values[keep], z[keep], weights[keep]
            sums[j] = own.sum(), np.einsum("i,i", own, z), np.einsum("i,i,i", own, z, z)
            lows[j], highs[j] = values.min(initial=np.inf), values.max(initial=-np.inf)
        present, counts = np.asarray(~np.isnan(Z).all(axis=0)), []
        for category in categories:
            labels = part.labels(category.name)
            present |= labels.is_not_null().to_numpy()
            counts.append(labels.drop_nulls().rename("label").value_counts())
        return Totals(sums, lows, highs, counts), Z.T, present

    def exact(self, totals: Totals) -> Preparation:
        columns = self.preparation.measurements

        def measurement(j: int, column: Measurement) -> Measurement:
            column = replace(column, low=float(totals.lows[j]), high=float(totals.highs[j]))
            if column.name in self.preparation.unscaled:
                return column
            mean, square = (totals.sums[j, 1:] / totals.sums[j, 0]).tolist()
            spread = max(square - mean**2, 0) ** 0.5 or 1.0
            centre, scale = column.centre + mean * column.scale, spread * column.scale
            return replace(column, centre=centre, scale=scale)

        measurements = tuple(measurement(*it) for it in enumerate(columns))
        return replace(
            self.preparation, measurements=measurements, categories=self._levelled(totals)
        )

    def check_levels(self, totals: Totals) -> None:
        """Refuse too many categories as soon as some of the rows show them."""
        for category in self._levelled(totals):
            try:
                check_category_count(category.name, len(category.levels))
            except ValueError as error:
                raise ValueError(f"In the rows read so far: {error}") from None

    def _levelled(self, totals: Totals) -> tuple[Category, ...]:
        pairs = zip(self.preparation.categories, totals.counts, strict=True)
        return tuple(Category.from_counts(it.name, counts) for it, counts in pairs)

    def _columns(self) -> tuple[Sequence[Measurement], Sequence[Category]]:
        return self.preparation.measurements, self.preparation.categories


def weight_names(roles: Iterable[ColumnRole]) -> list[str]:
    return [role.name for role in roles if role.role == "weight"]


def _least_positive(values: Array) -> float:
    return float(values.min(initial=np.inf, where=values > 0))


def _least_positives(
    names: Sequence[str], roles: Sequence[ColumnRole], part: Table, _start: int
) -> list[float]:
    weights = cell_weights(part, roles)
    counted = slice(None) if weights is None else weights > 0
    return [_least_positive(part.flat.numbers(name)[counted]) for name in names]
