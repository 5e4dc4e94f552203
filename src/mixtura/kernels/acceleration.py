"""Quasi-Newton acceleration of EM.

An EM step is the gradient of the log-likelihood, scaled by the inverse of the information that
complete data would have. That makes it a preconditioner for BFGS (Jamshidian and Jennrich 1997),
here with a limited memory and a trust region. The caller keeps a proposal only if it is better.
"""

from typing import NamedTuple

from mixtura.arrays import Array

from .algebra import add_multiple, add_squares, assign, dot, fill, transform
from .gaussians import separation
from .jit import inline, kernel, stage
from .table import WEIGHT, Space, covariance_of
from .vector import flat, view, zeros

#: After a proposal fails, the next may go this share of its length.
RETREAT = 1 / 6

#: Pairs of steps that are remembered.
DEPTH = 10

#: EM runs alone while it moves by more than this, and no proposal moves further (see `separation`).
ONSET, REACH = 0.1, 0.4

# Of a point: where it is, its EM step and its gradient. The memory holds their differences.
PLACE, STEP, GRADIENT = range(3)

# The entries of `Memory.state`.
SEEN, PAIRS, RADIUS, LENGTH = range(4)


class Memory(NamedTuple):
    """All zeros at the start of a run."""

    vectors: Array  # (depth + 2, 3, size of a table): the pairs, the last point and this one
    state: Array  # (4,)


@stage
def _gradient(table: Array, factors: Array, space: Space, step: Array, out: Array) -> None:
    """Multiply an EM step by the information of complete data."""
    k, d = len(table), space.d
    precision, scratch = zeros(table, (space.rows, d)), zeros(table, (space.rows, d))
    ones, noise, noise_step = zeros(table, d), 1.0, 0.0
    fill(ones, 1.0)
    for j in range(k):
        noise, noise_step = noise - table[j, WEIGHT], noise_step - step[j, WEIGHT]
    for j in range(k):
        weight = table[j, WEIGHT] + step[j, WEIGHT]
        if space.rows == 1:
            for a in range(d):
                inverse = factors[j, 0, a] ** 2
                out[j, a], out[j, d + a] = step[j, a] * inverse, step[j, d + a] * inverse * inverse
        else:
            fill(flat(precision), 0.0)
            add_squares(factors[j], ones, precision)
            for a in range(d):
                out[j, a] = dot(precision[a], step[j])
            change = covariance_of(step, j, space)
            transform(precision, change, scratch, covariance_of(out, j, space))
        for i in range(space.level_starts[0]):
            out[j, i] *= weight if i < d else weight / 2
        for level in range(space.level_starts[0], space.level_starts[-1]):
            out[j, level] = weight * step[j, level] / table[j, level]
        out[j, WEIGHT] = step[j, WEIGHT] / (table[j, WEIGHT] + 1e-300)
        out[j, WEIGHT] -= noise_step / noise if space.noise else 0.0


@inline
def _remember(vectors: Array, slot: int) -> None:
    """Store the move from the last point to this one, and the fall in the step and gradient."""
    for part in range(3):
        for i in range(vectors.shape[2]):
            change = vectors[-1, part, i] - vectors[-2, part, i]
            vectors[slot, part, i] = change if part == PLACE else -change


@kernel
def propose(
    memory: Memory, table: Array, factors: Array, successor: Array, space: Space, out: Array
) -> bool:
    """Fill `out` with where to go from `table`, and say whether that is not EM's `successor`."""
    (vectors, state), depth = memory, len(memory.vectors) - 2
    here, direction = vectors[-1], flat(out)
    if separation(table, successor, space) > ONSET:
        assign(direction, flat(successor))
        state[SEEN] = state[PAIRS] = 0
        return False
    assign(here[PLACE], flat(table))
    assign(here[STEP], flat(successor))
    add_multiple(here[STEP], -1.0, here[PLACE])
    step, gradient = view(here, (STEP, 0), table.shape), view(here, (GRADIENT, 0), table.shape)
    _gradient(table, factors, space, step, gradient)

    assign(direction, here[STEP])
    pairs, seen = int(state[PAIRS]), state[SEEN] > 0
    newest = vectors[pairs % depth]
    if seen:
        _remember(vectors, pairs % depth)
        pairs += dot(newest[PLACE], newest[GRADIENT]) > 0
    curved = pairs > state[PAIRS]
    for part in range(3):
        assign(vectors[-2, part], here[part])
    state[SEEN], state[PAIRS] = 1, pairs

    # The two loops of L-BFGS. One slot is kept free, for a pair that is not worth remembering.
    count, shares = min(pairs, depth - 1), zeros(table, (depth, 2))
    for age in range(count):
        pair = vectors[(pairs - 1 - age) % depth]
        shares[age, 0] = 1 / dot(pair[PLACE], pair[GRADIENT])
        shares[age, 1] = dot(pair[PLACE], here[GRADIENT]) * shares[age, 0]
        add_multiple(here[GRADIENT], -shares[age, 1], pair[GRADIENT])
        add_multiple(direction, -shares[age, 1], pair[STEP])
    for age in range(count - 1, -1, -1):
        pair = vectors[(pairs - 1 - age) % depth]
        correction = shares[age, 1] - dot(pair[GRADIENT], direction) * shares[age, 0]
        add_multiple(direction, correction, pair[PLACE])
    if seen and not curved:  # the slope is getting steeper, as it does past a saddle
        add_multiple(direction, 2.0, newest[PLACE])

    add_multiple(direction, 1.0, here[PLACE])
    state[RADIUS] = min(2 * state[RADIUS], REACH) if state[RADIUS] else REACH / 4
    length = separation(successor, out, space)
    sound = seen and length < 1e100
    share, state[LENGTH] = min(state[RADIUS] / length, 1.0), min(length, state[RADIUS])
    for i in range(len(direction)):
        plain = flat(successor)[i]
        direction[i] = plain + share * (direction[i] - plain) if sound else plain
    return sound
