"""How one fitted column maps between the file and the model."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from mixtura.tables.scales import from_log, is_ordinary, log_floor, sorted_sample, to_log
from mixtura.tables.table import Floats

#: The quantiles of the nonzero absolute values that a `Measurement` remembers.
SIZE_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)


def size_quantiles(values: Floats) -> Floats:
    """How large the nonzero ones of these complete values are; zeros if there are none."""
    sizes = np.abs(sorted_sample(values if values.all() else values[values != 0]))
    return np.quantile(sizes, SIZE_QUANTILES) if len(sizes) else np.zeros(len(SIZE_QUANTILES))


@dataclass(frozen=True)
class Measurement:
    """A numeric column. The model sees (transform(x) - centre) / scale.

    Attributes
    ----------
    floor
        None for the identity transform. Otherwise the transform is the natural logarithm,
        continued below `floor` along its tangent so that zero and negative values have a place.
    centre, scale
        Mean and standard deviation after the transform, gross errors left out.
    low, high, sizes
        In the file's units, the range without gross errors and the `SIZE_QUANTILES`. New tables
        are checked against them.
    """

    name: str
    floor: float | None
    centre: float
    scale: float
    low: float
    high: float
    sizes: tuple[float, ...]

    @classmethod
    def learn(cls, name: str, values: Floats, log: bool, weights: Floats | None) -> Self:
        """Learn from a column with NaN for gaps. Rows of zero weight do not count."""
        counts = ~np.isnan(values) if weights is None else ~np.isnan(values) & (weights > 0)
        if not counts.any():
            raise ValueError(f"Column {name!r} has no value in a row with a positive weight.")
        if not counts.all():
            values, weights = values[counts], None if weights is None else weights[counts]
        floor = log_floor(values) if log and values.max() > 0 else None
        scaled = values if floor is None else to_log(values, floor)
        if not (keep := is_ordinary(scaled)).all():
            values, scaled = values[keep], scaled[keep]
            weights = None if weights is None else weights[keep]
        size = max(-scaled.min(), scaled.max()) or 1.0  # so that no square overflows or vanishes
        deviations = scaled / size
        centre = np.average(deviations, weights=weights)
        deviations -= centre
        spread = np.sqrt(np.average(np.square(deviations, out=deviations), weights=weights))
        return cls(
            name,
            floor,
            centre=float(centre * size),
            scale=float(spread * size or size),
            low=float(values.min()),
            high=float(values.max()),
            sizes=tuple(size_quantiles(values).tolist()),
        )

    @property
    def transform(self) -> str:
        """Either "log" or "identity"."""
        return "identity" if self.floor is None else "log"

    def standardise(self, values: ArrayLike) -> Floats:
        """From the file's units to the model's."""
        x = np.asarray(values, dtype=np.float64)
        return ((x if self.floor is None else to_log(x, self.floor)) - self.centre) / self.scale

    def restore(self, values: ArrayLike) -> Floats:
        """From the model's units to the file's. A mean of logs becomes a geometric mean."""
        x = np.asarray(values, dtype=np.float64) * self.scale + self.centre
        return x if self.floor is None else from_log(x, self.floor)


@dataclass(frozen=True)
class Category:
    """A categorical column. A cell's code is its position in `levels`, in any letter case."""

    name: str
    levels: tuple[str, ...]

    @classmethod
    def learn(cls, name: str, labels: pl.Series) -> Self:
        """Levels in numerical or else alphabetical order, each in its commonest spelling."""
        return cls.from_counts(name, labels.drop_nulls().rename("label").value_counts())

    @classmethod
    def from_counts(cls, name: str, counts: pl.DataFrame) -> Self:
        """From each spelling's "label" and "count"."""
        levels = (
            counts.with_columns(key=_keys(counts["label"]))
            .sort("count", "label", descending=[True, False])
            .unique("key", keep="first")
            .sort(pl.col("key").cast(pl.Float64, strict=False), "key", nulls_last=True)
        )
        return cls(name, tuple(levels["label"]))

    @property
    def has_distinct_levels(self) -> bool:
        """Whether no two levels are spellings of one label."""
        return _keys(pl.Series(self.levels, dtype=pl.String)).n_unique() == len(self.levels)

    def encode(self, labels: pl.Series) -> NDArray[np.int32]:
        """The code of each label: -1 if it is missing or not among the levels."""
        known = _keys(pl.Series(self.levels, dtype=pl.String))
        seen = labels.drop_nulls().unique()
        codes = _keys(seen).replace_strict(known, range(len(known)), default=-1)
        return labels.replace_strict(seen, codes, default=-1, return_dtype=pl.Int32).to_numpy()


def _keys(labels: pl.Series) -> pl.Series:
    """The form in which labels are compared: no letter case, and one way to write a number."""
    text = labels.str.normalize("NFKC").str.to_lowercase()
    return text.str.replace(r"^(-?[0-9]+)[.,]([0-9]*[1-9])0*$", "${1}.${2}")
