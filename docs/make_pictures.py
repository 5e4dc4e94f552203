"""Make every picture in docs/pictures: `python docs/make_pictures.py`. It needs `chromium`."""

import contextlib
import runpy
import shutil
import tempfile
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image
from playwright.sync_api import sync_playwright
from sklearn.datasets import load_iris, make_blobs

import mixtura as mx
from mixtura.plot.panels import indexed

DOCS = Path(__file__).resolve().parent
PICTURES = DOCS / "pictures"


def gallery():
    iris = load_iris(as_frame=True)
    X, species = iris.data, iris.target_names[iris.target]
    places = 10 * np.indices((6, 5)).reshape(2, -1).T + np.random.default_rng(0).normal(
        size=(30, 2)
    )
    many, _ = make_blobs(6000, centers=places, cluster_std=1.5, random_state=0)

    def fitted(columns, k=3):
        return mx.GaussianMixture(k, random_state=0).fit(X.iloc[:, columns]), X.iloc[:, columns]

    figure = Figure((12, 12), layout="constrained")
    kinds = [None, None, "3d", None, None, None]
    parts = zip(figure.subfigures(3, 2).flat, kinds, strict=True)
    cells = [part.add_subplot(projection=kind) for part, kind in parts]
    mx.plot.clusters(*fitted([2], k=2), ax=cells[0])
    mx.plot.clusters(*fitted([2, 3]), uncertainty=True, ax=cells[1])
    mx.plot.clusters(*fitted([0, 2, 3]), ax=cells[2])
    mx.plot.clusters(*fitted([0, 1, 2, 3]), ax=cells[3])
    mx.plot.density(*fitted([0, 1], k=2), ax=cells[4])
    mx.plot.clusters(mx.KMeans(30, random_state=0).fit(many), many, ax=cells[5])
    figure.savefig("clusters.png")

    figure = Figure((8.4, 7.5), layout="constrained")
    mx.plot.pairs(*fitted([0, 1, 2, 3]), fig=figure).savefig("pairs.png")
    figure = Figure((11, 4.4), layout="constrained")
    mx.plot.compare(*fitted([0, 1, 2, 3]), known=species, fig=figure).savefig("compare.png")


def judging():
    X = load_iris(as_frame=True).data
    result = mx.cluster(X, k=3)
    figure = Figure((12, 8), layout="constrained")
    cells = [part.add_subplot() for part in figure.subfigures(2, 2).flat]
    mx.plot.selection(mx.select(X), ax=cells[0])
    mx.plot.selection(mx.select(X, model="kmeans"), "elbow", ax=cells[1])
    mx.plot.silhouette(result, ax=cells[2])
    mx.plot.profiles(result, ax=cells[3])
    figure.savefig("judging.png")


def report():
    iris = load_iris(as_frame=True)
    iris.data.assign(species=iris.target_names[iris.target]).to_csv("iris.csv", index=False)
    mx.cluster("iris.csv", k=3).report("report.html")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_viewport_size({"width": 1100, "height": 800})
        page.goto(Path("report.html").resolve().as_uri())
        last = page.locator("#profiles").bounding_box()
        top = {"x": 0, "y": 0, "width": 1100, "height": last["y"] + last["height"] + 20}
        page.screenshot(path="report.png", clip=top, full_page=True)


def animation():
    rng = np.random.default_rng(0)
    shapes = [[[1.6, 0.9], [0, 0.5]], [[0.6, 0], [0, 0.6]], [[1.3, -0.7], [0, 0.5]]]
    places = [(0, 3), (4.5, 1.5), (0.5, -1)]
    X = np.vstack(rng.standard_normal((3, 150, 2)) @ shapes + np.array(places)[:, None])
    model = mx.GaussianMixture(
        3,
        algorithm="em",
        tol=1e-3,
        weights_init=[1 / 3] * 3,
        means_init=[(-3, 4), (1, 0.5), (-3, -2)],
        precisions_init=[np.eye(2)] * 3,
    )
    mx.plot.steps(model, X, names=["x", "y"]).save(PICTURES / "steps.gif")


if __name__ == "__main__":
    PICTURES.mkdir(exist_ok=True)
    animation()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        gallery()
        judging()
        report()
        for script in sorted((DOCS.parent / "examples").glob("*_walkthrough.py")):
            runpy.run_path(str(script))
        for path in Path().glob("*.png"):  # 255 colours look the same at a third of the size
            with Image.open(path) as image:
                indexed(image).save(PICTURES / path.name, optimize=True)
