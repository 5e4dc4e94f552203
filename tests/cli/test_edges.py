"""The command line when it is stopped, embedded or given odd input."""

import io
import json
import os
import signal
import sys
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import pytest

from mixtura.cli import main
from mixtura.workflow import clustering


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.csv").write_text('"x\ny",c\n1.5,A\n2.5,A\n4.5,A\n11.5,B\n12.5,B\n14.5,B\n')

    def call(*words):
        monkeypatch.setattr(sys, "argv", ["mixtura", *words])
        out = io.StringIO()
        with redirect_stdout(out), redirect_stderr(out), pytest.raises(SystemExit):
            main()
        return out.getvalue()

    return call


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_fit_leaves_no_cells_behind(run, tmp_path, monkeypatch, stop):
    Path("in.csv").write_text("x,y\n" + "1.5,2.5\n" * 100_000)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    seen = []

    def look(*status):
        seen.append((len(list(tmp_path.glob("mixtura-*"))), *status))

    def stopped(*_):
        look()
        signal.raise_signal(stop)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    monkeypatch.setattr(clustering, "cluster_table", stopped)
    monkeypatch.setattr(os, "_exit", look)
    run("fit", "in.csv", "--memory", "1MB")
    signal.signal(signal.SIGINT, before)
    assert seen == [(1,), (0, 128 + stop)]


def test_raw_steps_give_the_sum_of_squares_by_hand(run):
    words = "steps", "in.csv", "-k", "2", "--model", "kmeans", "--columns", "x\ny", "-o", "s.html"
    assert "on standardised columns" in run(*words)
    assert "own units" in run(*words, "--raw")
    page = Path("s.html").read_text()
    assert "own units" in page
    assert f"{2 * (1 + 4 + 16 - 49 / 3):.6g}" in page


def test_predict_names_its_option_and_refuses_repeated_levels(run):
    run("fit", "in.csv", "-k", "2", "--columns", '"x\ny",c', "--save", "m.json")
    Path("new.csv").write_text("x y,c\n" + "15000.5,A\n25000.5,B\n" * 20)
    assert "use --force" in run("predict", "m.json", "new.csv")
    model = json.loads(Path("m.json").read_text())
    model["preparation"]["categories"][0]["levels"] = ["A", "a"]
    Path("m.json").write_text(json.dumps(model))
    assert "'levels' are impossible" in run("predict", "m.json", "in.csv")
