"""A table beyond the memory budget is read, clustered and written as it would be in memory."""

import gzip
import json
import resource
import subprocess
import sys

import distributed
import numpy as np
import polars as pl
import pytest
from core.catalogue import blobs
from numpy.testing import assert_allclose, assert_array_equal
from polars.testing import assert_frame_equal

import mixtura as mx
from mixtura.engine.run import Run
from mixtura.tables import read_table
from mixtura.tables.large import LargeTable
from mixtura.tables.opening import open_table

N = 24_000


@pytest.fixture(autouse=True)
def _short_head(monkeypatch):
    monkeypatch.setattr("mixtura.tables.long_text._HEAD_BYTES", 2**15)


@pytest.fixture(scope="module")
def shop():
    X, groups = blobs([[0, 0, 0], [7, 1, 0], [0, 8, 1]], [12_000, 8000, 4000])
    rng = np.random.default_rng(1)
    X[rng.integers(N, size=300), 1] = np.nan
    X[[5, 17_000], :] = np.nan
    X[20_000, 0] = 99_999
    columns = {"age": 40 + X[:, 0], "visits": X[:, 1], "spend": np.exp(1.2 * X[:, 2])}
    kind = np.array(["new", "old", "lost"])[groups]
    kind[23_999] = "rare"
    table = pl.DataFrame({"n": np.arange(N), **columns, "kind": kind, "w": rng.integers(3, size=N)})
    return table.fill_nan(None)


def stored(table, folder, form):
    if form == "csv":
        table.write_csv(folder / "shop.csv")
        return folder / "shop.csv"
    (folder / "shop").mkdir()
    for i, part in enumerate(table.iter_slices(2200)):
        part.write_parquet(folder / "shop" / f"part-{i}.parquet")
    return folder / "shop"


def assert_same(streamed, expected):
    assert isinstance(streamed.table, LargeTable)
    assert not isinstance(expected.table, LargeTable)
    assert_array_equal(streamed.labels, expected.labels)
    assert_allclose(streamed.confidence, expected.confidence, atol=1e-7)
    assert_allclose(streamed.outlier_p, expected.outlier_p, atol=1e-7)


def mixtura(*arguments, **options):
    command = [sys.executable, "-m", "mixtura", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


CASES = [
    ("csv", {"k": 3, "model": "kmeans", "exclude": "w"}),
    ("folder", {"k": range(2, 5), "model": "kmeans", "weights": "w"}),
    ("folder", {"k": 3, "columns": ["age", "visits", "spend", "kind"]}),
]


@pytest.mark.parametrize(("form", "options"), CASES)
def test_the_result_equals_that_in_memory(form, options, shop, tmp_path):
    path = stored(shop.with_columns(pl.col("w") + 1), tmp_path, form)
    streamed, expected = mx.cluster(path, memory="1MB", **options), mx.cluster(path, **options)
    assert_same(streamed, expected)
    assert (streamed.roles, streamed.notes) == (expected.roles, expected.notes)
    assert streamed.set_aside.tolist() == [20_000]
    assert streamed.model.preparation.categories == expected.model.preparation.categories
    for name in ("sizes", "names", "unassigned", "rows"):
        assert streamed.to_dict()[name] == expected.to_dict()[name]
    assert [it.row for it in streamed.outliers] == [it.row for it in expected.outliers]
    for own, other in zip(streamed.profiles, expected.profiles, strict=True):
        assert (own.size, own.typical_rows) == (other.size, other.typical_rows)
        assert own.measurements["age"].centre == pytest.approx(other.measurements["age"].centre)
    assert_same(expected.model.label(path, memory="1MB"), expected)
    for name, read in [
        ("a.csv", pl.read_csv),
        ("a.csv.gz", pl.read_csv),
        ("a.parquet", pl.read_parquet),
    ]:
        streamed.write(tmp_path / name)
        expected.write(tmp_path / f"b{name}")
        assert_frame_equal(read(tmp_path / name), read(tmp_path / f"b{name}"), abs_tol=1e-7)


def test_rows_of_no_weight_have_no_say(shop, tmp_path):
    wild = shop.with_columns(age=pl.when(pl.col("w") == 0).then(pl.col("age") + 3).otherwise("age"))
    path, options = stored(wild, tmp_path, "folder"), {"k": 3, "model": "kmeans", "weights": "w"}
    assert_same(mx.cluster(path, memory="1MB", **options), mx.cluster(path, **options))


def test_a_mapped_array(tmp_path):
    X = blobs(7 * np.eye(3), [12_000, 8000, 4000])[0].astype("f4", order="F")
    np.save(path := tmp_path / "rows.npy", X)
    for rows in (path, np.load(path, mmap_mode="r")):
        assert_same(mx.cluster(rows, 3, "kmeans", memory="1MB"), mx.cluster(X, 3, "kmeans"))


def lines(row, n=6000):
    return "".join(row(i) for i in range(n))


MESSY = {
    "titles and totals": "Report 2020\n\nname;price;size\n(text);(EUR);(mm)\n"
    + lines(lambda i: f"a{i};{i},5;1.{i % 900 + 100}\n" + "\n" * (i % 1000 == 7))
    + "Total;99;99\n\nSource: us\n",
    "quoted line ends": "a,b,c\r\n" + lines(lambda i: f'{i},"x\r\n""y"",\n\nz",{i % 7}\r\n'),
    "stray quotes": "a,b,c\n"
    + lines(lambda i: f'{i},{i}" disk,2\n' if i == 9 else f'{i},"a\nb",3\n'),
    "short rows": "a,b,c\n" + lines(lambda i: f"{i},1\n" if i % 2500 == 2400 else f"{i},1.25,2\n"),
    "no header": lines(lambda i: f"{i}\t{i / 7}\n"),
    "old line ends": "a,b\r" + lines(lambda i: f"{i},{i / 7}\r"),
    "late column": "a,,b,\n" + lines(lambda i: f"{i},{'x' * (i == 5000)},{i / 7},\n"),
    "late accent": "a,b\n" + lines(lambda i: f"{i / 7},{'café' if i == 5000 else 'tea'}\n"),
}


@pytest.mark.parametrize("form", MESSY)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252", "gzip"])
def test_messy_text_reads_the_same_in_parts(form, encoding, tmp_path):
    text, path = MESSY[form], tmp_path / "messy.csv"
    path.write_bytes(gzip.compress(text.encode()) if encoding == "gzip" else text.encode(encoding))
    parts, expected = open_table(path, "1MB", in_parts=True), read_table(path)
    assert len(parts.pieces) > 2
    assert_frame_equal(parts.whole().cells, expected.cells)
    assert_array_equal(parts.whole().row_numbers, expected.row_numbers)
    assert parts.notes == expected.notes


@pytest.mark.parametrize(("line", "message"), [("1,2,3,4", "Row 30002 "), ("soon,2", "row 30002 ")])
def test_a_bad_row_is_named(line, message, tmp_path):
    rows = [f"{i % 97 / 7},{i % 89 / 3}" for i in range(40_000)]
    rows[30_000] = line
    (tmp_path / "bad.csv").write_text("a,b\n" + "\n".join(rows))
    with pytest.raises(ValueError, match=message + "of .*bad.csv"):
        mx.cluster(tmp_path / "bad.csv", 2, "kmeans", memory="1MB")


def test_folders_that_name_a_value_become_a_column(shop, tmp_path):
    shop.write_parquet(tmp_path / "shop", partition_by="kind")
    for file in (tmp_path / "shop").rglob("*.parquet"):
        pl.read_parquet(file, hive_partitioning=False).drop("kind", strict=False).write_parquet(
            file
        )
    assert_frame_equal(
        open_table(tmp_path / "shop").cells.sort("n"), shop, check_column_order=False
    )


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_failed_write_leaves_the_old_file(name, shop, tmp_path):
    path, out = stored(shop, tmp_path, "folder"), tmp_path / name
    result = mx.cluster(path, 3, "kmeans", memory="1MB")
    out.write_text("old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(OSError, match=f"Cannot write .*{name}"):
            result.write(out)
        with pytest.raises(OSError, match=r"temporary file in .*TMPDIR"):
            mx.cluster(path, 3, "kmeans", memory="1MB")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    with pytest.raises(ValueError, match="input folder"):
        result.write(path / name)
    (path / "part-9.parquet").write_bytes(b"PAR1")
    with pytest.raises(ValueError, match=r"part-9\.parquet"):
        result.write(out)
    assert out.read_text() == "old"
    assert {it.name for it in tmp_path.iterdir()} == {"shop", name}


def test_the_commands_on_a_cluster(client, shop, tmp_path):
    path, out, saved = stored(shop, tmp_path, "folder"), tmp_path / "o.parquet", tmp_path / "m.json"
    expected = mx.cluster(path, 3, "kmeans", weights="w")
    options = ["-k", 3, "--model", "kmeans", "--weights", "w", "--save", saved, "--json", "-o", out]
    with distributed.get_task_stream(client) as stream:
        done = mixtura("fit", path, *options, "--scheduler", client.scheduler.address)
    assert json.loads(done.stdout or "{}").get("sizes") == expected.sizes.tolist(), done.stderr
    assert any("mixtura-pass" in str(task["key"]) for task in stream.data)
    assert_array_equal(pl.read_parquet(out)["cluster"].fill_null(-1), expected.labels)
    done = mixtura("predict", saved, path, "--memory", "1MB", "-o", tmp_path / "again.parquet")
    assert_frame_equal(pl.read_parquet(tmp_path / "again.parquet"), pl.read_parquet(out))


def test_a_mixture_on_a_cluster(client, shop, tmp_path):
    path = stored(shop.drop("w"), tmp_path, "csv")
    result = mx.cluster(path, 3, scheduler=client.scheduler.address, memory="8MB")
    assert_same(result, mx.cluster(path, 3))
    result.report(tmp_path / "report.html")
    assert f"{result.sizes[0]:,}" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize("memory", [None, "1MB"])
def test_a_clustering_resumes(memory, shop, tmp_path, monkeypatch):
    path, advance, steps = stored(shop, tmp_path, "csv"), Run.advance, []
    options = {"model": "kmeans", "memory": memory, "checkpoint": tmp_path / "fit"}

    def counted(run, state):
        if run.source.shape[0] > N / 2 and not run.row_state:
            steps.append(state)
            if len(steps) == limit:
                raise KeyboardInterrupt
        return advance(run, state)

    monkeypatch.setattr("mixtura.checkpoint._WORK_PER_SAVE", 0)
    monkeypatch.setattr(Run, "advance", counted)
    limit = 0
    expected = mx.cluster(path, 7, **options | {"checkpoint": tmp_path / "whole"})
    limit, n_steps = len(steps) + 3, len(steps)
    with pytest.raises(KeyboardInterrupt):
        mx.cluster(path, 7, **options)
    assert_array_equal(mx.cluster(path, 7, **options).confidence, expected.confidence)
    assert len(steps) == 2 * n_steps + 1
    with pytest.raises(ValueError, match=r"other settings \(k\)"):
        mx.cluster(path, 6, **options)


@pytest.mark.parametrize("memory", [None, "1MB"])
@pytest.mark.parametrize("kind", [pl.List(pl.Float32), pl.Array(pl.Float64, 6)])
def test_cosine_on_a_column_of_vectors(kind, memory, tmp_path):
    X, groups = blobs(12 * np.eye(6)[:3] + 5, [3000, 2000, 1000])
    X *= np.random.default_rng(0).lognormal(0, 2, (len(X), 1))  # lengths would mislead
    X[7] = 0
    vectors = pl.Series([*X[:9].tolist(), None, *X[10:].tolist()]).cast(kind)
    table = pl.DataFrame({"price": X[:, 0] % 7, "embedding": vectors})
    table.write_parquet(path := tmp_path / "texts.parquet")
    result = mx.cluster(path, 3, metric="cosine", memory=memory)
    groups[[7, 9]] = -1
    assert_array_equal(result.labels, groups)
    assert result.columns == tuple(f"embedding[{j}]" for j in range(6))
    unit = X[groups == 0] / np.linalg.norm(X[groups == 0], axis=1, keepdims=True)
    centre = unit.sum(axis=0) / np.linalg.norm(unit.sum(axis=0))
    assert_allclose(result.model.components.means[0], centre, atol=1e-6)
    result.save(tmp_path / "model.json")
    longer = pl.DataFrame({"embedding": 1e6 * X[10:]})
    assert_array_equal(mx.load(tmp_path / "model.json").predict(longer), groups[10:])
    result.write(tmp_path / "out.parquet")
    assert_frame_equal(pl.read_parquet(tmp_path / "out.parquet")[:, :2], table)


def test_cosine_on_plain_columns_and_vectors_without_it():
    X, groups = blobs([[30, 3], [300, 30], [3, 30]], [300, 200, 100])
    assert_array_equal(mx.cluster(X, 2, metric="cosine").labels, groups == 2)
    as_vectors = mx.cluster(pl.DataFrame({"v": X, "w": X[:, 0] * 0}), 2, "kmeans")
    assert_array_equal(as_vectors.labels, groups == 1)
    with pytest.raises(ValueError, match="cosine metric is for"):
        mx.cluster(X, 2, "mixture", metric="cosine")


@pytest.mark.parametrize("memory", ["lots", "10", "-1GB", 0])
def test_a_senseless_budget_is_refused(memory):
    with pytest.raises(ValueError, match="such as 500MB"):
        mx.cluster(np.eye(3), memory=memory)
