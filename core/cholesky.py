"""Small Hermitian systems, for use inside kernels, where a LAPACK call would cost more than the work."""

import numpy as np

from .arrays import Array
from .compiled import kernel

# This share of the diagonal is added to it, so that rounding cannot make a singular matrix indefinite.
_RIDGE = 1e-12


@kernel
def factor(gram: Array, size: int) -> None:
    """Overwrite the lower triangle of ``gram[:size, :size]`` with ``L``, where ``L L^H`` is that matrix.

    The diagonal holds ``1 / L_ii``. An undetermined direction gets a tiny pivot, and so a huge variance.
    """
    for i in range(size):
        for j in range(i):
            total = gram[i, j]
            for k in range(j):
                total -= gram[i, k] * np.conj(gram[j, k])
            gram[i, j] = total * gram[j, j].real
        pivot, ridge = gram[i, i].real, _RIDGE * gram[i, i].real + 1e-100
        for k in range(i):
            pivot -= (gram[i, k] * np.conj(gram[i, k])).real
        gram[i, i] = 1 / np.sqrt(max(pivot, 0.0) + ridge)


@kernel
def whiten(lower: Array, vector: Array, size: int) -> float:
    """Overwrite ``vector`` with ``L^-1 vector``, and return its squared norm."""
    squared_norm = 0.0
    for i in range(size):
        total = vector[i]
        for k in range(i):
            total -= lower[i, k] * vector[k]
        vector[i] = total * lower[i, i].real
        squared_norm += (vector[i] * np.conj(vector[i])).real
    return squared_norm


@kernel
def solve(lower: Array, vector: Array, size: int) -> float:
    """Overwrite ``vector`` with ``(L L^H)^-1 vector``, and return the inner product of the two."""
    squared_norm = whiten(lower, vector, size)
    for i in range(size - 1, -1, -1):
        total = vector[i]
        for k in range(i + 1, size):
            total -= np.conj(lower[k, i]) * vector[k]
        vector[i] = total * lower[i, i].real
    return squared_norm
