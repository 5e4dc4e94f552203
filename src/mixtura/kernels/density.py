"""Gaussian log-densities of a tile of rows."""

from mixtura.arrays import Array

from .jit import inline
from .vector import Vector, registers, splat

#: Whitened coordinates computed at once.
GROUP = 4


@inline
def mahalanobis(tile: Array, means: Array, factors: Array, j: int, centred: Array) -> Vector:
    """|W (x - mean)|² for component j, whose factor W is a diagonal or a lower triangle.

    The mean is subtracted first: W x - W mean would cancel far from the origin.
    """
    d, zero = len(tile), splat(tile[0], 0)
    squares = zero
    if factors.shape[1] == 1:
        for column in range(d):
            y = (tile[column] - means[j, column]) * factors[j, 0, column]
            squares += y * y
        return squares

    odd = d % GROUP
    for row in range(odd):
        x = tile[row] - means[j, row]
        centred[row] = x
        y = x * factors[j, row, row]
        for column in range(row):
            y += centred[column] * factors[j, row, column]
        squares += y * y
    whitened = registers(zero, GROUP)
    for group in range(d // GROUP):
        first = odd + GROUP * group
        for i in range(GROUP):
            whitened[i] = zero
        for column in range(first):
            x = centred[column]
            for i in range(GROUP):
                whitened[i] += x * factors[j, first + i, column]
        for step in range(GROUP):
            x = tile[first + step] - means[j, first + step]
            centred[first + step] = x
            for i in range(GROUP):
                if i >= step:
                    whitened[i] += x * factors[j, first + i, first + step]
        for i in range(GROUP):
            squares += whitened[i] * whitened[i]
    return squares
