import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from mixtura.tables import read_table


def numbers(*cells):
    return read_table(pl.DataFrame({"x": cells})).numbers("x")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "1,234", "12"], [1234.5, 1234, 12]),
        (["1.234,5", "1.234", "12"], [1234.5, 1234, 12]),
        (["1.234.567", "1.234"], [1234567, 1234]),
        (["0,125", "1,234"], [0.125, 1.234]),
        (["1 234,5", "1\u202f234"], [1234.5, 1234]),
        (["1'234.5", "12,34,567.5"], [1234.5, 1234567.5]),
        (["$1,200", "-$3", "$-4", "($5)", "6"], [1200, -3, -4, -5, 6]),
        (["1,5 €", "2 €"], [1.5, 2]),
        (["12%", "7.5 %", "0"], [12, 7.5, 0]),
        (["3 kg", "4.5kg"], [3, 4.5]),
        (["\u22121.5", "(2)", "3-", "+4", "\uff15"], [-1.5, -2, -3, 4, 5]),
        (["1,5e3", "2E-2"], [1500, 0.02]),
        (["1", "NA", " n/a ", "", "-", "?", "None", "#DIV/0!", "NaN", None], [1] + [np.nan] * 9),
    ],
)
def test_written_numbers(cells, expected):
    assert_array_equal(numbers(*cells), expected)


@pytest.mark.parametrize(
    "cells",
    [
        ["1", "2", "about 3"],
        ["1", "2", "inf"],
        [1.0, 2.0, -np.inf],
        ["1", "2", "1e999"],
        ["1.5", "2.5", "3,5"],
        ["1.5", "2.5", "1.2.3"],
        ["1", "2", "3k"],
        ["1 kg", "2 kg", "300 g"],
        ["10%", "20%", "0.3"],
        ["$1", "$2", "€3"],
    ],
)
def test_a_stray_cell_is_named_with_its_row(cells):
    with pytest.raises(ValueError, match=r"Column 'x' has .* in row 3"):
        numbers(*cells)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x;y\n1.234;0,5\n980;2\n", [1234, 980]),
        ("x;y\n1.234;0.5\n980;2\n", [1.234, 980]),
        ("x;y\n1,234;0,5\n980;2\n", [1.234, 980]),
        ('x,y\n"1,234",1\n980,2\n', [1234, 980]),
        ("x,y\n1.234,1\n980,2\n", [1.234, 980]),
        ("x\ty\n1.234\t1\n5.678\t2\n", [1.234, 5.678]),
    ],
)
def test_the_file_settles_an_ambiguous_number(read, text, expected):
    assert_array_equal(read(text).numbers("x"), expected)


def test_an_ambiguous_number_is_refused_until_the_mark_is_given(read):
    text = "x;y\n980;1\n1.234;2\n"
    with pytest.raises(ValueError, match=r"'1.234' in row 3 .* decimal"):
        read(text).numbers("x")
    assert_array_equal(read(text, decimal=",").numbers("x"), [980, 1234])


def test_one_late_cell_can_show_the_mark(read):
    values = read("x;y\n" + "1.234;1\n" * 50_000 + "2,5;1\n").numbers("x")
    assert (values[0], values[-1]) == (1234, 2.5)
