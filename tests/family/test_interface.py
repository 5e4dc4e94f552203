"""The whole family as scikit-learn estimators, in plots, and to and from scikit-learn's own."""

import inspect

import numpy as np
import pandas as pd
import pytest
from core.catalogue import overlapping
from core.test_scikit_learn import RANDOM_STARTS_DIFFER
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import cluster, mixture
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import parametrize_with_checks

import mixtura as mx
from mixtura.models.covariance import STRUCTURES

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

FRAME = pd.DataFrame(overlapping(), columns=list("abc"))
VARIANTS = [
    mx.BayesianGaussianMixture(3),
    mx.MiniBatchKMeans(3),
    mx.KMeans(3, metric="cosine"),
]
TWINS = [
    cluster.KMeans,
    cluster.MiniBatchKMeans,
    mixture.GaussianMixture,
    mixture.BayesianGaussianMixture,
]


@parametrize_with_checks(
    [*VARIANTS, mx.KMeans(2, size_min=1)], expected_failed_checks=lambda _: RANDOM_STARTS_DIFFER
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("model", [*VARIANTS, mx.KMeans(3, size_min=200)], ids=repr)
def test_steps_can_be_plotted(model, tmp_path):
    mx.plot.steps(model, FRAME).save(tmp_path / "steps.html")
    assert "Iteration 1: maximization" in (tmp_path / "steps.html").read_text()


def assert_same_answers(ours, theirs):
    for name in ("predict", "predict_proba", "score", "transform"):
        if hasattr(theirs, name):
            assert_allclose(getattr(ours, name)(FRAME), getattr(theirs, name)(FRAME), 1e-8, 1e-10)


@pytest.mark.parametrize("Theirs", TWINS)
def test_from_scikit_learn_and_back(Theirs):
    Ours, size = getattr(mx, Theirs.__name__), next(iter(inspect.signature(Theirs).parameters))
    theirs = Theirs(**{size: 3}, random_state=0).fit(FRAME)
    ours = Ours.from_sklearn(theirs)
    assert_same_answers(ours, theirs)
    assert {name for name in dir(theirs) if not name.startswith("_")} <= set(dir(ours))
    assert ours.to_sklearn().get_params() == theirs.get_params()
    if hasattr(ours, "partial_fit"):
        ours.partial_fit(FRAME)

    ours = Ours(3, random_state=0).fit(FRAME)
    theirs = ours.to_sklearn()
    assert type(theirs) is Theirs
    assert_same_answers(ours, theirs)
    getattr(theirs, "partial_fit", theirs.fit)(FRAME)


@pytest.mark.parametrize("kind", STRUCTURES)
def test_every_structure_converts(kind):
    ours = mx.GaussianMixture(3, covariance_type=kind, search=0, tol=0.1).fit(FRAME)
    assert_same_answers(ours, ours.to_sklearn())


def test_cosine_k_means_converts_to_a_pipeline():
    ours = mx.KMeans(3, metric="cosine", random_state=0).fit(FRAME)
    assert_array_equal(ours.to_sklearn().predict(FRAME), ours.labels_)
    assert_allclose(np.square(ours.to_sklearn().transform(FRAME)) / 2, ours.transform(FRAME))


def test_what_cannot_convert_is_refused():
    with pytest.raises(ValueError, match="noise"):
        mx.GaussianMixture(noise=True).fit(FRAME).to_sklearn()
    with pytest.raises(TypeError, match="takes a fitted sklearn"):
        mx.KMeans.from_sklearn(mixture.GaussianMixture().fit(FRAME))
    with pytest.raises(NotFittedError):
        mx.KMeans.from_sklearn(cluster.KMeans())
    with pytest.raises(NotFittedError):
        mx.KMeans().to_sklearn()
