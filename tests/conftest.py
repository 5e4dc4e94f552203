from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public data and reference values beside the checkout."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("../shared/data is absent")
    return folder


@pytest.fixture
def screened(monkeypatch):
    """Send k-means through its screens on shapes that are too small for that to pay."""
    monkeypatch.setattr("mixtura.engine.centres.screens_pay", lambda _n, _d, k, _size: k >= 4)
