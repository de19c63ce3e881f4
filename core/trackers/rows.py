"""The loops that all trackers are made of. A basis is stored as rows, shape (rank, n_channels), so they vectorise."""

import numpy as np

from ..arrays import Array
from ..compiled import kernel


@kernel
def energy(vector: Array) -> float:
    total = 0.0
    for i in range(len(vector)):
        total += vector[i].real * vector[i].real + vector[i].imag * vector[i].imag
    return total


@kernel
def inner(left: Array, right: Array) -> complex:
    """Return ``left^H right``."""
    total: complex = left.dtype.type(0)
    for i in range(len(left)):
        total += np.conj(left[i]) * right[i]
    return total


@kernel
def subtract_rows(rows: Array, coordinates: Array, vector: Array) -> None:
    """``vector -= W coordinates``."""
    for j in range(len(rows)):
        coordinate = coordinates[j]
        for i in range(len(vector)):
            vector[i] -= rows[j, i] * coordinate


@kernel
def split(rows: Array, snapshot: Array, coordinates: Array, residual: Array) -> None:
    """Fill in ``coordinates = W^H snapshot`` and ``residual = snapshot - W coordinates``."""
    for j in range(len(rows)):
        coordinates[j] = inner(rows[j], snapshot)
    for i in range(len(snapshot)):
        residual[i] = snapshot[i]
    subtract_rows(rows, coordinates, residual)


@kernel
def add_outer(rows: Array, direction: Array, gains: Array, scale: float) -> None:
    """``W += scale direction gains^H``."""
    for j in range(len(rows)):
        gain = scale * np.conj(gains[j])
        for i in range(len(direction)):
            rows[j, i] += direction[i] * gain


@kernel
def orthonormalize(rows: Array) -> None:
    """Gram-Schmidt in place: the QR factor whose triangle has a positive diagonal."""
    for j in range(len(rows)):
        row = rows[j]
        for _ in range(2):
            before = energy(row)
            for k in range(j):
                overlap = inner(rows[k], row)
                for i in range(len(row)):
                    row[i] -= rows[k, i] * overlap
            after = energy(row)
            if after > before / 2:  # Little cancelled, so a second pass would change nothing.
                break
        scale = 1 / np.sqrt(after)
        for i in range(len(row)):
            row[i] *= scale
