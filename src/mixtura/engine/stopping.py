"""When a run has converged. `tol="auto"` looks at the parameters; a number is scikit-learn's."""

import math
from typing import Literal, TypeAlias

import numpy as np

from mixtura.kernels.gaussians import separation
from mixtura.models.base import State
from mixtura.models.kmeans import sums_of_squares

from .loop import Stop

Tolerance: TypeAlias = float | Literal["auto"]

#: By default, k-means stops when no centre would move by this share of its own cluster's radius.
CENTRE_TOLERANCE = 2e-3

#: By default, a mixture stops within this many standard deviations of its fixed point.
MIXTURE_TOLERANCE = 2e-4


def centres_rule(tol: Tolerance) -> Stop:
    if tol == "auto":
        return settled(CENTRE_TOLERANCE)
    if tol == 0:
        return settled(0.0)

    def small_shift(previous: State, state: State) -> bool:
        masses, _, total = sums_of_squares(state)
        shift = state.parameters.means - previous.parameters.means
        variance = total / masses.sum() / shift.shape[1]
        return state.residual == 0 or bool(np.einsum("ij,ij", shift, shift) <= tol * variance)

    return small_shift


def mixture_rule(tol: Tolerance) -> Stop:
    return FixedPoint(MIXTURE_TOLERANCE) if tol == "auto" else SmallGain(tol)


def settled(limit: float) -> Stop:
    """The next M-step would move the parameters by at most `limit`."""
    return lambda _previous, state: state.residual <= limit


class SmallGain:
    """The two E-steps before the last M-step differ by less than `tol` in their objective."""

    def __init__(self, tol: float) -> None:
        self._tol, self._before = tol, math.inf

    def __call__(self, previous: State, state: State) -> bool:
        gain, self._before = previous.objective - self._before, previous.objective
        return abs(gain) < self._tol


class FixedPoint:
    """The distance that remains is below `limit`.

    Slow EM takes small steps far from its goal. The last step's length, over the fall that it
    caused in the length of the next, says how many such steps remain (Aitken's estimate).
    """

    def __init__(self, limit: float) -> None:
        self._limit, self._steps_left = limit, math.inf

    def __call__(self, previous: State, state: State) -> bool:
        if state.residual > self._limit / 10 and state.prepared.means.itemsize == 8:
            self._steps_left = math.inf
            return False
        if state.residual <= _noise(state):
            return True
        stride = separation(*state.parameters[:3], *previous.parameters[:3])
        earlier, self._steps_left = (
            self._steps_left,
            stride / (abs(previous.residual - state.residual) + 1e-300),
        )
        return state.residual * max(earlier, self._steps_left, 10) < self._limit


def _noise(state: State) -> float:
    """The residual that rounding alone leaves: that of the sums, and that of the means."""
    means, covariances = state.prepared.means, state.parameters.covariances
    variances = covariances if covariances.ndim == 2 else covariances.diagonal(axis1=1, axis2=2)
    return float(np.finfo(means.dtype).eps * (30 + (abs(means) / np.sqrt(variances)).max()))
