"""A quick look at each satellite alone, for steps in which two of its signals part ways."""

import numpy as np

from ...core.arrays import Floats
from ...core.compiled import kernel
from .series import EXAMINE, NOISY, OPEN, Series

_LEAST_JUMP_M = 0.018  # A third of what one cycle on both GPS bands makes.
_EXAMINE_SCORE = 2.5
_OPEN_SCORE = 4.5
_NOISE_REACH = 16
_NOISY_M = 0.07  # A third of a cycle.


@kernel
def mark_geometry_free_jumps(series: Series, increments_m: Floats, holds_integers: bool) -> None:
    """Mark the steps that stand out in the difference of any two signals, from which range and clock drop out."""
    n_rows, n_signals = increments_m.shape
    rows, values_m, misfit_m = np.empty(n_rows, np.int64), np.empty(n_rows), np.empty(n_rows)
    for first in range(n_signals):
        for second in range(first):
            count = 0
            for row in range(n_rows):
                rows[count], values_m[count] = row, increments_m[row, first] - increments_m[row, second]
                count += not np.isnan(values_m[count])
            if count < 5:
                continue
            _misfit_to_neighbours(values_m[:count], misfit_m)
            for k in range(count):
                if misfit_m[k] > _LEAST_JUMP_M:
                    sigma_m = _robust_sigma(misfit_m[max(k - _NOISE_REACH, 0) : min(k + _NOISE_REACH, count)])
                    score = misfit_m[k] / sigma_m
                    if sigma_m > _NOISY_M and holds_integers:
                        for near in range(max(k - 1, 0), min(k + 2, count)):
                            series.state[rows[near], first] |= EXAMINE | NOISY
                            series.state[rows[near], second] |= EXAMINE | NOISY
                    bits = EXAMINE | OPEN if score > _OPEN_SCORE else EXAMINE if score > _EXAMINE_SCORE else 0
                    series.state[rows[k], first] |= bits
                    series.state[rows[k], second] |= bits


@kernel
def _misfit_to_neighbours(values: Floats, misfit: Floats) -> None:
    """How far each value lies from the median of its four nearest neighbours."""
    last = len(values) - 1
    for k in range(last + 1):
        a, b = values[k - 1 if k > 0 else 3], values[k - 2 if k > 1 else 4]
        c, d = values[k + 1 if k < last else last - 3], values[k + 2 if k < last - 1 else last - 4]
        misfit[k] = abs(values[k] - (max(min(a, b), min(c, d)) + min(max(a, b), max(c, d))) / 2)


@kernel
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
