"""The fused E-step of a Gaussian mixture over one block. Rows x components is never stored."""

import math

import numpy as np

from mixtura.arrays import Array

from .density import mahalanobis
from .elementary import exp_above, log
from .jit import inline, kernel
from .moments import QUEUE, STRIP, add_tile, drain_queue, drain_tiles
from .tile import MAX_LANES, list_rows, transpose
from .vector import (
    Vector,
    bits,
    convert,
    count_bits,
    epsilon,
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
    where,
    wide,
    zeros,
)

#: What a pass computes besides labels: nothing, the scores of hard EM, or those of soft EM.
LABELS, HARD, SOFT = range(3)


@inline
def _crowd(d: int, k: int, full: bool, lanes: int) -> tuple[int, int]:
    """The moments per component, and the rows of a tile from which summing it whole is faster."""
    terms = 1 + d + (d * (d + 1) // 2 if full else d)
    pieces = (d + lanes - 1) // lanes
    per_row = 8 + 3 * pieces + (2 * (pieces + 1) * ((d + STRIP - 1) // STRIP) if full else 0)
    return terms, (3 * terms + 4 * d) // per_row if k * terms <= 2**13 else MAX_LANES


@inline
def _cutoff(like: Vector, for_moments: bool) -> float:
    """The log of the smallest responsibility that matters, to the moments or to a reader."""
    if epsilon(like) > 1e-10:
        return math.log(1e-10 if for_moments else 1e-36)
    return math.log(1e-17 if for_moments else 1e-305)


@kernel
def mixture_pass(
    X: Array,
    weights: Array,
    means: Array,
    factors: Array,
    constants: Array,
    mode: int,
    known: Array,
    labels: Array,
    scores: Array,
    responsibilities: Array,
    moments: Array,
) -> tuple[float, float]:
    """Fill `labels`, `scores` and `responsibilities`, and add to `moments`; skip the empty ones.

    A row's log-density in component j is `constants[j]` less half its squared Mahalanobis
    distance. A row whose `known` label is not -1 belongs to that component alone. Give the
    weighted sums of the rows' log-likelihoods, and of their best components' log-densities.
    """
    (n, d), k, full = X.shape, len(means), factors.ndim == 3
    zero, register = wide(X), narrow(X)
    tile, centred, r = zeros(zero, d), zeros(zero, d), zeros(zero, k)
    rows, lanes = zeros(np.int32, MAX_LANES), scalars(r)
    cutoff, farthest = _cutoff(zero, len(moments) > 0), 1e36 if epsilon(X) > 1e-10 else 1e290

    terms, crowd = _crowd(d, k, full, register.lanes)
    sums = zeros(register, (len(moments) if crowd < zero.lanes else 0, terms))
    capacity = (
        QUEUE + MAX_LANES + 1
    )  # odd, so that the pieces of a row fall in different cache sets
    queued, lengths = zeros(np.int32, (len(moments), capacity)), zeros(np.int64, k)
    shares = zeros(X, (len(moments), capacity))
    pieces = (d + STRIP) // register.lanes + 1 if full and len(moments) else 1
    left, right = zeros(register, (pieces, capacity)), zeros(register, (pieces, capacity))

    best_sum = excess_sum = convert(zero, np.float64)
    for start in range(0, n, zero.lanes):
        count = n - start
        list_rows(rows, start, min(start + zero.lanes, n))
        transpose(X, rows, 0, tile)
        fixed = load_some(zero, known, start, count) if len(known) else zero - 1
        peak, label = splat(zero, -np.inf), zero
        for j in range(k):
            r[j] = (
                constants[j]
                - minimum(mahalanobis(tile, means, factors, j, centred), farthest) * 0.5
            )
            if len(known):
                r[j] = where(fixed == j, r[j], where(fixed < 0, r[j], -np.inf))
            label, peak = where(r[j] > peak, j, label), maximum(r[j], peak)
        if len(labels):
            store_some(labels, start, label, count)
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
            for lane in range(min(count, zero.lanes)):
                for j in range(k):
                    responsibilities[start + lane, j] = lanes[j, lane]

        last = count <= zero.lanes
        for j in range(len(moments)):
            members, length = bits(r[j] > 0), lengths[j]
            if count_bits(members) > crowd:
                add_tile(tile, r[j], means, j, full, centred, sums)
                members = 0
            while members:
                lane = lowest_bit(members)
                queued[j, length], shares[j, length] = start + lane, lanes[j, lane]
                members &= members - 1
                length += 1
            if length >= QUEUE or (last and length):
                drain_queue(X, queued, shares, length, means, j, full, left, right, moments)
                length = 0
            lengths[j] = length
        # Short runs keep float32 sums accurate.
        if last or start // zero.lanes % (32 if epsilon(X) > 1e-10 else 512) == 31:
            drain_tiles(sums, full, moments)
    return total(best_sum) + total(excess_sum), total(best_sum)
