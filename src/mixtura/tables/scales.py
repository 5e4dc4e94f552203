"""The scale of a measurement. Nothing here depends on its unit, or much on any one value."""

import numpy as np
from numpy.typing import NDArray

from mixtura.tables.table import Floats, sample_rows

SAMPLE_ROWS = 20_000


def observed(values: Floats) -> Floats:
    """The values that are not missing."""
    missing = np.isnan(values)
    return values[~missing] if missing.any() else values


def sorted_sample(values: Floats) -> Floats:
    """A bounded sample of complete values, in rising order."""
    return np.sort(values[sample_rows(len(values), SAMPLE_ROWS)])


def _inner_range(ordered: Floats) -> tuple[float, float]:
    """The range without the outer 1% at each end, and without at least one value."""
    outer = max(1, len(ordered) // 100) if len(ordered) >= 5 else 0
    return float(ordered[outer]), float(ordered[-1 - outer])


def ordinary_range(values: Floats) -> tuple[float, float]:
    """Beyond this, complete values are gross errors: twice the inner range from that range."""
    low, high = _inner_range(sorted_sample(values))
    reach = 2 * (high - low) or np.inf
    return low - reach, high + reach


def is_ordinary(values: Floats) -> NDArray[np.bool_]:
    low, high = ordinary_range(values)
    return (values >= low) & (values <= high)


def _skewness(values: Floats) -> float:
    centred = values / np.abs(values).max()
    centred -= centred.mean()
    squares = centred * centred
    return float((squares * centred).mean() / squares.mean() ** 1.5)


def needs_log(values: Floats) -> bool:
    """Whether complete values are positive and heavily skewed, and their logarithms much less so.

    The last condition keeps a small distant group, which also skews a column, on its own scale.
    Any number of values may be zero, and one in a thousand (or one) may be negative.
    """
    ordered = sorted_sample(values)
    positive = ordered[ordered > 0]
    if len(positive) < 20 or (ordered < 0).sum() > max(1, len(ordered) / 1e3):
        return False
    top = len(positive) * 4 // 5
    if len(jumps := np.flatnonzero(positive[top + 1 :] / 1.8 > positive[top:-1])):
        positive = positive[: top + jumps[0] + 1]  # typos and codes are no tail
    low, high = _inner_range(positive)
    if high < 4 * low:  # over a narrow range the logarithm is nearly a straight line
        return False
    clipped = np.clip(positive, low, high)
    skewness = _skewness(clipped)
    return skewness > 1.35 and _skewness(np.log(clipped / low)) < 0.6 * skewness


def log_floor(values: Floats) -> float:
    """Where `to_log` leaves the logarithm: the least positive value, or near it if zeros abound."""
    positive = values[values > 0]
    if len(positive) >= 0.99 * len(values):
        return float(positive.min())
    return _inner_range(sorted_sample(positive))[0]


def to_log(values: Floats, floor: float) -> Floats:
    """log(x), continued below `floor` along its tangent so that every number keeps its order."""
    result: Floats = np.log(np.maximum(values, floor)) + np.minimum(values - floor, 0) / floor
    return result


def from_log(values: Floats, floor: float) -> Floats:
    """The inverse of `to_log`."""
    edge = np.log(floor)
    result: Floats = np.exp(np.maximum(values, edge)) + np.minimum(values - edge, 0) * floor
    return result
