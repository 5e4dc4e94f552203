"""What each cluster is like, from a sample of its rows and its exact size."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from mixtura.arrays import Array

#: A column sets a cluster apart from this many standard deviations of all the rows.
NOTABLE = 0.35

_MOST_TRAITS, _TYPICAL_ROWS = 5, 3
_UNIT = re.compile(r"\s*[(\[][^()\[\]]*[)\]]$|_(mm|cm|m|km|mg|g|kg|s|ms|usd|eur|pct)$")
_LENGTH = re.compile(r"(.+) length", re.IGNORECASE)


class Measured(NamedTuple):
    """A fitted measurement in the sample: on the model's scale, NaN where missing."""

    name: str
    values: Array
    unit: Callable[[Array], Array]  # to the file's units


class Sample(NamedTuple):
    """Rows of every cluster. A cluster's rows stand for all of it, however few they are."""

    labels: Array
    weights: Array
    row_numbers: Array
    outlier_p: Array
    measurements: Sequence[Measured]
    categories: Mapping[str, pl.Series]  # fitted
    others: Mapping[str, pl.Series]  # not fitted


@dataclass(frozen=True)
class Summary:
    """A measurement in one cluster, in the file's units. All NaN if it is never observed there."""

    centre: float  # the mean; on a log scale, the geometric mean
    spread: float  # the standard deviation
    low: float  # the lower quartile
    high: float  # the upper quartile
    effect: float  # from the mean of all rows, in their standard deviations


@dataclass(frozen=True)
class Trait:
    """A fitted column that sets a cluster apart."""

    column: str
    phrase: str  # such as "high body mass"
    strength: float  # in standard deviations of all the rows


@dataclass(frozen=True)
class Profile:
    """One cluster, described in the file's own terms."""

    cluster: int
    name: str
    size: int  # rows
    share: float  # of the clustered rows, or of their weight
    measurements: dict[str, Summary]
    categories: dict[str, dict[str, float]]  # each fitted category's shares, the largest first
    others: dict[str, dict[str, float]]  # the same for the columns that were not fitted
    traits: tuple[Trait, ...]  # the strongest first
    typical_rows: tuple[int, ...]  # numbered as a spreadsheet shows the file


def profiles(sample: Sample, sizes: Array, masses: Array) -> tuple[Profile, ...]:
    """`masses` are the clusters' total weights."""
    k = len(sizes)
    sampled = np.bincount(sample.labels, sample.weights, k)
    weights = sample.weights * (masses / np.maximum(sampled, 1e-300))[sample.labels]
    members = [np.flatnonzero(sample.labels == j) for j in range(k)]
    summaries = {it.name: _summaries(it, weights, members) for it in sample.measurements}
    categories, others = (
        {name: _shares(cells, sample.labels, weights, k) for name, cells in columns.items()}
        for columns in (sample.categories, sample.others)
    )

    def profile(j: int) -> Profile:
        measurements = {name: each[j] for name, each in summaries.items()}
        traits = [_measured_trait(name, it.effect) for name, it in measurements.items()]
        traits += [_category_trait(name, each[j], each[k]) for name, each in categories.items()]
        notable = sorted(
            (it for it in traits if it.strength >= NOTABLE), key=lambda it: -it.strength
        )
        typical = members[j][np.argsort(-sample.outlier_p[members[j]], kind="stable")]
        return Profile(
            cluster=j,
            name="",
            size=int(sizes[j]),
            share=float(masses[j] / masses.sum()),
            measurements=measurements,
            categories={name: each[j] for name, each in categories.items()},
            others={name: each[j] for name, each in others.items()},
            traits=tuple(notable[:_MOST_TRAITS]),
            typical_rows=tuple(sample.row_numbers[typical[:_TYPICAL_ROWS]].tolist()),
        )

    found = [profile(j) for j in range(k)]
    return tuple(replace(it, name=name) for it, name in zip(found, _names(found), strict=True))


def _moments(values: Array, weights: Array) -> tuple[float, float]:
    mean = np.average(values, weights=weights)
    return float(mean), float(np.sqrt(np.average((values - mean) ** 2, weights=weights)))


def _summaries(column: Measured, weights: Array, members: Sequence[Array]) -> list[Summary]:
    seen, found = ~np.isnan(column.values), []
    middle, scale = _moments(column.values[seen], weights[seen]) if seen.any() else (0.0, 1.0)
    # Standardising and restoring leave a zero a few roundings away from 0.
    noise = 1e-13 * abs(float(column.unit(np.array(0.0))))

    def unit(values: Array) -> Array:
        restored = column.unit(values)
        return np.where(abs(restored) < noise, 0.0, restored)

    for rows in members:
        values, own = column.values[rows[seen[rows]]], weights[rows[seen[rows]]]
        if not len(values):
            found.append(Summary(*[np.nan] * 5))
            continue
        mean, in_units = _moments(values, own)[0], unit(values)
        uneven = own if np.ptp(own) else None
        low, high = np.quantile(in_units, [0.25, 0.75], weights=uneven, method="inverted_cdf")
        size = float(abs(in_units).max()) or 1.0  # so that no square overflows
        centre, spread = (
            float(unit(np.array(mean))),
            _moments(in_units / size, own)[1] * size,
        )
        found.append(
            Summary(centre, spread, float(low), float(high), (mean - middle) / (scale or 1))
        )
    return found


def _shares(cells: pl.Series, labels: Array, weights: Array, k: int) -> list[dict[str, float]]:
    """How each cluster, and last all the rows, divide among a column's values."""
    levels = cells.drop_nulls().unique().sort()
    codes = cells.rank("dense").fill_null(0).to_numpy().astype(np.intp)
    width = len(levels) + 1
    masses = np.bincount(labels * width + codes, weights, k * width).reshape(k, width)[:, 1:]
    return [
        {
            levels[int(i)]: float(line[i] / line.sum())
            for i in np.argsort(-line, stable=True)
            if line[i]
        }
        for line in (*masses, masses.sum(axis=0))
    ]


def _plain(name: str) -> str:
    """A column's name as words, without its unit."""
    return _UNIT.sub("", name).replace("_", " ").strip() or name


def _measured_trait(name: str, effect: float) -> Trait:
    words, low, high = _plain(name), "low", "high"
    if match := _LENGTH.fullmatch(words):
        words, low, high = match[1], "short", "long"
    return Trait(name, f"{high if effect > 0 else low} {words}", abs(effect))


def _category_trait(name: str, own: Mapping[str, float], overall: Mapping[str, float]) -> Trait:
    def excess(level: str) -> float:
        share = overall[level]
        return float((own[level] - share) / max(share * (1 - share), 0.05) ** 0.5)

    level = max(own, key=excess, default="")
    return Trait(name, f"{_plain(name)} {level}", excess(level) if own else 0.0)


def _names(found: Sequence[Profile]) -> list[str]:
    """The two strongest traits, and a third that parts clusters that would share those."""
    if len(found) == 1:
        return ["all rows"]
    phrases, names = [[trait.phrase for trait in it.traits] for it in found], []
    for own in phrases:
        twins = [it for it in phrases if it is not own and set(it[:2]) == set(own[:2])]
        apart = [phrase for phrase in own[2:] if not any(phrase in it for it in twins)]
        names.append(", ".join(own[:2] + apart[: bool(twins)]) or "near average")
    parts = [set(name.split(", ")) for name in names]
    return [f"{it} ({j})" if parts.count(parts[j]) > 1 else it for j, it in enumerate(names)]
