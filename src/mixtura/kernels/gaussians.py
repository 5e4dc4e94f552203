"""The per-component arithmetic of a Gaussian mixture: the M-step and the factors for the E-step.

Covariances are (k, d) variances or (k, d, d) matrices, in float64.
"""

import math

import numpy as np

from mixtura.arrays import Array

from .jit import inline, kernel
from .moments import FIRST, MASS, SECOND
from .vector import zeros


@kernel
def estimate(
    moments: Array, anchors: Array, ridge: float, masses: Array, means: Array, covariances: Array
) -> None:
    """Fill in each component's mass, mean and covariance from its moments about `anchors`."""
    k, d = means.shape
    for j in range(k):
        masses[j] = moments[j, MASS, 0]
        share = 1 / masses[j] if masses[j] > 1e-300 else 0.0
        for a in range(d):
            step = moments[j, FIRST, a] * share
            means[j, a] = anchors[j, a] + step
            if covariances.ndim == 2:
                covariances[j, a] = max(moments[j, SECOND, a] * share - step * step, 0.0) + ridge
            else:
                for b in range(a + 1):
                    entry = (moments[j, SECOND + a, b] - step * moments[j, FIRST, b]) * share
                    covariances[j, a, b] = covariances[j, b, a] = entry
                covariances[j, a, a] = max(covariances[j, a, a], 0.0) + ridge


@inline
def cholesky(matrix: Array, less: Array, lower: Array) -> bool:
    """Factor `matrix - diag(less)` into the triangle of `lower`, if it is positive definite."""
    for a in range(len(less)):
        for b in range(a + 1):
            entry = matrix[a, b]
            for c in range(b):
                entry -= lower[a, c] * lower[b, c]
            if b < a:
                lower[a, b] = entry / lower[b, b]
            elif entry > less[a]:
                lower[a, a] = math.sqrt(entry - less[a])
            else:
                return False
    return True


@inline
def invert_triangle(lower: Array, d: int, inverse: Array) -> None:
    """Write the inverse of the leading d x d lower triangle, with zeros above."""
    for a in range(d):
        for c in range(d):
            inverse[a, c] = c == a
        for b in range(a):
            entry = lower[a, b]
            for c in range(b + 1):
                inverse[a, c] -= entry * inverse[b, c]
        for c in range(a + 1):
            inverse[a, c] /= lower[a, a]


@kernel
def factor(
    covariances: Array, floor: Array, relative: float, factors: Array, constants: Array
) -> int:
    """Fill `factors` with the W for which W Σ W' = I, and `constants` with the densities' peaks.

    Count the covariances that do not exceed the larger of `floor` and `relative` times their own
    diagonal, in every direction. Their constants are NaN. An empty `floor` is not checked.
    """
    k, d = covariances.shape[:2]
    less, nothing, failed = zeros(floor, d), zeros(floor, d), 0
    lower = zeros(floor, (d, d if covariances.ndim == 3 else 0))
    for j in range(k):
        sound, constant = True, -d / 2 * math.log(2 * math.pi)
        if covariances.ndim == 2:
            for a in range(d):
                sound &= covariances[j, a] > (floor[a] if len(floor) else 0)
                factors[j, a] = 1 / math.sqrt(covariances[j, a])
                constant += math.log(factors[j, a])
        else:
            for a in range(len(floor)):
                less[a] = max(floor[a], relative * covariances[j, a, a])
            for attempt in range(len(floor) == 0, 2):
                sound = sound and cholesky(covariances[j], nothing if attempt else less, lower)
            if sound:
                invert_triangle(lower, d, factors[j])
                for a in range(d):
                    constant += math.log(factors[j, a, a])
        constants[j] = constant if sound else np.nan
        failed += not sound
    return failed


@kernel
def separation(
    weights: Array,
    means: Array,
    covariances: Array,
    other_weights: Array,
    other_means: Array,
    other_covariances: Array,
) -> float:
    """How far apart two mixtures are, free of units.

    For each component, the root mean square change in its weight, means and variances, relative
    to its weight and standard deviations; then the largest of those.
    """
    (k, d), largest = means.shape, 0.0
    scales = zeros(means, d)
    for j in range(k):
        squares = 0.0
        for a in range(d):
            if covariances.ndim == 2:
                scales[a] = 1 / covariances[j, a]
                squares += (other_covariances[j, a] * scales[a] - 1) ** 2 / 2
            else:
                scales[a] = 1 / covariances[j, a, a]
                for b in range(a + 1):
                    change = other_covariances[j, a, b] - covariances[j, a, b]
                    squares += change * scales[a] * (change * scales[b]) / 2
            squares += (other_means[j, a] - means[j, a]) ** 2 * scales[a]
        change = (other_weights[j] - weights[j]) / max(weights[j], other_weights[j], 1e-300)
        largest = max(largest, squares / d + change**2)
    return math.sqrt(largest)
