"""The Gaussian model that suits a source, and what a fitted mixture says about its rows."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from mixtura.arrays import Array, Block
from mixtura.kernels.gaussians import Rules
from mixtura.models.covariance import Structure
from mixtura.models.floor import SAMPLE_ROWS, Floor, find_floor, ridge_floor
from mixtura.models.gaussian import Density, GaussianModel, n_parameters
from mixtura.models.lumps import lump_floors
from mixtura.models.parameters import Gaussians, space_of
from mixtura.sources.base import Source

from .columns import column_extremes


def weight_of_a_row(source: Source) -> float:
    """Weights count rows, unless they are too small to be counts."""
    return min(source.total_weight / source.n_weighted_rows, 1.0)


class Survey(NamedTuple):
    """What every mixture on some rows needs to know about them."""

    floor: Floor
    ridge: float
    levels: tuple[int, ...]
    noise_bounds: Array | None  # (2, d) if there is to be a noise component

    def model(self, source: Source, structure: Structure, hard: bool = False) -> GaussianModel:
        """For the rows that were surveyed, or for a sample of them."""
        floor = self.floor.isotropic() if structure.spherical else self.floor
        collinear = bool(floor.dependent) and structure.full and structure.name != "VVV"
        rules = Rules(
            structure.letters, *floor[:3], self.ridge, float(source.total_weight), collinear
        )
        space = space_of(structure, len(floor.firm), self.levels, self.noise_bounds)
        row_weight = weight_of_a_row(source)
        return GaussianModel(
            source.dtype, space, source.has_gaps, structure, rules, row_weight, hard
        )


def survey(
    source: Source,
    ridge: float | None,
    full: bool,
    levels: tuple[int, ...] = (),
    noise: bool = False,
    lumps: bool = False,
) -> Survey:
    """The last columns code variables with so many `levels`. Weightless rows have no say."""
    n, d = source.shape[0], source.shape[1] - len(levels)
    if ridge and not (source.has_gaps or noise or lumps):
        return Survey(ridge_floor(d, source.dtype, ridge), ridge, levels, None)
    count = max(SAMPLE_ROWS, 2 * d) * n // source.n_weighted_rows
    block = source.take(source.spread_indices(count))
    sample = (block.X[block.weights > 0] if len(block.weights) else block.X)[:, :d]
    extremes = sample[:1]
    # The sample may not show that a column varies, or that it has any values.
    varied = len(sample) and (np.fmax.reduce(sample) > np.fmin.reduce(sample)).all()
    if noise or not varied:
        extremes = column_extremes(source)[:, :d]
    floor = find_floor(sample if len(sample) else extremes, extremes, ridge, full)
    if lumps:
        floor = floor.raised(lump_floors(sample))
    # The noise is no narrower than a component on the floor.
    margins = np.maximum(np.sqrt(floor.variances), 1e-12 * abs(extremes).max(axis=0, initial=0))
    bounds = extremes + np.outer([-1.25, 1.25], margins) if noise else None
    return Survey(floor, ridge or 0.0, levels, bounds)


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

    def __init__(self, source: Source, mixture: Gaussians) -> None:
        space = mixture.space
        if source.shape[1] != (d := space.d + len(space.level_starts) - 1):
            raise ValueError(f"X has {source.shape[1]} features, but the mixture has {d}.")
        self.source, self._mixture = source, mixture
        self._density = Density(source.dtype, space, source.has_gaps)
        self._prepared = self._density.prepare(mixture)
        self._cost = self._density.cost(len(mixture.table))

    def labels(self) -> Array:
        """(n,) with -1 for the noise."""
        return self._collect(self._density.label, np.int32)

    def responsibilities(self) -> Array:
        """(n, k), and one more column for any noise."""
        width = len(self._mixture.constants)
        return self._collect(self._density.responsibilities, self.source.dtype, width)

    def log_likelihoods(self) -> Array:
        return self._collect(self._density.score, self.source.dtype)

    def imputed(self) -> Array:
        """(n, d) The measurements, with their expected values where they are missing."""
        return self._collect(self._density.impute, self.source.dtype, self._mixture.space.d)

    def criteria(self, structure: Structure, n_held: int = 0) -> Criteria:
        unit = weight_of_a_row(self.source)
        soft, hard = (self._likelihoods() / unit).tolist()
        count = n_parameters(structure, self._mixture.space, len(self._mixture.table))
        return Criteria.of(soft, hard, count - n_held, self.source.total_weight / unit)

    def mean_log_likelihood(self) -> float:
        return float(self._likelihoods()[0] / self.source.total_weight)

    def _likelihoods(self) -> Array:
        likelihoods = functools.partial(self._density.likelihoods, self._prepared)
        return self.source.map_reduce(likelihoods, self._cost)

    def _collect(self, fill: Callable[[Any, Block, Array], None], dtype: Any, *width: int) -> Array:
        return self.source.collect(
            functools.partial(fill, self._prepared), self._cost, dtype, *width
        )
