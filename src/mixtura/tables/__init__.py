"""Real tables in and out: reading, column roles, preparation for a model, and writing.

>>> table = read_table("penguins.csv")  # doctest: +SKIP
>>> check_output("labelled.csv", table)  # doctest: +SKIP
>>> roles = assign_roles(table, exclude=["year"])  # doctest: +SKIP
>>> preparation = Preparation.learn(table, roles)  # doctest: +SKIP
>>> X, codes, warnings = preparation.transform(table)  # doctest: +SKIP
>>> write_table(table, "labelled.csv", result_columns(labels))  # doctest: +SKIP
"""

from mixtura.tables.atomic import atomic_path, check_destination
from mixtura.tables.columns import Category, Measurement
from mixtura.tables.drift import UnitChangeError
from mixtura.tables.preparation import Preparation, Prepared, row_weights
from mixtura.tables.reading import read_table
from mixtura.tables.roles import ColumnRole, Role, assign_roles
from mixtura.tables.table import Table
from mixtura.tables.writing import check_output, result_columns, with_columns, write_table

__all__ = [
    "Category",
    "ColumnRole",
    "Measurement",
    "Preparation",
    "Prepared",
    "Role",
    "Table",
    "UnitChangeError",
    "assign_roles",
    "atomic_path",
    "check_destination",
    "check_output",
    "read_table",
    "result_columns",
    "row_weights",
    "with_columns",
    "write_table",
]
