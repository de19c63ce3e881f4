"""The anomaly of least l1 norm under correlated noise, and its unbiased refit."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array, Floats
from ..checks import check_positive, finite_array
from ..compiled import kernel
from ..covariance import Covariance, solve_banded
from ..trackers.rows import inner
from .level import LevelProblem, Solution, median_level
from .shrinkage import shrink

# `refit` inverts a dense matrix with a row for each entry found, which takes seconds at this size.
MAX_REFIT_ENTRIES = 2048
# Of the optimality conditions, relative to the penalty.
_TOLERANCE = 1e-9
# Of the constraint, relative to its bound.
_ENERGY_TOLERANCE = 1e-4
# An entry cannot settle closer than this share of the largest value.
_ROUNDING = 1e-15
# The splitting's step is matched to the solution anew after each round of iterations.
_ROUND_LENGTH, _MOST_ROUNDS = 200, 200
# The penalty is sought within this many factors of 2, which span all the digits of a float.
_MOST_DOUBLINGS = 50


@dataclass(frozen=True)
class ExactSolution(Solution):
    """A `Solution` that also minimises ``r^H K^-1 r / 2 + penalty |anomaly|_1``, where ``r`` is the residual."""

    penalty: float


def solve_exactly(
    values: ArrayLike, noise_covariance: Covariance | ArrayLike, *, allowed_energy: float | None = None
) -> ExactSolution:
    """Minimise the anomaly's l1 norm, subject to ``r^H K^-1 r <= allowed_energy`` for the residual ``r``.

    Douglas-Rachford splitting solves the penalised problem, at one banded solve per iteration, and a root finder sets
    the penalty. The l1 norm shrinks what it finds: `refit` undoes that.

    Args:
        values: Real or complex, shape (n_values,).
        noise_covariance: As for `dual_ascent`.
        allowed_energy: By default ``n_values - 1``, its mean under noise alone.
    """
    from scipy.optimize import brentq

    problem = LevelProblem.of(values, noise_covariance)
    allowed = len(problem.values) - 1.0 if allowed_energy is None else allowed_energy
    check_positive(allowed, "allowed_energy")
    slope = problem.slope(problem.values)
    penalty = float(np.abs(slope).max())  # The least that gives no anomaly.
    if np.vdot(problem.values - problem.level(), slope).real <= allowed:
        return ExactSolution(problem.level(), np.zeros_like(slope), True, penalty)
    # Penalties far above the noise's own scale are the slow ones, so the search starts at that scale.
    penalty = min(penalty, 2 * problem.noise.variances.mean() ** -0.5)
    lasso = _Lasso(problem)
    excess = cache(lambda tried: lasso.solve(tried) - allowed)  # Cached, so that rounding cannot undo a bracket.
    factor = 0.5 if excess(penalty) > 0 else 2.0
    for _ in range(_MOST_DOUBLINGS):
        previous, penalty = penalty, penalty * factor
        if excess(previous) * excess(penalty) <= 0:
            penalty = brentq(excess, previous, penalty, xtol=100 * _TOLERANCE * penalty, disp=False)
            break
    converged = abs(lasso.solve(penalty) / allowed - 1) < _ENERGY_TOLERANCE and lasso.converged
    return ExactSolution(problem.level(lasso.anomaly), lasso.anomaly, converged, float(penalty))


def refit(values: ArrayLike, noise_covariance: Covariance | ArrayLike, solution: Solution) -> Solution:
    """Fit the entries that a solver found by least squares, and drop the weakest until all are significant.

    An entry stays if its squared size is over ``2 ln(n_values) + 4`` times its variance, which the largest of that
    many noise entries seldom is. The size of the jumps need not be known. At most `MAX_REFIT_ENTRIES` entries.
    """
    problem = LevelProblem.of(values, noise_covariance)
    size = len(problem.values)
    found = np.abs(finite_array(solution.anomaly, "the solution's anomaly", size))
    support = np.argsort(-found)[: min(np.count_nonzero(found), size - 1)]  # One entry must be left to fix the level.
    if len(support) > MAX_REFIT_ENTRIES:
        raise ValueError(f"refit takes at most {MAX_REFIT_ENTRIES} entries, got {len(support)}: split the values")
    curvature = np.empty((len(support), len(support)), problem.averager.dtype)
    for column, entry in enumerate(support):
        curvature[:, column] = problem.slope(np.eye(1, size, entry)[0])[support]
    covariance = np.linalg.inv(curvature)
    anomaly = np.zeros_like(problem.values)
    anomaly[support] = _prune(covariance @ problem.slope(problem.values)[support], covariance, 2 * np.log(size) + 4)
    return Solution(problem.level(anomaly), anomaly, solution.converged)


class _Lasso:
    """The penalised problem. Each solution starts the next. ``_slope`` is ``K^-1 r``."""

    def __init__(self, problem: LevelProblem) -> None:
        self._noise, self._deviations = problem.noise, problem.values - median_level(problem.values)
        self._level_variance = len(problem.values) / problem.information
        # An iteration moves the level by about the noise, so huge anomalies must be out from the start.
        self.anomaly = np.where(np.abs(self._deviations) > 3 * np.sqrt(self._noise.variances), self._deviations, 0)
        self._slope = np.zeros_like(self.anomaly)
        self.converged = False

    def solve(self, penalty: float) -> float:
        """Move to the solution for this penalty, and return its ``r^H K^-1 r``."""
        for _ in range(_MOST_ROUNDS):
            steps = self._steps()
            widened = LevelProblem.of(self._deviations, self._noise.plus_diagonal(steps))
            arrays = widened.values, widened.averager.astype(self.anomaly.dtype), widened.noise.bands
            self.converged, energy = _iterate(*arrays, steps, penalty, self.anomaly, self._slope)
            if self.converged:
                break
        return energy

    def _steps(self) -> Floats:
        """Return about the geometric mean of the noise's extreme variances between two neighbouring anomalies."""
        variances = self._noise.variances
        density = np.count_nonzero(self.anomaly) / len(variances) or 0.1
        steps: Floats = np.clip(self._level_variance, density * variances, variances)
        return steps


@kernel
def _iterate(
    values: Array, averager: Array, bands: Array, steps: Floats, penalty: float, anomaly: Array, slope: Array
) -> tuple[bool, float]:
    """Run one round, given the factor and averager of ``K + diag(steps)``. Return if it settled, and the energy."""
    target, solved = np.empty_like(values), np.empty_like(values)
    rounding, settled = _ROUNDING * np.abs(values).max(), False
    for _ in range(_ROUND_LENGTH):
        for i in range(len(values)):
            target[i] = values[i] - anomaly[i] + steps[i] * slope[i]
        level = inner(averager, target)
        for i in range(len(values)):
            solved[i] = target[i] = target[i] - level
        solve_banded(bands, solved)
        settled = True
        for i in range(len(values)):
            point = anomaly[i] + steps[i] * solved[i]
            shrunk = shrink(point, steps[i] * penalty)
            primal, dual = shrunk - anomaly[i], steps[i] * (solved[i] - slope[i])
            anomaly[i], slope[i] = shrunk, (point - shrunk) * (1 / steps[i])
            change = primal.real**2 + primal.imag**2 + dual.real**2 + dual.imag**2
            settled &= change <= (_TOLERANCE * steps[i] * penalty + rounding) ** 2
        if settled:
            break
    return settled, inner(solved, target - steps * solved).real


def _prune(sizes: Array, covariance: Array, least_score: float) -> Array:
    """Set the least significant size to 0, condition the others on that, and repeat."""
    kept, variances = np.ones(len(sizes), bool), covariance.diagonal().real.copy()
    explained = np.empty_like(covariance)  # The rows of a Cholesky factor, in the order of dropping.
    for n_dropped in range(len(sizes)):
        scores: Floats = np.abs(sizes[kept]) ** 2 / variances[kept]
        if scores.min() > least_score:
            break
        weakest = np.flatnonzero(kept)[scores.argmin()]
        deviation, earlier = np.sqrt(variances[weakest]), explained[:n_dropped]
        explained[n_dropped] = shared = (covariance[:, weakest] - earlier[:, weakest].conj() @ earlier) / deviation
        sizes = sizes - shared * (sizes[weakest] / deviation)
        variances -= np.abs(shared) ** 2
        kept[weakest] = False
    return np.where(kept, sizes, 0)
