import numpy as np
import polars as pl
import pytest


@pytest.fixture(scope="session")
def make_table():
    """Three groups of positive measurements in unlike units, and the truth as text."""

    def make(n=350, seed=0, spread=1.0):
        rng = np.random.default_rng(seed)
        groups = rng.choice(3, n, p=[0.5, 0.3, 0.2])
        centres = np.array([[40, 18, 3600], [48, 14, 5000], [52, 20, 4000]])
        X = centres[groups] + rng.normal(size=(n, 3)) * [1.5, 0.7, 250] * spread
        table = pl.DataFrame(X, schema=["bill_length_mm", "depth", "mass (g)"])
        return table.with_columns(kind=np.array(["ant", "bee", "cat"])[groups])

    return make


@pytest.fixture(scope="session")
def edited():
    def edit(table, column, rows, change):
        values = table[column].cast(pl.Float64).to_numpy().copy()
        values[rows] = change(values[rows])
        return table.with_columns(pl.Series(column, values))

    return edit


@pytest.fixture(scope="session")
def penguins(shared_data):
    return pl.read_csv(shared_data / "tables" / "penguins.csv", null_values="NA")
