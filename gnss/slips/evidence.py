"""The size of one step in all of a satellite's signals, as real numbers of cycles with their covariance.

The signals are combined into streams that each have one kind of noise: range, ionosphere, and for each further
signal what is free of both. Code and Doppler add one weak stream each. Every stream is predicted from the steps
nearby, and those same steps tell how good the prediction is.
"""

import numpy as np

from ...core.arrays import Floats, Integers
from ...core.cholesky import factor, solve, whiten
from ...core.compiled import subroutine
from .geometry import Geometry
from .kriging import NEARNESS, WINDOW, krige
from .samples import gather
from .series import Series

_LEAST_NEIGHBOURS = 4
_LEAST_RANGE_SHARE = 0.3  # Neighbours that look much better than the block's fit may belong to another block.
_CLIP_SCORE = 3.5  # A neighbour may hold a slip that nobody has found.
_LEAST_SIGMA_M = 0.0005  # The file's rounding.
_LEAST_SIGMA_CYCLES = 0.006  # No loop holds a fraction of a cycle better.
_VAGUE_CYCLES = 1e4  # The standard deviation of a slip that nothing measures.

# A model chosen on single steps is too hopeful about long ones. Multipath grows by this power of their length,
# and every variance doubles over this many ticks.
_GAP_GROWTH = 0.25
_GAP_TICKS = 10.0

_WEAK_INFLATION = 2.0  # Code and Doppler have heavier tails than phase.
_LEAST_CODE_M = 0.02  # Code that looks better was made from the phase, and no witness to it.
_WEAK_SCORE = 3.0  # Past this misfit, they lose their say.
_WEAK_ROUNDS = 3
_DENIAL_SCORE = 6.0
# Phase this precise needs no help from them, unless it shows a step in range for them to confirm or deny.
_CONCLUSIVE_M = 0.03
_STEP_M = 0.12


@subroutine
def estimate(
    series: Series,
    geometry: Geometry,
    column: int,
    row: int,
    unknown: Integers,
    tables: Floats,
    cycles: Floats,
    covariance: Floats,
) -> float:
    """Estimate the slips in the step that the ``unknown`` signals end at a row, into ``cycles`` and ``covariance``.

    Returns how many neighbours, in effect, the covariance rests on; 0 if there is no estimate.
    """
    samples, streams, excess = gather(series, geometry, column, row, unknown)
    before, n_phase, n_unknown = series.previous[row, unknown[0]], len(streams) - 2, len(unknown)
    n_neighbours = 0
    for k in range(n_unknown):
        for slot in range(WINDOW):
            n_neighbours += not np.isnan(samples[k, slot])
    if n_neighbours < _LEAST_NEIGHBOURS:
        return 0.0
    n_ticks, first, last = series.ticks[row] - series.ticks[before], series.places[before] + 1, series.places[row]
    values, errors = np.empty(WINDOW + 1), np.empty((len(streams), WINDOW))
    design = np.empty((n_unknown + 1, len(streams)))  # In standard deviations: what a cycle of each adds; what is seen.
    n_used, n_strong, support, conclusive = 0, 0, np.inf, False
    for stream in range(len(streams)):
        is_range, is_weak = stream == 0, stream >= n_phase
        if stream == n_phase and conclusive:
            break
        _combine(samples, streams[stream], values)
        if np.isnan(values[WINDOW]):
            continue
        # The range's trend was fitted to these very steps, so their mean of zero proves nothing.
        prediction_m, growth = krige(values, n_ticks, is_range, tables, errors[n_used])
        root_trend = 0.0
        if is_range:
            for slot in range(WINDOW):
                errors[n_used, slot] /= np.sqrt(1 + excess[slot])
            for place in range(first, last + 1):  # The trend's errors have one sign across a gap.
                root_trend += np.sqrt(geometry.trend_excess[place, column])
        sigma_m, count = _standardise(errors[n_used])
        if count < _LEAST_NEIGHBOURS or np.isnan(prediction_m) or (stream == n_phase and sigma_m < _LEAST_CODE_M):
            continue
        if is_range:
            sigma_m *= np.sqrt(growth * (1 + excess[WINDOW]) + root_trend**2 * (last - first) / (last - first + 1))
            sigma_m = max(sigma_m, _LEAST_RANGE_SHARE * geometry.sigma_m[last, column])
        else:
            sigma_m *= np.sqrt(growth * n_ticks**_GAP_GROWTH * (_WEAK_INFLATION if is_weak else 1.0))
        sigma_m *= np.sqrt(1 + ((n_ticks - 1) / _GAP_TICKS) ** 2)
        step_m = values[WINDOW] - prediction_m
        for k in range(n_unknown):
            design[k, n_used] = streams[stream, k] * series.wavelength_m[unknown[k]] / sigma_m
        design[n_unknown, n_used] = step_m / sigma_m
        support = support if is_weak and n_used else min(support, count)
        conclusive = (conclusive or is_range) and sigma_m < _CONCLUSIVE_M and not (is_range and abs(step_m) > _STEP_M)
        n_used, n_strong = n_used + 1, n_strong + (not is_weak)
    return support if n_used and _fit(design, errors[:n_used], n_strong, support, cycles, covariance) else 0.0


@subroutine
def _combine(samples: Floats, coefficients: Floats, values: Floats) -> None:
    for slot in range(len(values)):
        values[slot] = 0.0
    for k in range(len(coefficients)):
        if coefficients[k] != 0:  # A missing sample must not spoil a stream that does without it.
            for slot in range(len(values)):
                values[slot] += coefficients[k] * samples[k, slot]


@subroutine
def _standardise(errors: Floats) -> tuple[float, float]:
    """Return the errors' standard deviation and effective number. Leave them weighted, clipped, and of norm 1."""
    total, squares, magnitude = 1e-9, 1e-9, 0.0
    for slot in range(WINDOW):
        if not np.isnan(errors[slot]):
            weight = NEARNESS[slot]
            total, squares, magnitude = (
                total + weight,
                squares + weight * weight,
                magnitude + weight * abs(errors[slot]),
            )
    cutoff, energy = _CLIP_SCORE * 1.25 * magnitude / total, 0.0
    for slot in range(WINDOW):
        errors[slot] = (
            0.0 if np.isnan(errors[slot]) else max(min(errors[slot], cutoff), -cutoff) * np.sqrt(NEARNESS[slot])
        )
        energy += errors[slot] ** 2
    energy += total * _LEAST_SIGMA_M**2
    for slot in range(WINDOW):
        errors[slot] /= np.sqrt(energy)
    return np.sqrt(energy / total), total * total / squares


@subroutine
def _fit(design: Floats, errors: Floats, n_strong: int, support: float, cycles: Floats, covariance: Floats) -> bool:
    """Solve, with less and less say for a weak stream that disagrees. Returns False if the step is no slip at all."""
    seen = len(design) - 1
    for turn in range(_WEAK_ROUNDS):
        _least_squares(design, errors, support, cycles, covariance)
        worst = 0.0
        for stream in range(n_strong, len(errors)):
            misfit = design[seen, stream]
            for k in range(seen):
                misfit -= design[k, stream] * cycles[k]
            if turn == 0 and abs(misfit) > _DENIAL_SCORE and abs(design[seen, stream]) < _WEAK_SCORE:
                return False  # Code or Doppler took the same step, so the satellite's range did.
            worst = max(worst, abs(misfit))
            for k in range(seen + 1):
                design[k, stream] /= max(abs(misfit) / _WEAK_SCORE, 1.0) ** 2
        if worst < _WEAK_SCORE:
            break
    return True


@subroutine
def _least_squares(given: Floats, errors: Floats, support: float, cycles: Floats, covariance: Floats) -> None:
    design, n_streams, n_unknown = np.empty_like(given), len(errors), len(given) - 1
    correlation, normal, unit = np.empty((n_streams, n_streams)), np.empty((n_unknown, n_unknown)), np.empty(n_unknown)
    trust = support / (support + n_streams)  # Correlations from few neighbours are partly chance.
    for i in range(n_streams):
        for j in range(i):
            total = 0.0
            for slot in range(WINDOW):
                total += errors[i, slot] * errors[j, slot]
            correlation[i, j] = trust * total
        correlation[i, i] = 1.0
    factor(correlation, n_streams)
    for k in range(n_unknown + 1):
        for stream in range(n_streams):
            design[k, stream] = given[k, stream]
        whiten(correlation, design[k], n_streams)
    for i in range(n_unknown):
        cycles[i] = 0.0
        for stream in range(n_streams):
            cycles[i] += design[i, stream] * design[n_unknown, stream]
        for j in range(i + 1):
            total = _VAGUE_CYCLES**-2.0 if i == j else 0.0
            for stream in range(n_streams):
                total += design[i, stream] * design[j, stream]
            normal[i, j] = total
    factor(normal, n_unknown)
    solve(normal, cycles, n_unknown)
    for i in range(n_unknown):
        for j in range(n_unknown):
            unit[j] = 1.0 if i == j else 0.0
        solve(normal, unit, n_unknown)
        for j in range(n_unknown):
            covariance[i, j] = unit[j] + (_LEAST_SIGMA_CYCLES**2 if i == j else 0.0)
