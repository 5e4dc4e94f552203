"""Files and Dask collections give what the same rows give in memory."""

import os
import signal
import tracemalloc

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from core.catalogue import blobs, both_estimators
from numpy.testing import assert_allclose, assert_array_equal

import mixtura as mx
from mixtura import GaussianMixture, KMeans
from mixtura.sources.files import FileSource

pytestmark = [
    pytest.mark.usefixtures("small_parts"),
    pytest.mark.filterwarnings("ignore:.*(did not converge|feature names)"),
]

X = blobs([[0, 0, 0], [4, 1, 0], [0, 5, 2]], [6000, 4000, 2000])[0]
WEIGHTS = np.random.default_rng(1).integers(4, size=len(X)) / 2
CUTS = (0, 5000, 0, 1, 999, 500, 500, 500, 500, 500, 500, 3000, 0)


def as_npy(X, folder):
    np.save(folder / "rows.npy", X)
    return folder / "rows.npy"


def as_mapped(X, folder):
    return np.load(as_npy(np.asfortranarray(X.astype(">f8")), folder), mmap_mode="r")


def as_parquet(X, folder):
    pl.DataFrame(X).write_parquet(folder / "rows.parquet", row_group_size=700)
    return str(folder / "rows.parquet")


def as_folder(X, folder):
    for i, part in enumerate(np.split(X, np.cumsum(CUTS)[:-1])):
        pd.DataFrame(part, part[:, 0], list("abc")).to_parquet(folder / f"part.{i}.parquet")
    (folder / "_SUCCESS").touch()
    return folder


def as_vectors(X, folder):
    pl.DataFrame({"a": X[:, 0], "v": X[:, 1:].tolist()}).write_parquet(folder / "rows.parquet")
    return folder / "rows.parquet"


def as_csv(X, folder):
    pl.DataFrame(X).write_csv(folder / "rows.csv")
    return folder / "rows.csv"


def as_dask(X, folder=None):
    return da.from_array(X, (CUTS, (2, 1)))


def as_unknown_chunks(X, folder=None):
    padded = da.from_array(np.insert(X, [0] * 3000, 99, axis=0), (2000, -1))
    return padded[padded[:, 0] != 99]


def as_frame(X, folder=None):
    return dd.from_dask_array(da.from_array(X, (CUTS, -1)), columns=list("abc"))


FILES = [as_npy, as_mapped, as_parquet, as_folder, as_vectors, as_csv]
COLLECTIONS = [as_dask, as_unknown_chunks, as_frame]


@pytest.fixture(params=FILES + COLLECTIONS)
def store(request, tmp_path):
    if request.param in COLLECTIONS:
        request.getfixturevalue("client")
    return lambda X: request.param(X, tmp_path)


def means(fitted):
    return fitted.cluster_centers_ if isinstance(fitted, KMeans) else fitted.means_


def assert_same(fitted, expected):
    assert_allclose(means(fitted), means(expected), rtol=1e-9, atol=1e-9)
    assert_array_equal(fitted.labels_, expected.labels_)
    assert fitted.n_iter_ == expected.n_iter_


@both_estimators
def test_the_fit_and_all_it_gives_equal_those_in_memory(Estimator, store):
    holed = np.where(np.random.default_rng(2).random(X.shape) < 0.02, np.nan, X)
    rows, options = store(holed), {"random_state": 0, "max_iter": 6}
    fitted = Estimator(3, **options).fit(rows, sample_weight=WEIGHTS)
    expected = Estimator(3, **options).fit(holed, sample_weight=WEIGHTS)
    assert_same(fitted, expected)
    for name in ("impute", "score", "transform" if Estimator is KMeans else "predict_proba"):
        assert_allclose(getattr(fitted, name)(rows), getattr(expected, name)(holed), atol=1e-8)


STARTS = [
    *[KMeans(3, init=name, n_init=2, search=0, tol=1e-3) for name in ("random", "first")],
    KMeans(3, init="random-partition", n_init=1, search=0, max_iter=4),
    KMeans(3, init=np.array([[0, 0, 0], [4, 1, 0], [99, 99, 99]]), max_iter=4),  # one goes empty
    *[
        GaussianMixture(3, init_params=name, max_iter=2)
        for name in ("kmeans", "random", "random_from_data")
    ],
    GaussianMixture(3, means_init=X[:3], noise=True, max_iter=2),
]


@pytest.mark.parametrize("estimator", STARTS, ids=str)
@pytest.mark.parametrize("store", [as_parquet, as_dask], indirect=True)
def test_every_start_is_the_same(estimator, store):
    fitted, expected = (
        type(estimator)(**estimator.get_params() | {"random_state": 0}).fit(rows, None, WEIGHTS)
        for rows in (store(X), X)
    )
    assert_same(fitted, expected)


@pytest.mark.parametrize("store", [as_parquet, as_dask], indirect=True)
def test_given_labels_and_a_users_own_seeding(store):
    labels, rows = (X[:, 0] > 2) + 0, store(X)
    assert_same(*(GaussianMixture(2, max_iter=2).fit(it, init_labels=labels) for it in (rows, X)))
    own = KMeans(3, init=lambda X, k, random_state: X[:k], random_state=0).fit(rows)
    assert own.inertia_ == pytest.approx(KMeans(3, random_state=0).fit(X).inertia_, rel=1e-4)


@pytest.mark.parametrize("model", ["kmeans", "mixture"])
@pytest.mark.parametrize("store", [as_folder, as_frame], indirect=True)
def test_select(model, store):
    options = {"covariance_types": "EII"} if model == "mixture" else {}
    choice, expected = (mx.select(rows, [2, 3], model, **options) for rows in (store(X), X))
    assert_same(choice.best, expected.best)
    assert list(choice.best.feature_names_in_) == ["a", "b", "c"]


def test_weights_as_a_column_or_a_collection(client, tmp_path):
    table = pd.DataFrame(X, columns=list("abc")).assign(w=WEIGHTS)
    table.to_parquet(tmp_path / "rows.parquet")
    table.to_csv(tmp_path / "rows.csv", index=False)
    frame, options = dd.from_pandas(table, npartitions=3), {"init": "first", "max_iter": 3}
    expected = KMeans(3, **options).fit(X, sample_weight=WEIGHTS)
    for rows, weights in [
        (tmp_path / "rows.parquet", "w"),
        (tmp_path / "rows.csv", "w"),
        (frame, "w"),
        (as_dask(X), frame["w"]),
        (as_frame(X), da.from_array(WEIGHTS, 7000)),
    ]:
        assert_same(KMeans(3, **options).fit(rows, sample_weight=weights), expected)


@pytest.mark.parametrize(("dtype", "working"), [("f4", "f4"), ("i2", "f8"), ("f2", "f8")])
@pytest.mark.parametrize("store", [as_npy, as_parquet, as_dask], indirect=True)
def test_types_are_those_of_memory(dtype, working, store):
    rows = (X * 10).astype(dtype)
    fitted, expected = (KMeans(3, init="first", max_iter=2).fit(it) for it in (store(rows), rows))
    assert fitted.cluster_centers_.dtype == working
    assert_allclose(fitted.cluster_centers_, expected.cluster_centers_, atol=1e-4)


def test_labels_are_lazy_and_follow_the_partitions(client):
    rows = as_dask(X)
    fitted = GaussianMixture(3, random_state=0, max_iter=2).fit(rows)
    for result in (fitted.labels_, fitted.predict(rows), fitted.predict_proba(rows)):
        assert isinstance(result, da.Array)
        assert result.chunks[0] == CUTS


def test_a_lost_worker_changes_no_bits(client, monkeypatch):
    rows, options = as_dask(X), {"random_state": 0, "tol": 0, "max_iter": 6}
    expected, killed = GaussianMixture(3, **options).fit(rows), []

    def kill(step):
        if step.iteration == 3 and not killed:
            holders = [address for address, keys in client.has_what().items() if keys]
            killed.append(client.run(os.getpid)[holders[0]])
            os.kill(killed[0], signal.SIGKILL)

    monkeypatch.setattr(GaussianMixture, "_observer", lambda *_: kill)
    fitted = GaussianMixture(3, **options).fit(rows)
    assert killed[0] not in client.run(os.getpid, on_error="ignore").values()
    assert_array_equal(fitted.covariances_, expected.covariances_)
    assert_array_equal(fitted.labels_.compute(), expected.labels_.compute())


@both_estimators
def test_a_few_distant_rows_in_the_last_partition_get_a_cluster(Estimator, client):
    rng = da.random.default_rng(0)
    near = rng.standard_normal((10_000_000, 2), chunks=(1_000_000, 2), dtype="f4")
    near += 8 * rng.integers(2, size=(len(near), 1), chunks=(1_000_000, 1)).astype("f4")
    rows = da.concatenate([near, near[:20] + 3000]).rechunk(((1_000_000,) * 9 + (1_000_020,), 2))
    tracemalloc.start()
    fitted = Estimator(3, random_state=0).fit(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(da.flatnonzero(fitted.labels_ == 2), np.arange(20) + len(near))
    assert peak < rows.nbytes / 3


@both_estimators
def test_a_mapped_array_takes_few_passes_and_little_memory(Estimator, tmp_path, monkeypatch):
    monkeypatch.setattr("mixtura.sources.files.PART_BYTES", 2**19)
    path = as_npy(blobs(9 * np.eye(2), 2_000_000)[0].astype("f4", order="F"), tmp_path)
    rows, passes, each = np.load(path, mmap_mode="r"), [], FileSource.each
    Estimator(2, random_state=0).fit(path)  # compiles
    monkeypatch.setattr(FileSource, "each", lambda *given: passes.append(1) or each(*given))
    tracemalloc.start()
    fitted = Estimator(2, random_state=0).fit(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < fitted.labels_.nbytes
    assert len(passes) <= fitted.n_iter_ + 5
    assert_array_equal(np.bincount(fitted.labels_), 2_000_000)


def test_changes_to_a_private_mapping_count_and_stay(tmp_path):
    rows = np.load(as_npy(X, tmp_path), mmap_mode="c")
    rows += 100
    assert_same(*(KMeans(3, init="first").fit(it) for it in (rows, X + 100)))
    assert_array_equal(rows, X + 100)


def test_bad_values_are_named_with_their_row(store):
    rows = X.copy()
    rows[7000, 2] = np.inf
    with pytest.raises(ValueError, match=r"inf.* row 700[02]"):
        KMeans(3).fit(store(rows))


@pytest.mark.parametrize(
    ("weights", "message"),
    [(np.r_[np.ones(7000), -1, np.ones(4999)], "row 7000"), (0, "zero"), ([1, 2], "12000 rows")],
)
@pytest.mark.parametrize("store", [as_parquet, as_dask], indirect=True)
def test_bad_weights_are_refused(weights, message, store):
    with pytest.raises(ValueError, match=message):
        KMeans(3).fit(store(X), sample_weight=weights)


DAMAGE = {
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:-40]),
    "emptied": lambda path: path.write_bytes(b""),
    "overwritten": lambda path: path.write_bytes(b"PAR1" + bytes(99) + path.read_bytes()[103:]),
    "renamed": lambda path: pl.read_parquet(path).rename({"b": "z"}).write_parquet(path),
    "retyped": lambda path: pl.read_parquet(path).cast({"b": pl.String}).write_parquet(path),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_bad_part_is_named(damage, tmp_path):
    DAMAGE[damage](as_folder(X, tmp_path) / "part.7.parquet")
    with pytest.raises(ValueError, match=r"part\.7\.parquet"):
        KMeans(3).fit(tmp_path)


def test_a_part_that_changes_during_the_fit_is_named(tmp_path):
    steps, path = KMeans(3, init="first").steps(as_folder(X, tmp_path)), tmp_path / "part.7.parquet"
    next(steps)
    (pl.read_parquet(path) + 1).write_parquet(path)
    with pytest.raises(ValueError, match=r"part\.7\.parquet changed"):
        list(steps)


def test_columns_are_checked(tmp_path):
    fitted = KMeans(3).fit(as_folder(X, tmp_path))
    with pytest.raises(ValueError, match="feature names"):
        fitted.predict(as_frame(X)[["b", "a", "c"]])
    with pytest.raises(ValueError, match="2 features"):
        fitted.predict(da.from_array(X[:, :2]))
    with pytest.raises(ValueError, match="'b'"):
        fitted.fit(as_frame(X).astype({"b": str}))
    pl.DataFrame({"v": [[1.0, 2.0], [3.0]]}).write_parquet(tmp_path / "ragged.parquet")
    with pytest.raises(ValueError, match=r"'v' of .*ragged"):
        KMeans(1).fit(tmp_path / "ragged.parquet")
