"""The cache of compiled kernels can only cost a compilation."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from core.catalogue import both_estimators, overlapping

import mixtura
from mixtura.kernels import jit


def double(x):
    return 2 * x


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    jit.cache._folder.cache_clear()
    yield tmp_path / "cache"
    jit.cache._folder.cache_clear()


def compiles(value=21):
    """Whether a new process would have to compile the kernel. It must work either way."""
    kernel = jit.kernel(double)
    assert kernel(value) == 2 * value
    return not kernel.stats.cache_hits


def test_each_signature_is_compiled_once(cache):
    assert [compiles(1), compiles(1), compiles(0.25), compiles(0.25)] == [True, False, True, False]


@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda data: data[:-100], lambda data: data[:999] + bytes(99) + data[1098:]],
    ids=["empty", "cut short", "overwritten"],
)
def test_a_damaged_file_is_replaced(cache, damage):
    compiles()
    (file,) = (path for path in cache.rglob("*") if path.is_file())
    file.write_bytes(damage(file.read_bytes()))
    assert [compiles(), compiles()] == [True, False]


def test_kernels_run_where_nothing_can_be_written(cache):
    cache.write_text("A file in the folder's place stops even root from writing.")
    assert [compiles(), compiles()] == [True, True]


def test_an_edit_to_an_inlined_helper_is_noticed(tmp_path):
    package = shutil.copytree(Path(mixtura.__file__).parent, tmp_path / "mixtura")
    (package / "kernels" / "outer.py").write_text(
        "from .inner import inner\nfrom .jit import kernel\nprint(kernel(lambda: inner())())"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "PYTHONPATH": str(tmp_path)}
    for value in (1, 22):
        helper = f"from .jit import inline\ninner = inline(lambda: {value})"
        (package / "kernels" / "inner.py").write_text(helper)
        command = [sys.executable, "-m", "mixtura.kernels.outer"]
        assert int(subprocess.check_output(command, env=environment)) == value


def test_a_kernel_from_the_cache_calls_one_that_was_compiled_again(tmp_path):
    package = shutil.copytree(Path(mixtura.__file__).parent, tmp_path / "mixtura")
    (package / "kernels" / "inner.py").write_text(
        "from .jit import kernel\n@kernel\ndef inner(x): return 2 * x"
    )
    (package / "kernels" / "outer.py").write_text(
        "from .inner import inner, kernel\n@kernel\ndef outer(x): return inner(x) + 1\n"
        "print(outer(20), len(outer.stats.cache_hits))"
    )
    command = [sys.executable, "-m", "mixtura.kernels.outer"]
    for hits in (0, 1, 1):
        seed = {"PYTHONHASHSEED": str(hits), "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        environment = os.environ | seed | {"PYTHONPATH": str(tmp_path)}
        assert subprocess.check_output(command, env=environment, text=True) == f"41 {hits}\n"
        next((tmp_path / "cache").rglob("inner.*")).unlink()


def kernel_signatures():
    modules = [module for name, module in sys.modules.items() if name.startswith("mixtura.kernels")]
    found = (value for module in modules for value in vars(module).values())
    return {
        (kernel.__name__, signature)
        for kernel in found
        if isinstance(kernel, numba.core.dispatcher.Dispatcher)
        for signature in kernel.signatures
    }


@both_estimators
def test_read_only_or_weighted_input_needs_no_other_kernel(Estimator):
    X = overlapping(seed=2)
    Estimator(3, random_state=0).fit(X).predict(X)
    before = kernel_signatures()
    X.flags.writeable = False
    Estimator(3, random_state=0).fit(X, sample_weight=np.ones(len(X))).predict(np.asfortranarray(X))
    assert kernel_signatures() == before != set()
