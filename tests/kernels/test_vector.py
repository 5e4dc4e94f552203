"""The vector primitives and the elementary functions, against NumPy."""

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mixtura.kernels import vector
from mixtura.kernels.elementary import exp_above, log
from mixtura.kernels.tile import SPARE_ROWS, transpose
from mixtura.kernels.vector import load, load_some, store, store_some, wide

both_types = pytest.mark.parametrize("dtype", ["float32", "float64"])


@numba.njit
def exp_and_log(x, cutoff, exponentials, logarithms):
    zero = wide(x)
    for i in range(0, len(x), zero.lanes):
        values = load_some(zero, x, i, len(x) - i)
        store_some(exponentials, i, exp_above(values, cutoff), len(x) - i)
        store_some(logarithms, i, log(values), len(x) - i)


def elementary(x, cutoff=-80.0):
    results = np.empty_like(x), np.empty_like(x)
    exp_and_log(x, cutoff, *results)
    return results


@both_types
def test_exp_is_within_a_few_units_in_the_last_place(dtype):
    cutoff = float(np.log(np.finfo(dtype).tiny)) + 1
    x = -np.r_[0, np.geomspace(1e-20, 1, 999), np.linspace(1, -cutoff - 0.1, 9001)].astype(dtype)
    assert_allclose(elementary(x, cutoff)[0], np.exp(x.astype(float)), rtol=3 * np.finfo(dtype).eps)


@both_types
def test_exp_is_one_at_zero_and_zero_below_the_cutoff(dtype):
    x = np.array([0, -80.5, -1e4, -1e30, -np.inf], dtype)
    assert_array_equal(elementary(x)[0], [1, 0, 0, 0, 0])


@both_types
def test_log_is_within_a_few_units_in_the_last_place(dtype):
    near_one = 1 + np.outer([-0.5, 1], np.geomspace(1e-15, 1, 999)).ravel()
    x = np.r_[1, near_one, np.geomspace(1e-30, 1e30, 9001)].astype(dtype)
    assert_allclose(elementary(x)[1], np.log(x.astype(float)), rtol=4 * np.finfo(dtype).eps)


@numba.njit
def copy_some(source, count, loaded, stored):
    zero = wide(source)
    store(loaded, 0, load_some(zero, source, 0, count))
    store_some(stored, 0, load(zero, source, 0), count)
    return zero.lanes


@both_types
@pytest.mark.parametrize("count", [0, 1, 3, 7, 31, 1000, 2**32])
def test_partial_loads_and_stores_stop_at_the_count(dtype, count):
    source, (loaded, stored) = np.arange(1, 257, dtype=dtype), np.full((2, 256), -1, dtype)
    lanes = copy_some(source, count, loaded, stored)
    inside = np.arange(256) < min(count, lanes)
    assert_array_equal(loaded[:lanes], np.where(inside, source, 0)[:lanes])
    assert_array_equal(stored, np.where(inside, source, -1))


@numba.njit
def across_lanes(x, y):
    zero = wide(x)
    a, b = load(zero, x, 0), load(zero, y, 0)
    dot = vector.total(vector.fold(vector.narrow(x), a, b))
    return zero.lanes, vector.total(a), vector.largest(a), dot, vector.bits(a < b)


@both_types
def test_reductions_and_comparisons_see_every_lane(dtype):
    x, y = np.random.default_rng(0).integers(-99, 99, (2, 256)).astype(dtype)
    lanes, total, largest, dot, mask = across_lanes(x, y)
    x, y = x[:lanes], y[:lanes]
    assert (total, largest, dot) == (x.sum(), x.max(), x @ y)
    assert [mask >> lane & 1 for lane in range(lanes)] == (x < y).tolist()


@numba.njit
def turned(X, rows):
    tile = vector.zeros(wide(X), X.shape[1])
    transpose(X, rows, 0, tile)
    return vector.scalars(tile).copy()


@both_types
@pytest.mark.parametrize("step", [1, 3])
def test_a_tile_has_a_row_in_each_lane(step, dtype):
    rows = 5 + step * np.arange(SPARE_ROWS, dtype=np.int32)
    for d in range(1, 26):
        X = np.arange(600 * d, dtype=dtype).reshape(600, d)
        tile = turned(X, rows)
        assert_array_equal(tile, X[rows[: tile.shape[1]]].T)


@numba.njit
def shuffled(values, picks, mask, out):
    x = load(vector.narrow(values), values, 0)
    store(out, (0, 0), vector.permute(x, load(x, picks, 0)))
    store(out, (1, 0), vector.compress(x, mask & (2**x.lanes - 1)))
    return x.lanes


def test_lanes_are_permuted_and_compressed():
    rng, out = np.random.default_rng(0), np.empty((2, 16), np.int32)
    for mask in rng.integers(2**16, size=99):
        values, picks = rng.integers(999, size=(2, 16), dtype=np.int32)
        lanes = shuffled(values, picks, mask, out)
        chosen = [values[lane] for lane in range(lanes) if mask >> lane & 1]
        assert_array_equal(out[0, :lanes], values[picks[:lanes] % lanes])
        assert_array_equal(out[1, : len(chosen)], chosen)


@numba.njit
def byte_products(unsigned, signed, out):
    zero = wide(unsigned)
    store(out, 0, vector.dot_bytes(zero + 5, load(zero, unsigned, 0), signed))
    return zero.lanes


@pytest.mark.skipif(not vector.BYTE_DOT_LIMIT, reason="no instruction multiplies bytes")
@pytest.mark.parametrize("signs", [[1, 1, 1, 1], [-1, -1, -1, -1], [1, -1, 0, 1]])
def test_byte_products_do_not_saturate(signs):
    unsigned = np.random.default_rng(0).integers(256, size=(256, 4), dtype=np.uint8)
    unsigned[::2] = 255
    signed, out = np.array(signs, np.int8) * vector.BYTE_DOT_LIMIT, np.empty(256, np.int32)
    lanes = byte_products(unsigned.view(np.int32).ravel(), signed.view(np.int32)[0], out)
    assert_array_equal(out[:lanes], 5 + unsigned[:lanes].astype(int) @ signed)
