"""A quick look at every step, for the few that need a verdict."""

import numpy as np

from ...core.arrays import Floats, Mask
from ...core.compiled import kernel, leaf
from .geometry import Geometry
from .series import Series
from .state import EXAMINED, NOISY, OPEN, PENDING, STRANDED

# A third of what one cycle on both GPS bands makes, in their difference and in range.
_LEAST_DIFFERENCE_M = 0.018
_LEAST_RANGE_M = 0.035
# Noise past these could hide a cycle.
_NOISY_DIFFERENCE_M = 0.07
_NOISY_RANGE_M = 0.05
_EXAMINE_SCORE = 2.5
_OPEN_SCORE = 4.5
_NOISE_REACH = 16


@leaf
def _suspect(series: Series, row: int, signal: int, score: float, weakness: int) -> None:
    state = series.state[row, signal] | weakness
    if score > _OPEN_SCORE and not state & OPEN:
        state |= EXAMINED | PENDING | OPEN
    elif (score > _EXAMINE_SCORE or weakness) and not state & EXAMINED:
        state |= EXAMINED | PENDING
    series.state[row, signal] = state


@kernel
def mark_range_jumps(series: Series, geometry: Geometry, column: int, moved: Mask) -> None:
    """Where the prediction is new, mark the steps that the other satellites contradict or cannot check."""
    for row in range(len(series.places)):
        place = series.places[row]
        sigma_m = geometry.sigma_m[place, column]
        if not moved[place, column]:
            continue
        misfit_m = abs(geometry.observed_m[place, column] - geometry.predicted_m[place, column])
        score = misfit_m / sigma_m if misfit_m > _LEAST_RANGE_M else 0.0
        stranded = geometry.stranded[place, column] or (series.holds_integers and sigma_m > _NOISY_RANGE_M)
        for signal in range(series.state.shape[1]):
            state = series.state[row, signal]
            if series.previous[row, signal] >= 0 and (state or stranded or score > _EXAMINE_SCORE):
                series.state[row, signal] = state & ~STRANDED | (PENDING if state & EXAMINED else 0)
                _suspect(series, row, signal, score, STRANDED * stranded)


@kernel
def mark_difference_jumps(series: Series, increments_m: Floats) -> None:
    """Mark the steps that stand out in the difference of any two signals, from which range and clock drop out."""
    n_signals, n_rows = increments_m.shape
    rows, values_m, misfit_m = np.empty(n_rows, np.int64), np.empty(n_rows), np.empty(n_rows)
    for first in range(n_signals):
        for second in range(first):
            count = 0
            for row in range(n_rows):
                rows[count], values_m[count] = row, increments_m[first, row] - increments_m[second, row]
                count += not np.isnan(values_m[count])
            if count < 5:
                continue
            _misfit_to_neighbours(values_m[:count], misfit_m)
            for k in range(count):
                if misfit_m[k] > _LEAST_DIFFERENCE_M:
                    sigma_m = _robust_sigma(misfit_m[max(k - _NOISE_REACH, 0) : min(k + _NOISE_REACH, count)])
                    noisy = series.holds_integers and sigma_m > _NOISY_DIFFERENCE_M
                    for near in range(max(k - noisy, 0), min(k + noisy + 1, count)):
                        score = misfit_m[k] / sigma_m if near == k else 0.0
                        _suspect(series, rows[near], first, score, NOISY * noisy)
                        _suspect(series, rows[near], second, score, NOISY * noisy)


@leaf
def _misfit_to_neighbours(values: Floats, misfit: Floats) -> None:
    """How far each value lies from the median of its four nearest neighbours."""
    last = len(values) - 1
    for k in range(last + 1):
        a, b = values[k - 1 if k > 0 else 3], values[k - 2 if k > 1 else 4]
        c, d = values[k + 1 if k < last else last - 3], values[k + 2 if k < last - 1 else last - 4]
        misfit[k] = abs(values[k] - (max(min(a, b), min(c, d)) + min(max(a, b), max(c, d))) / 2)


@leaf
def _robust_sigma(magnitudes: Floats) -> float:
    """The standard deviation of normal noise with these magnitudes, of which a quarter may be wild."""
    mean = np.inf
    for _ in range(12):
        total, cutoff = 0.0, 3 * mean
        for k in range(len(magnitudes)):
            total += magnitudes[k] if magnitudes[k] < cutoff else cutoff / 2
        last, mean = mean, total / len(magnitudes)
        if mean > 0.9 * last:
            break
    return 1.25 * mean + 1e-6
