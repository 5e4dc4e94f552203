"""M-steps for covariances written as volume x shape x orientation (Celeux and Govaert 1995).

Each starts from the components' own covariances. The orientation says along which axes to read
their variances, and one rule then constrains the volumes and shapes along any axes.
"""

import math

from mixtura.arrays import Array

from .algebra import (
    add_multiple,
    add_squares,
    assign,
    cholesky_surely,
    dot,
    fill,
    half_angle,
    invert_factored,
    orthogonalize,
    rotate,
    transform,
)
from .jit import stage
from .table import WEIGHT, Space, covariance_of
from .vector import flat, zeros

#: A volume, a shape or an orientation is the identity, equal across the components, or varying.
IDENTITY, EQUAL, VARYING = range(3)


@stage
def _fit_variances(observed: Array, masses: Array, volume: int, shape: int, fitted: Array) -> None:
    """Fill `fitted` (k, d) with the constrained variances along fixed axes, from those observed.

    Varying volumes with an equal shape have no closed form. That problem is convex in the
    logarithms, so alternating between the two converges to its only optimum.
    """
    k, d = observed.shape
    volumes, common = zeros(observed, k), zeros(observed, d)
    fill(volumes, 1.0)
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


@stage
def _principal_axes(matrix: Array, floor: Array, axes: Array, variances: Array) -> None:
    """Fill `axes` with unit eigenvectors, one to a row, by falling eigenvalue."""
    cholesky_surely(matrix, 0.0, floor, axes)
    for a in range(len(axes)):
        for b in range(a):
            axes[b, a], axes[a, b] = axes[a, b], 0.0
    orthogonalize(axes, variances)
    for a in range(len(axes)):
        scale = 1 / math.sqrt(variances[a])
        for b in range(len(axes)):
            axes[a, b] *= scale


@stage
def _turn_axes(rotated: Array, masses: Array, fitted: Array, axes: Array) -> float:
    """One sweep of the best plane rotations of common axes, with the variances held.

    `rotated[j]` is a covariance in those axes, and turns with them. Give the gain in the mean
    log-likelihood.
    """
    (k, d), gain = fitted.shape, 0.0
    for p in range(d):
        for q in range(p + 1, d):
            # Turning by t gains a constant + (along cos 2t + across sin 2t) / 2.
            along = across = 0.0
            for j in range(k):
                contrast = masses[j] * (1 / fitted[j, q] - 1 / fitted[j, p])
                along += contrast * (rotated[j, p, p] - rotated[j, q, q]) / 2
                across += contrast * rotated[j, p, q]
            length = math.sqrt(along**2 + across**2)
            if not 0 < length < math.inf:
                continue
            gain += (length - along if along < 0 else across**2 / (length + along)) / 2
            cosine, sine = half_angle(along, across, length)
            rotate(axes[p], axes[q], cosine, sine)
            for j in range(k):
                rotate(rotated[j, p], rotated[j, q], cosine, sine)
                for a in range(d):
                    x, y = rotated[j, a, p], rotated[j, a, q]
                    rotated[j, a, p] = cosine * x + sine * y
                    rotated[j, a, q] = cosine * y - sine * x
    return gain


@stage
def _scale_one_matrix(table: Array, space: Space, volume: int, floor: Array) -> None:
    """Make the covariances multiples of one matrix. With no axes to find, units cannot matter."""
    k, d = len(table), space.d
    common, lower, scratch = zeros(table, (d, d)), zeros(table, (d, d)), zeros(table, (d, d))
    volumes, mass = zeros(table, k), 0.0
    for j in range(k):
        volumes[j], mass = 1.0, mass + table[j, WEIGHT]
    for _ in range(100):
        fill(flat(common), 0.0)
        for j in range(k):
            share = table[j, WEIGHT] / (mass * volumes[j])
            add_multiple(flat(common), share, flat(covariance_of(table, j, space)))
        if volume == EQUAL:
            break
        cholesky_surely(common, 0.0, floor, lower)
        invert_factored(lower, scratch, lower)
        # Only the ratios of the volumes settle: a singular matrix shrinks them all together.
        least, most = math.inf, 0.0
        for j in range(k):
            size = max(dot(flat(lower), flat(covariance_of(table, j, space))) / d, 1e-40)
            least, most = min(least, size / volumes[j]), max(most, size / volumes[j])
            volumes[j] = size
        if most < least * (1 + 1e-10):
            break
    for j in range(k):
        fill(flat(covariance_of(table, j, space)), 0.0)
        add_multiple(flat(covariance_of(table, j, space)), volumes[j], flat(common))


@stage
def impose(
    table: Array, space: Space, letters: tuple[int, int, int], floor: Array, axes: Array
) -> None:
    """Replace the covariances by the likeliest ones of a structure.

    `axes` (d, d) carries a common orientation from one M-step to the next, which needs only two
    sweeps to improve it. If it is all zeros, it is found from the start.
    """
    (volume, shape, orientation), k, d = letters, len(table), space.d
    orientation = orientation if space.rows > 1 else IDENTITY
    if not d or (volume == shape == VARYING and orientation != EQUAL):
        return
    if shape == orientation == EQUAL:
        _scale_one_matrix(table, space, volume, floor)
        return
    masses, observed, fitted = zeros(table, k), zeros(table, (k, d)), zeros(table, (k, d))
    matrices, pooled = zeros(table, (k, space.rows, d)), zeros(table, (space.rows, d))
    for j in range(k):
        masses[j] = table[j, WEIGHT]
        add_multiple(flat(pooled), masses[j], flat(covariance_of(table, j, space)))

    sweeps = 0
    if orientation == EQUAL:
        sweeps = 2
        if not dot(axes[0], axes[0]):
            sweeps = 1000
            _principal_axes(pooled, floor, axes, fitted[0])
    for j in range(k):
        if orientation == IDENTITY:
            assign(observed[j], covariance_of(table, j, space)[0])
        elif orientation == EQUAL:
            transform(axes, covariance_of(table, j, space), pooled, matrices[j])
        else:
            _principal_axes(covariance_of(table, j, space), floor, matrices[j], observed[j])
    gain = math.inf
    for sweep in range(sweeps + 1):
        for j in range(k):
            for a in range(d):
                observed[j, a] = max(matrices[j, a, a] if sweeps else observed[j, a], 0.0)
        _fit_variances(observed, masses, volume, shape, fitted)
        if sweep == sweeps or gain < 1e-13:
            break
        gain = _turn_axes(matrices, masses, fitted, axes)
    for j in range(k):
        covariance = covariance_of(table, j, space)
        if orientation == IDENTITY:
            assign(covariance[0], fitted[j])
        else:
            fill(flat(covariance), 0.0)
            add_squares(axes if sweeps else matrices[j], fitted[j], covariance)
