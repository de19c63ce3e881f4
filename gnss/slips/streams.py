"""Each satellite's signals, merged into the one stream of range increments that the subspace is tracked on."""

import numpy as np

from ...core.arrays import Floats, Integers, Singles
from ...core.compiled import kernel

WIDE_SPREAD = 0.25  # Of the ionosphere factors: closer bands amplify noise over tenfold in removing it.
_ONE_BAND_WEIGHT = 0.25  # Where a satellite's second band drops out, and its ionosphere is only interpolated.
_QUIET_M = 0.015  # A stream this good needs no improving.
_MOST_KEPT = 2.0  # A little more than any signal carries.


@kernel
def merge_signals(increments_m: Floats, ionosphere: Floats, ticks: Integers) -> tuple[Floats, Floats, Floats]:
    """Return each row's increment of range and of ionospheric delay on GPS L1, and its weight.

    A row with one band borrows the ionosphere of its neighbours, so the bands may change at any epoch.
    """
    n_signals, n_rows = increments_m.shape
    range_m, mean_factor, delay_m = np.empty(n_rows), np.empty(n_rows), np.empty(n_rows)
    weights, last = np.empty(n_rows), -1
    for row in range(n_rows):
        count, total_m, total, squares, product_m, least, most = 0, 0.0, 0.0, 0.0, 0.0, np.inf, 0.0
        for signal in range(n_signals):
            value_m, factor = increments_m[signal, row], ionosphere[signal]
            if not np.isnan(value_m):
                count, total_m, total = count + 1, total_m + value_m, total + factor
                squares, product_m = squares + factor * factor, product_m + factor * value_m
                least, most = min(least, factor), max(most, factor)
        range_m[row], mean_factor[row], weights[row] = total_m / count, total / count, _ONE_BAND_WEIGHT
        if most - least > WIDE_SPREAD:
            delay_m[row] = (total * range_m[row] - product_m) / (squares - total * mean_factor[row])
            for between in range(last + 1, row):
                pull_m = (row - between) / (row - last) * (delay_m[last] - delay_m[row]) if last >= 0 else 0.0
                delay_m[between] = delay_m[row] + pull_m
            weights[row], last = 1.0, row
    for row in range(n_rows):
        delay_m[row] = delay_m[min(row, last)] if last >= 0 else 0.0
        range_m[row] += mean_factor[row] * delay_m[row]
        weight = (weights[row] if last >= 0 else 1.0) / (ticks[row] - ticks[row - 1])
        weights[row] = 0.0 if np.isnan(range_m[row]) else weight
    return range_m, delay_m, weights


@kernel
def ionosphere_worth_keeping(residual_m: Floats, sigma_m: Singles, delay_m: Floats, weights: Floats) -> float:
    """How many times its L1 delay a stream should keep, given its residuals without any.

    Removing the ionosphere triples the noise, and lets one poor signal spoil a good one. That pays only where the
    ionosphere is rough from one epoch to the next.
    """
    residuals, delays, both, count = 0.0, 1e-12, 0.0, 0
    for row in range(1, len(weights)):
        residual_step_m, delay_step_m = residual_m[row] - residual_m[row - 1], delay_m[row] - delay_m[row - 1]
        if weights[row] == 1 and weights[row - 1] == 1 and abs(residual_step_m) < 5 * sigma_m[row]:
            residuals, delays = residuals + residual_step_m**2, delays + delay_step_m**2
            both, count = both + residual_step_m * delay_step_m, count + 1
    kept = min(max(both / delays, 0.0), _MOST_KEPT)
    halves = residuals - 2 * kept * both + kept * kept * delays < residuals / 2
    return kept if count > 8 and halves and residuals > 2 * count * _QUIET_M**2 else 0.0
