"""The variants on rows that are read from a file, and with checkpoints."""

import numpy as np
import pytest
from core.catalogue import blobs
from numpy.testing import assert_allclose, assert_array_equal

from mixtura import BayesianGaussianMixture, GaussianMixture, KMeans, MiniBatchKMeans

X, GROUPS = blobs(9 * np.eye(3), [9000, 6000, 3000])
X[5] = 0


@pytest.fixture
def path(tmp_path):
    np.save(tmp_path / "rows.npy", X)
    return tmp_path / "rows.npy"


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (KMeans(3, metric="cosine", random_state=0), {}),
        (BayesianGaussianMixture(3, random_state=0), {}),
        (GaussianMixture(3, random_state=0), {"known_labels": np.where(X[:, 0] > 2, GROUPS, -1)}),
    ],
)
def test_a_file_gives_the_fit_in_memory(path, model, options):
    labels, score = model.fit_predict(X, **options), model.score(X)
    assert_array_equal(model.fit_predict(path, **options), labels)
    assert_allclose(model.score(path), score, 1e-9)


@pytest.mark.parametrize("model", [KMeans(3, size_min=1), MiniBatchKMeans(3)])
def test_what_needs_memory_says_so(path, model):
    with pytest.raises(ValueError, match="in memory"):
        model.fit(path)


@pytest.mark.parametrize("options", [{"size_max": 6000}, {"metric": "cosine"}])
def test_a_checkpoint_changes_nothing(tmp_path, options):
    model = KMeans(3, random_state=0, **options)
    labels = model.fit_predict(X)
    for _ in range(2):
        assert_array_equal(model.fit(X, checkpoint=tmp_path / "fit.npz").labels_, labels)
