"""The leading eigenvector of a symmetric operator.

ARPACK takes at least twenty products where a deep map needs six, and its sums depend on the number
of BLAS threads. This iteration stops as soon as it can and rounds alike in every worker.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg.lapack import dstev

from sc_topo.core.jit import vector_kernel
from sc_topo.core.types import Floats

STEPS = 40
RESTARTS = 10


@vector_kernel
def dot(x: Floats, y: Floats) -> float:
    """Return the scalar product, summed in the same order however many threads BLAS has."""
    total = 0.0
    for i in range(len(x)):
        total += x[i] * y[i]
    return total


@vector_kernel
def _extend(basis: Floats, step: int, image: Floats) -> tuple[float, float]:
    """Add the part of `image` that is new to the basis; return the tridiagonal matrix's entries."""
    diagonal = dot(basis[step], image)
    for earlier in range(step, -1, -1):
        share = dot(basis[earlier], image)
        for i in range(len(image)):
            image[i] -= share * basis[earlier, i]
    norm = np.sqrt(dot(image, image))
    for i in range(len(image)):
        basis[step + 1, i] = image[i] / norm
    return diagonal, norm


def leading_vector(
    operator: Callable[[Floats], Floats], start: Floats, tolerance: float = 1e-4
) -> tuple[Floats, bool]:
    """Return the unit eigenvector with the largest eigenvalue, and whether it has converged.

    One that has not is a mix of eigenvectors whose eigenvalues are nearly tied.
    """
    basis = np.empty((STEPS + 1, len(start)))
    diagonal, beside = np.empty(STEPS), np.empty(STEPS)
    vector: Floats = start / np.sqrt(dot(start, start))
    for _ in range(RESTARTS):
        basis[0] = vector
        for step in range(STEPS):
            diagonal[step], beside[step] = _extend(basis, step, operator(basis[step]))
            if step % 3 and beside[step] > 1e-12:  # the small problem costs as much as a step
                continue
            values, vectors, _ = dstev(diagonal[: step + 1], beside[: max(step, 1)])
            residual = abs(beside[step] * vectors[-1, -1])
            if converged := residual <= max(tolerance * abs(values[-1]), 1e-12):
                break
        vector = np.einsum("k,ki->i", vectors[:, -1], basis[: len(values)])
        if converged:
            break
    return vector, bool(converged)
