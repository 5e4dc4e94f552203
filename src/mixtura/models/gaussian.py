"""A mixture of Gaussians, by soft EM or by hard (classification) EM.

Rows may have missing values and categorical columns, and the mixture may have a noise component.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from mixtura.arrays import Array, Block, Cost, read_only
from mixtura.kernels.gaussians import Rules, estimate, mark_spurious, separation
from mixtura.kernels.mixture import HARD, LABELS, SOFT, Outputs, mixture_pass
from mixtura.kernels.table import Space

from .base import Reach, State
from .covariance import Structure
from .moves import repaired
from .parameters import Gaussians, gaussians

UNKNOWN = read_only(np.empty(0, np.int32))
_NOTHING = {
    np.dtype(kind): Outputs(
        np.empty(0, np.int32), np.empty(0, kind), np.empty((0, 0), kind), np.empty((0, 0))
    )
    for kind in "fd"
}

#: A run stops starting collapsed components afresh after this many tries.
REPAIRS = 4


class Prepared(NamedTuple):
    parameters: Any
    table: Array  # in the rows' type, as are the next two
    factors: Array
    constants: Array


@dataclass(slots=True)
class Statistics:
    log_likelihood: float
    classification_log_likelihood: float  # with each row in its best component alone
    moments: Array  # see kernels.table

    def __iadd__(self, other: Self) -> Self:
        self.log_likelihood += other.log_likelihood
        self.classification_log_likelihood += other.classification_log_likelihood
        self.moments += other.moments
        return self


@dataclass(frozen=True)
class Density:
    """What a fitted mixture can say about rows of a given type."""

    dtype: np.dtype[Any]
    space: Space
    has_gaps: bool

    @property
    def no_imputation(self) -> Array | None:
        """What tells the kernel whether the rows are plain measurements."""
        plain = not self.has_gaps and len(self.space.level_starts) == 1
        return None if plain else _NOTHING[self.dtype].responsibilities

    def cost(self, k: int) -> Cost:
        d, rows = self.space.d, self.space.rows
        work = (
            k * (10 + d * (rows + 5) / 2 + 2 * len(self.space.level_starts)) * self.dtype.itemsize
        )
        return Cost((2 + work / 200) * (1 + self.has_gaps), least_rows=4 * k + 2 * rows)

    def prepare(self, parameters: Gaussians, last: State | None = None) -> Prepared:
        table, _, factors, constants, _, _ = parameters
        if (kind := self.dtype).itemsize == 8:
            return Prepared(parameters, table, factors, constants)
        return Prepared(
            parameters, table.astype(kind), factors.astype(kind), constants.astype(kind)
        )

    def label(self, prepared: Prepared, block: Block, labels: Array) -> None:
        """Fill in each row's most probable component; -1 for the noise."""
        self._pass(prepared, block, LABELS, labels=labels)

    def score(self, prepared: Prepared, block: Block, scores: Array) -> None:
        """Fill in each row's log-likelihood."""
        self._pass(prepared, block, SOFT, scores=scores)

    def responsibilities(self, prepared: Prepared, block: Block, out: Array) -> None:
        self._pass(prepared, block, SOFT, responsibilities=out)

    def impute(self, prepared: Prepared, block: Block, out: Array) -> None:
        """Fill `out` with the measurements, or their expected values where they are missing."""
        out[:] = block.X[:, : self.space.d]
        if self.has_gaps:
            self._pass(prepared, block, SOFT, imputed=out)

    def likelihoods(self, prepared: Prepared, block: Block) -> Array:
        """A block's log-likelihood and classification log-likelihood."""
        return np.array(self._pass(prepared, block, SOFT))

    def statistics(
        self, prepared: Prepared, block: Block, mode: int, known: Array = UNKNOWN, **outputs: Array
    ) -> Statistics:
        """`known` has a component or -1 for every row of the block's source."""
        moments = np.empty(prepared.table.shape)
        known = known[block.start : block.start + len(block.X)]
        return Statistics(
            *self._pass(prepared, block, mode, known, moments=moments, **outputs), moments
        )

    def _pass(
        self,
        prepared: Prepared,
        block: Block,
        mode: int,
        known: Array = UNKNOWN,
        imputed: Array | None = None,
        **outputs: Array,
    ) -> tuple[float, float]:
        out = _NOTHING[self.dtype]._replace(**outputs)
        imputed = self.no_imputation if imputed is None else imputed
        return mixture_pass(*block[:2], known, *prepared[1:], self.space, mode, out, imputed)


@dataclass(frozen=True)
class GaussianModel(Density):
    structure: Structure
    rules: Rules
    row_weight: float = 1.0  # the weight that counts as one row
    hard: bool = False

    @property
    def mode(self) -> int:
        return HARD if self.hard else SOFT

    @property
    def least_rows(self) -> int:
        """With noise, a row or two belong there and not in a component of their own."""
        return max(
            self.structure.least_rows(self.space.d) if self.space.d else 1, 3 * self.space.noise
        )

    def row_state(self, n: int, k: int) -> tuple[Array, ...]:
        return (np.empty(n, np.int32),)

    def summarize(self, prepared: Prepared, block: Block, *row_state: Array) -> Statistics:
        outputs = {"labels": row_state[0]} if row_state else {}
        return self.statistics(prepared, block, self.mode, **outputs)

    def update(self, prepared: Prepared, statistics: Statistics) -> State:
        old = prepared.parameters
        table = np.empty_like(old.table)
        estimate(statistics.moments, prepared.table, self.space, self.rules, table)
        new = self.constrain(table, old.axes)
        residual = separation(new.table, old.table, self.space)
        least = self._least_count * self.row_weight / self.rules.total_weight
        failed = min(new.weights.tolist()) < least
        objective = statistics.log_likelihood / self.rules.total_weight
        return State(old, prepared, statistics, objective, new, residual, failed)

    def constrain(self, table: Array, axes: Array | None = None) -> Gaussians:
        """The best mixture of this structure for components with these estimates of their own."""
        return gaussians(table, self.space, self.rules, axes)

    def counts(self, mixture: Gaussians) -> Array:
        return mixture.weights * (self.rules.total_weight / self.row_weight)

    def degenerate(self, mixture: Gaussians, lenient: bool = False) -> Array:
        """Which components have too few rows, or have collapsed. `lenient` spares wild rows."""
        marks, counts = mixture.collapsed.copy(), self.counts(mixture)
        lenient &= not self.space.noise
        mark_spurious(mixture.table, self.space, counts, self.least_rows, lenient, False, marks)
        return marks

    def repair(self, state: State, reach: Reach, attempt: int) -> Gaussians | None:
        return self.mend(state.successor, attempt)

    def mend(self, mixture: Gaussians, attempt: int) -> Gaussians | None:
        """Replace each component that is too small, if any is, by half of one that spreads far."""
        counts = self.counts(mixture)
        small = (counts < self._least_count) & self.degenerate(mixture, lenient=True)
        if attempt >= REPAIRS or not small.any():
            return None
        least = 2 * max(self._least_count, 1) * self.row_weight / self.rules.total_weight
        table = repaired(mixture, small, least, attempt)
        return None if table is None else self.constrain(table, mixture.axes)

    @property
    def _least_count(self) -> float:
        """With a ridge that the user chose, a small component is valid: only an empty one moves."""
        return 1e-6 if self.rules.ridge else self.least_rows - 0.5


def n_parameters(structure: Structure, space: Space, k: int) -> int:
    """The free parameters. As in mclust, the noise has two: its weight and its volume."""
    starts, d = space.level_starts, space.d
    each = 1 + d + int(starts[-1] - starts[0]) - (len(starts) - 1)
    return k * each - 1 + (structure.n_parameters(k, d) if d else 0) + 2 * space.noise
