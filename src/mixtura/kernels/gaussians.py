"""The M-step of a mixture: from moments to parameters, and on to what the E-step reads."""

import math
from typing import NamedTuple

from mixtura.arrays import Array

from .algebra import (
    add_multiple,
    add_squares,
    assign,
    cholesky,
    cholesky_surely,
    invert_triangle,
    orthogonalize,
)
from .jit import inline, kernel, stage
from .structure import impose
from .table import WEIGHT, Space, covariance_of, variance_of
from .vector import flat, zeros

#: The least probability of a category, so that no row is impossible.
LEAST_PROBABILITY = 1e-9

#: Rows are wild beyond this squared distance from every other component, in standard deviations.
WILD = 400


class Rules(NamedTuple):
    """What an M-step must respect."""

    letters: tuple[int, int, int]  # the structure's volume, shape and orientation
    floor: Array  # (d,) every covariance is at least diag(floor)
    relative: float  # and at least this share of its own diagonal, so that it can be factored
    firm: Array  # (d,) whether the data explain why a component rests on this column's floor
    ridge: float  # added to every variance
    total_weight: float  # 0 leaves a table as it is
    collinear: bool = False  # whether all the rows lie in a plane, so that every determinant is 0


@kernel
def estimate(moments: Array, anchors: Array, space: Space, rules: Rules, table: Array) -> None:
    """Fill `table` with each component's own estimates, from its moments about `anchors`."""
    d = space.d
    for j in range(len(table)):
        mass = moments[j, WEIGHT]
        share, table[j, WEIGHT] = 1 / mass if mass > 1e-300 else 0.0, mass / rules.total_weight
        second, covariance = covariance_of(moments, j, space), covariance_of(table, j, space)
        for a in range(d):
            step, row = moments[j, a] * share, a if space.rows > 1 else 0
            table[j, a] = anchors[j, a] + step
            for b in range(row):
                covariance[a, b] = covariance[b, a] = (second[a, b] - step * moments[j, b]) * share
            covariance[row, a] = max(second[row, a] * share - step * step, 0.0) + rules.ridge
        for level in range(space.level_starts[0], space.level_starts[-1]):
            table[j, level] = moments[j, level] * share


@inline
def _normalize(table: Array, space: Space, total_weight: float) -> None:
    """Make the probabilities add up to 1. Noise keeps a little weight, so that it can return."""
    mass = 0.0
    for j in range(len(table)):
        table[j, WEIGHT] = max(table[j, WEIGHT], 1e-100)
        mass += table[j, WEIGHT]
    if space.noise:
        mass = max(mass * (1 + max(1e-3 / max(total_weight, 1.0), 1e-12)), 1.0)
    for j in range(len(table)):
        table[j, WEIGHT] /= mass
        for variable in range(len(space.level_starts) - 1):
            first, stop, share = space.level_starts[variable], space.level_starts[variable + 1], 0.0
            for level in range(first, stop):
                table[j, level] = max(table[j, level], LEAST_PROBABILITY)
                share += table[j, level]
            for level in range(first, stop):
                table[j, level] /= share


@stage
def _lift(covariance: Array, least: Array, firm: Array, lower: Array, vectors: Array) -> bool:
    """Raise the eigenvalues that fall short of F = diag(least), as Ingrassia (2004) constrains EM.

    With L L' = Σ + F, the squared singular values of L⁻¹ √F are 1 / (1 + λ), where λ is a variance
    as a multiple of the floor's. Say whether a direction fell short with no reason in the data.
    """
    d, collapsed = len(least), False
    values = zeros(least, d)
    cholesky_surely(covariance, 1.0, least, lower)
    invert_triangle(lower, vectors)
    for a in range(d):
        for b in range(a + 1):
            vectors[a, b] *= math.sqrt(least[b])
    orthogonalize(vectors, values)
    for i in range(d):
        unexplained = 0.0
        for a in range(d):
            unexplained += 0.0 if firm[a] else vectors[i, a] ** 2
            vectors[i, a] *= math.sqrt(least[a])
        collapsed |= values[i] > 0.5 and unexplained > values[i] / 2
        values[i] = (2 - 1 / values[i]) / values[i] if values[i] > 0.5 else 0.0
    add_squares(vectors, values, covariance)
    return collapsed


@stage
def _hold_up(
    table: Array, j: int, space: Space, rules: Rules, least: Array, lower: Array, scratch: Array
) -> bool:
    """Raise a covariance to its floor, which goes in `least`. Say whether it had collapsed."""
    covariance, collapsed = covariance_of(table, j, space), False
    for a in range(space.d):
        rounding = (rules.relative / 10 * table[j, a]) ** 2  # of the mean
        least[a] = max(rules.floor[a], rules.relative * variance_of(table, j, a, space), rounding)
        if space.rows == 1 and not covariance[0, a] > least[a]:
            covariance[0, a] = least[a]
            collapsed |= not rules.firm[a]
    if space.rows == 1 or cholesky(covariance, -1.0, least, lower):
        return collapsed
    return _lift(covariance, least, rules.firm, lower, scratch)


@kernel
def settle(
    table: Array,
    space: Space,
    rules: Rules,
    axes: Array,
    factors: Array,
    constants: Array,
    collapsed: Array,
) -> int:
    """Make `table` obey the rules, and say which components only the floor holds up.

    Fill `factors` with the W for which W Σ W' = I, and `constants` with the logs of the weighted
    densities' peaks, the noise's last. Give a component that cannot be factored, or -1.
    """
    k, d, constrained = len(table), space.d, rules.total_weight > 0
    least, lower, left = zeros(table, d), zeros(table, (space.rows, d)), 1.0
    if constrained:
        _normalize(table, space, rules.total_weight)
        for j in range(k * rules.collinear):  # or rounding errors would decide the volumes
            _hold_up(table, j, space, rules, least, lower, factors[j])
        impose(table, space, rules.letters, rules.floor, axes)
    for j in range(k):
        covariance, factor = covariance_of(table, j, space), factors[j]
        constant = math.log(table[j, WEIGHT] + 1e-300)
        collapsed[j] = constrained and _hold_up(table, j, space, rules, least, lower, factor)
        if space.rows == 1:
            for a in range(d):
                factor[0, a] = 1 / math.sqrt(covariance[0, a])
        elif cholesky_surely(covariance, 0.0, least, lower):
            invert_triangle(lower, factor)
        else:
            return j
        product = 1.0
        for a in range(d):
            product *= factor[a if space.rows > 1 else 0, a]
            if not 1e-140 < product < 1e140:
                constant, product = constant + math.log(product), 1.0
        constants[j] = constant + math.log(product) - d / 2 * math.log(2 * math.pi)
        left -= table[j, WEIGHT]
        if not abs(constants[j]) < math.inf:
            return j
    if space.noise:
        constants[k] = math.log(max(left, 1e-300))
        for a in range(d):
            constants[k] -= space.log_ranges[a]
    return -1


@kernel
def mark_spurious(
    table: Array,
    space: Space,
    counts: Array,
    least_rows: int,
    lenient: bool,
    sought: bool,
    marks: Array,
) -> bool:
    """Add to `marks` the components with too few rows for their covariance; say if any is marked.

    A few more rows are still too few if they lie in a far thinner layer than the other components
    do. Among many rows, some handful always will (McLachlan and Peel 2000, section 3.10). A
    search finds the closest two or three, so what it has `sought` is held to a stricter rule.

    `lenient` spares a component of wild rows, which would stretch any other that had to take them.
    """
    d, found = space.d, False
    excess, lower = zeros(table, (space.rows, d)), zeros(table, (space.rows, d))
    for j in range(len(table)):
        marks[j] |= counts[j] < least_rows - 0.5
        if not marks[j] and least_rows > 1 and counts[j] < 2 * least_rows + 1.5:
            assign(flat(excess), flat(covariance_of(table, j, space)))
            for other in range(len(table)):
                share = (-0.03 if sought and counts[j] < 3.5 else -1e-3) * table[other, WEIGHT]
                add_multiple(flat(excess), share, flat(covariance_of(table, other, space)))
            for a in range(d):
                marks[j] |= excess[a if space.rows > 1 else 0, a] <= 0
            marks[j] |= space.rows > 1 and not cholesky(excess, 0.0, excess[0], lower)
    for j in range(len(table)):
        wild = lenient and marks[j] and counts[j] > 0.5 and len(table) > 1
        for other in range(len(table) if wild else 0):
            distance = 0.0
            for a in range(d):
                distance += (table[j, a] - table[other, a]) ** 2 / variance_of(
                    table, other, a, space
                )
            wild &= other == j or distance > WILD + 4 * d
        marks[j] &= not wild
        found |= marks[j]
    return found


@kernel
def separation(table: Array, other: Array, space: Space) -> float:
    """How far apart two mixtures are, free of units.

    For each component, the root mean square change in its weight, means and variances, relative
    to its weight and standard deviations; then the largest of those.
    """
    d, largest = space.d, 0.0
    scales = zeros(table, d)
    for j in range(len(table)):
        squares, old, new = 0.0, covariance_of(table, j, space), covariance_of(other, j, space)
        for a in range(d):
            scales[a], row = 1 / variance_of(table, j, a, space), a if space.rows > 1 else 0
            for b in range(a - row, a + 1):
                change = new[row, b] - old[row, b]
                squares += change * scales[a] * (change * scales[b]) / 2
            squares += (other[j, a] - table[j, a]) ** 2 * scales[a]
        for level in range(space.level_starts[0], space.level_starts[-1]):
            squares += (other[j, level] - table[j, level]) ** 2 / (table[j, level] + 1e-3)
        old_weight, new_weight = table[j, WEIGHT], other[j, WEIGHT]
        change = (new_weight - old_weight) / max(old_weight, new_weight, 1e-300)
        largest = max(largest, squares / (d + len(space.level_starts) - 1) + change**2)
    return math.sqrt(largest)
