import csv
import datetime
import zipfile

import numpy as np
import polars as pl
import pytest

from mixtura.tables import atomic_path, check_output, read_table, result_columns, write_table

TEXT = (
    "zip,long,x,note,Cluster\n"
    '00501,12345678901234567890,1.50,"=1+1",7\n'
    '10001,12345678901234567891,NA," a, ""b""",8\n'
)
ADDED = result_columns([1, -1], [0.75, np.nan], [0.5, np.nan])


def test_csv_keeps_every_cell_and_column(read, tmp_path):
    names = write_table(read(TEXT), tmp_path / "out.csv", ADDED)
    assert names["cluster"] == "cluster_2"
    added = [["cluster_2", "confidence", "outlier_p"], ["1", "0.75", "0.5"], ["", "", ""]]
    expected = [old + new for old, new in zip(csv.reader(TEXT.splitlines()), added, strict=True)]
    assert list(csv.reader((tmp_path / "out.csv").read_text().splitlines())) == expected


@pytest.mark.parametrize(
    ("name", "load"), [("o.parquet", pl.read_parquet), ("o.XLSX", pl.read_excel)]
)
def test_typed_formats_have_numbers_only_where_nothing_is_lost(read, tmp_path, name, load):
    write_table(read(TEXT), tmp_path / name, ADDED)
    assert load(tmp_path / name).rows() == [
        ("00501", "12345678901234567890", 1.5, "=1+1", 7, 1, 0.75, 0.5),
        ("10001", "12345678901234567891", None, ' a, "b"', 8, None, None, None),
    ]


def test_xlsx_has_no_formulas_or_links(tmp_path):
    frame = pl.DataFrame({"=A1": ["{=SUM(A1)}", "mailto:a"], "n": [2**60 + 1, 2**60 + 3]})
    write_table(read_table(frame), tmp_path / "out.xlsx", ADDED)
    with zipfile.ZipFile(tmp_path / "out.xlsx") as book:
        sheet = book.read("xl/worksheets/sheet1.xml").decode()
    assert "<f" not in sheet
    assert "hyperlink" not in sheet
    assert str(2**60 + 1) in sheet


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".csv.gz", ".parquet", ".xlsx"])
def test_any_column_type_can_be_written(tmp_path, suffix):
    frame = pl.DataFrame(
        {
            "day": [datetime.date(2024, 1, 2), None],
            "tags": [["a"], []],
            "wait": [datetime.timedelta(1), None],
            "x": [np.inf, 1.5],
            "*": ["a", "b"],
        }
    )
    write_table(read_table(frame), tmp_path / f"out{suffix}", ADDED)
    table = read_table(tmp_path / f"out{suffix}")
    assert table.names == (*frame.columns, *ADDED)
    assert table.labels("tags").to_list() == ['["a"]', "[]"]
    assert table.labels("day")[0].startswith("2024-01-02")


def test_the_input_is_never_replaced(read, tmp_path):
    table = read(TEXT)
    (tmp_path / "soft.csv").symlink_to(table.path)
    (tmp_path / "hard.csv").hardlink_to(table.path)
    for name in ("data.csv", "soft.csv", "hard.csv"):
        with pytest.raises(ValueError, match="input file"):
            write_table(table, tmp_path / name, ADDED)
    assert table.path.read_text() == TEXT


def test_a_bad_output_is_found_before_the_fit(read, tmp_path):
    table = read(TEXT)
    with pytest.raises(FileNotFoundError, match="no folder"):
        check_output(tmp_path / "absent" / "out.csv", table)
    with pytest.raises(IsADirectoryError):
        check_output(tmp_path, table)
    with pytest.raises(ValueError, match=r"End the name with \.csv"):
        check_output(tmp_path / "out.doc", table)
    with pytest.raises(ValueError, match="1,048,575 rows"):
        check_output(tmp_path / "out.xlsx", read_table(np.zeros(1_048_576)))
    with pytest.raises(ValueError, match="characters in a cell"):
        check_output(tmp_path / "out.xlsx", read_table(pl.DataFrame({"a": ["x" * 40_000]})))


def test_a_write_replaces_the_file_whole_or_not_at_all(tmp_path):
    path = tmp_path / "model.json"
    path.write_text("old")
    path.chmod(0o600)

    def write(text, interrupt):
        with atomic_path(path) as temporary:
            temporary.write_text(text)
            if interrupt:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write("half", interrupt=True)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])
    write("new", interrupt=False)
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)
