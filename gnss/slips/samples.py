"""Gather what one step is judged on: its own values, and the same values for the steps around it.

A table of samples has one row per signal and then the four rows named below, all as increments in metres. Its
columns are the neighbours and, last, the step itself.
"""

import numpy as np

from ...core.arrays import Floats, Integers
from ...core.compiled import leaf, subroutine
from .geometry import Geometry
from .kriging import NEARNESS, REACH, WINDOW
from .series import Series, gather_increments
from .state import DOUBT, OPEN
from .streams import WIDE_SPREAD

_LEAST_SPREAD = 0.1  # Of the ionosphere factors, for two signals to count as two bands.
# A neighbour tells nothing if its range is predicted so many times worse than is usual nearby, or than its noise.
_OUTLYING_EXCESS, _MOST_EXCESS = 3.5, 100.0
_RANGE, _CODE_A, _CODE_B, _DOPPLER, _N_EXTRA = 0, 1, 2, 3, 4


@subroutine
def gather(
    series: Series, geometry: Geometry, column: int, row: int, unknown: Integers
) -> tuple[Floats, Floats, Floats]:
    """Gather the step that the ``unknown`` signals end at a row. Signals that run through it unbroken join in.

    Returns:
        The samples, with the unknown signals first; each stream's coefficients on them; and for each column, what
        the prediction of range adds to its variance, as a share.
    """
    before, n_signals, n = int(series.previous[row, unknown[0]]), len(series.wavelength_m), len(unknown)
    signals, samples = np.empty(n_signals, np.int64), np.empty((n_signals + _N_EXTRA, WINDOW + 1))
    for k in range(n):
        signals[k], samples[k, WINDOW] = unknown[k], series.step_m[row, unknown[k]]
    for signal in range(n_signals):
        if series.previous[row, signal] > before:
            signals[n], samples[n, WINDOW] = signal, _continuous_step_m(series, before, row, signal)
            n += not np.isnan(samples[n, WINDOW])
    signals, rows = signals[:n], _window_rows(series.ticks, before, row)
    gather_increments(series, rows, signals, samples)
    a, b = _reference_pair(series.ionosphere, samples, signals)

    places, code_m, doppler_hz, excess = series.places, series.code_m, series.doppler_hz, np.empty(WINDOW + 1)
    n_predicted, precision = 0, 0.0
    for slot in range(WINDOW + 1):
        start, end = (rows[slot] - 1, rows[slot]) if slot < WINDOW else (before, row)
        excess[slot] = 0.0
        for extra in range(_N_EXTRA):
            samples[n + extra, slot] = np.nan
        if end < 0:
            continue
        predicted_m = 0.0
        for place in range(places[start] + 1, places[end] + 1):
            predicted_m += geometry.predicted_m[place, column]
            excess[slot] += geometry.excess[place, column] / (places[end] - places[start])
        samples[n + _RANGE, slot] = predicted_m
        if slot < WINDOW and not np.isnan(predicted_m + excess[slot]):
            n_predicted, precision = n_predicted + 1, precision + 1 / (1 + excess[slot])
        first, last = series.track_rows[start], series.track_rows[end]
        jumps_m = series.code_jumps_m[places[end]] - series.code_jumps_m[places[start]]
        samples[n + _CODE_A, slot] = code_m[last, signals[a]] - code_m[first, signals[a]] - jumps_m
        if b >= 0:
            samples[n + _CODE_B, slot] = code_m[last, signals[b]] - code_m[first, signals[b]] - jumps_m
        if len(doppler_hz) and series.ticks[end] - series.ticks[start] == 1:
            mean_hz = (doppler_hz[last, signals[a]] + doppler_hz[first, signals[a]]) / 2
            duration_s = series.true_s[places[end]] - series.true_s[places[start]]
            samples[n + _DOPPLER, slot] = -mean_hz * abs(series.wavelength_m[signals[a]]) * duration_s
    for slot in range(WINDOW):
        if not 1 + excess[slot] < min(_OUTLYING_EXCESS * n_predicted / precision, _MOST_EXCESS):
            samples[n + _RANGE, slot] = np.nan
    two_codes = not np.isnan(samples[n + _CODE_B, WINDOW])
    return samples, _streams(series.ionosphere, signals, a, b, two_codes, geometry.kept_ionosphere[column]), excess


@leaf
def _continuous_step_m(series: Series, before: int, row: int, signal: int) -> float:
    """The repaired change of a signal between two rows, or NaN unless every step between them is settled."""
    total_m = 0.0
    while row > before and series.previous[row, signal] >= 0 and not series.state[row, signal] & (OPEN | DOUBT):
        total_m += series.step_m[row, signal] - series.cycles[row, signal] * series.wavelength_m[signal]
        row = series.previous[row, signal]
    return total_m if row == before else np.nan


@subroutine
def _window_rows(ticks: Integers, before: int, row: int) -> Integers:
    """The row that ends each neighbouring step of one tick, or -1."""
    rows = np.full(WINDOW, -1)
    for near in range(max(before - REACH + 1, 1), min(row + REACH + 1, len(ticks))):
        slot = REACH - 1 + (ticks[near] - ticks[before] if near <= before else ticks[near] - ticks[row])
        if 0 <= slot < WINDOW and not before < near <= row and ticks[near] - ticks[near - 1] == 1:
            rows[slot] = near
    return rows


@subroutine
def _reference_pair(factors: Floats, samples: Floats, signals: Integers) -> tuple[int, int]:
    """The two signals that are far apart in frequency and present most; the second is -1 if there is one band."""
    best, first, second = -1.0, 0, -1
    for a in range(len(signals)):
        for b in range(len(signals)):
            spread = factors[signals[b]] - factors[signals[a]]
            if a == b or spread > _LEAST_SPREAD:
                coverage = 0.0
                for slot in range(WINDOW):
                    if not np.isnan(samples[a, slot] + samples[b, slot]):
                        coverage += NEARNESS[slot]
                merit = coverage * coverage * (min(spread, 0.6) + 0.01 * spread + 0.01)
                if merit > best:
                    best, first, second = merit, a, b if b != a else -1
    return first, second


@subroutine
def _streams(factors: Floats, signals: Integers, a: int, b: int, two_codes: bool, kept_ionosphere: float) -> Floats:
    """Each stream's coefficients on the rows of the samples. The first stream is range; the last two are weak."""
    n = len(signals)
    streams = np.zeros((n + 2, n + _N_EXTRA))
    factor_a = factors[signals[a]]
    factor_b = factors[signals[b]] if b >= 0 else np.inf
    share_b = 1 / (1 + np.sqrt(factor_b / factor_a)) if two_codes else 0.0  # The narrow lane, whose noise is least.
    stream = 1
    for column in range(n + _N_EXTRA):
        # Each column is set against the mix of the pair that has the same range and ionosphere.
        if column < n:
            if column == a:
                continue
            at, sign, ionosphere = stream, 1.0, factor_a if column == b else factors[signals[column]]
            stream += 1
        elif column == n + _RANGE:
            at, sign, ionosphere = 0, -1.0, kept_ionosphere if factor_b - factor_a > WIDE_SPREAD else factor_a
        elif column == n + _DOPPLER:
            at, sign, ionosphere = n + 1, 1.0, factor_a
        else:
            is_b = column == n + _CODE_B
            if is_b and not two_codes:
                continue
            at, sign, ionosphere = n, share_b if is_b else 1 - share_b, -factor_b if is_b else -factor_a
        on_b = (ionosphere - factor_a) / (factor_b - factor_a)
        streams[at, column] += sign
        streams[at, a] -= sign * (1 - on_b)
        streams[at, max(b, 0)] -= sign * on_b
    return streams
