"""Fitting a mixture with known labels or fixed parameters."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from mixtura.arrays import Array
from mixtura.kernels.table import WEIGHT
from mixtura.models.base import recast
from mixtura.models.gaussian import UNKNOWN, GaussianModel
from mixtura.models.guided import GuidedModel, Held
from mixtura.models.parameters import Gaussians, covariances_in, variances_in
from mixtura.sources.base import Source
from mixtura.sources.memory import held as in_memory

from .columns import Scales
from .densities import Scorer, Survey
from .loop import Outcome
from .mixture import MixtureFit, MixturePlan
from .mixture_starts import FIRST_NOISE, partition_table

#: The labelled rows of each class by which it is matched to a component.
MATCHING_ROWS = 200


@dataclass(frozen=True)
class GuidedPlan(MixturePlan):
    known: Array = field(default_factory=lambda: UNKNOWN)
    held: Held | None = None

    @property
    def explicit(self) -> bool:
        return True

    def model(self, source: Source, found: Survey) -> GuidedModel:
        return recast(super().model(source, found), GuidedModel, known=self.known, held=self.held)

    def _starts(
        self, source: Source, found: Survey, effort: float, rng: np.random.Generator
    ) -> Iterator[Gaussians]:
        """From the labelled rows; and from a fit that ignores them, since few can mislead."""
        unguided = recast(self, MixturePlan)
        if not len(self.known) or self.given.means is not None or self.given.labels is not None:
            yield from unguided._starts(source, found, effort, rng)
            return
        model = unguided.model(source, found)
        table, present = self._from_labelled(model, source)
        if present.all():
            yield self._with_given(model, model.constrain(table.copy()))
            if not effort or self.known.min() >= 0:
                return
        unguided = replace(unguided, given=type(self.given)())
        for blind in unguided._starts(source, found, effort, rng):
            matched = blind.select(self._matching(source, blind))
            if not present.all():
                mixed = np.where(present[:, None], table, matched.table)
                mixed[:, WEIGHT] = matched.weights
                yield self._with_given(model, model.constrain(mixed))
            yield self._with_given(model, matched)

    def _from_labelled(self, model: GaussianModel, source: Source) -> tuple[Array, Array]:
        """Each class's estimates from its labelled rows, and whether it has any."""
        k, labels = self.k, np.where(self.known < 0, self.k, self.known)
        table = partition_table(model, source, labels, k + 1)[:k]
        counts = table[:, WEIGHT] * source.total_weight / model.row_weight
        # One broad row more gives even a single labelled row a covariance.
        covariances_in(table, model.space)[:] *= (counts / (counts + 1))[:, None, None]
        factors = Scales.of(source, ()).factors
        broad = np.divide(1 / k, factors**2, out=np.zeros_like(factors), where=factors > 0)
        variances_in(table, model.space)[:] += broad / (counts + 1)[:, None]
        table[:, WEIGHT] = (counts + 1) / (counts.sum() + k) * (1 - FIRST_NOISE * self.noise)
        return table, counts > 0

    def _matching(self, source: Source, mixture: Gaussians) -> Array:
        """The component for each class. Those without labelled rows take the rest, by size."""
        from scipy.optimize import linear_sum_assignment

        votes = np.outer(-np.arange(self.k), mixture.weights) * (1e-9 / self.k)
        classes = [np.flatnonzero(self.known == j) for j in range(self.k)]
        rows = np.concatenate([rows[:: 1 + len(rows) // MATCHING_ROWS] for rows in classes])
        rows.sort()
        shares = Scorer(in_memory(source, source.take(rows).X), mixture).responsibilities()
        np.add.at(votes, self.known[rows], shares[:, : self.k])
        return np.asarray(linear_sum_assignment(votes, maximize=True)[1])

    def _result(self, found: Survey, outcome: Outcome) -> MixtureFit:
        fit, model = super()._result(found, outcome), outcome.run.model
        assert isinstance(model, GuidedModel)
        return fit._replace(labels=model.overrule(fit.labels))
