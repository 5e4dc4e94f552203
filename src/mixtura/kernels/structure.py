"""M-steps for covariances written as volume x shape x orientation (Celeux and Govaert 1995)."""

import math

from mixtura.arrays import Array

from .jit import inline, kernel
from .vector import zeros

#: A volume or a shape is the identity, equal across the components, or varying.
IDENTITY, EQUAL, VARYING = range(3)


@kernel
def fit_variances(observed: Array, masses: Array, volume: int, shape: int, fitted: Array) -> None:
    """Fill `fitted` (k, d) with the constrained variances along fixed axes, from those observed.

    Varying volumes with an equal shape have no closed form. That problem is convex in the
    logarithms, so alternating between the two converges to its only optimum.
    """
    k, d = observed.shape
    volumes, common = zeros(observed, k), zeros(observed, d)
    for j in range(k):
        volumes[j] = 1.0
    for _ in range(1000 if volume == VARYING and shape == EQUAL else 1):
        for a in range(d):
            common[a] = 0.0
            for j in range(k):
                common[a] += masses[j] * observed[j, a] / volumes[j]
        change = pooled = mass = 0.0
        for j in range(k):
            peak = logs = size = 0.0
            for a in range(d):
                fitted[j, a] = observed[j, a] if shape == VARYING else common[a] if shape else 1.0
                peak = max(peak, fitted[j, a])
            for a in range(d):
                # A singular shape stays finite here, and then meets the floor.
                fitted[j, a] = max(fitted[j, a] / peak, 1e-40) if peak > 0 else 1.0
                logs += math.log(fitted[j, a]) if volume == EQUAL and shape == VARYING else 0.0
            scale = math.exp(-logs / d)
            for a in range(d):
                fitted[j, a] *= scale
                size += observed[j, a] / fitted[j, a] / d
            size = max(size, 1e-300)
            change, volumes[j] = max(change, abs(size / volumes[j] - 1)), size
            pooled += masses[j] * size
            mass += masses[j]
        if volume == EQUAL:
            for j in range(k):
                volumes[j] = pooled / mass
        if change < 1e-11:
            break
    for j in range(k):
        for a in range(d):
            fitted[j, a] *= volumes[j]


@inline
def _rotate(matrix: Array, p: int, q: int, cosine: float, sine: float) -> None:
    for a in range(matrix.shape[1]):
        x, y = matrix[p, a], matrix[q, a]
        matrix[p, a], matrix[q, a] = cosine * x + sine * y, cosine * y - sine * x


@kernel
def turn_axes(rotated: Array, masses: Array, fitted: Array, axes: Array, observed: Array) -> float:
    """One sweep of the best plane rotations of common axes, with the variances held.

    `axes` has one axis per row, and `rotated[j]` is a covariance in those axes; both are turned.
    Fill `observed` with the new diagonals, and give the gain in log-likelihood.
    """
    (k, d), gain = fitted.shape, 0.0
    for p in range(d):
        for q in range(p + 1, d):
            # The cost of turning by t is a constant + along cos 2t + across sin 2t.
            along = across = 0.0
            for j in range(k):
                contrast = masses[j] * (1 / fitted[j, p] - 1 / fitted[j, q])
                along += contrast * (rotated[j, p, p] - rotated[j, q, q]) / 2
                across += contrast * rotated[j, p, q]
            length = math.hypot(along, across)
            if not 0 < length < math.inf:
                continue
            gain += (length + along if along > 0 else across * (across / (length - along))) / 2
            angle = math.atan2(-across, -along) / 2
            cosine, sine = math.cos(angle), math.sin(angle)
            _rotate(axes, p, q, cosine, sine)
            for j in range(k):
                _rotate(rotated[j], p, q, cosine, sine)
                _rotate(rotated[j].T, p, q, cosine, sine)
    for j in range(k):
        for a in range(d):
            observed[j, a] = max(rotated[j, a, a], 0.0)
    return gain
