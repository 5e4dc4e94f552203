"""The best k-means clustering of one column, by dynamic programming.

On sorted values, clusters are runs, and their costs have the Monge property. So the best partition
with a *price* on each cluster takes one sweep and no table of rows x clusters; the price that
yields k clusters gives the best partition into k (Aggarwal, Schieber and Tokuyama 1994).
"""

import numpy as np

from mixtura.arrays import Array

from .jit import inline, kernel
from .vector import zeros

# Line i of `sums` has the weight and the weighted sum of the values before place i.
MASS, SUM = range(2)


@inline
def _cost(best: Array, sums: Array, first: int, stop: int) -> float:
    """Of ending with the run from `first`, less the sum of squares, which all partitions share."""
    a, b = np.uintp(first), np.uintp(stop)
    cost: float = best[a] - (sums[b, SUM] - sums[a, SUM]) ** 2 / (sums[b, MASS] - sums[a, MASS])
    return cost


@inline
def _overtakes(best: Array, sums: Array, new: int, old: int, place: int) -> bool:
    return _cost(best, sums, new, place) < _cost(best, sums, old, place)


@kernel
def priced_cuts(sums: Array, price: float, cuts: Array) -> int:
    """Write the best partition's cuts, from the last place down to 0, and count its clusters."""
    n = len(sums)
    best, before = zeros(sums, n), zeros(np.int32, n)
    # A queue of the cuts that will be best at some place, each with the first such place.
    queue, head, tail, guess = zeros(np.int32, (n, 2)), 0, 0, 0
    for new in range(1, n):
        while head < tail and queue[head + 1, 1] <= new:
            head += 1
        before[new] = queue[head, 0]
        best[new] = _cost(best, sums, before[new], new) + price
        if new == n - 1 or not _overtakes(best, sums, new, queue[tail, 0], n - 1):
            continue
        low = new
        while tail >= head:
            low = max(queue[tail, 1], new + 1)
            if not _overtakes(best, sums, new, queue[tail, 0], low):
                break
            tail, low = tail - 1, new
        high, stride, probe = n - 1 if tail >= head else new + 1, 1, guess
        # Neighbouring cuts take over at neighbouring places, so gallop from the last one found.
        while high - low > 1:
            probe = probe if low < probe < high else (low + high) // 2
            if _overtakes(best, sums, new, queue[tail, 0], probe):
                high, probe = probe, probe - stride
            else:
                low, probe = probe, probe + stride
            stride = min(2 * stride, n)
        tail, guess = tail + 1, high
        queue[tail, 0], queue[tail, 1] = new, high
    count, cuts[0] = 0, n - 1
    while cuts[count]:
        cuts[count + 1] = before[cuts[count]]
        count += 1
    return count
