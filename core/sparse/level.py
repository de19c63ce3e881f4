"""The model of one vector, ``values = level + anomaly + noise``, and the estimators of its level.

The differences of a ramp with a few steps are such a vector: the level is the slope, and the steps are the anomaly.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array
from ..checks import check_positive, finite_array
from ..covariance import Covariance


@dataclass(frozen=True)
class Solution:
    """A split of a vector into a level and a sparse anomaly.

    Attributes:
        converged: Whether the solver met its stopping rule. If not, this is its last iterate.
    """

    level: complex
    anomaly: Array
    converged: bool


@dataclass(frozen=True)
class LevelProblem:
    """A checked vector and its noise ``K``.

    Attributes:
        information: ``1^T K^-1 1``.
        averager: ``K^-1 1 / information``, whose inner product with a vector is that vector's level.
    """

    values: Array
    noise: Covariance
    information: float
    averager: Array

    @classmethod
    def of(cls, values: ArrayLike, noise_covariance: Covariance | ArrayLike) -> "LevelProblem":
        values = finite_array(values, "values", "n_values")
        if len(values) < 2:
            raise ValueError(f"values must hold at least 2 entries, got {len(values)}")
        noise = Covariance.of(noise_covariance, len(values))
        weights = noise.solve(np.ones(len(values)))
        information = float(weights.sum().real)
        return cls(values.astype(np.result_type(values, weights)), noise, information, weights / information)

    def level(self, anomaly: Array | float = 0.0) -> complex:
        level: complex = np.vdot(self.averager, self.values - anomaly).item()
        return level

    def slope(self, vector: Array) -> Array:
        """Return ``K^-1`` times the vector less its own level: the gradient of half its whitened energy."""
        return self.noise.solve(vector - np.vdot(self.averager, vector))


def cramer_rao_bound(noise_covariance: Covariance | ArrayLike, size: int) -> float:
    """Return the least variance of an unbiased level, which `ml_level` reaches when there is no anomaly."""
    return 1 / LevelProblem.of(np.zeros(size), noise_covariance).information


def ml_level(values: ArrayLike, noise_covariance: Covariance | ArrayLike) -> complex:
    """Return the maximum-likelihood level, as if there were no anomaly."""
    return LevelProblem.of(values, noise_covariance).level()


def oracle_level(values: ArrayLike, noise_covariance: Covariance | ArrayLike, anomaly: ArrayLike) -> complex:
    """Return the maximum-likelihood level when the anomaly is known."""
    problem = LevelProblem.of(values, noise_covariance)
    return problem.level(finite_array(anomaly, "anomaly", len(problem.values)))


def median_level(values: ArrayLike) -> complex:
    """Return the median, of the real and imaginary parts apart."""
    values = finite_array(values, "values", "n_values")
    if len(values) == 0:
        raise ValueError("values must hold at least 1 entry")
    real = float(np.median(values.real))
    return real if np.isrealobj(values) else complex(real, np.median(values.imag))


def decide_jumps(anomaly: ArrayLike, jump_size: float) -> Array:
    """Round an estimated anomaly to jumps of a known size, keeping sign or phase. Below half that size it is 0."""
    check_positive(jump_size, "jump_size")
    anomaly = finite_array(anomaly, "anomaly")
    return np.where(np.abs(anomaly) > jump_size / 2, jump_size * np.sign(anomaly), 0)


def sparse_aware_level(
    values: ArrayLike, noise_covariance: Covariance | ArrayLike, anomaly: ArrayLike, jump_size: float
) -> complex:
    """Return the level after taking out the jumps that `decide_jumps` finds in a solver's anomaly."""
    return oracle_level(values, noise_covariance, decide_jumps(anomaly, jump_size))
