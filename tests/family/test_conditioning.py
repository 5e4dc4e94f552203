"""Conditional and marginal mixtures, against the closed form."""

import naive
import numpy as np
import pandas as pd
import pytest
from core.catalogue import overlapping
from numpy.testing import assert_allclose

from mixtura import GaussianMixture
from mixtura.models.covariance import STRUCTURES

X = overlapping(d=4) @ np.random.default_rng(0).normal(size=(4, 4))


def matrices(model):
    array, (k, d) = model.covariances_, model.means_.shape
    full = array.ndim == 3 or model.covariance_type in ("EEE", "tied")
    return naive.matrices(array, "full" if full else "diag", k, d)


@pytest.mark.parametrize("kind", STRUCTURES)
@pytest.mark.parametrize(("given", "values"), [([3, 0], [0.5, -1]), ([0, 1, 2], [1e7, 0, 0])])
def test_conditioning_matches_the_closed_form(kind, given, values):
    model = GaussianMixture(3, covariance_type=kind, search=0, tol=1e-2, random_state=0).fit(X)
    free, S = [c for c in range(4) if c not in given], matrices(model)
    known, across, means = S[:, given][..., given], S[:, free][..., given], model.means_[:, given]
    slopes = across @ np.linalg.inv(known)
    joint = naive.log_joint([values], model.weights_, means, known, "full")[0]
    shifts = (slopes @ (values - means)[..., None])[..., 0]

    result, margin = model.condition(given, values), model.marginal(given)
    shares = np.exp(joint - joint.max())
    assert_allclose(result.weights_, shares / shares.sum(), atol=1e-10)
    assert_allclose(result.means_, model.means_[:, free] + shifts, 1e-9)
    assert_allclose(matrices(result), S[:, free][..., free] - slopes @ across.mT, 1e-9, 1e-12)
    assert_allclose(margin.score_samples([values]), np.logaddexp.reduce(joint), 1e-10)
    assert result.predict(result.sample(5)[0]).shape == (5,)


@pytest.mark.parametrize("noise", [False, True])
def test_the_joint_density_is_the_marginal_times_the_conditional(noise):
    frame = pd.DataFrame(np.vstack([X, X[:30] * 4]), columns=list("abcd"))
    model, row = GaussianMixture(3, noise=noise, random_state=0).fit(frame), frame[-1:]
    rest = model.condition("c", row["c"].item())
    assert rest.feature_names_in_.tolist() == ["a", "b", "d"]
    parts = model.marginal("c").score(row[["c"]]) + rest.score(row[["a", "b", "d"]])
    assert parts == pytest.approx(model.score(row))


@pytest.mark.parametrize(
    ("columns", "values", "message"),
    [
        ("a", 1, "no column 'a'"),
        (4, 1, "no column 4"),
        ([0, -4], [1, 1], "each once"),
        ([], [], "at least one"),
        ([0, 1], [1], "one value for each"),
        (0, np.nan, "NaN"),
        (range(4), [0] * 4, "none is left"),
    ],
)
def test_bad_columns_and_values_are_named(columns, values, message):
    with pytest.raises(ValueError, match=message):
        GaussianMixture().fit(X).condition(columns, values)
