"""Moving single rows between clusters, where that pays once the centres have followed.

A row pulls its own centre towards it, so Lloyd's algorithm keeps it where it is too readily, the
more so with many columns and few rows (Hartigan and Wong 1979; Telgarsky and Vattani 2010).
"""

import numpy as np

from mixtura.arrays import Array

from .distances import pair_distance
from .jit import kernel
from .vector import zeros

#: After the first sweep, only rows whose cost elsewhere is within this factor are looked at.
CLOSE = 1.15


@kernel
def transfer_rows(X: Array, weights: Array, labels: Array, masses: Array, means: Array) -> None:
    """Improve `means`, which with `masses` belong to `labels`, in place."""
    rows, count = zeros(np.int64, len(X)), len(X)
    for row in range(len(X)):
        rows[row] = row
    for _ in range(30):
        kept = moves = 0
        for i in range(count):
            row = rows[i]
            own, weight = labels[row], weights[row] if len(weights) else 1.0
            if not 0 < weight < 0.999 * masses[own]:
                continue
            saving = pair_distance(X, row, means, own, False) * masses[own] / (masses[own] - weight)
            least, best = np.inf, 0
            for j in range(len(means)):
                cost = pair_distance(X, row, means, j, False) * masses[j] / (masses[j] + weight)
                if j != own and cost < least:
                    least, best = cost, j
            rows[kept] = row
            kept += least < CLOSE * saving
            if least < saving * (1 - 1e-9):
                masses[own], masses[best] = masses[own] - weight, masses[best] + weight
                labels[row], moves = best, moves + 1
                for column in range(X.shape[1]):
                    x = X[row, column]
                    means[own, column] -= (x - means[own, column]) * (weight / masses[own])
                    means[best, column] += (x - means[best, column]) * (weight / masses[best])
        count = kept if moves else 0
