"""`select`."""

import itertools
import numbers
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from mixtura.analysis.selection import MOST_CANDIDATES, select_kmeans, select_mixture, spelled
from mixtura.analysis.stability import stability as bootstrap
from mixtura.arrays import Array
from mixtura.checkpoint import Checkpoint
from mixtura.engine.loop import Observer
from mixtura.sources.base import Source

from .base import checked_number, generator
from .kmeans import KMeans
from .mixture import GaussianMixture


@dataclass(frozen=True)
class Choice:
    """The outcome of `select`.

    Attributes
    ----------
    best : GaussianMixture or KMeans
        Fitted to all the rows.
    k : int
    criterion : str
    table : polars.DataFrame
        A line for each candidate. For mixtures: k, covariance_type, log_likelihood, n_parameters,
        bic, icl, aic and status, where lower criteria are better. For k-means: k, inertia (the
        elbow curve), silhouette, calinski_harabasz, davies_bouldin, gap, gap_error and status.
        A status of "degenerate" is passed over.
    choices : dict
        For each criterion, the line that it prefers.
    n_compared : int
        The rows that the table is about: all of them, or a sample of large data.
    notes : tuple of str
        Whether the criteria disagree, k is at the edge of the range, or there is one group.
    stability : (k,) array or None
        Each cluster's mean Jaccard index over the bootstrap fits.
    """

    best: GaussianMixture | KMeans
    k: int
    criterion: str
    table: pl.DataFrame
    choices: dict[str, dict[str, Any]]
    n_compared: int
    notes: tuple[str, ...]
    stability: Array | None = None

    def __repr__(self) -> str:
        return "\n".join([f"{spelled(self.criterion)} chooses {self.best!r}", *self.notes])


def select(
    X: Any,
    k: int | Iterable[int] = range(1, 10),
    model: str = "mixture",
    covariance_types: str | Sequence[str] | None = None,
    criterion: str | None = None,
    random_state: Any = 0,
    *,
    sample_weight: Any = None,
    stability: int = 0,
    search: float = 1,
    noise: bool = False,
    n_jobs: int | None = None,
    checkpoint: Any = None,
) -> Choice:
    """Choose the number of clusters and, for a mixture, the covariance structure.

    Parameters
    ----------
    X : (n_samples, n_features) array, data frame, path or Dask collection
    k : int or iterable of int, default=range(1, 10)
    model : {"mixture", "kmeans"}
    covariance_types : str, list of str or None
        None tries all 14; beyond 24 columns, the diagonal ones, "EEE" and "VVV".
    criterion : str or None
        For mixtures "bic" (the default), "icl" or "aic". For k-means "silhouette" (the default),
        "calinski_harabasz", "davies_bouldin" or "gap".
    random_state : int, RandomState, Generator or None, default=0
    sample_weight : (n_samples,) array or None
    stability : int or bool, default=0
        The number of bootstrap fits from which to judge each cluster. True is 30.
    search, noise, n_jobs
        As for the estimators.
    checkpoint : path or None
        A file from which the final fit on all the rows resumes if it was killed.

    Examples
    --------
    >>> import mixtura as mx
    >>> from sklearn.datasets import make_blobs
    >>> mx.select(make_blobs(300, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)[0]).k
    3
    """
    ks: Any = [k] if not isinstance(k, Iterable) else list(itertools.islice(k, MOST_CANDIDATES + 1))
    rounds = 30 if stability is True else checked_number(stability, "stability", 0, True)
    rng, options = generator(random_state), {"random_state": random_state, "n_jobs": n_jobs}
    best: Any

    def observer(source: Source) -> Observer | None:
        if checkpoint is None:
            return None
        if not isinstance(random_state, numbers.Integral):
            raise ValueError("With a checkpoint, random_state must be a whole number.")
        asked = {"k": ks, "covariance_types": covariance_types, "criterion": criterion}
        shared = {"model": model, "random_state": random_state, "search": search, "noise": noise}
        return Checkpoint(checkpoint, source, asked | shared)

    if model == "mixture":
        best = GaussianMixture(search=search, noise=noise, **options)
        source, plan = best._begin(X, sample_weight, None, None)
        names = [covariance_types] if isinstance(covariance_types, str) else covariance_types
        found = select_mixture(
            source, ks, names, criterion or "bic", plan, rng, observer=observer(source)
        )
        line = found.choices[found.criterion]
        best.set_params(n_components=line["k"], covariance_type=line["covariance_type"])
    elif model == "kmeans":
        if covariance_types is not None or noise:
            raise ValueError('covariance_types and noise are for model="mixture", not "kmeans".')
        best = KMeans(search=search, **options)
        source, plan = best._begin(X, sample_weight)
        if source.stored_per_row is not None:
            raise TypeError(
                "select needs dense rows. Reduce sparse data first, as by TruncatedSVD."
            )
        found = select_kmeans(
            source, ks, criterion or "silhouette", plan, rng, observer=observer(source)
        )
        best.set_params(n_clusters=found.plan.k)
    else:
        raise ValueError(f'model is {model!r}. Choose "mixture" or "kmeans".')
    best._adopt(found.fit)
    indices = bootstrap(source, found.plan, found.fit, rounds, rng) if rounds else None
    return Choice(best, found.plan.k, *found[2:], indices)
