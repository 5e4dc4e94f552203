"""The Gaussian model that suits a source, and what a fitted mixture says about its rows."""

import functools
import math
from typing import NamedTuple

import numpy as np

from mixtura.arrays import Array, Block, Cost
from mixtura.models.covariance import Structure
from mixtura.models.floor import SAMPLE_ROWS, Floor, find_floor
from mixtura.models.gaussian import Density, GaussianModel, Gaussians
from mixtura.sources.base import Source


def survey_floor(source: Source, ridge: float | None) -> Floor:
    """The floor for these rows. Rows without weight have no say."""
    n, d = source.shape
    count = 1 if ridge else max(SAMPLE_ROWS, 2 * d) * n // source.n_weighted_rows
    sample = _weighted_rows(source.take(source.spread_indices(count)))
    extremes = sample[:1]
    if not ridge and (not len(sample) or (count < n and (sample == sample[0]).all(axis=0).any())):
        extremes = np.vstack(list(source.map(_extremes, Cost(2 * d))))
        sample = sample if len(sample) else extremes
    return find_floor(sample, extremes, ridge)


def _weighted_rows(block: Block) -> Array:
    rows: Array = block.X[block.weights > 0] if len(block.weights) else block.X
    return rows


def _extremes(block: Block) -> Array:
    X = _weighted_rows(block)
    return np.array([X.min(axis=0), X.max(axis=0)]) if len(X) else X


def gaussian_model(
    source: Source,
    structure: Structure,
    floor: Floor,
    ridge: float | None = None,
    hard: bool = False,
) -> GaussianModel:
    # Weights count rows, unless they are too small to be counts.
    row_weight = min(source.total_weight / source.n_weighted_rows, 1.0)
    floor = floor.isotropic() if structure.spherical else floor
    return GaussianModel(
        source.dtype,
        source.shape[1],
        structure,
        floor,
        source.total_weight,
        row_weight,
        ridge or 0.0,
        hard,
    )


class Criteria(NamedTuple):
    """Lower is better for the three criteria."""

    log_likelihood: float
    n_parameters: int
    bic: float
    aic: float
    icl: float  # BIC of the classification likelihood (Biernacki, Celeux and Govaert 2000)

    @classmethod
    def of(
        cls, log_likelihood: float, classification: float, n_parameters: int, n: float
    ) -> "Criteria":
        penalty = n_parameters * math.log(n)
        bic, aic = penalty - 2 * log_likelihood, 2 * (n_parameters - log_likelihood)
        return cls(log_likelihood, n_parameters, bic, aic, penalty - 2 * classification)


class Scorer:
    """A fitted mixture, applied to a source."""

    def __init__(self, source: Source, structure: Structure, mixture: Gaussians) -> None:
        self.source, self._k = source, len(mixture.weights)
        self._density = Density(source.dtype, source.shape[1], structure)
        self._prepared, self._cost = self._density.prepare(mixture), self._density.cost(self._k)

    def labels(self) -> Array:
        fill = functools.partial(self._density.label, self._prepared)
        return self.source.collect(fill, self._cost, np.int32)

    def responsibilities(self) -> Array:
        fill = functools.partial(self._density.responsibilities, self._prepared)
        return self.source.collect(fill, self._cost, self.source.dtype, self._k)

    def log_likelihoods(self) -> Array:
        fill = functools.partial(self._density.score, self._prepared)
        return self.source.collect(fill, self._cost, self.source.dtype)

    def criteria(self) -> Criteria:
        summed = self.source.map_reduce(
            functools.partial(self._density.likelihoods, self._prepared), self._cost
        )
        return Criteria.of(
            float(summed[0]),
            float(summed[1]),
            self._density.n_parameters(self._k),
            self.source.total_weight,
        )
