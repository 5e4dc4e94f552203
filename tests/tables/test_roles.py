import datetime

import numpy as np
import polars as pl
import pytest

from mixtura.tables import Role, assign_roles, read_table

N = 200
RNG = np.random.default_rng(0)
HEIGHT = RNG.normal(170, 10, N)
RATINGS = {f"q{j}": RNG.integers(1, 6, N) for j in range(4)}
COLOUR = RNG.choice(["red", "green", "blue"], N)
DAYS = [datetime.date(2024, 1, 1) + datetime.timedelta(i) for i in range(N)]


def roles(data, **options):
    return {it.name: it.role for it in assign_roles(read_table(pl.DataFrame(data)), **options)}


@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        ("age", RNG.integers(18, 80, N), Role.MEASUREMENT),
        ("paid", RNG.integers(0, 10**6, N), Role.MEASUREMENT),
        ("body mass index", RNG.integers(17, 40, N), Role.MEASUREMENT),
        ("visits per month", RNG.integers(0, 13, N), Role.MEASUREMENT),
        ("two groups", RNG.normal(10, 1, N) + 90 * (np.arange(N) < 20), Role.MEASUREMENT),
        ("spend", RNG.lognormal(5, 1, N), Role.LOG_MEASUREMENT),
        ("refunds", RNG.lognormal(5, 1, N) * (RNG.random(N) > 0.2), Role.LOG_MEASUREMENT),
        ("CustomerID", RNG.integers(0, 50, N), Role.IDENTIFIER),
        ("Order No.", RNG.integers(10**4, 10**6, N), Role.IDENTIFIER),
        ("n", np.arange(N), Role.IDENTIFIER),
        ("n", RNG.permutation(N) + 1000, Role.IDENTIFIER),
        ("n", RNG.integers(10**15, 10**16, N), Role.IDENTIFIER),
        ("n", [f"{i:05}" for i in RNG.integers(0, 30_000, N)], Role.IDENTIFIER),
        ("n", [f"C{i}" for i in range(N)], Role.IDENTIFIER),
        ("when", DAYS, Role.DATE),
        ("when", [f"{day:%d.%m.%Y}" for day in DAYS], Role.DATE),
        ("when", [int(f"{day:%Y%m%d}") for day in DAYS], Role.DATE),
        ("birth_year", RNG.integers(1940, 2005, N), Role.DATE),
        ("Month", RNG.integers(1, 13, N), Role.DATE),
        ("created_at", RNG.integers(16 * 10**8, 17 * 10**8, N), Role.DATE),
        ("x", RNG.integers(1, 4, N), Role.CODE),
        ("Region", RNG.integers(1, 30, N), Role.CODE),
        ("x", np.full(N, 2.5), Role.CONSTANT),
        ("x", ["NA"] * N, Role.EMPTY),
        ("x", COLOUR, Role.TEXT),
        ("x", RNG.random(N) > 0.5, Role.TEXT),
        ("x", RNG.choice(["1st", "2nd", "3rd"], N), Role.TEXT),
        ("x", [[i % 3, 1] for i in range(N)], Role.TEXT),
        ("ticket", [f"{'PC ' * (i % 4 == 0)}{i // 2 * 37}" for i in range(N)], Role.TEXT),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_column_beside_a_measurement(name, values, role):
    assert roles({"height": HEIGHT, name: values}) == {"height": Role.MEASUREMENT, name: role}


def test_a_table_of_only_ratings_and_categories_is_fitted_on_them():
    data = {"id": np.arange(N), "colour": COLOUR, **RATINGS}
    assert list(roles(data).values()) == [Role.IDENTIFIER] + [Role.CATEGORY] * 5
    as_numbers = [Role.IDENTIFIER, Role.TEXT] + [Role.MEASUREMENT] * 4
    assert list(roles(data, categorical=False).values()) == as_numbers


def test_booleans_are_numbers_to_a_model_without_categories():
    assert roles({"a": HEIGHT > 170}, categorical=False) == {"a": Role.MEASUREMENT}


def test_a_questionnaire_is_not_fitted_on_age_alone():
    found = roles({"age": HEIGHT, "region": RATINGS["q0"], **RATINGS})
    assert list(found.values()) == [Role.MEASUREMENT, Role.CODE] + [Role.CATEGORY] * 4


def test_overrides_ignore_case_and_spaces():
    data = {"Height": HEIGHT, "Colour": COLOUR, "W": HEIGHT, "id": np.arange(N)}
    found = roles(data, columns=[" colour", "ID"], weights="w ")
    assert list(found.values()) == [Role.EXCLUDED, Role.CATEGORY, Role.WEIGHT, Role.MEASUREMENT]
    assert roles(data, exclude=["HEIGHT"])["Height"] is Role.EXCLUDED


def test_an_earlier_result_is_not_fitted():
    found = roles({"x": HEIGHT, "cluster": RATINGS["q0"], "confidence": HEIGHT / 300})
    assert found["confidence"] is Role.EXCLUDED


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": ["hieght"]}, "Did you mean 'height'"),
        ({"exclude": ["zzz"]}, "columns are 'height', 'colour'"),
        ({"columns": ["height"], "exclude": ["height"]}, "both"),
        ({"columns": ["colour"], "categorical": False}, "'colour' holds text"),
        ({"columns": ["note"]}, "400 categories; the limit is 200"),
        ({"exclude": ["height", "colour"]}, "No column"),
    ],
)
def test_bad_overrides(options, message):
    notes = [f"n{i}" for i in range(2 * N)]
    data = {"height": np.tile(HEIGHT, 2), "colour": np.tile(COLOUR, 2), "note": notes}
    with pytest.raises(ValueError, match=message):
        roles(data, **options)


def test_too_many_fitted_columns():
    table = read_table(np.zeros((2, 5001)))
    with pytest.raises(ValueError, match="limit is 5,000"):
        assign_roles(table, columns=table.names)


@pytest.mark.parametrize("position", [0, 1, 59_999])
def test_a_stray_word_stops_the_fit_unless_its_column_is_left_out(read, position):
    rows = [f"{i % 97}.5,{i % 89}.25" for i in range(60_000)]
    rows[position] = "1.5,oops"
    table = read("\n".join(["a,b", *rows]))
    with pytest.raises(ValueError, match=f"'b' has 'oops' in row {position + 2} "):
        assign_roles(table)
    for options in ({"exclude": ["b"]}, {"columns": ["a"]}):
        assert [it.fitted for it in assign_roles(table, **options)] == [True, False]


@pytest.mark.parametrize(
    ("file", "n_fitted", "n_log"),
    [
        ("tables/penguins.csv", 4, 0),
        ("tables/penguins_raw.csv", 6, 0),
        ("tables/airquality.csv", 4, 0),
        ("tables/wholesale_customers.csv", 6, 6),
        ("tables/winequality-red.csv", 11, 2),
        ("mclust/iris.csv", 4, 0),
        ("mclust/banknote.csv", 6, 0),
        ("mclust/faithful.csv", 2, 0),
    ],
)
def test_public_tables(shared_data, file, n_fitted, n_log):
    fitted = [it.role for it in assign_roles(read_table(shared_data / file)) if it.fitted]
    assert (len(fitted), fitted.count(Role.LOG_MEASUREMENT)) == (n_fitted, n_log)
