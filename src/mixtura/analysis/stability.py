"""Whether the same clusters come back when the rows are drawn again (Hennig 2007)."""

from dataclasses import replace

import numpy as np

from mixtura.arrays import Array
from mixtura.engine.centres import nearest_centres
from mixtura.engine.columns import Scales
from mixtura.engine.coreset import coreset
from mixtura.engine.densities import Scorer
from mixtura.engine.kmeans import KMeansFit, KMeansPlan
from mixtura.engine.mixture import MixtureFit, MixturePlan
from mixtura.sources.base import Source
from mixtura.sources.memory import held
from mixtura.sources.pool import ordered_map

#: Larger data is judged on a sample of about this many rows.
SAMPLE_ROWS = 2000


def stability(
    source: Source,
    plan: MixturePlan | KMeansPlan,
    fit: MixtureFit | KMeansFit,
    rounds: int,
    rng: np.random.Generator,
) -> Array:
    """(k,) Each cluster's mean Jaccard index with its best match in bootstrap fits from new starts.

    Above 0.85 a cluster is stable, and below 0.6 it is not to be trusted. NaN if it has no rows.
    """
    k, seed = plan.k, int(rng.integers(2**62))
    scales = Scales.of(source, plan.levels) if isinstance(plan, MixturePlan) else None
    sample = coreset(source, max(SAMPLE_ROWS, 50 * k), k, rng, scales).source
    (X, _, _), weights = sample.whole, sample.whole.every_weight()
    if isinstance(fit, MixtureFit):
        labels = Scorer(sample, fit.mixture).labels()
    else:
        labels = nearest_centres(sample, fit.means)
    quick = replace(plan, search=min(plan.search, 0.25), tol=1e-4)
    eligible = np.flatnonzero(weights)

    def jaccard(round_number: int) -> Array:
        rng = np.random.default_rng([seed, round_number])
        counts = np.bincount(rng.choice(eligible, len(eligible)), minlength=len(X))
        drawn = held(sample, X, counts * weights)
        drawn.n_threads = 1  # the rounds share out the threads
        again = quick.fit(drawn, rng).labels
        pairs = (labels + 1) * (k + 1) + again + 1  # the noise is -1
        shared = np.bincount(pairs, (counts > 0) * weights, (k + 1) ** 2).reshape(k + 1, k + 1)
        either = shared.sum(axis=0) + shared.sum(axis=1)[:, None] - shared
        best = (shared / np.maximum(either, 1e-300))[1:, 1:].max(axis=1)
        return np.where(shared[1:].any(axis=1), best, np.nan)

    indices = np.array(list(ordered_map(jaccard, range(rounds), source.n_threads)))
    present = np.isfinite(indices).sum(axis=0)
    return np.where(present, np.nansum(indices, axis=0) / np.maximum(present, 1), np.nan)
