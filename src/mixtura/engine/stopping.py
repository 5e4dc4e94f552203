"""When a run has converged. `tol="auto"` looks at the parameters; a number is scikit-learn's."""

import math
from typing import Literal, TypeAlias

import numpy as np

from mixtura.models.base import State
from mixtura.models.kmeans import sums_of_squares
from mixtura.sources.base import Source

from .centres import one_pass
from .loop import Stop

Tolerance: TypeAlias = float | Literal["auto"]

#: By default, k-means stops when no centre would move by this share of its own cluster's radius.
CENTRE_TOLERANCE = 2e-3

#: By default, a mixture stops within this many standard deviations of its fixed point.
MIXTURE_TOLERANCE = 2e-4


def centres_rule(tol: Tolerance, source: Source) -> Stop:
    if tol == "auto":
        return settled(CENTRE_TOLERANCE)
    if tol == 0:
        return settled(0.0)
    return SmallShift(tol, source)


class SmallShift:
    """The centres' squared moves add up to at most `tol` times the columns' mean variance."""

    def __init__(self, tol: float, source: Source) -> None:
        self._tol, self._source, self._variance = tol, source, math.nan

    def __call__(self, previous: State, state: State) -> bool:
        if math.isnan(self._variance):
            self._variance = _mean_variance(self._source, state)
        shift = state.parameters.means - previous.parameters.means
        return bool(np.einsum("ij,ij", shift, shift) <= self._tol * self._variance)


def _mean_variance(source: Source, state: State) -> float:
    """Of the columns. As in scikit-learn, weights do not count, except a weight of zero."""
    if len(source.take(np.arange(1)).weights):
        state = one_pass(source, state.parameters.means[:1], weighted=False)
    return sums_of_squares(state).total / source.n_weighted_rows / source.shape[1]


def mixture_rule(tol: Tolerance, before: float, accelerated: bool, n: float) -> Stop:
    """On few rows, an accelerated run gets further digits almost for nothing."""
    if tol != "auto":
        return SmallGain(tol, before)
    return FixedPoint(min(max(4e-9 * n, 2e-7) if accelerated else 1, MIXTURE_TOLERANCE))


def settled(limit: float) -> Stop:
    """The next M-step would move the parameters by at most `limit`."""
    return lambda _previous, state: state.residual <= limit


class SmallGain:
    """The two E-steps before the last M-step differ by less than `tol` in their objective."""

    def __init__(self, tol: float, before: float = math.inf) -> None:
        self._tol, self._before = tol, before

    def __call__(self, previous: State, state: State) -> bool:
        gain, self._before = previous.objective - self._before, previous.objective
        return abs(gain) < self._tol


class FixedPoint:
    """The distance that remains is below `limit`.

    Slow EM takes small steps far from its goal. The last step's length, over the fall that it
    caused in the length of the next, says how many such steps remain (Aitken's estimate). An
    accelerated run has an estimate of its own. Either must hold twice running.
    """

    def __init__(self, limit: float) -> None:
        self._limit, self._remaining = limit, math.inf

    def __call__(self, previous: State, state: State) -> bool:
        earlier, self._remaining = self._remaining, math.inf
        if state.residual > self._limit / 10 and state.prepared.table.itemsize == 8:
            return False
        if state.residual <= _noise(state):
            return True
        if state.leap is None:
            fall = abs(previous.residual - state.residual) + 1e-300
            self._remaining = state.residual * previous.residual / fall
        else:
            self._remaining = state.leap
        return max(earlier, self._remaining, 10 * state.residual) < self._limit


def _noise(state: State) -> float:
    """The residual that rounding alone leaves: that of the sums, and that of the means."""
    offsets = abs(state.parameters.means) / np.sqrt(state.parameters.variances)
    return float(np.finfo(state.prepared.table.dtype).eps * (30 + offsets.max(initial=0)))
