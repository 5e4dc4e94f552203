"""k-means with limits on the clusters' sizes (Bradley, Bennett and Demiriz 2000).

Only the E-step differs: it is the exact best assignment within the limits. That looks at all the
rows together, so they come as one block.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mixtura.arrays import Array, Block, Cost
from mixtura.kernels.tally import tally_moves
from mixtura.kernels.transport import Offers, Problem, balance, cheapest_clusters

from .base import Reach, State
from .kmeans import Centres, KMeansModel
from .spherical import SphericalModel

#: The moves that may be listed at once, and the k at which that leaves 2 for each pair of clusters.
MOST_OFFERS, MOST_CLUSTERS = 2**23, 2048


class Market(NamedTuple):
    """See `kernels.transport`."""

    prices: Array  # (k + 1,)
    quotas: Array  # (k,) -1 until the first assignment

    @classmethod
    def new(cls, k: int) -> "Market":
        return cls(np.zeros(k + 1), np.full(k, -1))

    def copy(self) -> "Market":
        return Market(self.prices - self.prices[-1], self.quotas.copy())


class Priced(NamedTuple):
    parameters: Centres
    centres: Array
    plain: Any  # as k-means without limits prepares them
    opening: Market  # as the last E-step left it, so that few rows need to move
    closing: Market  # as this one leaves it


@dataclass(frozen=True, kw_only=True)
class LimitedModel(KMeansModel):
    limits: tuple[int, int]  # on the rows of positive weight in each cluster
    n_rows: int

    def cost(self, k: int) -> Cost:
        return Cost(0, least_rows=self.n_rows)

    def row_state(self, n: int, k: int) -> tuple[Array, ...]:
        return (np.empty(n, np.int32),)

    def prepare(self, parameters: Centres, last: State | None = None) -> Any:
        k, plain = len(parameters.means), super().prepare(parameters)
        opening = last.prepared.closing if last else Market.new(k)
        return Priced(parameters, plain.centres, plain, opening, opening.copy())

    def summarize(self, prepared: Any, block: Block, *row_state: Array) -> Any:
        k, problem = len(prepared.centres), self._problem(prepared, block)
        (labels,) = row_state or self.row_state(len(block.X), k)
        _assign(problem, self.limits, prepared.closing, labels)
        tally = np.zeros(self.tally_shape(k))
        tally_moves(block.X, block.weights, labels[:0], labels, problem.means, tally)
        return tally

    def update(self, prepared: Any, statistics: Any) -> State:
        return super().update(prepared.plain, statistics)._replace(prepared=prepared)

    def repair(self, state: State, reach: Reach, attempt: int) -> Centres | None:
        return super().repair(state._replace(prepared=state.prepared.plain), reach, attempt)

    def label(self, prepared: Any, block: Block, labels: Array) -> None:
        """A sample of the rows goes by the prices, which differs only for rows on a border."""
        if len(labels) == self.n_rows:
            _assign(self._problem(prepared, block), self.limits, prepared.opening.copy(), labels)
        else:
            cheapest_clusters(self._problem(prepared, block), prepared.closing.prices, labels)

    def is_accurate(self, state: State) -> bool:
        return True

    def _problem(self, prepared: Priced, block: Block) -> Problem:
        return Problem(block.X, block.weights, prepared.parameters.means, self.has_gaps)


def _assign(problem: Problem, limits: tuple[int, int], market: Market, labels: Array) -> None:
    (prices, quotas), k = market, len(problem.means)
    sizes = _sizes(problem, prices, labels)
    n = int(sizes.sum())
    if quotas[0] < 0:
        quotas[:] = sizes.clip(*limits)
    # A path moves one row. Where many must move, a sample's prices take most of them there at once.
    if n > 400 * k and abs(sizes - quotas).sum() > 6 * math.sqrt(n * k):
        prices[:] = _sample_prices(problem, limits, n)
        sizes = _sizes(problem, prices, labels)
        quotas[:] = np.select([prices[:k] > 0, prices[:k] < 0], limits[::-1], sizes.clip(*limits))
    excess = np.append(sizes - quotas, quotas.sum() - n)
    # Deeper lists run out less often, and cost more to keep in order.
    shape = k, k, min(2 + math.isqrt(n // k), MOST_OFFERS // k**2)
    lists = np.empty(shape), np.empty(shape, np.int32), np.zeros((k, k), np.int32)
    offers = Offers(*lists, np.full((k, k), -np.inf))
    while excess.any():  # in short calls, so that Ctrl-C is heard
        balance(
            problem, limits, offers, prices, quotas, excess, labels, 1 + 2**22 // (k * (k + 200))
        )


def _sizes(problem: Problem, prices: Array, labels: Array) -> Array:
    """Fill in `labels` at these prices, and count the rows of positive weight."""
    cheapest_clusters(problem, prices, labels)
    counted = labels[problem.weights > 0] if len(problem.weights) else labels
    return np.bincount(counted, minlength=len(problem.means))


def _sample_prices(problem: Problem, limits: tuple[int, int], n: int) -> Array:
    """Those that hold a random sixth of the rows within its share of the limits; the hub's is 0."""
    rows = np.flatnonzero(np.random.default_rng(0).random(len(problem.X)) < 1 / 6)
    X, weights, _ = Block(problem.X, problem.weights).take(rows)
    k, share = len(problem.means), (np.count_nonzero(weights) if len(weights) else len(X)) / n
    market, scaled = Market.new(k), (math.floor(limits[0] * share), math.ceil(limits[1] * share))
    _assign(problem._replace(X=X, weights=weights), scaled, market, np.empty(len(X), np.int32))
    prices = market.copy().prices
    return np.where(abs(prices) > 1e-9 * abs(prices).max(), prices, 0)


@dataclass(frozen=True, kw_only=True)
class LimitedSphericalModel(SphericalModel, LimitedModel):
    pass
