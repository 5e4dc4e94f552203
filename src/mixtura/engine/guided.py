"""Fitting a mixture with known labels or fixed parameters."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from mixtura.arrays import Array
from mixtura.kernels.table import WEIGHT
from mixtura.models.base import recast
from mixtura.models.gaussian import UNKNOWN, GaussianModel
from mixtura.models.guided import GuidedModel, Held
from mixtura.models.parameters import Gaussians, covariances_in, gaussians, table_of, variances_in
from mixtura.sources.base import Source
from mixtura.sources.memory import held as in_memory

from .columns import Scales
from .densities import Scorer, Survey
from .loop import Outcome
from .mixture import Given, MixtureFit, MixturePlan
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

    def survey(self, source: Source) -> Survey:
        """With every label known no optimum can be spurious, so rounding needs no floor."""
        if self.ridge is None and len(self.known) and self.known.min() >= 0:
            return replace(self, ridge=0.0).survey(source)
        return super().survey(source)

    def model(self, source: Source, found: Survey) -> GuidedModel:
        return recast(super().model(source, found), GuidedModel, known=self.known, held=self.held)

    def _starts(
        self,
        model: GaussianModel,
        source: Source,
        found: Survey,
        effort: float,
        rng: np.random.Generator,
    ) -> Iterator[Gaussians]:
        """From the labelled rows; and from a fit that ignores them, since few can mislead."""
        unguided = recast(self, MixturePlan)
        model = recast(model, GaussianModel)
        placed = self.given.means is not None or self.given.labels is not None
        if placed or (self.init == "first" and not len(self.known)):
            yield from unguided._starts(model, source, found, effort, rng)
            return
        blind_starts = replace(unguided, given=Given())._starts(model, source, found, effort, rng)
        if not len(self.known):
            for blind in blind_starts:
                yield self._with_given(model, blind.select(_assignment(self._affinities(blind))))
            return
        table, present = self._from_labelled(model, source)
        if present.all():
            yield self._with_given(model, model.constrain(table.copy()))
            if not effort or self.known.min() >= 0:
                return
        for blind in blind_starts:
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
        """The component for each class. Those without labelled rows take the rest, by affinity."""
        votes = self._affinities(mixture)
        votes *= 1e-6 / (1 + abs(votes).max())
        classes = [np.flatnonzero(self.known == j) for j in range(self.k)]
        rows = np.concatenate([rows[:: 1 + len(rows) // MATCHING_ROWS] for rows in classes])
        rows.sort()
        shares = Scorer(in_memory(source, source.take(rows).X), mixture).responsibilities()
        np.add.at(votes, self.known[rows], shares[:, : self.k])
        return _assignment(votes)

    def _affinities(self, mixture: Gaussians) -> Array:
        """(given, found) The log-likelihood of a found component's rows under the given parts.

        For weights alone, the best assignment pairs them by rank. Ties go by falling size.
        """
        weights, _, covariances, *_ = self.given
        each = np.zeros((self.k, self.k)) - 1e-6 * np.arange(self.k)[:, None]
        if weights is not None:
            each += np.log(weights + 1e-300)[:, None]
        if covariances is not None:
            given = gaussians(table_of(mixture.weights, mixture.means, covariances), mixture.space)
            matrices = given.matrices()
            traces = np.einsum("iab,jab->ij", np.linalg.inv(matrices), mixture.matrices())
            each -= (traces + np.linalg.slogdet(matrices)[1][:, None]) / 2
        return np.asarray(each * mixture.weights)

    def _result(self, found: Survey, outcome: Outcome) -> MixtureFit:
        fit, model = super()._result(found, outcome), outcome.run.model
        assert isinstance(model, GuidedModel)
        return fit._replace(labels=model.overrule(fit.labels))


def start_with_noise(plan: MixturePlan, source: Source, labels: Array) -> Given:
    """The M-step from labels in which -1 is the noise, for the parts that are not given."""
    model = plan.model(source, plan.survey(source))
    table = partition_table(model, source, np.where(labels < 0, plan.k, labels), plan.k + 1)[:-1]
    start = model.constrain(table)
    return Given(*plan.given.completed(model.mend(start, 0) or start))


def _assignment(gains: Array) -> Array:
    """The column for each row, such that their gains add up to the most."""
    from scipy.optimize import linear_sum_assignment

    return np.asarray(linear_sum_assignment(gains, maximize=True)[1])
