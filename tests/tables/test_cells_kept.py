"""The user's cells come out as they went in."""

import datetime

import fastexcel
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from mixtura.tables import read_table, write_table
from mixtura.tables.opening import open_table


def from_text(folder, text):
    (folder / "in.csv").write_text(text)
    return read_table(folder / "in.csv")


@pytest.mark.parametrize(
    ("cell", "kept"),
    [
        ("12345678901234.56789", "12345678901234.56789"),
        ("1.0e-400", "1.0e-400"),
        ("0.30000000000000004", 0.1 + 0.2),
        (f"{0.1:.18e}", 0.1),
    ],
)
def test_a_column_stays_text_if_a_float_would_lose_digits(tmp_path, cell, kept):
    write_table(from_text(tmp_path, f"x,y\n{cell},1\n2.5,2\n"), tmp_path / "out.parquet", {})
    assert pl.read_parquet(tmp_path / "out.parquet")["x"][0] == kept


def test_a_vector_too_long_for_xlsx_is_refused(tmp_path):
    with pytest.raises(ValueError, match="characters in a cell"):
        write_table(read_table(pl.DataFrame({"v": [[1 / 3] * 4000]})), tmp_path / "out.xlsx", {})


def test_a_short_row_leaves_the_other_rows_alone(tmp_path):
    table = from_text(tmp_path, 'a,b,c\n"x ""y"" , z",1,2\n  pad,3,4\n5" ,5,6\n "q" ,7,8\nz,7\n')
    assert table.cells["a"].to_list() == ['x "y" , z', "  pad", '5" ', "q", "z"]


def test_pandas_zones_nanoseconds_and_flags_are_kept():
    times = pd.to_datetime(["2020-01-01 12:00:00.123456789", None]).tz_localize("Asia/Tokyo")
    cells = read_table(pd.DataFrame({"t": times, "b": pd.array([True, None], "boolean")})).cells
    assert cells["t"].dtype == pl.Datetime("ns", "Asia/Tokyo")
    assert cells["t"].dt.epoch("ns").to_list() == [times[0].value, None]
    assert cells["b"].to_list() == [True, None]


def test_a_sheet_keeps_its_times_and_its_words_among_numbers(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "in.xlsx") as book:
        sheet, clock = book.add_worksheet(), book.add_format({"num_format": "hh:mm"})
        sheet.write_column(0, 0, ["x", 1.234, "N/A", 5.678, 2])
        sheet.write_column(0, 1, ["at", *(datetime.time(9, i) for i in range(4))], clock)
    table = read_table(tmp_path / "in.xlsx", decimal=",")
    np.testing.assert_array_equal(table.numbers("x"), [1.234, np.nan, 5.678, 2])
    write_table(table, tmp_path / "out.xlsx", {})
    again = read_table(tmp_path / "out.xlsx").cells
    assert again.row(1) == ("N/A", datetime.time(9, 1))
    assert fastexcel.read_excel(tmp_path / "out.xlsx").load_sheet(0).to_polars()["x"][0] == 1.234


def test_a_footer_above_many_blank_lines_is_skipped_in_parts(tmp_path):
    rows = "".join(f"{i},{i % 7}.5\n" for i in range(60_000))
    whole = from_text(tmp_path, f"x,y\n{rows}Source: here\n" + "\n" * 80_000)
    parts = open_table(tmp_path / "in.csv", "1MB")
    assert len(parts.pieces) > 1
    assert (len(parts), parts.notes) == (60_000, whole.notes)
