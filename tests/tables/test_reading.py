import csv
import gzip
import io
import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from mixtura.tables import read_table

CLEAN = "name,size,price\nZoë,1.5,1200\nRené,-2.25,35\nJo,,1234567\nAl,40,7\n"
SIZE, PRICE = [1.5, -2.25, np.nan, 40], [1200, 35, 1234567, 7]
FRAME = pl.read_csv(CLEAN.encode())


def assert_clean(table):
    assert table.names == ("name", "size", "price")
    assert table.labels("name").to_list() == ["Zoë", "René", "Jo", "Al"]
    assert_array_equal(table.numbers("size"), SIZE)
    assert_array_equal(table.numbers("price"), PRICE)


def saved(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def workbook(**sheets):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for i, row in enumerate(rows):
                sheet.write_row(i, 0, row)
    return buffer.getvalue()


FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "bars": CLEAN.replace(",", "|"),
    "aligned with spaces": CLEAN.replace(",,", ",NA,").replace(",", "   "),
    "declared separator": "sep=;\n" + CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"').replace("-2.25", '"-2,25"'),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "windows": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("35\n", "35\r").replace("1200\n", "1200\r\n"),
    "no last line end": CLEAN.rstrip(),
    "title": "Sales, by person\n\n" + CLEAN,
    "padded title": "Sales,,\nExported:,2024-01-05,\n,,\n" + CLEAN,
    "comment": "# made by a script, last night, at 3\n" + CLEAN,
    "group header": ",Measures,Measures\n" + CLEAN,
    "units row": CLEAN.replace("price\n", "price\n,(m),(USD)\n"),
    "bare units": CLEAN.replace("price\n", "price\n,cm,$\n"),
    "empty rows": "\n" + CLEAN.replace("\nJo", "\n\n,,\n  \nJo") + "\n\n",
    "gap below the header": CLEAN.replace("price\n", "price\n\n"),
    "total": CLEAN + "Total,39.25,1235809\n",
    "footnote": CLEAN + "\nAll figures are provisional\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in rows": CLEAN.replace("\n", ",\n").replace("price,", "price"),
    "trailing separator in header": CLEAN.replace("price", "price,"),
    "spaces": CLEAN.replace(",", " , "),
    "spaces and quotes": CLEAN.replace("Zoë,1.5", ' "Zoë" , "1.5" '),
    "gzip": gzip.compress(CLEAN.encode()),
    "parquet": saved(FRAME.write_parquet),
    "json lines": FRAME.write_ndjson(),
    "json array": FRAME.write_json(),
    "json with NaN": "\n".join(map(json.dumps, FRAME.fill_null(np.nan).to_dicts())),
    "xlsx": saved(FRAME.write_excel),
    "xlsx with notes": workbook(
        about=[["Read me"]], data=[[], ["Sales"], [], FRAME.columns, *FRAME.rows(), ["Total", 1, 2]]
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_form_reads_like_the_clean_file(read, form):
    assert_clean(read(FORMS[form]))


@pytest.mark.parametrize(
    "convert", [pl.DataFrame.clone, pl.DataFrame.lazy, pl.DataFrame.to_pandas, pa.table]
)
def test_frames(convert):
    assert_clean(read_table(convert(FRAME)))


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(FORMS["gzip"])))
    assert_clean(read_table("-"))


def test_arrays(read):
    X = np.array([[1.5, 2], [np.nan, 4], [5, 6]])
    masked = np.ma.masked_equal(np.nan_to_num(X, nan=-1), -1)
    npy = read(saved(lambda file: np.save(file, X)))
    for table in (npy, *map(read_table, (X, X.astype(">f4"), X.astype(object), masked))):
        assert_array_equal(table.numbers("column_1"), X[:, 0])
        assert_array_equal(table.numbers("column_2"), X[:, 1])
    assert X.flags.writeable


def test_pandas_needs_no_pyarrow_and_nothing_heavy_is_imported():
    code = """
import sys
sys.modules["pyarrow"] = None
from mixtura.tables import read_table
assert not {"pandas", "scipy", "sklearn", "numba", "fastexcel", "xlsxwriter"} & set(sys.modules)
import pandas as pd
frame = pd.DataFrame({
    0: pd.array([2**60 + 1, None], "Int64"), "b": ["x", None], "c": pd.Categorical(["u", None]),
    "d": pd.to_datetime(["2024-01-02", None]), "e": [1, "one"], "f": pd.array([1.5, None]),
})
first, second = read_table(frame).cells.rows()
assert first == (2**60 + 1, "x", "u", pd.Timestamp("2024-01-02"), "1", 1.5), first
assert second == (None, None, None, None, "one", None), second
"""
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", code], check=True, env=environment)


@pytest.mark.parametrize(
    ("text", "names", "first"),
    [
        ("1.5,2\n3,4.5\n5,6\n", ("column_1", "column_2"), "1.5"),
        ("1,2,3\n4,5,6\n7,8,9\n", ("column_1", "column_2", "column_3"), "1"),
        ("Jo,2\nAl,4.5\nEd,6\n", ("column_1", "column_2"), "Jo"),
        ("# x,y\n1,2\n3,4\n", ("# x", "y"), "1"),
        ("A title\n1,5;2\n3;4,5\n", ("column_1", "column_2"), "1,5"),
        ("1.0e+00 2.0e+00\n3.0e+00 4.0e+00\n", ("column_1", "column_2"), "1.0e+00"),
        ("yes,red\nno,red\nyes,blue\n", ("column_1", "column_2"), "yes"),
        ("owns,colour\nno,red\nyes,blue\n", ("owns", "colour"), "no"),
        ("0,1\n0.5,1.25\n2.5,3.5\n", ("0", "1"), "0.5"),
        ("land,2019,2020\nPeru,1.5,2\nFiji,3,4\n", ("land", "2019", "2020"), "Peru"),
        ("body mass\n2,93\n3,9\n4\n", ("body mass",), "2,93"),
        ("a,b\n1,2\n", ("a", "b"), "1"),
        ("# of rooms,b\n1,2\n3,4\n", ("# of rooms", "b"), "1"),
        (",a,a,a_2\n0,1,2,3\n", ("column_1", "a", "a_3", "a_2"), "0"),
        ('"a" "b"\n"r1" 1 2\n"r2" 3 4\n', ("column_1", "a", "b"), "r1"),
        ('"two\nlines",b\n"x\ny",2\nz,3\n', ("two\nlines", "b"), "x\ny"),
        ('a,b\n5" nail,2\nbolt,3\n', ("a", "b"), '5" nail'),
        ("^a.*$,*\n007,2\n", ("a.*$", "*"), "007"),
    ],
)
def test_header_and_first_cell(read, text, names, first):
    table = read(text)
    assert (table.names, table.cells[0, 0]) == (names, first)


def test_the_header_can_be_stated(read):
    assert read("10,7\n1,2\n3,4\n", header=True).names == ("10", "7")
    assert len(read("a,b\nc,d\ne,f\n", header=False)) == 3


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1252", ["température (°C)", "Größe", "£5 café", "España"]),
        ("cp1252", ["price", *["£5", "£7"] * 100]),
        ("cp1251", ["город", "Москва", "Самара", "Новосибирск"]),
        ("cp932", ["都市", "東京", "大阪", "さいたま"]),
        ("utf-8", ["µ", "😀", "±§", "ŁÓDŹ"]),
    ],
)
def test_text_survives_its_encoding(read, encoding, words):
    text = "".join(f"{word},{i or 'x'}\n" for i, word in enumerate(words))
    table = read(
        text.encode(encoding), encoding=encoding if encoding in ("cp1251", "cp932") else None
    )
    assert [table.names[0], *table.cells[:, 0]] == words


def test_rows_are_numbered_as_in_the_file(read):
    assert read("Title\n\na,b\n1,2\n\n3,4\n").row_numbers.tolist() == [4, 6]
    sheet = workbook(data=[[], ["Title"], ["a", "b"], [1, 2], [], [3, 4]])
    assert read(sheet).row_numbers.tolist() == [4, 6]


def test_a_last_answer_is_not_taken_for_a_summary_row(read):
    assert len(read("grade,x\nAverage,1\n" + "Good,2\n" * 50 + "Average,3\n")) == 52


def test_a_short_row_is_padded_and_reported(read):
    table = read('a,b,c\n"x,y",2,3\nz,5\nw,7,8\n')
    assert_array_equal(table.numbers("c"), [3, np.nan, 8])
    assert "row 3" in table.notes[0]


def test_a_sheet_that_mixes_numbers_and_text_keeps_every_digit(read):
    rows = [["id", "x"], ["007", 1.23456789012e-7], ["008", "-"], [9, 2.5]]
    table = read(workbook(small=[["a"], [1]], data=rows))
    assert table.cells["id"].to_list() == ["007", "008", "9"]
    assert_array_equal(table.numbers("x"), [1.23456789012e-7, np.nan, 2.5])
    assert read(workbook(small=[["a"], [1]], data=rows), sheet="small").names == ("a",)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (" \n\n", "empty"),
        ("a,b\n", "no rows"),
        (",,\n,,\n", "empty"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "Row 3 .* 3 cells"),
        ("a,b\n1,5,2\n3,5,4\n7,2,3\n", "Row 2 .* 3 cells"),
        ('a,b\n1,2\n"3,4\n5,6\n', "Row 3 .* quotation"),
        ('{"a": 1}\n{"a": \n', "Line 2 .* JSON"),
        (np.random.default_rng(0).bytes(4000), "not text"),
        (FORMS["gzip"][:-12], "cut short"),
        (FORMS["parquet"][:-12], "cut short"),
        (FORMS["xlsx"][:-40], "workbook"),
        (saved(lambda file: np.save(file, np.array([{}]))), "array of numbers"),
        (saved(lambda file: np.save(file, np.ones((2, 2, 2)))), "shape"),
        (("1," * 20_000 + "1\n") * 2, "limit is 20,000"),
    ],
    ids=range(15),
)
def test_a_bad_file_is_refused_with_the_cause(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_what_is_not_a_table(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"no file .*absent"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(IsADirectoryError, match="folder"):
        read_table(tmp_path)
    with pytest.raises(ValueError, match="Cannot read a int"):
        read_table(3)
    with pytest.raises(ValueError, match="no rows"):
        read_table(pd.DataFrame({"a": []}))


@settings(max_examples=150)
@given(
    seed=st.integers(0, 10**6),
    n_rows=st.integers(3, 25),
    n_numeric=st.integers(2, 4),
    separator=st.sampled_from(",;\t|"),
    marks=st.sampled_from([(".", ""), (".", ","), (",", ""), (",", "."), (",", "\xa0")]),
    affix=st.sampled_from(["{}", " {} ", "${}", "{} €", "{}%"]),
    missing=st.sampled_from(["", "NA", "n/a", "NULL", "-", "#N/A"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    extras=st.sets(st.sampled_from(["title", "gap", "trailing", "no header", "gzip"])),
)
def test_random_tables_in_random_forms(
    tmp_path_factory,
    seed,
    n_rows,
    n_numeric,
    separator,
    marks,
    affix,
    missing,
    encoding,
    line_end,
    quoting,
    extras,
):
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(n_rows, n_numeric)) * 10.0 ** rng.integers(0, 7, n_numeric)).round(2)
    X[rng.random(X.shape) < 0.1] = np.nan
    labels = rng.choice(["café", "a, b", "x;y", 'say "hi"', "two\nlines", "plain"], n_rows).tolist()
    swap = str.maketrans({".": marks[0], ",": marks[1]})
    rows = [
        [
            label,
            *(missing if np.isnan(x) else affix.format(f"{x:,.2f}".translate(swap)) for x in xs),
        ]
        for label, xs in zip(labels, X, strict=True)
    ]
    if "gap" in extras:
        rows.insert(rng.integers(n_rows), [])
    if "no header" not in extras:
        rows.insert(0, ["label", *(f"x{j}" for j in range(n_numeric))])
    if "trailing" in extras:
        rows = [[*row, ""] for row in rows]
    if "title" in extras:
        rows = [["Quarterly figures"], [], *rows]
    text = io.StringIO()
    for row in rows:
        line = io.StringIO()
        csv.writer(line, delimiter=separator, quoting=quoting).writerow(row)
        text.write(line.getvalue().removesuffix("\r\n") + line_end)
    data = text.getvalue().encode(encoding)
    path = tmp_path_factory.getbasetemp() / "random.csv"
    path.write_bytes(gzip.compress(data) if "gzip" in extras else data)

    table = read_table(path)
    assert table.cells[:, 0].to_list() == labels
    assert_array_equal(np.column_stack([table.numbers(name) for name in table.names[1:]]), X)
