import pytest


@pytest.fixture(scope="session")
def _cluster():
    from distributed import LocalCluster

    workers = {"n_workers": 2, "threads_per_worker": 1, "processes": True}
    # Without a dashboard the scheduler still serves a few pages, by default on every interface.
    quiet = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(host="127.0.0.1", scheduler_port=0, **workers, **quiet) as cluster:
        yield cluster


@pytest.fixture
def client(_cluster):
    """A client of two worker processes, which are shared by all the tests."""
    from distributed import Client

    with Client(_cluster) as client:
        client.wait_for_workers(2)
        yield client


@pytest.fixture
def small_parts(monkeypatch):
    """Cut even a small file into many parts, and keep none of them in memory."""
    monkeypatch.setattr("mixtura.sources.files.PART_BYTES", 2**15)
    monkeypatch.setattr("mixtura.tables.matrix.SPARE_BYTES", 0)
