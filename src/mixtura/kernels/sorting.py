"""A counting sort."""

from mixtura.arrays import Array

from .jit import kernel


@kernel
def sort_by_label(labels: Array, starts: Array, rows: Array) -> None:
    """Fill `rows[starts[j] : starts[j + 1]]` with those of label j. `starts` is k + 2 zeros."""
    for row in range(len(labels)):
        starts[labels[row] + 2] += 1
    for j in range(len(starts) - 2):
        starts[j + 2] += starts[j + 1]
    for row in range(len(labels)):
        rows[starts[labels[row] + 1]] = row
        starts[labels[row] + 1] += 1
