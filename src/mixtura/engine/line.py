"""k-means on one column, solved exactly. `kernels.line` has the method."""

import numpy as np

from mixtura.arrays import Array, Block
from mixtura.kernels.line import MASS, SUM, priced_cuts


def best_centres(block: Block, k: int) -> Array | None:
    """(k, 1), or None if fewer values are distinct."""
    values, weights = _distinct(block)
    if len(values) < k:
        return None
    gaps = np.diff(values)
    # Cutting at the widest gaps separates whatever is far apart.
    widest = np.sort(np.argpartition(gaps, len(gaps) - k + 1)[len(gaps) - k + 1 :]) + 1
    achievable = _runs(values, weights, np.append(0, widest))[1]
    # No cluster can afford to span a gap of this width, so a wider one may as well be narrowed to
    # it. Then the running sums keep their digits, however far apart the groups are.
    limits = 2 * np.sqrt(achievable * (1 / weights[1:] + 1 / weights[:-1])) + 1e-300
    places = np.concatenate([[0], np.cumsum(np.minimum(gaps, limits))])
    places -= np.einsum("i,i", places, weights) / weights.sum()
    sums = np.zeros((len(values) + 1, 2))
    np.cumsum(weights, out=sums[1:, MASS])
    np.cumsum(weights * places, out=sums[1:, SUM])
    return _runs(values, weights, _cuts(sums, k)[0][:-1])[0][:, None]


def _runs(values: Array, weights: Array, starts: Array) -> tuple[Array, float]:
    """The means of the runs, and the inertia."""
    lengths = np.diff(starts, append=len(values))
    above = values - np.repeat(values[starts], lengths)
    offsets = np.add.reduceat(weights * above, starts) / np.add.reduceat(weights, starts)
    errors = np.square(above - np.repeat(offsets, lengths))
    return values[starts] + offsets, float(np.einsum("i,i", weights, errors))


def _distinct(block: Block) -> tuple[Array, Array]:
    """The sorted values that count, and their weights."""
    values = block.X[:, 0].astype(np.float64)
    if not len(block.weights):
        values, counts = np.unique(values[values == values], return_counts=True)
        return values, counts.astype(np.float64)
    # A weight that the running sum cannot see would make an empty run.
    counted = (values == values) & (block.weights > 1e-14 * block.weights.sum())
    values, inverse = np.unique(values[counted], return_inverse=True)
    return values, np.bincount(inverse, block.weights[counted])


def _cuts(sums: Array, k: int) -> tuple[Array, float | None]:
    """The places, first and last included, that cut out the best k runs; and a price for them."""
    n, scratch = len(sums), np.empty(len(sums), np.int32)
    few: Array = np.array([0, n - 1])
    many: Array = np.arange(n)
    # The price that suits every 32nd place nearly always suits them all.
    price = _cuts(sums[np.append(many[:-1:32], n - 1)], k)[1] if n > 256 * k else None
    while len(few) <= k < len(many) - 1:
        tie = price is None
        if price is None:  # at which the best partitions so far would cost the same
            price = (_explained(sums, many) - _explained(sums, few)) / (len(many) - len(few))
        found = scratch[: priced_cuts(sums, price, scratch) + 1][::-1].copy()
        if len(found) == k + 1:
            return found, price
        if len(few) < len(found) < len(many):
            few, many = (found, many) if len(found) <= k else (few, found)
        elif tie:
            return _spliced(few, many, k), price
        price = None
    return few if len(few) == k + 1 else many, None


def _explained(sums: Array, cuts: Array) -> float:
    runs = np.diff(sums[cuts], axis=0)
    return float((runs[:, SUM] ** 2 / runs[:, MASS]).sum())


def _spliced(few: Array, many: Array, k: int) -> Array:
    """Two partitions that are best at one price cross, and joined there they stay best."""
    extra = k + 1 - len(few)
    i = int(np.argmax(many[extra + 1 : k + 1] <= few[1:]))
    return np.concatenate([many[: extra + i + 1], few[i + 1 :]])
