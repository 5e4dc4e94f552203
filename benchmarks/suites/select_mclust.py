"""`select` against R's `Mclust()`: 1 to 9 components of all 14 structures, by BIC."""

import subprocess
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from benchmarks import data
from benchmarks.data import Array, Shape
from benchmarks.race import OURS, Case, Entry

SCRIPT = Path(__file__).parents[1] / "mclust.R"
TABLES = ["iris", "faithful", "diabetes", "banknote", "thyroid", "acidity"]

BEHIND, WORSE, DEGENERATE = "BIC above mclust's best", "% of cells worse", "degenerate components"

#: mclust's table for each data set, from its timed run.
_found: dict[str | Shape, pl.DataFrame] = {}


def rows(name: str | Shape) -> Array:
    if isinstance(name, Shape):
        return data.load(name)
    table = pl.read_csv(data.SHARED / f"mclust/{name}.csv", infer_schema_length=None)
    return table.drop("class", strict=False).to_numpy(order="c")


def run_mclust(name: str | Shape) -> float:
    """The seconds that R measured."""
    with TemporaryDirectory() as folder:
        source, table = Path(folder, "rows.csv"), Path(folder, "table.csv")
        pl.DataFrame(rows(name), orient="row").write_csv(source)
        seconds = float(subprocess.check_output(["Rscript", SCRIPT, source, table]))
        _found[name] = pl.read_csv(table, infer_schema_length=None)
    return seconds


def mclust(name: str | Shape) -> Entry:
    return Entry(partial(run_mclust, name), clock=float)


def select(name: str | Shape) -> Entry:
    X = rows(name)

    def quality(choice: Any) -> dict[str, float]:
        figures = {DEGENERATE: float(choice.best.degenerate_.sum())}
        if name in _found:
            cells = choice.table.filter(status="ok").join(_found[name], ["k", "covariance_type"])
            figures[BEHIND] = choice.best.bic(X) - _found[name]["mclust"].min()
            figures[WORSE] = 100 * (cells["bic"] > cells["mclust"] + 0.01).mean()
        return figures

    return Entry(partial(import_module("mixtura").select, X), quality=quality)


def case(name: str | Shape, target: float) -> Case:
    entries = {"mclust": partial(mclust, name), OURS: partial(select, name)}
    goals = {DEGENERATE: 0, BEHIND: 1e-3, WORSE: 10}
    return Case("select", f"14 structures, {name}", entries, {"mclust": target}, goals=goals)


CASES = [
    *(case(name, 2) for name in TABLES),
    case(Shape("overlapping", 2_000, 4, 4), 10),
    case(Shape("overlapping", 5_000, 6, 5), 10),
]
