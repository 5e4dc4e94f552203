import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure

matplotlib.use("agg")


@pytest.fixture
def fig():
    return Figure(layout="constrained")


@pytest.fixture
def ax(fig):
    return fig.add_subplot()


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    from matplotlib import pyplot

    pyplot.close("all")


@pytest.fixture
def blobs():
    def make(n=300, d=2, k=3, spread=6):
        rng = np.random.default_rng(1)
        return spread * rng.standard_normal((k, d))[np.arange(n) % k] + rng.standard_normal((n, d))

    return make


@pytest.fixture
def awkward_names():
    return ["</script><script>alert(1)</script> \"a\" 'b'", r"$x^{$ \n & [bold] 价格 Цена"]
