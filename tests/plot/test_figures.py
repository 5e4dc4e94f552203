import itertools
import os
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn.mixture
from matplotlib.colors import to_hex
from matplotlib.path import Path
from scipy import sparse, stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from mixtura import GaussianMixture, KMeans, plot
from mixtura.models.covariance import ALIASES, STRUCTURES
from mixtura.plot.canvas import rendered
from mixtura.plot.description import describe
from mixtura.plot.palette import colours, marker
from mixtura.plot.ticks import ticks
from mixtura.plot.view import projection

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


def drawn(ax, name):
    return [artist for artist in ax.get_children() if artist.get_gid() == name]


def words(figure):
    svg = ElementTree.fromstring(rendered(figure, "svg"))
    return " ".join(text.text or "" for text in svg.iter("{http://www.w3.org/2000/svg}text"))


def kmeans(X, k=3):
    return KMeans(k, random_state=0).fit(X)


def mixture(X, k=3, **options):
    return GaussianMixture(k, random_state=0, **options).fit(X)


def test_rows_centres_and_regions_are_the_models(blobs, ax):
    X = blobs()
    model = kmeans(X)
    assert plot.clusters(model, X, ax=ax) is ax
    for j, centre in enumerate(drawn(ax, "centre")):
        (rows,) = drawn(ax, f"rows {j}")
        np.testing.assert_array_equal(rows.get_offsets(), X[model.labels_ == j])
        assert to_hex(rows.get_facecolor()[0]) == plot.colour(j)
        np.testing.assert_allclose(centre.get_position(), model.cluster_centers_[j])
    assert j == 2


@pytest.mark.parametrize("fit", [kmeans, mixture])
def test_regions_agree_with_predict(blobs, ax, fit):
    X = blobs(spread=2) * [1, 30]
    model = fit(X)
    (image,) = plot.clusters(model, X, ax=ax).images
    left, right, bottom, top = image.get_extent()
    cells = np.random.default_rng(0).integers(400, size=(500, 2))
    places = [left, bottom] + (cells + 0.5) / 400 * [right - left, top - bottom]
    tints = image.get_array()[cells[:, 1], cells[:, 0]] / 255
    np.testing.assert_allclose(tints, 0.87 + 0.13 * colours(model.predict(places)), atol=0.005)


def test_no_regions_where_they_would_mislead(blobs, fig):
    X = blobs(d=4)
    found = describe(kmeans(X[:, :2]), X[:, :2])
    first, second = fig.subplots(2)
    assert not plot.clusters(kmeans(X), X, columns=[0, 1], ax=first).images
    assert not plot.clusters(replace(found, labels=np.roll(found.labels, 1)), ax=second).images


@pytest.mark.parametrize("structure", [*ALIASES, *STRUCTURES])
def test_ellipses_hold_nine_tenths_of_each_component(blobs, ax, structure):
    X = blobs(d=3) @ [[2, 1, 0], [0, 1, 0], [1, 0, 0.5]]  # k equals d, so shapes are ambiguous
    model = mixture(X, covariance_type=structure)
    draws, labels = model.sample(15_000)
    ellipses = drawn(plot.clusters(model, X, columns=[2, 0], ax=ax), "ellipse")
    held = [
        Path(ellipse.get_xydata()).contains_points(draws[labels == j][:, [2, 0]]).mean()
        for j, ellipse in enumerate(ellipses)
    ]
    assert held == pytest.approx([0.9] * 3, abs=0.02)


def test_histogram_and_components_are_densities(blobs, ax):
    X = blobs(n=9000, d=1, k=2, spread=10)
    model = mixture(X, 2)
    plot.clusters(model, X, ax=ax)
    x, y = drawn(ax, "mixture")[0].get_xydata().T
    np.testing.assert_allclose(y, np.exp(model.score_samples(x[:, None])), rtol=1e-6)
    heights, edges, _ = ax.patches[-1].get_data()
    np.testing.assert_allclose(heights, np.histogram(X, edges)[0] / 9000 / np.diff(edges))


def test_contours_hold_their_stated_shares(blobs, ax):
    X = blobs()
    model = mixture(X)
    levels = plot.density(model, X, ax=ax).collections[0].levels
    heights = np.exp(model.score_samples(model.sample(20_000)[0]))
    held = [(heights > level).mean() for level in levels]
    assert held == pytest.approx([0.99, 0.9, 0.75, 0.5, 0.25], abs=0.02)


def test_uncertain_rows_are_larger(blobs, ax):
    X = blobs(spread=2)
    model = sklearn.mixture.GaussianMixture(3, random_state=0).fit(X)
    (rows,) = drawn(plot.clusters(model, X, uncertainty=True, ax=ax), "rows 0")
    confidence = model.predict_proba(X)[model.predict(X) == 0, 0]
    assert stats.pearsonr(rows.get_sizes(), confidence).statistic == pytest.approx(-1)


def test_three_columns_are_drawn_in_depth(blobs):
    X = blobs(d=3)
    ax = plot.clusters(mixture(X), X, names=["a", "b", "c"])
    assert (ax.name, ax.get_zlabel(), len(drawn(ax, "ellipse"))) == ("3d", "c", 9)
    assert "90%" in words(ax.figure)


def test_projection_finds_groups_that_principal_components_miss():
    rng = np.random.default_rng(0)
    labels = np.arange(2000) % 2
    X = rng.standard_normal((2000, 1)) * 3 + rng.standard_normal((2000, 12))
    X[:, 7] += 8 * labels
    centres = np.array([X[labels == j].mean(axis=0) for j in range(2)])
    view = projection(plot.Clustering(X, labels, centres))
    reference = LinearDiscriminantAnalysis().fit_transform(X, labels)[:, 0]
    assert abs(np.corrcoef(view.place(X)[:, 0], reference)[0, 1]) > 0.99
    assert view.titles[0] == "high column 7 →"
    assert abs(np.corrcoef(view.place(X).T)[0, 1]) < 1e-6


def test_projection_lays_no_cluster_on_another(blobs):
    X = blobs(n=3000, d=50, k=6, spread=1.5)
    labels = np.arange(3000) % 6
    found = plot.Clustering(X, labels, np.array([X[j::6].mean(axis=0) for j in range(6)]))
    points = projection(found).place(X)
    assert LinearDiscriminantAnalysis().fit(points, labels).score(points, labels) > 0.98


def test_a_sample_is_announced_and_keeps_a_rare_cluster(blobs, ax):
    X = np.vstack([blobs(n=200_000, k=1), [[500, 500]] * 3])
    plot.clusters(KMeans(2, init=X[[0, -1]]).fit(X), X, ax=ax)
    assert len(drawn(ax, "rows 0")[0].get_offsets()) <= 5000
    assert len(drawn(ax, "rows 1")[0].get_offsets()) == 3
    assert ax.get_xlim()[1] > 500
    assert "of 200,003 rows" in words(ax.figure)


def test_missing_values_noise_and_outliers_are_accounted_for(blobs, ax):
    X = blobs()
    found = describe(mixture(X), X.copy())
    found.rows[:5, 0] = found.rows[5] = np.nan
    found.rows[6], found.labels[10:40] = 1e9, -1
    before = found.rows.copy()
    plot.clusters(SimpleNamespace(to_clustering=lambda: found), ax=ax)
    text = words(ax.figure)
    for part in ["5 rows with missing", "Not drawn: 1 row", "Beyond the axes: 1 row", "none (10%)"]:
        assert part in text
    assert len(drawn(ax, "rows -1")[0].get_offsets()) == 30
    assert ax.get_xlim()[1] < 100
    np.testing.assert_array_equal(found.rows, before)


@pytest.mark.parametrize("d", [1, 2, 3, 7])
@pytest.mark.parametrize("flaw", ["holes", "constant column", "one cluster", "far from zero"])
def test_awkward_data_is_drawn(blobs, d, flaw):
    X = blobs(n=90, d=d) + 1e9 * (flaw == "far from zero")
    if flaw == "constant column" and d > 1:
        X[:, 0] = 4
    k = 1 if flaw == "one cluster" else 3
    model = sklearn.mixture.GaussianMixture(k, random_state=0).fit(X)
    if flaw == "holes":
        X[np.random.default_rng(0).random(X.shape) < 0.1] = np.nan
    for draw in (plot.clusters, plot.density):
        ax = draw(model, X)
        assert len(drawn(ax, "centre")) == k
        assert np.isfinite([ax.get_xlim(), ax.get_ylim()]).all()


def test_sparse_rows_are_projected():
    X = sparse.random_array((400, 3000), density=0.01, format="csr", rng=0)
    assert "A projection of 3,000 columns" in words(plot.clusters(kmeans(X), X).figure)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_names_appear_as_typed(blobs, awkward_names, frame):
    X = frame(dict(zip(awkward_names, blobs().T, strict=True)))
    found = replace(describe(kmeans(X), X), cluster_names=["_a", "$1 or $2", "<b>"])
    text = words(plot.clusters(found).figure)
    for name in [*awkward_names, *found.cluster_names]:
        assert name in text


def test_ticks_are_round_in_the_columns_own_units(blobs, ax):
    for place, label in (found := ticks(np.log(2), np.log(3e4), np.exp)).items():
        assert np.exp(place) == pytest.approx(float(label.replace(",", "")), rel=1e-4)
    assert {"10", "100", "1000", "10,000"} <= set(found.values())
    X = blobs()
    plot.clusters(kmeans(X), X, units=[lambda z: 4000 + 800 * z, None], ax=ax).set_xlim(-1, 1)
    labels = {tick.get_text(): tick.get_position()[0] for tick in ax.get_xticklabels()}
    assert labels == pytest.approx({"3500": -0.625, "4000": 0, "4500": 0.625})


def test_long_tick_labels_do_not_collide(blobs):
    X = blobs(spread=2)
    figure = plot.pairs(kmeans(X), X, units=[lambda z: 1e4 * np.exp(z), lambda z: 1e8 + z])
    figure.draw_without_rendering()
    for ax in figure.axes[1:]:
        boxes = [label.get_window_extent() for label in ax.get_xticklabels()]
        assert boxes
        assert all(left.x1 < right.x0 for left, right in itertools.pairwise(boxes))


def test_pairs_takes_the_telling_columns(blobs, fig):
    X = np.hstack([np.random.default_rng(0).standard_normal((300, 20)), blobs(d=5)])
    assert plot.pairs(kmeans(X), X, fig=fig) is fig
    assert [ax.get_xlabel() for ax in fig.axes if ax.get_xlabel()] == [
        f"column {j}" for j in range(20, 25)
    ]
    assert "The 5 of 25 columns" in words(fig)


@pytest.mark.parametrize("k", [2, 3, 4])
def test_a_class_takes_the_colour_of_its_cluster(blobs, fig, k):
    X = blobs(spread=30)
    known, model = np.array(["c", "a", "b"] * 100), kmeans(X, k)
    _, right = plot.compare(model, X, known=known, fig=fig).axes
    table = pd.crosstab(known, model.labels_).reindex(columns=range(4), fill_value=0).to_numpy()
    best = max(table[range(3), order].sum() for order in itertools.permutations(range(4), 3))
    assert f"{best / 300:.1%} of the rows agree" in words(fig)
    shared = sum(
        np.isin(rows.get_offsets()[:, 0], X[model.labels_ == j, 0]).sum()
        for j in range(k)
        for rows in drawn(right, f"rows {j}")
    )
    assert shared == best


def test_known_classes_may_be_missing(blobs, ax):
    plot.classes(blobs(), ["b", None, "a", float("nan")] * 75, ax=ax)
    entries = [text.get_text() for text in ax.get_legend().get_texts()]
    assert entries == ["a (25%)", "b (25%)", "none (50%)"]


def test_no_two_clusters_look_alike():
    assert len({plot.colour(j) for j in range(-1, 30)}) == 31
    assert len({(plot.colour(j), marker(j)) for j in range(210)}) == 210


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m, X: plot.clusters(KMeans(2), X), "Call fit first"),
        (lambda m, X: plot.clusters(m), "Pass X"),
        (lambda m, X: plot.clusters(m, X[:, :3]), "X has 3 columns, but the model has 4"),
        (lambda m, X: plot.clusters(m, X[:0]), "must have rows and columns"),
        (lambda m, X: plot.clusters(m, X * np.inf), "infinity"),
        (lambda m, X: plot.clusters(m, [["a"] * 4]), "only numbers"),
        (lambda m, X: plot.clusters(m, X, columns=["size"]), "no column 'size'"),
        (lambda m, X: plot.clusters(m, X, columns=[1, 1]), "only once"),
        (lambda m, X: plot.clusters(m, X, columns=range(4)), "plot.pairs"),
        (lambda m, X: plot.clusters(m, X, names=["a"]), "names has 1 entries, but needs 4"),
        (lambda m, X: plot.clusters(m, X, uncertainty=True), "Only a mixture"),
        (lambda m, X: plot.density(m, X), "Only a mixture"),
        (lambda m, X: plot.classes(X, [1, 2]), "each of the 300 rows"),
        (lambda m, X: plot.classes(X, X[:, 0]), "There are 300 classes"),
    ],
)
def test_bad_input_is_named(blobs, call, message):
    X = blobs(d=4)
    with pytest.raises(ValueError, match=message):
        call(kmeans(X), X)


def test_a_given_figure_needs_neither_pyplot_nor_scikit_learn():
    script = """
import sys
import numpy as np
from matplotlib.figure import Figure
from mixtura import plot
from mixtura.plot.canvas import rendered
found, figure = plot.Clustering(np.eye(4), np.arange(4), np.eye(4)), Figure()
plot.clusters(found, ax=figure.add_subplot())
plot.pairs(found, columns=[0, 1], fig=Figure())
rendered(figure)
print(sorted({"matplotlib.pyplot", "sklearn"} & set(sys.modules)))
"""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment).strip() == b"[]"
