"""The commands, as a user types them."""

import json
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from mixtura.cli import main

ROOT = Path(__file__).parents[2]
ENVIRONMENT = os.environ | {"PYTHONPATH": str(ROOT / "src")}


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, groups = np.random.default_rng(0), np.repeat([0, 1], [70, 50])
    X = (rng.normal(size=(120, 2)) + [10, 20] + 8 * groups[:, None]).round(2)
    frame = pl.DataFrame(X, schema=["[bold]x[/]", "y, 高さ"]).with_columns(
        code=pl.Series([f"{i:05}" for i in range(120)]),
        cluster=np.array(["[red]:smile:", "a\x1b[2J"])[groups],
    )
    frame.write_csv("in.csv")
    return frame


@pytest.fixture
def run(monkeypatch, capsys):
    def call(line, status=0):
        monkeypatch.setattr(sys, "argv", ["mixtura", *shlex.split(line)])
        with pytest.raises(SystemExit) as end:
            main()
        printed = capsys.readouterr()
        assert end.value.code == status, printed.err
        return printed

    return call


def test_fit_prints_text_as_it_was_typed(run):
    out, _ = run("fit in.csv -k 1..3")
    assert "ICL chooses 2; BIC chooses 2" in out
    for text in ("[bold]x[/]", "y, 高さ", "[red]:smile:", r"a\x1b[2J", "identifier"):
        assert text in out
    assert "\x1b" not in out


@pytest.mark.parametrize("model", ["mixture", "kmeans"])
def test_predict_writes_what_fit_wrote(run, model):
    out, err = run(f"fit in.csv -k 2 --model {model} -o fit.csv --save model.json --json")
    assert json.loads(out)["sizes"] == [70, 50]
    assert "cluster_2" in err
    assert json.loads(run("predict model.json in.csv -o again.csv --json").out)["sizes"] == [70, 50]
    assert Path("again.csv").read_text() == Path("fit.csv").read_text()
    lines = (Path(name).read_text().splitlines() for name in ("in.csv", "fit.csv"))
    assert all(after.startswith(f"{before},") for before, after in zip(*lines, strict=True))


def test_predict_stops_at_a_new_unit(run, table):
    run("fit in.csv -k 2 --save model.json")
    table.with_columns(pl.nth(1) * 1000).write_csv("new.csv")
    assert "y, 高さ" in run("predict model.json new.csv -o out.csv", status=1).err
    assert not Path("out.csv").exists()
    assert "Warning" in run("predict model.json new.csv --force").err


def test_the_stated_command_gives_the_same_result(run):
    options = """--columns '"y, 高さ",cluster' --role '[bold]x[/]=log' --seed 4 --header"""
    first = json.loads(run(f"fit in.csv -k 2..3 {options} --json").out)
    assert first["columns"] == ["[bold]x[/]", "y, 高さ", "cluster"]
    assert json.loads(run(first["command"].removeprefix("mixtura") + " --json").out) == first


@pytest.mark.parametrize(
    ("options", "method"),
    [
        ("--model kmeans --init first", "k-means"),
        ("--algorithm hard --init random", "hard EM"),
        ("--init first", "EM"),
        ("--init random-partition", "EM"),
    ],
)
def test_steps(run, options, method):
    assert method.lower() in run(f"steps in.csv -k 2 {options} -o steps.html").out.lower()
    assert "<html" in Path("steps.html").read_text()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit absent.csv", "no file absent.csv"),
        ("fit in.csv -k three", "range such as"),
        ("fit in.csv -k 5..2", "rising range"),
        ("fit in.csv -k 500 --model kmeans", "more than the 120 rows"),
        ("fit in.csv --columns [/z]", "no column '[/z]'"),
        ("fit in.csv --role log", "price=log"),
        ("fit in.csv --encoding nonsense", "nonsense"),
        ("fit absent.csv -o nowhere/out.csv", "no folder"),
        ("fit in.csv -o out.txt --save model.json", "End the name"),
        ("fit in.csv -o out.csv --save in.csv", "input file"),
        ("fit in.csv -o out.csv --save ./out.csv", "two outputs"),
        ("predict in.csv in.csv", "not a Mixtura model"),
        ("steps in.csv -k 2 -o steps.mp4", "End the name"),
        ("steps in.csv -k 2 --model kmeans --algorithm hard -o s.gif", "for mixtures"),
    ],
)
def test_a_fault_gets_one_message_and_leaves_nothing(run, line, message):
    out, err = run(line, status=1)
    assert message in err
    assert not out
    assert [path.name for path in Path().iterdir()] == ["in.csv"]


def test_a_fit_from_standard_input_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "mixtura", "fit", "-", "-k", "2"]
    done = subprocess.run(
        command, input=Path("in.csv").read_bytes(), capture_output=True, env=ENVIRONMENT, check=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines()}
    assert "polars" in imported
    assert not imported & {"sklearn", "matplotlib", "pandas", "scipy.stats", "scipy.linalg"}


def test_the_first_run_says_that_it_compiles_and_can_be_interrupted(tmp_path):
    command = [sys.executable, "-m", "mixtura", "fit", "in.csv", "-o", "out.csv"]
    empty_cache = ENVIRONMENT | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        text=True,
        env=empty_cache,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # even in a background job
    ) as process:
        assert any("Compiling" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 130
    assert not Path("out.csv").exists()


def test_the_demo(tmp_path):
    command = [sys.executable, ROOT / "examples" / "demo.py", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, env=ENVIRONMENT, check=True)
    assert "setosa: 100%" in done.stdout
    assert len(pl.read_csv(tmp_path / "labelled.csv")) == 150
