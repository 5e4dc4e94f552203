"""A mixture of Gaussians, by soft EM or by hard (classification) EM."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from mixtura.arrays import Array, Block, Cost
from mixtura.kernels.gaussians import estimate, factor, separation
from mixtura.kernels.mixture import HARD, LABELS, SOFT, mixture_pass
from mixtura.kernels.moments import SECOND

from .base import Reach, State
from .covariance import Structure
from .floor import Floor, lift

_NO_LABELS, _NO_MOMENTS, _NO_FLOOR = np.empty(0, np.int32), np.empty((0, 0, 0)), np.empty(0)
_NO_SCORES = {np.dtype(kind): (np.empty(0, kind), np.empty((0, 0), kind)) for kind in "fd"}

#: A run stops starting collapsed components afresh after this many tries.
REPAIRS = 4


class Gaussians(NamedTuple):
    """All in float64. Diagonal structures hold (k, d) where full ones hold (k, d, d)."""

    weights: Array  # (k,)
    means: Array  # (k, d)
    covariances: Array
    factors: Array  # the lower triangle or diagonal W for which W Σ W' = I
    log_peaks: Array  # (k,) each log-density at its own mean
    collapsed: Array | None = None  # (k,) those that only the floor holds up; None if none
    axes: Array | None = None  # the common orientation, for the structures that iterate on it

    def select(self, components: Array) -> "Gaussians":
        """Some of the components, or all of them in another order."""
        parts = (None if part is None else part[components] for part in self[:-1])
        return Gaussians(*parts, self.axes)  # type: ignore[arg-type, call-arg]

    def matrices(self) -> Array:
        """The covariances as (k, d, d), whatever the structure."""
        covariances = self.covariances
        return (
            covariances
            if covariances.ndim == 3
            else covariances[:, None] * np.eye(self.means.shape[1])
        )


def gaussians(
    weights: Array,
    means: Array,
    covariances: Array,
    floor: Floor | None = None,
    axes: Array | None = None,
) -> Gaussians:
    """Factor the covariances, after raising to the floor those that are below it."""
    factors, log_peaks, collapsed = np.empty_like(covariances), np.empty(len(weights)), None
    variances, relative = (floor.variances, floor.relative) if floor else (_NO_FLOOR, 0.0)
    failed = factor(covariances, variances, relative, factors, log_peaks)
    if failed and floor:
        low, covariances, collapsed = (
            np.isnan(log_peaks),
            covariances.copy(),
            np.zeros(len(weights), bool),
        )
        covariances[low], collapsed[low] = lift(covariances[low], floor)
        failed = factor(covariances, _NO_FLOOR, 0.0, factors, log_peaks)
    if failed:
        raise ValueError(
            f"The covariance of component {np.isnan(log_peaks).argmax()} is not positive definite."
        )
    return Gaussians(weights, means, covariances, factors, log_peaks, collapsed, axes)


def factored(weights: Array, means: Array, covariances: Array, factors: Array) -> Gaussians:
    """A mixture whose factors are already known."""
    diagonals = factors if factors.ndim == 2 else factors.diagonal(axis1=1, axis2=2)
    log_peaks = np.log(diagonals).sum(axis=1) - factors.shape[1] / 2 * math.log(2 * math.pi)
    return Gaussians(weights, means, covariances, factors, log_peaks)


class Prepared(NamedTuple):
    parameters: Any
    means: Array  # in the rows' type, as are the next two
    factors: Array
    constants: Array


@dataclass(slots=True)
class Statistics:
    log_likelihood: float
    classification_log_likelihood: float  # with each row in its best component alone
    moments: Array  # see kernels.moments

    def __iadd__(self, other: Self) -> Self:
        self.log_likelihood += other.log_likelihood
        self.classification_log_likelihood += other.classification_log_likelihood
        self.moments += other.moments
        return self


@dataclass(frozen=True)
class Density:
    """What a fitted mixture can say about rows of a given type."""

    dtype: np.dtype[Any]
    n_columns: int
    structure: Structure

    def cost(self, k: int) -> Cost:
        d = self.n_columns
        work = k * (10 + (d * (d + 6) / 2 if self.structure.full else 3 * d)) * self.dtype.itemsize
        return Cost(2 + work / 200, least_rows=4 * k + (2 * d if self.structure.full else 0))

    def n_parameters(self, k: int) -> int:
        return k - 1 + k * self.n_columns + self.structure.n_parameters(k, self.n_columns)

    def prepare(self, parameters: Gaussians, last: State | None = None) -> Prepared:
        constants = parameters.log_peaks + np.log(parameters.weights + 1e-300)
        arrays = parameters.means, parameters.factors, constants
        return Prepared(parameters, *[array.astype(self.dtype, copy=False) for array in arrays])

    def label(self, prepared: Prepared, block: Block, labels: Array) -> None:
        self._pass(prepared, block, LABELS, labels=labels)

    def score(self, prepared: Prepared, block: Block, scores: Array) -> None:
        """Fill in each row's log-likelihood."""
        self._pass(prepared, block, SOFT, scores=scores)

    def responsibilities(self, prepared: Prepared, block: Block, out: Array) -> None:
        self._pass(prepared, block, SOFT, responsibilities=out)

    def likelihoods(self, prepared: Prepared, block: Block) -> Array:
        """A block's log-likelihood and classification log-likelihood."""
        return np.array(self._pass(prepared, block, SOFT))

    def _pass(
        self,
        prepared: Prepared,
        block: Block,
        mode: int,
        *,
        known: Array = _NO_LABELS,
        labels: Array = _NO_LABELS,
        scores: Array | None = None,
        responsibilities: Array | None = None,
        moments: Array = _NO_MOMENTS,
    ) -> tuple[float, float]:
        no_scores, no_table = _NO_SCORES[self.dtype]
        scores = no_scores if scores is None else scores
        table = no_table if responsibilities is None else responsibilities
        return mixture_pass(*block, *prepared[1:], mode, known, labels, scores, table, moments)


@dataclass(frozen=True)
class GaussianModel(Density):
    floor: Floor
    total_weight: float
    row_weight: float = 1.0  # the weight that counts as one row
    ridge: float = 0.0  # added to every variance
    hard: bool = False

    def row_state(self, n: int, k: int) -> tuple[Array, ...]:
        return (np.empty(n, np.int32),)

    def summarize(
        self,
        prepared: Prepared,
        block: Block,
        labels: Array = _NO_LABELS,
        known: Array = _NO_LABELS,
    ) -> Statistics:
        k, d = prepared.means.shape
        moments = np.zeros((k, SECOND + (d if self.structure.full else 1), d))
        mode = HARD if self.hard else SOFT
        return Statistics(
            *self._pass(prepared, block, mode, known=known, labels=labels, moments=moments), moments
        )

    def update(self, prepared: Prepared, statistics: Statistics) -> State:
        old = prepared.parameters
        masses, means, covariances = (
            np.empty_like(old.weights),
            np.empty_like(old.means),
            np.empty_like(old.covariances),
        )
        estimate(statistics.moments, prepared.means, self.ridge, masses, means, covariances)
        new = self.constrain(masses, means, covariances, old.axes)
        residual = separation(*new[:3], *old[:3])
        failed = min(masses.tolist()) < self._least_mass(repair=True)
        objective = statistics.log_likelihood / self.total_weight
        return State(old, prepared, statistics, objective, new, residual, failed)

    def constrain(
        self, masses: Array, means: Array, covariances: Array, axes: Array | None
    ) -> Gaussians:
        """The best mixture of this structure for components with these moments."""
        covariances, axes = self.structure.m_step(self.structure.name, covariances, masses, axes)
        return gaussians(masses / self.total_weight, means, covariances, self.floor, axes)

    def degenerate(self, parameters: Gaussians) -> Array:
        """Which components have too few rows for their covariance, or have collapsed."""
        small: Array = parameters.weights * self.total_weight < self._least_mass(repair=False)
        return small if parameters.collapsed is None else small | parameters.collapsed

    def repair(self, state: State, reach: Reach, attempt: int) -> Gaussians | None:
        """Replace each component that is too small by half of the one that spreads most."""
        mixture, least = state.successor, self._least_mass(repair=True) / self.total_weight
        small = mixture.weights < least
        if attempt >= REPAIRS or small.all():
            return None
        mixture = mixture.select(np.arange(len(small)))
        for j in np.flatnonzero(small):
            extent = np.log(mixture.weights + 1e-300) - mixture.log_peaks / self.n_columns
            able = np.flatnonzero(
                mixture.weights >= 2 * max(least, self.row_weight / self.total_weight)
            )
            if not len(able):
                return None
            donors = able[np.argsort(-extent[able], kind="stable")]
            split(mixture, donors[attempt % len(donors)], j)
        return self.constrain(
            mixture.weights * self.total_weight, mixture.means, mixture.covariances, mixture.axes
        )

    def _least_mass(self, repair: bool) -> float:
        """With a ridge that the user chose, a small component is valid: only an empty one is moved."""
        rows = self.structure.least_rows(self.n_columns)
        return (1e-6 if repair and self.ridge else rows - 0.5) * self.row_weight


def split(mixture: Gaussians, donor: int, target: int) -> None:
    """Cut a component in two, in place, across the column in which it is widest for its mixture."""
    weights, means, covariances = mixture[:3]
    variances = covariances if covariances.ndim == 2 else covariances.diagonal(axis1=1, axis2=2)
    column = int(np.argmax(variances[donor] / (weights @ variances)))
    line = (
        covariances[donor, column]
        if covariances.ndim == 3
        else variances[donor] * (np.arange(means.shape[1]) == column)
    )
    # Each half of a Gaussian has its mean at sqrt(2/π) standard deviations.
    offset = line * math.sqrt(2 / math.pi / variances[donor, column])
    narrowed = covariances[donor] - (
        np.outer(offset, offset) if covariances.ndim == 3 else offset**2
    )
    pair = [donor, target]
    means[pair] = means[donor] + [-offset, offset]
    weights[pair], covariances[pair] = weights[pair].sum() / 2, narrowed
    mixture.log_peaks[target] = mixture.log_peaks[donor]
