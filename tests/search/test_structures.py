"""The M-steps of the 14 covariance structures, against a general optimiser and mclust."""

import itertools
import json

import naive
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import expm
from scipy.optimize import minimize

from mixtura import GaussianMixture

NAMES = "EII VII EEI VEI EVI VVI EEE VEE EVE VVE EEV VEV EVV VVV"
K, D = 3, 3

pytestmark = pytest.mark.parametrize("name", NAMES.split())


def unlike_groups(apart=3.0):
    """Of different sizes, volumes, shapes and orientations."""
    rng = np.random.default_rng(5)
    groups = np.repeat(np.arange(K), [60, 100, 140])
    maps = rng.normal(size=(K, D, D)) * 0.4 + np.diag([2, 1, 0.5])
    maps *= np.reshape([0.6, 1, 1.5], (K, 1, 1))
    X = (rng.normal(size=(len(groups), 1, D)) @ maps[groups])[:, 0]
    return X + apart * rng.normal(size=(K, D))[groups], groups


def sizes(name):
    """The free volumes, shapes and angles."""
    counts = zip(name, (1, D - 1, D * (D - 1) // 2), strict=True)
    return [({"I": 0, "E": 1, "V": K}[letter], count) for letter, count in counts]


def covariances(name, free):
    """Any vector of the right length gives covariances of that structure."""
    parts = np.split(free, np.cumsum([copies * count for copies, count in sizes(name)])[:-1])
    volumes, shapes, angles = (
        part.reshape(copies, count) if copies else np.zeros((1, count))
        for part, (copies, count) in zip(parts, sizes(name), strict=True)
    )
    variances = np.exp(volumes + np.c_[shapes, -shapes.sum(axis=1)])
    upper = np.zeros((len(angles), D, D))
    upper[:, *np.triu_indices(D, 1)] = angles
    axes = expm(upper - upper.mT)
    return np.broadcast_to(axes * variances[:, None] @ axes.mT, (K, D, D))


def test_the_m_step_is_the_constrained_optimum(name):
    X, groups = unlike_groups()
    own = naive.maximization(X, np.eye(K)[groups], "full")

    def loss(matrices):
        traces = np.linalg.solve(matrices, own["covariances"]).trace(axis1=1, axis2=2)
        return own["weights"] @ (np.linalg.slogdet(matrices)[1] + traces)

    start = next(GaussianMixture(K, covariance_type=name).steps(X, init_labels=groups))
    count = sum(copies * count for copies, count in sizes(name))
    best = minimize(lambda free: loss(covariances(name, free)), np.zeros(count), method="BFGS")
    assert loss(naive.matrices(start.covariances, name, K, D)) == pytest.approx(best.fun, abs=1e-7)
    assert_allclose(start.means, own["means"])
    assert_allclose(start.weights, own["weights"])


@pytest.mark.parametrize("gaps", [0, 0.15])
def test_an_accelerated_fit_rises_to_plain_ems_fixed_point_within_its_structure(name, gaps):
    X, groups = unlike_groups(apart=1.5)
    X[np.random.default_rng(0).random(X.shape) < gaps] = np.nan
    options = {"n_components": K, "covariance_type": name}
    fast = GaussianMixture(**options).fit(X, init_labels=groups)
    plain = GaussianMixture(**options, algorithm="em", tol=1e-14, max_iter=20_000)
    plain.fit(X, init_labels=groups)
    for fit in (fast, plain):
        assert fit.converged_
        assert np.diff(fit.lower_bounds_).min() > -1e-12
    assert fast.n_iter_ < plain.n_iter_
    for part in ("weights_", "means_", "covariances_"):
        assert_allclose(getattr(fast, part), getattr(plain, part), atol=2e-4, err_msg=part)

    matrices = naive.matrices(fast.covariances_, name, K, D)
    volumes = np.linalg.det(matrices) ** (1 / D)
    scaled = matrices / volumes[:, None, None]
    shapes = np.linalg.eigvalsh(scaled) if name[2] == "V" else scaled
    commute = all(np.allclose(a @ b, b @ a) for a, b in itertools.combinations(matrices, 2))
    found = (
        "E" if np.allclose(volumes, volumes[0]) else "V",
        "I" if np.allclose(scaled, np.eye(D)) else "E" if np.allclose(shapes, shapes[0]) else "V",
        "I" if np.allclose(matrices, matrices * np.eye(D)) else "E" if commute else "V",
    )
    assert "".join(found) == name


def test_bic_counts_the_free_parameters(name):
    X, groups = unlike_groups()
    fit = GaussianMixture(K, covariance_type=name).fit(X, init_labels=groups)
    count = K - 1 + K * D + sum(copies * count for copies, count in sizes(name))
    joint = naive.log_joint(X, fit.weights_, fit.means_, fit.covariances_, name)
    penalty, likelihood = count * np.log(len(X)), np.logaddexp.reduce(joint, axis=1).sum()
    assert fit.bic(X) == pytest.approx(penalty - 2 * likelihood)
    assert fit.aic(X) == pytest.approx(2 * count - 2 * likelihood)
    assert fit.icl(X) == pytest.approx(penalty - 2 * joint.max(axis=1).sum())


@pytest.mark.parametrize("data", ["iris", "faithful", "diabetes", "banknote", "thyroid"])
def test_mclusts_fits_from_a_partition(shared_data, data, name):
    expected = json.loads((shared_data / "mclust/em_from_partition.json").read_text())[data]
    table = pl.read_csv(shared_data / f"mclust/{data}.csv", infer_schema_length=None)
    X, k, expected = table.drop("class", strict=False), expected["G"], expected["models"][name]
    labels = table["eruptions"] > 3 if data == "faithful" else table["class"]
    fit = GaussianMixture(k, covariance_type=name).fit(X, init_labels=labels.to_numpy())
    likelihood = fit.score(X) * len(X)
    assert fit.aic(X) / 2 + likelihood == pytest.approx(expected["n_parameters"])
    if name == "VVE":  # mclust's M-step is not exact
        assert likelihood > expected["exact_mstep_loglik_converged"] - 1e-3
    else:
        assert likelihood == pytest.approx(expected["loglik_converged"], abs=1e-3)
