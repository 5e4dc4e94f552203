"""Default k-means finds the true clusters, from any seed."""

import naive
import numpy as np
import polars as pl
import pytest
from core.catalogue import blobs
from numpy.testing import assert_array_equal

from mixtura import KMeans
from mixtura.engine.coreset import coreset
from mixtura.sources.checks import checked_source

LATTICE = [[9 * i + 4 * (j % 2), 8 * j] for i in range(9) for j in range(8)]


def test_each_blob_of_a_lattice_gets_one_centre():
    X, _ = blobs(LATTICE, 40)

    def misplaced(**options):
        fits = (KMeans(72, random_state=seed, **options).fit(X) for seed in range(20))
        return sum(naive.centroid_index(fit.cluster_centers_, LATTICE) for fit in fits)

    assert misplaced() == 0
    assert misplaced(search=0) > 0


def test_a_rare_group_survives_the_sampling():
    for seed in range(20):
        X, groups = blobs([[0, 0], [14, 0], [-400, 300]], [20_000, 25_000, 15], seed // 5)
        assert naive.same_partition(KMeans(3, random_state=seed).fit_predict(X), groups), seed


def test_small_groups_beside_large_ones():
    centres = [[0, 0], [12, 0], [6, 11], *[[60 + 25 * i, 30 * (i % 2)] for i in range(5)]]
    X, _ = blobs(centres, [1500] * 3 + [40] * 5)
    for seed in range(20):
        found = KMeans(8, init="random", random_state=seed).fit(X).cluster_centers_
        assert naive.centroid_index(found, centres) == 0, seed


def test_threads_change_no_bits_and_units_no_labels():
    X = np.random.default_rng(0).normal(size=(40_000, 5))
    one, two = (KMeans(12, random_state=0, n_jobs=n).fit(X) for n in (1, 2))
    assert_array_equal(one.cluster_centers_, two.cluster_centers_)
    assert_array_equal(KMeans(12, random_state=0).fit_predict(X * 2.0**-40), one.labels_)


def test_a_coreset_is_unbiased_for_any_centres():
    rng = np.random.default_rng(0)
    X, weights = rng.standard_t(2.5, (30_000, 3)), rng.integers(4, size=30_000) * 1.0
    errors = naive.squared_distances(X, rng.normal(size=(4, 3))).min(axis=1)
    estimates = []
    for _ in range(20):
        sample, rows = coreset(checked_source(X, weights, None), 2000, 5, rng)
        assert_array_equal(sample.whole.X, X[rows])
        assert weights[rows].all()
        assert 1000 < len(rows) < 2300
        estimates.append([sample.total_weight, sample.whole.weights @ errors[rows]])
    ratios = np.divide(estimates, [weights.sum(), weights @ errors])
    assert abs(ratios - 1).max() < 0.1
    assert abs(ratios.mean(axis=0) - 1).max() < 0.02


@pytest.mark.parametrize("name", ["s2", "s3", "s4", "a3", "unbalance", "d31", "birch2"])
def test_the_sipu_sets(shared_data, name):
    table = np.loadtxt(shared_data / f"sipu/{name}.csv.gz", delimiter=",", skiprows=1)
    reference = pl.read_csv(shared_data / "sipu/reference.csv").filter(name=name)
    X, k = table[:, :2], reference["k"].item()
    truth = naive.group_means(X, table[:, 2] - 1, k)
    fits = [KMeans(k, random_state=seed).fit(X) for seed in range(5)]
    assert [naive.centroid_index(fit.cluster_centers_, truth) for fit in fits] == [0] * 5
    assert np.mean([fit.inertia_ for fit in fits]) < 1.0005 * reference["reference_sse"].item()
