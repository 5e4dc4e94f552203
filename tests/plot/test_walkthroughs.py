import contextlib
import re
import runpy
from pathlib import Path

import numpy as np
import pytest
import sklearn.cluster
from scipy import stats

ROOT = Path(__file__).parents[2]


def run(name, folder):
    with contextlib.chdir(folder):
        return runpy.run_path(str(ROOT / "examples" / f"{name}_walkthrough.py"))


def assert_documented(printed):
    page = (ROOT / "docs" / "walkthroughs.md").read_text("utf-8")
    assert f"```text\n{printed}```" in page


def test_kmeans_finds_the_three_squares(tmp_path, capsys):
    script = run("kmeans", tmp_path)
    X, steps = script["X"], script["steps"]
    np.testing.assert_array_equal(steps[0].means, X[:3])
    np.testing.assert_array_equal(steps[-1].labels, steps[-3].labels)
    expected = [[3, 3], [9.5, 9.5], [22.5, 22.5]]
    np.testing.assert_allclose(np.sort(steps[-1].means, axis=0), expected, atol=0.4)
    assert np.bincount(steps[-1].labels).tolist() == [50, 50, 50]
    reference = sklearn.cluster.KMeans(3, init=X[:3], n_init=1, tol=0).fit(X)
    np.testing.assert_array_equal(steps[-1].labels, reference.labels_)
    assert len(script["animation"].sheet().axes) == len(steps) + 1  # every step, and the curve
    assert {file.name for file in tmp_path.iterdir()} == {"kmeans-steps.png", "kmeans-steps.html"}
    assert_documented(capsys.readouterr().out)


def test_hard_em_on_iris(tmp_path, capsys):
    script = run("iris", tmp_path)
    X, deviations, weights = script["X"], [(1, 1), (2, 1), (0.5, 1)], [0.3, 0.3, 0.4]
    np.testing.assert_allclose(script["three"][0].covariances, np.square(deviations))
    np.testing.assert_allclose(script["three"][0].weights, weights)
    for steps in (script["three"], script["two"]):
        for before, step in zip(steps[1::2], steps[2::2], strict=False):
            scores = stats.norm.logpdf(X[:, None], before.means, np.sqrt(before.covariances))
            labels = (scores.sum(axis=2) + np.log(before.weights)).argmax(axis=1)
            groups = [X[labels == j] for j in range(len(step.means))]
            assert step.repaired == (min(map(len, groups)) < 2)
            if step.repaired:
                continue
            np.testing.assert_allclose(step.means, [group.mean(axis=0) for group in groups])
            np.testing.assert_allclose(step.covariances, [group.var(axis=0) for group in groups])
            assert (np.linalg.norm(step.means - before.means) <= 0.01) == (step is steps[-1])
    assert script["three"][2].repaired
    assert len(list(tmp_path.glob("iris-*.png"))) == 3
    assert_documented(capsys.readouterr().out)

    for seed in range(200):
        *_, last = script["hard_em"](deviations, weights, seed)
        assert last.converged or last.shift <= 0.01
        assert np.isfinite(last.objective)
        assert (last.covariances > 0).all()
        assert np.bincount(last.labels, minlength=3).all()


@pytest.mark.parametrize("name", ["plots.md", "walkthroughs.md"])
def test_the_docs_run_and_have_their_pictures(name, tmp_path):
    page = (ROOT / "docs" / name).read_text("utf-8")
    pictures = re.findall(r"\]\((pictures/.+?)\)", page)
    assert pictures
    assert all((ROOT / "docs" / picture).is_file() for picture in pictures)
    with contextlib.chdir(tmp_path):
        exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})
