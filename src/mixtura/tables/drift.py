"""Compare a new table's column with the one that was fitted."""

import numpy as np

from mixtura.tables.columns import Measurement, size_quantiles
from mixtura.tables.scales import sorted_sample
from mixtura.tables.table import Floats


class UnitChangeError(ValueError):
    """A column is so far from the fitted one that its unit must have changed."""


def unit_change(column: Measurement, values: Floats) -> str | None:
    """Say so if these complete values cannot be in the fitted unit.

    Every test rests on the median or on many rows, so a typo cannot trip it, and asks more of
    a small file, whose few rows may simply be unusual. Rows from one cluster pass.
    """
    sample = sorted_sample(values)
    # Of two middle values, take the one nearer the fitted centre.
    middle = sample[[(len(sample) - 1) // 2, len(sample) // 2]]
    median = float(middle[np.abs(column.standardise(middle)).argmin()])
    fitted = f"the model was fitted on values from {column.low:.4g} to {column.high:.4g}"
    if _beyond_range(column, median, len(sample)) or _rescaled(column, sample):
        if column.low >= 0 and (sample > 0).any() and median >= 0:  # like with like: no zeros
            median = median if sample.all() else size_quantiles(sample)[2]
            fitted += f", typically {column.sizes[2]:.4g}"
        return (
            f"Column {column.name!r} is typically {median:.4g} here, but {fitted}. "
            "Its unit seems to have changed."
        )
    if len(far := _far_part(column, sample)):
        return (
            f"Column {column.name!r} is around {np.median(far):.4g} in "
            f"{len(far) / len(sample):.0%} of the rows, but {fitted}. "
            "Its unit seems to have changed in those rows."
        )
    return None


def _far_part(column: Measurement, sample: Floats) -> Floats:
    """The values that are far too large or small, if they are too many for typos and no code."""
    reach, sizes = 3 * (column.high - column.low), np.abs(sample)
    beyond = (sample > column.high + reach) | (sample < column.low - reach)
    tiny = (sizes > 0) & (sizes < column.sizes[0] / 30)
    far: Floats = sample[beyond | tiny]
    scattered = len(far) - np.unique(far, return_counts=True)[1].max(initial=0)
    return far if scattered >= max(5, len(sample) / 8) else far[:0]


def _beyond_range(column: Measurement, median: float, n_rows: int) -> bool:
    """The median lies outside the fitted range, by standard deviations or by a factor."""
    if median == 0 and column.floor is not None:
        return False
    low, high, z = column.standardise([column.low, column.high, median])
    if max(low - z, z - high) > 0.25 + 6 / n_rows:
        return True
    typical = column.sizes[2]
    margin, factor = (1, 2) if n_rows >= 10 else (2, 8)
    too_small = 0 < median < min(column.low / margin, typical / factor)
    too_large = column.high > 0 and median > max(column.high * margin, typical * factor)
    return too_small or too_large


def _rescaled(column: Measurement, sample: Floats) -> bool:
    """The values changed by one large factor, though a wide fitted range may still hold them."""
    sizes, fitted = np.abs(sample[sample != 0]), np.array(column.sizes)
    if len(sizes) < 3 or not fitted.all():
        return False
    ratios = size_quantiles(sizes) / fitted
    factor = max(ratios[2], 1 / ratios[2])
    if len(sizes) >= 30 and factor >= 7 and ratios[1:].max() < 2 * ratios[1:].min():
        return True
    # Between two modes a quantile is unsteady, so one of the inner ones may disagree.
    common = np.median(ratios)
    agree = abs(np.log(ratios / common)) < np.log(1.6)
    if (
        len(sizes) >= 30
        and max(common, 1 / common) >= 7
        and agree[[0, -1]].all()
        and agree.sum() > 3
    ):
        return True
    outside = max((sizes < fitted[0]).mean(), (sizes > fitted[-1]).mean())
    return bool(factor >= 50 and outside >= (0.7 if len(sizes) >= 5 else 1))


def drift(column: Measurement, values: Floats) -> str | None:
    """Say so if these complete values have moved or spread by more than chance explains."""
    sample = sorted_sample(values)
    low, high = column.standardise([column.low, column.high])
    z = np.clip(column.standardise(sample), low - 1, high + 1)
    chance = 3 / np.sqrt(len(z))
    if abs(shift := z.mean()) > 0.4 + chance:
        return (
            f"Column {column.name!r} has drifted {'up' if shift > 0 else 'down'}: it is typically "
            f"{float(column.restore(shift)):.4g} here and was {float(column.restore(0)):.4g}."
        )
    if len(z) >= 30 and z.std() > 1.5 + chance:
        return f"Column {column.name!r} is {z.std():.1f} times as spread out as when it was fitted."
    return None
