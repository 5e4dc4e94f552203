"""The report in a browser, and the commands that lead to it."""

import base64
import contextlib
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from browser import chromium, visit  # noqa: F401

import mixtura as mx

ROOT = Path(__file__).parents[2]
NAMES = ["<script>alert(1)</script> \"a\" 'b'", r"$x^{$ & [bold]y_z 价格  Цена"]
VALUES = ["<img src=x onerror=alert(2)>", "{{ 7 * 7 }} $a$"]


def python(*arguments, folder):
    variables = os.environ | {"PYTHONPATH": str(ROOT / "src"), "PYTHONUTF8": "1"}
    done = subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done


def groups(n=300, d=2, k=3, spread=8):
    rng = np.random.default_rng(1)
    return spread * rng.normal(size=(k, d))[np.arange(n) % k] + rng.normal(size=(n, d))


def words_in_pictures(page):
    addresses = page.eval_on_selector_all("img", "all => all.map(it => it.src)")
    drawings = [ElementTree.fromstring(base64.b64decode(it.split(",")[1])) for it in addresses]
    return [text for drawing in drawings for text in drawing.itertext()]


@pytest.fixture
def show(visit, tmp_path):  # noqa: F811
    """Opens a result's report at a phone's width, where all of it must fit."""

    def opened(result):
        result.report(tmp_path / "report.html")
        page = visit(tmp_path / "report.html", width=360)
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert page.evaluate("[...document.images].every(it => it.naturalWidth > 0)")
        assert not re.search(r"\bnan\b|\bNone\b", page.inner_text("body"))
        return page

    return opened


def test_penguins(shared_data, show):
    result = mx.cluster(shared_data / "tables" / "penguins.csv")
    page = show(result)
    assert page.inner_text("h1") == "3 separate groups"
    sections = page.eval_on_selector_all("section", "all => all.map(it => it.id)")
    assert " ".join(sections) == "answer picture profiles choice stability rows columns command"
    assert "Gentoo: 100%" in page.locator("article").nth(1).inner_text()
    assert "ICL chooses 3" in page.inner_text("#choice")
    assert page.pdf().startswith(b"%PDF")


def test_text_stays_text_and_the_command_repeats_the_result(tmp_path, show, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, file = groups(k=2), "it's $HOME <b>.csv"
    X[7, 0] = 900
    pl.DataFrame(X, schema=NAMES).with_columns(kind=np.array(VALUES * 150)).write_csv(file)
    page = show(mx.cluster(file, 2, columns=NAMES))
    assert page.locator("script, body b").count() == 0
    for text in NAMES + VALUES:
        assert text in page.inner_text("#profiles")
    assert file in page.inner_text("header")
    assert set(NAMES) <= set(words_in_pictures(page))
    assert re.search(r"9\s+\d\s+\S+\s+<script>.*\s900", page.inner_text("#rows"))

    _, *arguments = shlex.split(page.inner_text("pre"))
    printed = python("-m", "mixtura", *arguments, "--report", "again.html", folder=tmp_path).stdout
    assert all(text in printed for text in NAMES + VALUES)
    assert Path("again.html").read_bytes() == Path("report.html").read_bytes()


@pytest.mark.parametrize("model", ["mixture", "kmeans"])
@pytest.mark.parametrize("k", [None, 4])
def test_no_groups_is_said_first(show, model, k):
    page = show(mx.cluster(np.random.default_rng(0).normal(size=(300, 3)), k, model))
    assert page.inner_text("body").startswith("No real groups were found")


@pytest.mark.parametrize(("d", "k"), [(1, 2), (50, 3), (3, 30), (2, 70)])
def test_every_shape_has_its_sizes(show, d, k):
    result = mx.cluster(groups(20 * k + 100, d, k, spread=30), k, "kmeans")
    sizes = show(result).locator("#answer td:nth-child(3)").all_inner_texts()
    assert sizes == [str(size) for size in np.bincount(result.labels)[:60]]


def test_categories_alone(show):
    table = pl.DataFrame(dict.fromkeys(("a", "b", "c"), VALUES * 40))
    assert f"a: {VALUES[1]}" in words_in_pictures(show(mx.cluster(table, 2)))


def test_a_file_beyond_the_memory_budget(tmp_path, show):
    pl.DataFrame(groups(60_000, 3, spread=3)).write_parquet(tmp_path / "large.parquet")
    result = mx.cluster(tmp_path / "large.parquet", 3, "kmeans", memory="1MB")
    assert len(result.fitted.data.rows) < 60_000
    page = show(result)
    assert f"{result.sizes[0]:,}" in page.inner_text("#answer")
    assert "5,000 of 60,000 rows" in page.inner_text("#picture")
    assert page.locator("#rows td").first.inner_text() == str(result.confidence.argmin() + 1)
    assert (tmp_path / "report.html").stat().st_size < 1e6


def test_the_input_is_never_replaced(tmp_path):
    pl.DataFrame(groups()).write_csv(file := tmp_path / "in.csv")
    before = file.read_bytes()
    with pytest.raises(ValueError, match="input file"):
        mx.cluster(file, 3).report(file)
    assert file.read_bytes() == before


def test_a_fit_without_a_report_loads_nothing_for_it(tmp_path):
    pl.DataFrame(groups()).write_csv(tmp_path / "in.csv")
    log = python("-X", "importtime", "-m", "mixtura", "fit", "in.csv", "-k", "3", folder=tmp_path)
    assert "polars" in log.stderr
    assert not re.search("matplotlib|jinja2", log.stderr)


def test_the_demo_and_the_guide(tmp_path):
    printed = python(ROOT / "examples" / "demo.py", folder=tmp_path).stdout
    assert "report.html" in printed.splitlines()[-1]
    folder, guide = tmp_path / "build" / "demo", (ROOT / "docs" / "guide.md").read_text("utf-8")
    commands = re.findall(r"^mixtura (.*)", guide, re.MULTILINE)
    assert len(commands) >= 4
    for command in commands:
        python("-m", "mixtura", *shlex.split(command), folder=folder)
    with contextlib.chdir(folder):
        exec("\n".join(re.findall(r"```python\n(.*?)```", guide, re.DOTALL)), {})
    assert "<h1>2 separate groups</h1>" in (folder / "report.html").read_text("utf-8")
    assert "<h1>3 clusters, in 2 separate groups</h1>" in (folder / "three.html").read_text("utf-8")
    assert (ROOT / "docs" / "pictures" / "report.png").is_file()
