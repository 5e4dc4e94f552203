"""Criteria, silhouettes and profiles, and every plot on the results of `cluster`."""

import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from PIL import Image
from sklearn.metrics import silhouette_samples

import mixtura as mx
from mixtura import plot
from mixtura.cli import main
from mixtura.plot.canvas import rendered
from mixtura.plot.view import telling_pair


def marked(ax, gid):
    return [it for it in ax.get_children() if it.get_gid() == gid]


def test_a_mixtures_criteria_leave_degenerate_fits_out(blobs, ax):
    choice = mx.select(blobs(), range(1, 6), covariance_types=["EII", "VVV"])
    collapsed = (pl.col("k") == 5) & (pl.col("covariance_type") == "VVV")
    table = choice.table.with_columns(
        status=pl.when(collapsed).then(pl.lit("degenerate")).otherwise(pl.lit("ok")),
        icl=pl.when(collapsed).then(-1e9).otherwise("icl"),
    )
    assert plot.selection(replace(choice, table=table), "icl", ax=ax) is ax
    lines = {line.get_label(): line.get_ydata() for line in ax.lines}
    expected = table.filter(covariance_type="VVV")["icl"].to_list()
    np.testing.assert_array_equal(lines["VVV"], [*expected[:4], np.nan])
    best = choice.choices["icl"]
    assert marked(ax, "ring")[0].get_xydata().tolist() == [[best["k"], best["icl"]]]
    assert marked(ax, "failed")[0].get_xdata().tolist() == [5]
    assert ax.get_ylim()[0] > 0


@pytest.mark.parametrize("criterion", [None, "elbow", "gap", "davies_bouldin"])
def test_the_criteria_of_kmeans(blobs, ax, criterion):
    result = mx.cluster(blobs(), range(1, 6), "kmeans")
    plot.selection(result, criterion, ax=ax)
    column = {None: "silhouette", "elbow": "inertia"}.get(criterion, criterion)
    drawn = np.asarray(ax.lines[0].get_ydata(), float)
    np.testing.assert_array_equal(drawn, result.selection.table[column].to_numpy())


def test_what_cannot_be_drawn_is_explained(blobs):
    with pytest.raises(ValueError, match="range of k"):
        plot.selection(mx.cluster(blobs(), 3, "kmeans"))
    with pytest.raises(ValueError, match="Choose from bic"):
        plot.selection(mx.cluster(blobs(), 3), "gap")
    with pytest.raises(ValueError, match="two clusters"):
        plot.silhouette(mx.cluster(blobs(), 1))
    with pytest.raises(ValueError, match="fitted columns"):
        plot.profiles(mx.cluster(blobs(), 3), columns=["absent"])


def test_silhouettes_are_scikit_learns(blobs, ax):
    X = blobs(spread=2)
    model = mx.GaussianMixture(3, random_state=0).fit(X)
    plot.silhouette(model, X, ax=ax)
    labels = model.predict(X)
    expected = silhouette_samples(X, labels)
    for j in range(3):
        drawn = marked(ax, f"rows {j}")[0].get_data().values
        np.testing.assert_allclose(drawn[::-1], np.sort(expected[labels == j]), atol=1e-9)
    assert marked(ax, "mean")[0].get_xdata()[0] == pytest.approx(expected.mean())


def test_profiles_show_centres_and_their_distance_from_all_rows(blobs, ax, awkward_names):
    X = blobs() + 100
    model = mx.KMeans(3, random_state=0).fit(X)
    plot.profiles(model, X, names=awkward_names, ax=ax)
    centres = model.cluster_centers_
    effects = (centres - X.mean(axis=0)) / X.std(axis=0)
    np.testing.assert_allclose(ax.collections[0].get_array(), effects.T, atol=1e-6)
    written = [float(text.get_text()) for text in marked(ax, "cell")]
    np.testing.assert_allclose(written, centres.T.ravel(), rtol=5e-3)
    assert "$x^{$" in rendered(ax.figure, "svg").decode()


def test_the_telling_pair_does_not_repeat_itself():
    rng, labels = np.random.default_rng(0), np.arange(600) % 3
    a, b = rng.normal(size=(2, 600)) + np.array([9 * (labels == 1), 5 * (labels == 2)])
    rows = np.column_stack([a, a + 0.01 * rng.normal(size=600), b])
    centres = np.array([rows[labels == j].mean(axis=0) for j in range(3)])
    assert telling_pair(plot.Clustering(rows, labels, centres))[1] == 2


def every_plot(*arguments, known):
    """The text of each plot."""
    for draw in (plot.clusters, plot.density, plot.silhouette, plot.profiles):
        ax = draw(*arguments, ax=Figure(layout="constrained").add_subplot())
        yield rendered(ax.figure, "svg").decode()
    for draw, options in ((plot.pairs, {}), (plot.compare, {"known": known})):
        figure = draw(*arguments, fig=Figure((9, 5), layout="constrained"), **options)
        yield rendered(figure, "svg").decode()


@pytest.mark.parametrize("columns", [["price"], ["price", "b", "c", "kind"]])
def test_every_plot_of_a_result_with_logs_and_gaps(blobs, columns):
    X = blobs(d=3)
    X[:, 0], X[::9, 1], X[5] = np.exp(X[:, 0] / 2 + 6), np.nan, np.nan
    table = pl.DataFrame(X, schema=["price", "b", "c"]).with_columns(kind=np.array([*"xyz"] * 100))
    result = mx.cluster(table, 3, columns=columns, roles={"price": "log"})
    *_, profiles, pairs, compared = every_plot(result, known=table["kind"])
    assert ("kind: x" in profiles) == ("kind" in columns)
    assert ">price<" in pairs
    assert agreement(compared) > (90 if len(columns) > 1 else 50)


def agreement(text):
    return float(text.split("one to one, ")[1].split("%")[0])


def test_every_plot_of_a_mixture_with_noise(blobs):
    X = np.vstack([blobs(), np.random.default_rng(0).uniform(-25, 25, (40, 2))])
    model = mx.GaussianMixture(3, noise=True, random_state=0).fit(X)
    share = (model.predict(X) < 0).mean()
    clusters, density, *_ = every_plot(model, X, known=[0, 1, 2] * 100 + [None] * 40)
    assert f"none ({share:.0%})" in clusters
    assert "without its noise" in density


def test_categories_alone_have_profiles_but_no_places(ax):
    result = mx.cluster(pl.DataFrame({name: ["x", "y"] * 40 for name in "abc"}), 2)
    plot.profiles(result, ax=ax)
    assert {text.get_text() for text in marked(ax, "cell")} == {"0%", "100%"}
    for draw in (plot.clusters, plot.pairs, plot.density, plot.silhouette):
        with pytest.raises(ValueError, match="Only categories"):
            draw(result)


@pytest.mark.parametrize("suffix", ["html", "gif", "png", "svg"])
def test_the_steps_command_writes_each_format(blobs, tmp_path, monkeypatch, suffix):
    pl.DataFrame(blobs(60), schema=["across", "up"]).write_csv(tmp_path / "in.csv")
    output = tmp_path / f"steps.{suffix}"
    arguments = ["steps", tmp_path / "in.csv", "-k", 2, "--model", "kmeans", "-o", output]
    monkeypatch.setattr(sys, "argv", ["mixtura", *map(str, arguments)])
    with pytest.raises(SystemExit, match="0"):
        main()
    if suffix in ("html", "svg"):
        assert ">across<" in output.read_text("utf-8")
    else:
        with Image.open(output) as image:
            assert (image.format, image.n_frames > 2) == (suffix.upper(), suffix == "gif")
