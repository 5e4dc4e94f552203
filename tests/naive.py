"""Each algorithm in plain float64 NumPy: slow, short and independent of the package."""

from typing import NamedTuple

import numpy as np


def squared_distances(X, means):
    """(n, k), from direct differences."""
    X = np.asarray(X, np.float64)
    return np.column_stack([((X - mean) ** 2).sum(axis=1) for mean in means])


def group_means(X, labels, k, weights=None):
    X = np.asarray(X, np.float64)
    weights = np.ones(len(X)) if weights is None else weights
    return np.array([np.average(X[labels == j], 0, weights[labels == j]) for j in range(k)])


class Round(NamedTuple):
    """An E-step, and the parameters that it was given."""

    parameters: dict
    labels: np.ndarray
    objective: float
    responsibilities: np.ndarray | None = None


def lloyd(X, means, weights):
    """Yield the rounds of k-means for ever."""
    while True:
        distances = squared_distances(X, means)
        labels = distances.argmin(axis=1)
        yield Round({"means": means}, labels, weights @ distances.min(axis=1))
        means = group_means(X, labels, len(means), weights)


def matrices(covariances, covariance_type, k, d):
    """Covariances in the published shape for that type, as (k, d, d)."""
    if covariance_type not in ("diag", "spherical") and not covariance_type.endswith("I"):
        return np.broadcast_to(covariances, (k, d, d))
    return np.reshape(covariances, (k, -1, 1)) * np.eye(d)


def log_joint(X, weights, means, covariances, covariance_type):
    """(n, k) The log of each component's weight times its density."""
    X, columns = np.asarray(X, np.float64), []
    for weight, mean, matrix in zip(
        weights, means, matrices(covariances, covariance_type, *means.shape), strict=True
    ):
        distances = ((X - mean) * np.linalg.solve(matrix, (X - mean).T).T).sum(axis=1)
        columns.append(np.log(weight) - (distances + np.linalg.slogdet(2 * np.pi * matrix)[1]) / 2)
    return np.column_stack(columns)


def maximization(X, memberships, covariance_type):
    """The most likely mixture. `memberships` are responsibilities times row weights."""
    X, masses = np.asarray(X, np.float64), memberships.sum(axis=0)
    means = memberships.T @ X / masses[:, None]
    full = np.array([np.cov(X.T, aweights=column, bias=True) for column in memberships.T])
    full = full.reshape(*means.shape, -1)
    covariances = {
        "full": full,
        "tied": np.average(full, 0, masses),
        "diag": full.diagonal(axis1=1, axis2=2),
        "spherical": full.diagonal(axis1=1, axis2=2).mean(axis=1),
    }[covariance_type]
    return {"weights": masses / masses.sum(), "means": means, "covariances": covariances}


def em(X, parameters, weights, covariance_type, hard=False):
    """Yield the rounds of soft or hard EM for ever. The objective is the mean log-likelihood."""
    while True:
        joint = log_joint(X, **parameters, covariance_type=covariance_type)
        labels = joint.argmax(axis=1)
        scores = joint.max(axis=1) if hard else np.logaddexp.reduce(joint, axis=1)
        shares = np.eye(joint.shape[1])[labels] if hard else np.exp(joint - scores[:, None])
        yield Round(parameters, labels, np.average(scores, weights=weights), shares)
        parameters = maximization(X, shares * weights[:, None], covariance_type)


def same_partition(labels, others):
    """Whether two labellings differ only in their numbering."""
    labels, others = np.asarray(labels), np.asarray(others)
    pairs = np.unique(np.column_stack([labels, others]), axis=0)
    return len(pairs) == len(np.unique(labels)) == len(np.unique(others))


def least_inertia_on_a_line(values, weights, k):
    """By the O(k n²) dynamic programme. Each run is measured from its own first value."""
    order = np.argsort(values)
    values, weights, n = np.asarray(values, np.float64)[order], weights[order], len(values)
    costs = np.full((n + 1, n + 1), np.inf)
    for first in range(n):
        x, w = values[first:] - values[first], weights[first:]
        costs[first, first + 1 :] = np.cumsum(w * x * x) - np.cumsum(w * x) ** 2 / np.cumsum(w)
    best = costs[0]
    for _ in range(k - 1):
        best = (best[:, None] + costs).min(axis=0)
    return best[n]


def conditioned(X, mean, matrix):
    """Row by row: the density of what is observed, and the mean and covariance given that."""
    X = np.asarray(X, np.float64)
    logs, filled, doubts = np.zeros(len(X)), X.copy(), np.zeros((len(X), *matrix.shape))
    for i, seen in enumerate(~np.isnan(X)):
        offset, inner = (X[i] - mean)[seen], matrix[seen][:, seen]
        inverse = np.linalg.inv(inner)
        logs[i] = -(offset @ inverse @ offset + np.linalg.slogdet(2 * np.pi * inner)[1]) / 2
        slopes = matrix[:, seen] @ inverse
        filled[i], doubts[i] = mean + slopes @ offset, matrix - slopes @ matrix[seen]
    return logs, filled, doubts


class Completed(NamedTuple):
    """An E-step on rows with gaps, and the unconstrained M-step after it."""

    scores: np.ndarray
    responsibilities: np.ndarray
    imputed: np.ndarray
    weights: np.ndarray
    means: np.ndarray
    matrices: np.ndarray


def incomplete_step(X, weights, means, matrices, row_weights=1.0, hard=False, extra=0.0, box=None):
    """`extra` (n, k) is added to the log-densities. Noise in a `box` has the weight left over."""
    parts = [conditioned(X, *component) for component in zip(means, matrices, strict=True)]
    logs, filled, doubts = map(np.array, zip(*parts, strict=True))
    joint, k = logs.T + np.log(weights) + extra, len(weights)
    if box is not None:
        joint = np.c_[joint, np.log(1 - sum(weights)) - ~np.isnan(X) @ np.log(box[1] - box[0])]
        filled = np.array([*filled, np.where(np.isnan(X), box.mean(axis=0), X)])
    scores = joint.max(axis=1) if hard else np.logaddexp.reduce(joint, axis=1)
    shares = np.eye(len(filled))[joint.argmax(axis=1)] if hard else np.exp(joint - scores[:, None])
    imputed, members = np.einsum("nk,knd->nd", shares, filled), shares.T * row_weights
    masses = members.sum(axis=1)
    members, filled = members[:k] / masses[:k, None], filled[:k]
    means = np.einsum("kn,knd->kd", members, filled)
    centred = filled - means[:, None]
    matrices = (centred.mT * members[:, None]) @ centred + np.einsum(
        "kn,knab->kab", members, doubts
    )
    return Completed(scores, shares, imputed, masses[:k] / masses.sum(), means, matrices)


def level_logs(codes, probabilities):
    """(n, k) The log-probability of each row's known categories. Each table is (k, levels)."""
    return sum(
        (column[:, None] == np.arange(table.shape[1])) @ np.log(table).T
        for column, table in zip(codes.T, probabilities, strict=True)
    )


def level_shares(codes, levels, memberships):
    """The M-step of latent classes: each level's share among the rows that have one."""
    counts = [
        memberships.T @ (column[:, None] == np.arange(count))
        for column, count in zip(codes.T, levels, strict=True)
    ]
    return [table / table.sum(axis=1, keepdims=True) for table in counts]


def centroid_index(found, true):
    """The centres that are nobody's nearest, one way or the other (Fränti, Rezaei, Zhao 2014)."""
    distances = squared_distances(found, true)
    return len(true) - min(len(set(distances.argmin(axis=axis))) for axis in (0, 1))
