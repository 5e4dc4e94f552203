"""Trial runs of EM on a small sample, for the search.

An iteration on a few hundred rows takes less time than a call from Python, so trials run here, on
the E-step, M-step and acceleration that the engine's loop calls. A trial only finds a start.
"""

import math
from typing import NamedTuple

import numpy as np

from mixtura.arrays import Array

from .acceleration import LENGTH, RADIUS, RETREAT, Memory, propose
from .algebra import assign, fill
from .gaussians import Rules, estimate, mark_spurious, settle
from .jit import kernel
from .mixture import SOFT, Outputs, mixture_pass
from .table import WEIGHT, Space
from .vector import flat, zeros


class Terms(NamedTuple):
    """When a trial ends. Objectives are mean log-likelihoods."""

    most_steps: int
    least_gain: float
    hope: float  # a trial is given up if this many steps at its present rate would not win
    lenient: bool = False  # whether a component of wild rows counts as sound
    least_rows: int = 1  # of a sound component
    bar: float = -math.inf  # the objective to beat
    margin: float = 0.0  # by which the bar stays below the best so far


@kernel
def race(
    X: Array,
    weights: Array,
    known: Array,
    tables: Array,
    space: Space,
    rules: Rules,
    mode: int,
    terms: Terms,
    memory: Memory,
    imputed: Array | None,
    results: Array,
) -> int:
    """Improve each of `tables` in turn, and count the passes.

    `results[i]` gets the objective, the classification log-likelihood, and 1 if the fit is sound.
    """
    (k, width), d, bar, passes = tables.shape[1:], space.d, terms.bar, 0
    table, successor = zeros(tables, (k, width)), zeros(tables, (k, width))
    factors, spare = zeros(tables, (k, space.rows, d)), zeros(tables, (k, space.rows, d))
    constants, counts = zeros(tables, k + space.noise), zeros(tables, k)
    axes, turned = zeros(tables, (space.rows, d)), zeros(tables, (space.rows, d))
    marks, moments = zeros(np.bool_, k), zeros(tables, (k, width))
    out = Outputs(zeros(np.int32, 0), zeros(X, 0), zeros(X, (0, 0)), moments)
    for trial in range(len(tables)):
        assign(flat(table), flat(tables[trial]))
        fill(flat(axes), 0.0)
        fill(memory.state, 0.0)
        best, gain, leap, sound = -math.inf, math.inf, False, False
        for _ in range(terms.most_steps):
            assign(flat(turned), flat(axes))
            if settle(table, space, rules, turned, factors, constants, marks) >= 0:
                break
            soft, hard = mixture_pass(
                X, weights, known, table, factors, constants, space, mode, out, imputed
            )
            passes, objective = passes + 1, (soft if mode == SOFT else hard) / rules.total_weight
            if leap and not objective >= best:
                memory.state[RADIUS], leap = memory.state[LENGTH] * RETREAT, False
                assign(flat(table), flat(successor))
                continue
            rate, gain, best = max(gain / 2, objective - best), objective - best, objective
            assign(flat(tables[trial]), flat(table))
            results[trial, 1] = hard

            assign(flat(axes), flat(turned))
            estimate(moments, table, space, rules, successor)
            settle(successor, space, rules, axes, spare, constants, marks)
            sound = True
            for j in range(k):
                counts[j] = moments[j, WEIGHT]
                marks[j] |= not counts[j] > 1e-3 * min(rules.total_weight / len(X), 1.0)
                sound &= not marks[j]
            sound = sound or not mark_spurious(
                successor, space, counts, 0, terms.lenient, True, marks
            )
            if not sound or not rate > terms.least_gain or best + terms.hope * rate < bar:
                break
            leap = mode == SOFT and propose(memory, tables[trial], factors, successor, space, table)
            if not leap:
                assign(flat(table), flat(successor))

        if sound and len(weights):  # a covariance needs rows, whatever they weigh
            settle(table, space, rules, axes, factors, constants, marks)
            mixture_pass(
                X, weights[:0], known, table, factors, constants, space, mode, out, imputed
            )
            for j in range(k):
                counts[j] = moments[j, WEIGHT]
        if sound:
            least, lenient = terms.least_rows, terms.lenient
            sound = not mark_spurious(tables[trial], space, counts, least, lenient, True, marks)
        results[trial, 0], results[trial, 2] = best, sound
        bar = max(bar, best - terms.margin) if sound else bar
    return passes
