"""Linear algebra on small float64 matrices, without leaving a kernel.

A call to LAPACK costs more than these take on a few columns, and its result may depend on the
number of threads. Its threads also spin for a tenth of a second after it, on the cores of a fit.
"""

import math

from mixtura.arrays import Array

from .jit import inline, kernel, stage
from .vector import flat, view, zeros


@inline
def assign(target: Array, source: Array) -> None:
    """`target[:] = source` for vectors, which compiles far faster."""
    for i in range(len(target)):
        target[i] = source[i]


@inline
def fill(target: Array, value: float) -> None:
    for i in range(len(target)):
        target[i] = value


@inline
def dot(left: Array, right: Array) -> float:
    result = 0.0
    for i in range(len(left)):
        result += left[i] * right[i]
    return result


@inline
def add_multiple(target: Array, multiple: float, source: Array) -> None:
    for i in range(len(target)):
        target[i] += multiple * source[i]


@stage
def cholesky(matrix: Array, multiple: float, diagonal: Array, lower: Array) -> bool:
    """Factor `matrix + multiple * diag(diagonal)` into `lower`, if it is positive definite."""
    for a in range(len(matrix)):
        for b in range(a):
            lower[a, b] = (matrix[a, b] - dot(view(lower, (b, 0), b), lower[a])) / lower[b, b]
            lower[b, a] = 0
        pivot = matrix[a, a] + multiple * diagonal[a] - dot(view(lower, (a, 0), a), lower[a])
        if not pivot > 0:
            return False
        lower[a, a] = math.sqrt(pivot)
    return True


@stage
def cholesky_surely(matrix: Array, multiple: float, diagonal: Array, lower: Array) -> bool:
    """As `cholesky`, after adding to `matrix` as little of `diagonal` as makes it work."""
    for attempt in range(60):
        if cholesky(matrix, multiple, diagonal, lower):
            return True
        for a in range(len(matrix)):
            matrix[a, a] += diagonal[a] * 2.0 ** (3.0 * attempt - 20)
    return False


@stage
def invert_triangle(lower: Array, inverse: Array) -> None:
    for a in range(len(lower)):
        fill(inverse[a], 0.0)
        inverse[a, a] = scale = 1 / lower[a, a]
        for b in range(a):
            add_multiple(view(inverse, (a, 0), b + 1), -lower[a, b] * scale, inverse[b])


@stage
def multiply(left: Array, right: Array, out: Array) -> None:
    for a in range(len(out)):
        fill(out[a], 0.0)
        for b in range(len(right)):
            add_multiple(out[a], left[a, b], right[b])


@stage
def add_squares(vectors: Array, scales: Array, out: Array) -> None:
    """Add `scales[i] * outer(vectors[i], vectors[i])` to a symmetric matrix."""
    for a in range(len(out)):
        for i in range(len(vectors)):
            add_multiple(view(out, (a, 0), a + 1), scales[i] * vectors[i, a], vectors[i])
        for b in range(a):
            out[b, a] = out[a, b]


@stage
def invert_factored(lower: Array, scratch: Array, out: Array) -> None:
    """Fill `out`, which may be `lower`, with the inverse of L L'."""
    ones = zeros(lower, len(lower))
    fill(ones, 1.0)
    invert_triangle(lower, scratch)
    fill(flat(out), 0.0)
    add_squares(scratch, ones, out)


@kernel
def invert(matrices: Array, out: Array) -> tuple[bool, bool]:
    """Say whether they are all positive definite, as inverting them needs, and all symmetric."""
    scratch, symmetric = zeros(out, out.shape[1:]), True
    for j in range(len(out)):
        matrix = matrices[j]
        if not cholesky(matrix, 0.0, matrix[0], out[j]):
            return False, symmetric
        invert_factored(out[j], scratch, out[j])
        for a in range(len(matrix)):
            for b in range(a):
                scale = math.sqrt(matrix[a, a]) * math.sqrt(matrix[b, b])
                symmetric &= abs(matrix[a, b] - matrix[b, a]) <= 1e-4 * scale
    return True, symmetric


@kernel
def mark_dependent(vectors: Array, limits: Array, marks: Array) -> None:
    """Mark the vectors that the earlier ones give to within their limit, by modified Gram-Schmidt.

    The vectors have a mean of zero, which leaves them one dimension fewer. They are used up.
    """
    free = vectors.shape[1] - 1
    for a in range(len(vectors)):
        for b in range(a):
            if not marks[b]:
                add_multiple(vectors[a], -dot(vectors[a], vectors[b]), vectors[b])
        length = math.sqrt(dot(vectors[a], vectors[a]))
        marks[a] = not (free > 0 and length > limits[a])
        free -= not marks[a]
        for i in range(vectors.shape[1]):
            vectors[a, i] /= length


@stage
def transform(vectors: Array, matrix: Array, scratch: Array, out: Array) -> None:
    """`out = vectors @ matrix @ vectors.T`, for a symmetric matrix."""
    multiply(vectors, matrix, scratch)
    for a in range(len(out)):
        for b in range(a + 1):
            out[a, b] = out[b, a] = dot(scratch[a], vectors[b])


@inline
def half_angle(along: float, across: float, length: float) -> tuple[float, float]:
    """The cosine and sine of half the angle of (along, across)."""
    large = math.sqrt((length + abs(along)) / (2 * length))
    small = across / (2 * length * large)
    return (large, small) if along >= 0 else (small, large)


@inline
def rotate(first: Array, second: Array, cosine: float, sine: float) -> None:
    for a in range(len(first)):
        x, y = first[a], second[a]
        first[a], second[a] = cosine * x + sine * y, cosine * y - sine * x


@stage
def orthogonalize(vectors: Array, squares: Array) -> None:
    """Turn the rows of G into the eigenvectors of G'G, each of squared length its eigenvalue.

    One-sided Jacobi rotations. They find small eigenvalues to full relative accuracy whatever the
    columns' units (Demmel and Veselić 1992), and leave them in falling order in `squares`.
    """
    for p in range(len(vectors)):
        squares[p] = dot(vectors[p], vectors[p])
    for _ in range(60):
        settled = True
        for p in range(len(vectors)):
            for q in range(p + 1, len(vectors)):
                mean = (squares[p] + squares[q]) / 2
                along, across = (squares[p] - squares[q]) / 2, dot(vectors[p], vectors[q])
                overlap = across / squares[p] * (across / squares[q])
                in_order = along >= -1e-14 * mean
                if overlap > 1e-28 or not in_order:
                    settled &= in_order and overlap < 1e-14  # the next sweep would square it
                    along, across = along / mean, across / mean
                    cosine, sine = half_angle(along, across, math.sqrt(along**2 + across**2))
                    rotate(vectors[p], vectors[q], cosine, sine)
                    squares[p] = dot(vectors[p], vectors[p])
                    squares[q] = dot(vectors[q], vectors[q])
        if settled:
            return
