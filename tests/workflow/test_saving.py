"""The model file. The files in `models` are format version 1, and must stay readable."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mixtura as mx

MODELS = Path(__file__).parent / "models"
KINDS = {
    "mixture": {},
    "kmeans": {"model": "kmeans"},
    "categories": {"roles": {"kind": "category", "mass (g)": "log"}},
    "only categories": {"columns": ["kind"]},
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_loaded_model_gives_the_same_bits(make_table, edited, tmp_path, kind):
    table = edited(make_table(spread=2), "depth", np.arange(20), lambda x: x * np.nan)
    result = mx.cluster(table, 3, **KINDS[kind])
    result.save(tmp_path / "model.json")
    again = mx.load(tmp_path / "model.json").label(table)
    for part in ("labels", "confidence", "outlier_p"):
        assert_array_equal(getattr(again, part), getattr(result, part))


@pytest.mark.parametrize("kind", ["mixture", "kmeans", "categories"])
def test_kept_files_give_their_kept_answers(kind):
    rows = pl.read_csv(MODELS / "answers.csv").filter(model=kind)
    labelled = mx.load(MODELS / f"{kind}.json").label(rows)
    assert_array_equal(labelled.labels, rows["cluster"])
    assert_allclose(labelled.confidence, rows["confidence"], rtol=1e-8)
    assert_allclose(labelled.outlier_p, rows["outlier_p"], rtol=1e-8)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[: len(text) // 2], "cut short"),
        (lambda text: "", "not a Mixtura model"),
        (lambda text: "a,b\n1,2\n", "not a Mixtura model"),
        (lambda text: '{"weights": [1]}', "not a Mixtura model"),
        (lambda text: "[" * 100_000, "not a Mixtura model"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "newer"),
    ],
)
def test_what_is_not_a_model(tmp_path, change, message):
    (tmp_path / "model.json").write_text(change((MODELS / "mixture.json").read_text()))
    with pytest.raises(ValueError, match=message):
        mx.load(tmp_path / "model.json")


def damaged(value):
    """Every way to drop, shorten, lengthen or replace one part of a value."""
    if isinstance(value, dict):
        for key in value:
            yield {other: it for other, it in value.items() if other != key}
            yield from ({**value, key: it} for it in damaged(value[key]))
    elif isinstance(value, list):
        yield from (value[:-1], value + value[-1:]) if value else ([[1]],)
        yield from ([it, *value[1:]] for first in value[:1] for it in damaged(first))
    elif not isinstance(value, str):
        yield from (float("nan"), "x", [1.0, 2.0])


@pytest.mark.parametrize("kind", ["mixture", "kmeans", "categories"])
def test_any_damage_is_refused(tmp_path, kind):
    content = json.loads((MODELS / f"{kind}.json").read_text())
    preparation = content.pop("preparation")
    cases = [{**it, "preparation": preparation} for it in damaged(content)]
    content["preparation"] = preparation
    cases.append(content | {"preparation": preparation | {"measurements": []}})
    cases.append(content | {"covariances": (-np.array(content["covariances"])).tolist()})
    for case in cases:
        (tmp_path / "model.json").write_text(json.dumps(case))
        with pytest.raises(ValueError, match=r"damaged|not a Mixtura model"):
            mx.load(tmp_path / "model.json")


def test_the_input_file_is_never_replaced(make_table, tmp_path):
    make_table().write_csv(tmp_path / "in.csv")
    with pytest.raises(ValueError, match="input file"):
        mx.cluster(tmp_path / "in.csv", 2, "kmeans").save(tmp_path / "in.csv")
