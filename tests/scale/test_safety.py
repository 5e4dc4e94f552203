"""Stray rows and damaged checkpoints."""

import numpy as np
import polars as pl
import pytest

import mixtura as mx


def test_a_streamed_fit_sets_a_lone_row_aside(tmp_path):
    X = np.random.default_rng(0).normal(size=(20_000, 2))
    X[::2] += [1000, 50]
    X[100] = 500, 25
    pl.DataFrame(X).write_parquet(tmp_path / "in.parquet")
    result = mx.cluster(tmp_path / "in.parquet", k=range(2, 4), memory="1MB")
    assert len(result.table.pieces) > 1
    assert result.set_aside.tolist() == [100]
    assert result.sizes.min() > 1000
    assert result.outlier_p[100] < 1e-6


@pytest.mark.parametrize("model", [mx.KMeans, mx.GaussianMixture])
def test_a_checkpoint_with_other_shapes_is_refused(tmp_path, model):
    X, path = np.random.default_rng(0).normal(size=(200, 4)), tmp_path / "fit.npz"
    model(3, random_state=0).fit(X, checkpoint=path)
    saved = dict(np.load(path))
    np.savez(path, **{name: it[:1] if it.ndim > 1 else it for name, it in saved.items()})
    with pytest.raises(ValueError, match=r"is damaged: .* has the shape"):
        model(3, random_state=0).fit(X, checkpoint=path)


def test_nobody_is_told_to_delete_a_file_that_is_no_checkpoint(tmp_path):
    np.save(path := tmp_path / "X.npy", np.eye(4))
    with pytest.raises(ValueError, match="is not a checkpoint") as error:
        mx.KMeans(2).fit(path, checkpoint=path)
    assert "Delete" not in str(error.value)
