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
    """Covariances in scikit-learn's shape for that type, as (k, d, d)."""
    if covariance_type in ("full", "tied"):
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
    pairs = np.unique(np.column_stack([labels, others]), axis=0)
    return len(pairs) == len(np.unique(labels)) == len(np.unique(others))
