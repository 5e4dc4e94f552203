"""Cluster Fisher's irises from a CSV file, as `mixtura fit iris.csv -k 3` does, with a report."""

import subprocess
import sys
from pathlib import Path

import polars as pl
from sklearn.datasets import load_iris

folder = Path(sys.argv[1] if len(sys.argv) > 1 else "build/demo")
folder.mkdir(parents=True, exist_ok=True)
iris = load_iris()
table = pl.DataFrame(iris.data, schema=iris.feature_names)
table.with_columns(species=iris.target_names[iris.target]).write_csv(folder / "iris.csv")

arguments = ["fit", folder / "iris.csv", "-k", "3"]
arguments += ["-o", folder / "labelled.csv", "--save", folder / "model.json"]
arguments += ["--report", folder / "report.html"]
print("$ mixtura", *arguments, end="\n\n", flush=True)
subprocess.run([sys.executable, "-m", "mixtura", *arguments], check=True)
print(f"\nOpen {(folder / 'report.html').resolve().as_uri()} in a browser.")
