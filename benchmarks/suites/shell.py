"""`mixtura fit` from file to labelled file, timed from the start of the process to its end."""

import os
import subprocess
import sys
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
from sklearn.datasets import load_iris

from benchmarks import data
from benchmarks.data import Shape
from benchmarks.race import FASTEST, OURS, Case, Entry, Work

SCRIPT = Path(__file__).parents[1] / "pandas_script.py"
IRIS, PENGUINS, LARGE = "Iris", "penguins", "CSV of 1M x 10"
REPORT_SIZE = "MB of report"

#: The report's own seconds, its imports included.
TIMED_REPORT = """
import pathlib, time, mixtura
result = mixtura.cluster("in.csv", 8)
result.write("out.csv")
began = time.perf_counter()
result.report("report.html")
pathlib.Path("seconds").write_text(str(time.perf_counter() - began))
"""


def command(table: str, arguments: list[str], cold: bool = False) -> Entry:
    """Run Python with `arguments` in a folder that holds in.csv, and expect out.csv there."""
    scratch = TemporaryDirectory()
    if table == IRIS:
        iris = load_iris()
        rows = pl.DataFrame(iris.data, schema=list(iris.feature_names))
    elif table == PENGUINS:
        rows = pl.read_csv(data.SHARED / "tables" / "penguins.csv", infer_schema=False)
    else:
        rows = pl.DataFrame(data.load(Shape("separated", 1_000_000, 10, 8)).round(4))
    rows.write_csv(Path(scratch.name, "in.csv"))

    def run() -> Path:
        output = Path(scratch.name, "out.csv")
        output.unlink(missing_ok=True)
        with TemporaryDirectory() as empty:
            variables = dict(os.environ, PYTHONPATH=os.pathsep.join(sys.path))
            variables |= {"NUMBA_CACHE_DIR": empty} if cold else {}
            done = subprocess.run(
                [sys.executable, *arguments], cwd=scratch.name, env=variables, capture_output=True
            )
        if done.returncode:
            raise RuntimeError(done.stderr.decode()[-200:])
        return output

    def work(output: Path) -> Work:
        labelled = len(pl.read_csv(output, columns=["cluster"]))
        if labelled != len(rows):
            raise RuntimeError(f"{labelled} of {len(rows)} rows were written")
        return Work()

    return Entry(run, work)


def mixtura_fit(table: str, options: str, cold: bool = False) -> Entry:
    import_module("mixtura")  # so that its absence is a skip
    return command(table, f"-m mixtura fit in.csv -o out.csv {options}".split(), cold)


def against_script(table: str, model: str, k: int, target: float, quick: bool = False) -> Case:
    options = f"--model {model} -k {k}"
    entries = {
        OURS: partial(mixtura_fit, table, options),
        "scikit-learn": partial(command, table, [str(SCRIPT), model, str(k), "in.csv", "out.csv"]),
    }
    return Case("mixtura fit", f"{table}, {options}", entries, {FASTEST: target}, quick=quick)


def within(limit: float, table: str, label: str, options: str, cold: bool = False) -> Case:
    entries = {OURS: partial(mixtura_fit, table, options, cold)}
    return Case("mixtura fit", f"{table}, {label}", entries, limit=limit, once=limit > 5)


def with_report(table: str) -> Entry:
    def size(output: Path) -> dict[str, float]:
        return {REPORT_SIZE: output.with_name("report.html").stat().st_size / 1e6}

    def seconds(output: Path) -> float:
        return float(output.with_name("seconds").read_text())

    if table == LARGE:
        return replace(command(table, ["-c", TIMED_REPORT]), quality=size, clock=seconds)
    return replace(mixtura_fit(table, "--report report.html"), quality=size)


def report_within(limit: float, table: str, label: str) -> Case:
    entries, goals = {OURS: partial(with_report, table)}, {REPORT_SIZE: 3}
    return Case("mixtura fit", f"{table}, {label}", entries, {}, limit, goals, once=limit > 5)


CASES = [
    against_script(IRIS, "mixture", 3, target=1, quick=True),
    within(15, IRIS, "-k 3, first run with nothing compiled", "-k 3", cold=True),
    report_within(5, IRIS, "k chosen, with a report"),
    report_within(5, PENGUINS, "k chosen, with a report"),
    against_script(LARGE, "kmeans", 8, target=3),
    against_script(LARGE, "mixture", 8, target=3),
    report_within(10, LARGE, "-k 8, what the report adds"),
    within(30, LARGE, "k chosen", ""),
]
