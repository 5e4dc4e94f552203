"""A mixture that is told part of the answer: some rows' components, or some parameters."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from mixtura.arrays import Array, Block
from mixtura.kernels.table import WEIGHT

from .base import Reach, State
from .covariance import Structure
from .gaussian import UNKNOWN, GaussianModel, Prepared, Statistics
from .parameters import Gaussians, covariances_in, gaussians, squares


class Held(NamedTuple):
    """Parameters that no M-step may change. Each part has values for all k components."""

    weights: Array | None
    means: Array | None
    covariances: Array | None
    which_means: Array  # (k,) bool, as is the next
    which_covariances: Array

    def n_parameters(self, structure: Structure, d: int) -> int:
        """Those that are not free."""
        covariances = int(self.which_covariances.sum())
        count = 0 if self.weights is None else len(self.weights) - 1
        count += structure.n_parameters(covariances, d) if covariances else 0
        return count + d * int(self.which_means.sum())


@dataclass(frozen=True)
class GuidedModel(GaussianModel):
    known: Array = field(default_factory=lambda: UNKNOWN)  # each row's component, or -1
    held: Held | None = None

    def summarize(self, prepared: Prepared, block: Block, *row_state: Array) -> Statistics:
        outputs = {"labels": row_state[0]} if row_state else {}
        return self.statistics(prepared, block, self.mode, self.known, **outputs)

    def constrain(self, table: Array, axes: Array | None = None) -> Gaussians:
        if (held := self.held) is None:
            return super().constrain(table, axes)
        means, covariances = table[:, : self.space.d], covariances_in(table, self.space)
        if held.means is not None:
            # The scatter about a held mean is that about the rows' own, plus the offset's square.
            covariances += squares((means - held.means) * held.which_means[:, None], self.space)
            means[held.which_means] = held.means[held.which_means]
        # Shared parts of the covariances pool by the rows' weights, so held ones come in after.
        free = super().constrain(table, axes)
        if held.weights is not None:
            table[:, WEIGHT] = held.weights
        if held.covariances is not None:
            covariances[held.which_covariances] = held.covariances[held.which_covariances]
        mixture = gaussians(table, self.space, axes=free.axes)
        return mixture._replace(collapsed=free.collapsed & ~held.which_covariances)

    def degenerate(self, mixture: Gaussians, lenient: bool = False) -> Array:
        marks = super().degenerate(mixture, lenient)
        return marks if self.held is None else marks & ~self.held.which_covariances

    def repair(self, state: State, reach: Reach, attempt: int) -> None:
        """Each component stands for something that the user has named, so none starts afresh."""

    def overrule(self, found: Array) -> Array:
        """Labels or responsibilities of all the rows, with the known ones put right."""
        if not len(self.known):
            return found
        rows, found = np.flatnonzero(self.known >= 0), np.array(found)
        certain = np.eye(found.shape[1]) if found.ndim == 2 else np.arange(self.known.max() + 1)
        found[rows] = certain[self.known[rows]]
        return found
