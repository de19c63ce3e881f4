"""Dual ascent on one vector, as published (López Molina, 2020)."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array, Floats
from ..checks import check_count, check_fraction, check_positive
from ..compiled import kernel
from ..covariance import Covariance, whiten_banded
from ..trackers.rows import inner
from .level import LevelProblem, Solution
from .shrinkage import shrink

StepRule = Literal["constant", "harmonic", "geometric", "backtracking"]
StopRule = Literal["constraint", "multiplier", "l1_norm"]

_HARMONIC, _GEOMETRIC, _BACKTRACKING = 1, 2, 3  # Places in StepRule.
# The multiplier's start and floor, over the largest deviation from the level: no entry passes such a threshold.
_FIRST_MULTIPLIER, _LEAST_MULTIPLIER = 1e-3, 1e-9
# The constraint and the norm stand still while the anomaly is 0, so a stop also needs the constraint met this well.
_CONSTRAINT_TOLERANCE = 0.01
# A step a thousand times too long for the constraint is not cured by halving.
_MOST_HALVINGS = 10
# Deviations this far below the level are rounding noise.
_ROUNDING = 1e-13


@dataclass(frozen=True)
class AscentSolution(Solution):
    """A `Solution` with the course of the iteration. Each array has one entry per iteration.

    Attributes:
        allowed_misfit: The bound on the misfit ``r^H K^-1 r / (1^T K^-1 1)`` of the residual ``r``.
        constraint: The misfit less that bound.
        multiplier: The reciprocal of the threshold that the iteration used.
        l1_norm: Of the anomaly.
    """

    allowed_misfit: float
    constraint: Floats
    multiplier: Floats
    l1_norm: Floats


def dual_ascent(
    values: ArrayLike,
    noise_covariance: Covariance | ArrayLike,
    *,
    misfit_share: float = 0.05,
    step: float | None = None,
    step_rule: StepRule = "constant",
    decay: float = 0.999,
    stop_rule: StopRule = "multiplier",
    tolerance: float = 1e-6,
    max_iterations: int = 5000,
) -> AscentSolution:
    """Find a level and a small anomaly that leave only a share of the misfit of the level alone.

    Each iteration soft-thresholds the values less the level, and moves the threshold by the constraint. One threshold
    for all entries ignores the noise's correlation, so unless that is white the result meets the constraint but is
    not the anomaly of least l1 norm: `solve_exactly` finds that.

    Args:
        values: Real or complex, shape (n_values,).
        noise_covariance: One variance, one per entry, a matrix, or such as `Covariance.differenced`.
        misfit_share: From 1 on, the anomaly is 0 and the level is `ml_level`.
        step: Of the multiplier, in 1 / unit^3. By default it is matched to the data.
        step_rule: At iteration k the step is ``step``, ``step / k``, ``step * decay^k``, or ``step`` halved until the
            constraint's size does not rise. The second and third can stall.
        stop_rule: What must change by less than ``tolerance`` of itself, once the constraint is met within 1%.
    """
    problem = LevelProblem.of(values, noise_covariance)
    check_positive(misfit_share, "misfit_share")
    check_fraction(decay, "decay")
    check_positive(tolerance, "tolerance")
    check_count(max_iterations, "max_iterations")
    if step is not None:
        check_positive(step, "step")
    rules = _place(step_rule, get_args(StepRule), "step_rule"), _place(stop_rule, get_args(StopRule), "stop_rule")
    deviations = problem.values - problem.level()
    scale = float(np.abs(deviations).max())
    misfit = whiten_banded(problem.noise.bands, deviations) / problem.information
    allowed = misfit_share * misfit
    if misfit <= allowed or scale <= _ROUNDING * abs(problem.level()):
        return AscentSolution(problem.level(), np.zeros_like(deviations), True, allowed, *np.empty((3, 0)))
    if step is None:  # The first step then lands near the final multiplier, where the misfit falls as its square.
        step = 1 / (scale * misfit * misfit_share**0.5)
    anomaly, history = np.zeros_like(deviations), np.empty((max_iterations, 3))
    arrays = problem.values, problem.averager.astype(anomaly.dtype), problem.noise.bands
    settings = problem.information, allowed, scale, float(step), float(decay), float(tolerance)
    n_iterations, converged = _ascend(*arrays, *settings, *rules, anomaly, history)
    return AscentSolution(problem.level(anomaly), anomaly, converged, allowed, *history[:n_iterations].T.copy())


def _place(choice: str, choices: tuple[str, ...], name: str) -> int:
    if choice not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}, got {choice!r}")
    return choices.index(choice)


@kernel
def _split(values: Array, level: complex, threshold: float, anomaly: Array, rest: Array) -> float:
    """Fill in the anomaly and what it leaves, and return its l1 norm."""
    l1_norm = 0.0
    for i in range(len(values)):
        anomaly[i] = shrink(values[i] - level, threshold)
        rest[i] = values[i] - level - anomaly[i]
        l1_norm += np.sqrt(anomaly[i].real ** 2 + anomaly[i].imag ** 2)
    return l1_norm


@kernel
def _ascend(
    values: Array,
    averager: Array,
    bands: Array,
    information: float,
    allowed: float,
    scale: float,
    first_step: float,
    decay: float,
    tolerance: float,
    step_rule: int,
    stop_rule: int,
    anomaly: Array,
    history: Floats,
) -> tuple[int, bool]:
    rest = np.empty_like(values)
    plain_level = inner(averager, values)
    multiplier, constraint = _FIRST_MULTIPLIER / scale, 0.0
    for k in range(len(history)):
        level = plain_level - inner(averager, anomaly)
        step = first_step
        if step_rule == _HARMONIC:
            step /= max(k, 1)
        elif step_rule == _GEOMETRIC:
            step *= decay**k
        for _ in range(_MOST_HALVINGS):
            tried = max(multiplier + step * constraint, _LEAST_MULTIPLIER / scale)
            history[k, 2] = _split(values, level, 1 / tried, anomaly, rest)
            history[k, 0] = whiten_banded(bands, rest) / information - allowed
            history[k, 1] = tried
            if step_rule != _BACKTRACKING or k == 0 or abs(history[k, 0]) <= abs(constraint):
                break
            step /= 2
        constraint, multiplier = history[k, 0], history[k, 1]
        if k > 0 and abs(constraint) <= _CONSTRAINT_TOLERANCE * allowed:
            # The constraint tends to 0, so its change is measured against the bound.
            size = allowed if stop_rule == 0 else history[k - 1, stop_rule]
            if abs(history[k, stop_rule] - history[k - 1, stop_rule]) <= tolerance * size:
                return k + 1, True
    return len(history), False
