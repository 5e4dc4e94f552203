"""Categorical columns, against plain latent-class EM."""

import naive
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import adjusted_rand_score

from mixtura.analysis.selection import select_mixture
from mixtura.engine.densities import Scorer
from mixtura.engine.mixture import Given, MixturePlan
from mixtura.sources.checks import checked_source

LEVELS = (2, 3, 5, 3, 4, 3)

pytestmark = [
    pytest.mark.filterwarnings("error::RuntimeWarning"),
    pytest.mark.parametrize("gaps", [0, 0.1]),
    pytest.mark.parametrize("d", [0, 2]),
]


def survey(d, gaps, n=600):
    """d measurements, then codes. Each of three classes favours a level of each variable."""
    rng = np.random.default_rng(0)
    groups = rng.integers(3, size=n)
    codes = np.where(rng.random((n, 6)) < 0.75, groups[:, None], rng.integers(60, size=(n, 6)))
    X = np.c_[rng.normal(size=(n, d)) + groups[:, None], codes % LEVELS]
    X[rng.random(X.shape) < gaps] = np.nan
    return X, groups


def naive_step(X, d, mixture, weights=1.0):
    given = mixture.weights, mixture.means, mixture.matrices()
    extra = naive.level_logs(X[:, d:], mixture.probabilities)
    return naive.incomplete_step(X[:, :d], *given, weights, extra=extra)


def test_one_step(d, gaps):
    (X, groups), rng = survey(d, gaps), np.random.default_rng(0)
    weights = rng.integers(4, size=len(X)) * 1.0
    plan = MixturePlan(3, algorithm="em", max_iter=1, given=Given(labels=groups), levels=LEVELS)
    start, expectation, step, _ = plan.steps(checked_source(X, weights, None), rng)
    expected = naive_step(X, d, start.state.parameters, weights)
    assert expectation.objective == pytest.approx(np.average(expected.scores, weights=weights))
    assert_allclose(expectation.responsibilities, expected.responsibilities, atol=1e-10)
    mixture = step.state.parameters
    assert_allclose(mixture.weights, expected.weights)
    assert_allclose(mixture.means, expected.means)
    assert_allclose(mixture.matrices(), expected.matrices)
    shares = naive.level_shares(X[:, d:], LEVELS, expected.responsibilities * weights[:, None])
    assert_allclose(np.hstack(mixture.probabilities), np.hstack(shares), atol=1e-6)


def test_selection_finds_the_classes_at_a_fixed_point(d, gaps):
    (X, groups), rng = survey(d, gaps), np.random.default_rng(0)
    source, plan = checked_source(X, None, None), MixturePlan(1, levels=LEVELS)
    found = select_mixture(source, range(1, 6), ["VVV"], "bic", plan, rng)
    mixture, line = found.fit.mixture, found.choices["bic"]
    assert (found.plan.k, found.fit.converged) == (3, True)
    assert adjusted_rand_score(found.fit.labels, groups) > 0.85
    assert line["n_parameters"] == 2 + 3 * (sum(LEVELS) - len(LEVELS) + d + d * (d + 1) // 2)
    expected = naive_step(X, d, mixture)
    assert line["log_likelihood"] == pytest.approx(expected.scores.sum())
    shares = naive.level_shares(X[:, d:], LEVELS, expected.responsibilities)
    assert_allclose(np.hstack(mixture.probabilities), np.hstack(shares), atol=1e-5)


def test_a_code_outside_the_levels_counts_as_missing(d, gaps):
    X, _ = survey(d, gaps)
    fit = MixturePlan(3, levels=LEVELS).fit(checked_source(X, None, None), np.random.default_rng(0))
    X[::2, d], X[1::2, -1] = -1, LEVELS[-1]
    scores = Scorer(checked_source(X, None, None), fit.mixture).log_likelihoods()
    assert_allclose(scores, naive_step(X, d, fit.mixture).scores, atol=1e-9)
