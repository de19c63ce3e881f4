"""A known noise covariance, kept as a banded Cholesky factor: white, differenced and dense noise share one path."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Array, Floats
from .checks import check_count, check_positive, finite_array
from .compiled import kernel


@dataclass(frozen=True)
class Covariance:
    """``K = L L^H``. Whitening a vector costs its size times the number of bands.

    Attributes:
        diagonals: ``diagonals[k, i]`` is ``K[i + k, i]``. Shape (n_bands, size).
        bands: ``bands[i, k]`` is ``L[i, i - k]``, but ``1 / L[i, i]`` for k = 0. Shape (size, n_bands).
    """

    diagonals: Array
    bands: Array

    @classmethod
    def of(cls, covariance: "Covariance | ArrayLike", size: int) -> "Covariance":
        """Take one variance, one variance per entry, or a Hermitian positive definite matrix."""
        if isinstance(covariance, Covariance):
            if len(covariance.bands) != size:
                raise ValueError(f"the noise covariance must have size {size}, got {len(covariance.bands)}")
            return covariance
        matrix = finite_array(covariance, "the noise covariance")
        if matrix.shape not in ((), (size,), (size, size)):
            raise ValueError(
                f"the noise covariance must be one variance or have shape ({size},) or ({size}, {size}), "
                f"got {matrix.shape}"
            )
        if matrix.ndim < 2:
            if np.any(matrix.imag) or matrix.real.min() <= 0:
                raise ValueError("noise variances must be real and positive")
            return cls._from_diagonals(np.full((1, size), matrix.real))
        if not np.allclose(matrix, matrix.conj().T, atol=1e-8 * np.abs(matrix).max()):
            raise ValueError("the noise covariance must be symmetric, or Hermitian if complex")
        if matrix.diagonal().real.min() <= 0:
            raise ValueError("the noise covariance must be positive definite: add to its diagonal")
        rows, columns = np.nonzero(matrix)
        n_bands = (rows - columns).max(initial=0) + 1
        return cls._from_diagonals(np.array([np.pad(matrix.diagonal(-k), (0, k)) for k in range(n_bands)]))

    @classmethod
    def differenced(cls, variance: float, size: int) -> "Covariance":
        """Of the ``size`` differences of white noise with this variance: ``variance * tridiag(-1, 2, -1)``."""
        check_positive(variance, "variance")
        check_count(size, "size", least=2)
        return cls._from_diagonals(np.outer([2.0 * variance, -variance], np.ones(size)))

    @classmethod
    def _from_diagonals(cls, diagonals: Array) -> "Covariance":
        if len(diagonals) == 1:
            return cls(diagonals, np.ascontiguousarray(diagonals.T**-0.5))
        from scipy.linalg import cholesky_banded

        try:
            lower = cholesky_banded(diagonals, lower=True)
        except np.linalg.LinAlgError:
            raise ValueError("the noise covariance must be positive definite: add to its diagonal") from None
        bands = np.zeros(lower.shape[::-1], lower.dtype)
        bands[:, 0] = 1 / lower[0]
        for k in range(1, len(lower)):
            bands[k:, k] = lower[k, :-k]
        return cls(diagonals, bands)

    @property
    def variances(self) -> Floats:
        variances: Floats = self.diagonals[0].real
        return variances

    def plus_diagonal(self, variances: Floats) -> "Covariance":
        diagonals = self.diagonals.copy()
        diagonals[0] += variances
        return self._from_diagonals(diagonals)

    def solve(self, vector: Array) -> Array:
        """Return ``K^-1 vector``."""
        solution = vector.astype(np.result_type(vector, self.bands))
        solve_banded(self.bands, solution)
        return solution


@kernel
def whiten_banded(bands: Array, vector: Array) -> float:
    """Overwrite ``vector`` with ``L^-1 vector``, and return its squared norm, ``vector^H K^-1 vector``."""
    energy = 0.0
    for i in range(len(vector)):
        value = vector[i]
        for k in range(1, min(i + 1, bands.shape[1])):
            value -= bands[i, k] * vector[i - k]
        vector[i] = value = value * bands[i, 0].real
        energy += value.real**2 + value.imag**2
    return energy


@kernel
def solve_banded(bands: Array, vector: Array) -> None:
    """Overwrite ``vector`` with ``K^-1 vector``."""
    whiten_banded(bands, vector)
    for i in range(len(vector) - 1, -1, -1):
        vector[i] = value = vector[i] * bands[i, 0].real
        for k in range(1, min(i + 1, bands.shape[1])):
            vector[i - k] -= np.conj(bands[i, k]) * value
