"""The best assignment of rows to centres when each cluster's size has limits.

It is a minimum-cost flow, solved by successive shortest paths (Ahuja, Magnanti and Orlin 1993,
chapter 9) on a graph of only k + 1 nodes. Each cluster has a *price*, and every row is always
where its cost plus that price is least. The edge from one cluster to another is the cheapest move
of a row between them. Each cluster also has a *quota* within the limits, and a last node, the
*hub*, hands quota from one to another. Paths carry single rows from clusters above their quota to
those below, and raise the prices behind them.
"""

from typing import NamedTuple

import numpy as np

from mixtura.arrays import Array

from .distances import pair_distance
from .jit import inline, kernel
from .vector import zeros


class Problem(NamedTuple):
    X: Array
    weights: Array
    means: Array
    gaps: bool


class Offers(NamedTuple):
    """The few cheapest moves from cluster a to cluster b, dearest first."""

    costs: Array  # (k, k, depth)
    rows: Array  # (k, k, depth)
    counts: Array  # (k, k)
    bounds: Array  # (k, k) no move that costs less is missing; -inf until a's rows are listed


@inline
def _weight(problem: Problem, row: int) -> float:
    weight: float = problem.weights[row] if len(problem.weights) else 1.0
    return weight


@inline
def _distance(problem: Problem, row: int, j: int) -> float:
    return pair_distance(problem.X, row, problem.means, j, problem.gaps)


@inline
def _offer(problem: Problem, offers: Offers, row: int, a: int) -> None:
    """List the moves of a row that is in cluster a."""
    costs, rows, counts, bounds = offers
    weight, own = _weight(problem, row), _distance(problem, row, a)
    for b in range(len(counts)):
        cost = weight * (_distance(problem, row, b) - own)
        if b == a or not cost < bounds[a, b]:
            continue
        place = counts[a, b]
        if place < costs.shape[2]:
            counts[a, b] += 1
            while place and costs[a, b, place - 1] < cost:
                costs[a, b, place], rows[a, b, place] = (
                    costs[a, b, place - 1],
                    rows[a, b, place - 1],
                )
                place -= 1
        elif cost < costs[a, b, 0]:
            place, bounds[a, b] = 0, costs[a, b, 0]
            while place + 1 < costs.shape[2] and costs[a, b, place + 1] > cost:
                costs[a, b, place], rows[a, b, place] = (
                    costs[a, b, place + 1],
                    rows[a, b, place + 1],
                )
                place += 1
        else:
            bounds[a, b] = cost
            continue
        costs[a, b, place], rows[a, b, place] = cost, row


@inline
def _refresh(problem: Problem, offers: Offers, labels: Array, a: int) -> None:
    """Drop the best offers of rows that have left a, and list its rows again if any runs out."""
    _, rows, counts, bounds = offers
    exhausted = False
    for b in range(len(counts)):
        while counts[a, b] and labels[rows[a, b, counts[a, b] - 1]] != a:
            counts[a, b] -= 1
        exhausted |= counts[a, b] == 0 and bounds[a, b] < np.inf
    if exhausted:
        for b in range(len(counts)):
            counts[a, b], bounds[a, b] = 0, np.inf
        for row in range(len(labels)):
            if labels[row] == a and _weight(problem, row) > 0:
                _offer(problem, offers, row, a)


@kernel
def cheapest_clusters(problem: Problem, prices: Array, labels: Array) -> None:
    """Fill `labels` by cost plus price. A row of no weight pays no price."""
    for row in range(len(labels)):
        weight, least, best = _weight(problem, row), np.inf, 0
        for j in range(len(problem.means)):
            distance = _distance(problem, row, j)
            cost = weight * distance + prices[j] if weight > 0 else distance
            if cost < least:
                least, best = cost, j
        labels[row] = best


@kernel
def balance(
    problem: Problem,
    limits: tuple[int, int],
    offers: Offers,
    prices: Array,
    quotas: Array,
    excess: Array,
    labels: Array,
    paths: int,
) -> None:
    """Move rows along so many `paths`, or until no node has an `excess`.

    That and `prices` have the hub's entry last. A cluster that is dearer than the hub must have
    the largest quota, and a cheaper one the least.
    """
    hub, (least, most) = len(quotas), limits
    distances, parents = zeros(prices, hub + 1), zeros(np.int64, hub + 1)
    settled = zeros(np.bool_, hub + 1)
    for _ in range(paths):
        first = 0
        for node in range(hub + 1):
            distances[node], parents[node], settled[node] = np.inf, -1, False
            first = node if excess[node] > excess[first] else first
        if excess[first] <= 0:
            return
        a, distances[first] = first, 0.0
        while excess[a] >= 0:  # Dijkstra's search, up to the first node that is short
            settled[a], nearest = True, -1
            if a < hub:
                _refresh(problem, offers, labels, a)
            for b in range(hub + 1):
                if settled[b]:
                    continue
                if a == hub:
                    cost = 0.0 if quotas[b] > least else np.inf
                elif b == hub:
                    cost = 0.0 if quotas[a] < most else np.inf
                else:
                    count = offers.counts[a, b]
                    cost = offers.costs[a, b, count - 1] if count else np.inf
                distance = distances[a] + max(cost + (prices[b] - prices[a]), 0.0)
                if distance < distances[b]:
                    distances[b], parents[b] = distance, a
                nearest = b if nearest < 0 or distances[b] < distances[nearest] else nearest
            a = nearest
        for node in range(hub + 1):
            prices[node] += distances[a] - distances[node] if settled[node] else 0.0
        excess[first] -= 1
        excess[a] += 1
        while a != first:  # from the end, so that no arrival displaces an offer still to be taken
            a, b = parents[a], a
            if a == hub:
                quotas[b] -= 1
            elif b == hub:
                quotas[a] += 1
            else:
                row = offers.rows[a, b, offers.counts[a, b] - 1]
                labels[row] = b
                _offer(problem, offers, row, b)
