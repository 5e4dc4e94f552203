"""Hard EM on two columns of Iris, step by step. Writes its pictures to the current folder."""

import numpy as np
from sklearn.datasets import load_iris

import mixtura as mx

iris = load_iris()
X, names = iris.data[:, :2], iris.feature_names[:2]
species = iris.target_names[iris.target]


def hard_em(deviations, weights, seed):
    """Yield the steps from random rows as means, until the means move by at most 0.01."""
    model = mx.GaussianMixture(
        len(weights),
        covariance_type="diag",
        algorithm="hard",
        weights_init=weights,
        means_init=np.random.default_rng(seed).choice(X, len(weights), replace=False),
        precisions_init=1 / np.square(deviations),
    )
    for step in model.steps(X):
        yield step
        if step.shift <= 0.01:  # NaN, and so false, except on an M-step
            return


mx.plot.classes(X, species, names=names).figure.savefig("iris-species.png")

three = list(hard_em([(1, 1), (2, 1), (0.5, 1)], [0.3, 0.3, 0.4], seed=0))
two = list(hard_em([(1, 1), (2, 1)], [0.5, 0.5], seed=0))
for steps in (three, two):
    last = steps[-1]
    print(f"{len(last.means)} components, {last.iteration} iterations")
    print("  means", last.means.round(2).tolist())
    print("  standard deviations", np.sqrt(last.covariances).round(2).tolist())
    print("  sizes", np.bincount(last.labels).tolist())
    mx.plot.steps(steps, names=names).save(f"iris-{len(last.means)}-steps.png")
