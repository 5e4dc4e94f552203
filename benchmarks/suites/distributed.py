"""On a Dask cluster of two workers, against dask-ml there and Spark MLlib on two local cores.

Every contestant starts with its rows in its workers' memory. All sockets are on loopback.
"""

import functools
import os
import sys
import tempfile
from functools import partial
from importlib import import_module
from multiprocessing.util import Finalize
from typing import Any

import numpy as np

from benchmarks import data
from benchmarks.data import Shape
from benchmarks.race import OURS, Case, Entry, Work
from benchmarks.suites.fit_kmeans import mean_squared_error
from benchmarks.suites.fit_mixture import log_likelihood

WORKERS, PARTITIONS, LOOPBACK = 2, 4, "127.0.0.1"
DASK_ML, SPARK = "dask-ml", "Spark"

#: Of plain EM. Each library has its own start, since Spark takes none.
ITERATIONS = 10


@functools.cache
def client() -> Any:
    distributed = import_module("distributed")
    # Without a dashboard the scheduler still serves a few pages, by default on every interface.
    quiet = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": f"{LOOPBACK}:0"}}
    cluster = distributed.LocalCluster(
        host=LOOPBACK, n_workers=WORKERS, threads_per_worker=1, **quiet
    )
    connection = distributed.Client(cluster)
    Finalize(None, connection.shutdown, exitpriority=1)  # the timing process runs no atexit hooks
    return connection


@functools.lru_cache(maxsize=1)
def dask_rows(shape: Shape) -> Any:
    dask, array = import_module("dask"), import_module("dask.array")
    parts = np.array_split(data.load(shape), PARTITIONS)
    futures = client().scatter(parts)
    chunks = [
        array.from_delayed(dask.delayed(future), part.shape, part.dtype)
        for future, part in zip(futures, parts, strict=True)
    ]
    rows = array.concatenate(chunks).persist()
    import_module("distributed").wait(rows)
    return rows


@functools.cache
def spark() -> Any:
    os.environ.update(SPARK_LOCAL_IP=LOOPBACK, PYSPARK_PYTHON=sys.executable)
    builder = import_module("pyspark.sql").SparkSession.builder.master(f"local[{WORKERS}]")
    settings = {
        "driver.bindAddress": LOOPBACK,
        "driver.host": LOOPBACK,
        "driver.memory": "4g",
        "ui.enabled": "false",
        "ui.showConsoleProgress": "false",
    }
    session = builder.config(map={f"spark.{key}": it for key, it in settings.items()}).getOrCreate()
    Finalize(None, session.stop, exitpriority=1)
    return session


def spark_rows(shape: Shape) -> Any:
    session, table = spark(), import_module("polars").DataFrame(data.load(shape))
    assemble = import_module("pyspark.ml.feature").VectorAssembler(
        inputCols=table.columns, outputCol="features"
    )
    with tempfile.TemporaryDirectory() as folder:
        table.write_parquet(f"{folder}/rows.parquet", compression="snappy")
        rows = assemble.transform(session.read.parquet(f"file://{folder}")).select("features")
        rows = rows.repartition(PARTITIONS).cache()
        rows.count()
    return rows


def dask_kmeans(module: str, shape: Shape) -> Entry:
    KMeans, rows = import_module(module).KMeans, dask_rows(shape)
    return Entry(
        lambda: KMeans(shape.k, random_state=0).fit(rows),
        lambda fit: Work(objective=mean_squared_error(data.load(shape), fit.cluster_centers_)),
    )


def spark_kmeans(shape: Shape) -> Entry:
    KMeans, rows = import_module("pyspark.ml.clustering").KMeans, spark_rows(shape)

    def work(fit: Any) -> Work:
        return Work(objective=mean_squared_error(data.load(shape), np.array(fit.clusterCenters())))

    return Entry(lambda: KMeans(k=shape.k, seed=0).fit(rows), work)


def dask_mixture(shape: Shape) -> Entry:
    Mixture, rows = import_module("mixtura").GaussianMixture, dask_rows(shape)

    def work(fit: Any) -> Work:
        parameters = fit.weights_, fit.means_, fit.covariances_
        return Work(fit.n_iter_, log_likelihood(data.load(shape), *parameters))

    return Entry(
        lambda: Mixture(shape.k, tol=0, max_iter=ITERATIONS, random_state=0).fit(rows), work
    )


def spark_mixture(shape: Shape) -> Entry:
    Mixture, rows = import_module("pyspark.ml.clustering").GaussianMixture, spark_rows(shape)

    def work(fit: Any) -> Work:
        parts = fit.gaussiansDF.collect()
        means, covariances = (np.array([part[i].toArray() for part in parts]) for i in (0, 1))
        objective = log_likelihood(data.load(shape), np.array(fit.weights), means, covariances)
        return Work(fit.summary.numIter, objective)

    return Entry(lambda: Mixture(k=shape.k, tol=0, maxIter=ITERATIONS, seed=0).fit(rows), work)


CENTRES, COMPONENTS = Shape("overlapping", 2_000_000, 16, 8), Shape("overlapping", 1_000_000, 8, 5)

# The starts differ, so the optima may differ a little too.
CASES = [
    Case(
        "distributed",
        f"k-means with each library's defaults, {CENTRES}",
        {
            OURS: partial(dask_kmeans, "mixtura", CENTRES),
            DASK_ML: partial(dask_kmeans, "dask_ml.cluster", CENTRES),
            SPARK: partial(spark_kmeans, CENTRES),
        },
        {DASK_ML: 5, SPARK: 5},
        tolerance=0.05,
    ),
    Case(
        "distributed",
        f"mixture, {ITERATIONS} iterations, {COMPONENTS}",
        {OURS: partial(dask_mixture, COMPONENTS), SPARK: partial(spark_mixture, COMPONENTS)},
        {SPARK: 10},
        tolerance=0.05,
    ),
]
