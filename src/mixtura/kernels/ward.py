"""Merging the clusters of k-means where that adds least to the inertia (Ward 1963)."""

import numpy as np

from mixtura.arrays import Array

from .distances import pair_distance
from .jit import kernel
from .vector import zeros


@kernel
def merge_cheapest(means: Array, masses: Array, count: int, homes: Array) -> float:
    """Merge `count` pairs of clusters in place, by Ward's cost, and give the inertia that it adds.

    `homes[j]` is j at first, and then the cluster that j has joined.
    """
    k, loss = len(means), 0.0
    costs, partners, stale = zeros(means, k), zeros(np.int64, k), zeros(np.bool_, k)
    for j in range(k):
        stale[j] = True
    while count:
        j = 0
        for other in range(k):
            j = other if costs[other] < costs[j] else j
        if stale[j]:  # its old cost is a lower bound, since merging never brings clusters closer
            costs[j], stale[j] = np.inf, False
            for other in range(k):
                if other != j and homes[other] == other:
                    share = masses[j] * (masses[other] / (masses[j] + masses[other] + 1e-300))
                    cost = share * pair_distance(means, j, means, other, False)
                    if cost < costs[j]:
                        costs[j], partners[j] = cost, other
            continue
        loss, count = loss + costs[j], count - 1
        keeper, gone = min(j, partners[j]), max(j, partners[j])
        masses[keeper] += masses[gone]
        share = masses[gone] / (masses[keeper] + 1e-300)
        for column in range(means.shape[1]):
            means[keeper, column] += share * (means[gone, column] - means[keeper, column])
        for other in range(k):
            stale[other] |= other == keeper or partners[other] == keeper or partners[other] == gone
            homes[other] = keeper if homes[other] == gone else homes[other]
        costs[gone] = np.inf
    return loss
