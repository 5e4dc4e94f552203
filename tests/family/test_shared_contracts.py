"""The contracts of the core, for the variants to which each applies.

They are not in `MODELS`, since each variant gives some up: cosines change with a shift, a prior
with the unit of the weights, batches are noisy, and limits overrule the nearest centre.
"""

from dataclasses import dataclass, field

import pytest
from core import test_contracts as contracts
from core.catalogue import Centroids, over

import mixtura as mx

pytestmark = pytest.mark.filterwarnings("ignore:.*did not converge")


@dataclass(frozen=True)
class Variant(Centroids):
    kind: type = mx.KMeans
    options: dict = field(default_factory=dict)
    direction: int = -1

    def estimator(self, k, **options):
        return self.kind(k, **{"random_state": 0} | self.options | options)

    def parameters(self, fitted):
        return {"means": fitted.means_ if self.direction > 0 else fitted.cluster_centers_}


BAYESIAN = Variant("Bayesian", kind=mx.BayesianGaussianMixture, direction=1)
COSINE = Variant("cosine", options={"metric": "cosine"})
BATCHES = Variant("mini-batch", kind=mx.MiniBatchKMeans)
LOOSE = Variant("loose limits", options={"size_min": 0})
TIGHT = Variant("tight limits", options={"size_min": 140})


@over([COSINE, LOOSE])
def test_weights_splits_and_resuming(model):
    contracts.test_split_equals_whole(model)
    contracts.test_integer_weights_equal_repeated_rows(model)
    contracts.test_the_unit_of_the_weights_changes_nothing(model, 1e-60, "float64", 1e-9)
    contracts.test_resumed_equals_uninterrupted(model)


@over([BAYESIAN, COSINE, BATCHES, TIGHT])
def test_the_thread_count_changes_no_bits(model):
    contracts.test_the_thread_count_changes_no_bits(model, "float32")


@over([BAYESIAN, COSINE, TIGHT])
@pytest.mark.parametrize("tol", [0, "auto"])
def test_the_objective_never_worsens(model, tol):
    contracts.test_the_objective_never_worsens(model, 0, tol)


@over([BAYESIAN, BATCHES, LOOSE])
def test_numbering_and_units(model):
    contracts.test_clusters_are_numbered_by_falling_size(model, 0)
    for scale, shift in ((1, 1e6), (1e-9, 0), (1e90, 0)):
        contracts.test_shifting_or_rescaling_changes_no_label(model, scale, shift)


@over([BAYESIAN, COSINE, BATCHES])
@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::UserWarning")
def test_labels_equal_predict_even_on_awkward_tables(model):
    contracts.test_labels_equal_predict(model, {"n_init": 3}, "float32")
    contracts.test_small_awkward_tables_get_a_finite_fit(model)
