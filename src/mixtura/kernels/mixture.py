"""The fused E-step of a Gaussian mixture over one block. Rows x components is never stored."""

import math
from typing import NamedTuple

import numpy as np

from mixtura.arrays import Array

from .algebra import assign, dot, fill
from .categories import add_log_probabilities, count_levels, log_probabilities
from .density import mahalanobis
from .elementary import exp_above, log
from .gaps import Completion, across_components, add_uncertainty, complete, find_patterns
from .jit import inline, kernel, stage
from .moments import QUEUE, add_tile, drain_queue, drain_tiles, plan_moments
from .table import Space
from .tile import MAX_LANES, SPARE_ROWS, list_rows, transpose
from .vector import (
    Vector,
    bits,
    convert,
    count_bits,
    epsilon,
    flat,
    lane_numbers,
    load_some,
    lowest_bit,
    maximum,
    minimum,
    narrow,
    scalars,
    splat,
    store_some,
    total,
    view,
    where,
    wide,
    zeros,
)

#: What a pass computes besides labels: nothing, the scores of hard EM, or those of soft EM.
LABELS, HARD, SOFT = range(3)


class Outputs(NamedTuple):
    """What a pass writes. It skips those that are empty."""

    labels: Array  # (n,) with -1 for the noise
    scores: Array  # (n,) log-likelihoods
    responsibilities: Array  # (n, k or more) times the rows' weights, if there are moments
    moments: Array  # a table


@inline
def _cutoff(like: Vector, for_moments: bool) -> float:
    """The log of the smallest responsibility that matters, to the moments or to a reader."""
    if epsilon(like) > 1e-10:
        return math.log(1e-10 if for_moments else 1e-36)
    return math.log(1e-17 if for_moments else 1e-305)


@inline
def _fill_gaps(tile: Array, gaps: Completion, start: int, stop: int, j: int) -> None:
    cells = flat(scalars(tile))
    for cell in range(np.uintp(gaps.starts[start]), np.uintp(gaps.starts[stop])):
        cells[np.uint32(gaps.cells[cell, 1])] = gaps.fills[cell, np.uintp(j)]


@stage
def _fused(
    X: Array,
    weights: Array,
    known: Array,
    means: Array,
    factors: Array,
    constants: Array,
    space: Space,
    mode: int,
    out: Outputs,
    gaps: Completion | None,
) -> tuple[float, float]:
    labels, scores, responsibilities, moments = out
    n, d, k, full = len(X), space.d, len(constants), space.rows > 1
    zero, register = wide(X), narrow(X)
    tile, centred, r = zeros(zero, d), zeros(zero, d), zeros(zero, k)
    rows, lanes = zeros(np.int32, SPARE_ROWS), scalars(r)
    cutoff, farthest = _cutoff(zero, len(moments) > 0), 1e36 if epsilon(X) > 1e-10 else 1e290

    terms, crowd, enough = plan_moments(space, k, register)
    sums = zeros(register, (len(moments) if crowd < zero.lanes else 0, terms))
    capacity = QUEUE + MAX_LANES
    queued, lengths = zeros(np.int32, (len(moments), capacity)), zeros(np.int64, k)
    shares = zeros(X, (len(moments), capacity))
    padded = (d // (2 * register.lanes) + 1) * 2 * register.lanes
    scratch = zeros(X, (2, padded * capacity if full and len(moments) else 0))
    if gaps is not None:
        filled = zeros(X, (len(moments) * capacity, d))  # the queued rows

    best_sum = excess_sum = convert(zero, np.float64)
    for start in range(0, n, zero.lanes):
        count, stop = n - start, min(start + zero.lanes, n)
        list_rows(rows, start, min(start + 2 * MAX_LANES, n))
        transpose(X, rows, 0, tile)
        if gaps is not None:
            transpose(gaps.offsets, rows, 0, r)
            for column in range(d if count < zero.lanes else 0):  # nothing fills the spare lanes
                tile[column] = where(tile[column] == tile[column], tile[column], 0)
        fixed = load_some(zero, known, start, count) if len(known) else zero - 1
        peak, label = splat(zero, -np.inf), zero
        for j in range(k):
            density = splat(zero, constants[j])
            if gaps is not None:
                density += r[j]
                _fill_gaps(tile, gaps, start, stop, j)
            if j < len(means):
                density -= minimum(mahalanobis(tile, means, factors, j, centred), farthest) * 0.5
            if len(known):
                density = where(fixed == j, density, where(fixed < 0, density, -np.inf))
            r[j], label, peak = density, where(density > peak, j, label), maximum(density, peak)
        if len(labels):
            store_some(labels, start, where(label == len(means), -1, label), count)
        if mode == LABELS:
            continue

        density = zero
        for j in range(k):
            r[j] = (
                exp_above(r[j] - peak, cutoff) if mode == SOFT else where(label == j, zero + 1, 0)
            )
            density += r[j]
        excess = log(density)
        weight = where(lane_numbers(zero) < count, zero + 1, 0)
        if len(weights):
            weight = load_some(zero, weights, start, count)
        best_sum += convert(peak, best_sum) * convert(weight, best_sum)
        excess_sum += convert(excess * weight, best_sum)
        if len(scores):
            store_some(scores, start, peak + excess, count)

        scale = (weight if len(moments) else zero + 1) / density
        for j in range(k):
            r[j] *= scale
        if len(responsibilities):
            for lane in range(stop - start):
                for j in range(k):
                    responsibilities[start + lane, j] = lanes[j, lane]

        for j in range(len(moments)):
            members, length = bits(r[j] > 0), lengths[j]
            if count_bits(members) > crowd:
                if gaps is not None:
                    _fill_gaps(tile, gaps, start, stop, j)
                add_tile(tile, r[j], means, j, full, centred, sums)
                members = 0
            while members:
                lane = lowest_bit(members)
                row = start + lane
                if gaps is not None:
                    copy = view(filled, (j * capacity + length, 0), d)
                    assign(copy, view(X, (row, 0), d))
                    for cell in range(gaps.starts[row], gaps.starts[row + 1]):
                        copy[gaps.cells[cell, 0]] = gaps.fills[cell, j]
                    row = j * capacity + length
                queued[j, length], shares[j, length] = row, lanes[j, lane]
                members &= members - 1
                length += 1
            if length >= enough or (stop == n and length):
                held = X if gaps is None else filled
                waiting = view(shares, (j, 0), length)
                drain_queue(held, queued[j], waiting, means, j, space, scratch, moments)
                length = 0
            lengths[j] = length
        # Short runs keep float32 sums accurate.
        if stop == n or start // zero.lanes % (32 if epsilon(X) > 1e-10 else 512) == 31:
            drain_tiles(sums, space, moments)
    return total(best_sum) + total(excess_sum), total(best_sum)


@kernel
def mixture_pass(
    X: Array,
    weights: Array,
    known: Array,
    table: Array,
    factors: Array,
    constants: Array,
    space: Space,
    mode: int,
    out: Outputs,
    imputed: Array | None,
) -> tuple[float, float]:
    """Give the weighted sums of the rows' log-likelihoods and their best components' log-densities.

    A row's log-density in component j is `constants[j]` less half its squared Mahalanobis
    distance. A row whose `known` label is not -1 belongs to that component alone.

    `imputed` is None for complete measurements, which then compile on their own. Otherwise, unless
    it is empty, the expected values of the missing cells are written to it.
    """
    fill(flat(out.moments), 0.0)
    if imputed is None:
        return _fused(X, weights, known, table, factors, constants, space, mode, out, None)
    means, precisions = across_components(table, factors, space)
    width = len(means) * narrow(np.float64).lanes
    logs = log_probabilities(table, space, width)
    chunk = max(256, min(2**12, 2**18 // (width * X.shape[1])))
    borrowed = len(out.moments) > 0 or len(imputed) > 0
    r = zeros(X, (min(chunk, len(X)), width)) if borrowed else out.responsibilities
    likelihood = classification = 0.0
    for first in range(0, len(X), chunk):
        rows = slice(first, first + chunk)
        part = X[rows]
        patterns = find_patterns(part, space.d)
        gaps = complete(part, means, precisions, patterns)
        add_log_probabilities(part, logs, space, gaps.offsets)
        parts = Outputs(out.labels[rows], out.scores[rows], r if borrowed else r[rows], out.moments)
        soft, hard = _fused(
            part, weights[rows], known[rows], table, factors, constants, space, mode, parts, gaps
        )
        likelihood, classification = likelihood + soft, classification + hard
        if len(out.moments):
            add_uncertainty(precisions, patterns, r, space, out.moments)
            count_levels(part, r, space, out.moments)
        for row in range(len(part) if len(imputed) else 0):
            for cell in range(gaps.starts[row], gaps.starts[row + 1]):
                imputed[first + row, gaps.cells[cell, 0]] = dot(r[row], gaps.fills[cell])
    return likelihood, classification
