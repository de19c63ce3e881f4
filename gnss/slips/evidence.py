"""The size of one step in all of a satellite's signals, as real numbers of cycles with their covariance.

The signals are combined into streams that each have one kind of noise: range, ionosphere, and for each further
signal what is free of both. Code and Doppler add one weak stream each. Every stream is predicted from the steps
nearby, and those same steps tell how good the prediction is.
"""

import numpy as np

from ...core.arrays import Floats, Integers
from ...core.cholesky import factor, solve, whiten
from ...core.compiled import kernel
from .geometry import Geometry
from .kriging import NEARNESS, REACH, WINDOW, krige
from .series import Series, gather_increments
from .state import DOUBT, OPEN
from .streams import WIDE_SPREAD

_LEAST_SPREAD = 0.1  # Of the ionosphere factors, for two signals to count as two bands.
_LEAST_NEIGHBOURS = 4
_MOST_EXCESS = 3.0  # A neighbour whose range is predicted worse than this tells nothing.
_LEAST_RANGE_SHARE = 0.3  # Neighbours that look much better than the block's fit may belong to another block.
_CLIP_SCORE = 3.5
_LEAST_SIGMA_M = 0.0005
_LEAST_SIGMA_CYCLES = 0.006  # No loop holds a fraction of a cycle better.
_VAGUE_CYCLES = 1e4
# A model chosen on single steps is too hopeful about long ones. Multipath grows by this power of their length,
# and every variance doubles over this many ticks.
_GAP_GROWTH = 0.25
_GAP_TICKS = 8.0
_WEAK_INFLATION = 2.0  # Code and Doppler have heavier tails than phase.
_WEAK_SCORE = 3.0  # Past this misfit, they lose their say.
# Phase this precise needs no help from them, unless its step is large enough for code to confirm or deny.
_CONCLUSIVE_M = 0.03
_LARGE_STEP_M = 10.0
_WEAK_ROUNDS = 3
_DENIAL_SCORE = 30.0

# The columns of a sample, after one per signal.
_RANGE, _CODE_A, _CODE_B, _DOPPLER, _N_EXTRA = 0, 1, 2, 3, 4


@kernel
def continuous_step_m(series: Series, before: int, row: int, signal: int) -> float:
    """The repaired change of a signal between two rows, or NaN unless every step between them is settled."""
    total_m = 0.0
    while row > before and series.previous[row, signal] >= 0 and not series.state[row, signal] & (OPEN | DOUBT):
        total_m += series.step_m[row, signal] - series.cycles[row, signal] * series.wavelength_m[signal]
        row = series.previous[row, signal]
    return total_m if row == before else np.nan


@kernel
def _window_rows(series: Series, before: int, row: int) -> Integers:
    """The row that ends each neighbouring step of one tick, or -1."""
    ticks, rows = series.ticks, np.full(WINDOW, -1)
    for near in range(max(before - REACH + 1, 1), min(row + REACH + 1, len(ticks))):
        slot = REACH - 1 + (ticks[near] - ticks[before] if near <= before else ticks[near] - ticks[row])
        if 0 <= slot < WINDOW and not before < near <= row and ticks[near] - ticks[near - 1] == 1:
            rows[slot] = near
    return rows


@kernel
def _reference_pair(series: Series, samples: Floats, signals: Integers) -> tuple[int, int]:
    """The two signals that are far apart in frequency and present most; the second is -1 if there is one band."""
    best, first, second = -1.0, 0, -1
    for a in range(len(signals)):
        for b in range(len(signals)):
            spread = series.ionosphere[signals[b]] - series.ionosphere[signals[a]]
            if a == b or spread > _LEAST_SPREAD:
                coverage = 0.0
                for slot in range(WINDOW):
                    if not np.isnan(samples[a, slot] + samples[b, slot]):
                        coverage += NEARNESS[slot]
                merit = coverage * coverage * (min(spread, 0.6) + 0.01 * spread + 0.01)
                if merit > best:
                    best, first, second = merit, a, b if b != a else -1
    return first, second


@kernel
def _streams(series: Series, signals: Integers, a: int, b: int, two_codes: bool, kept_ionosphere: float) -> Floats:
    """Each stream's coefficients on the columns of a sample. The first stream is range; the last two are weak."""
    n = len(signals)
    streams = np.zeros((n + 2, n + _N_EXTRA))
    factor_a = series.ionosphere[signals[a]]
    factor_b = series.ionosphere[signals[b]] if b >= 0 else np.inf
    share_b = 1 / (1 + np.sqrt(factor_b / factor_a)) if two_codes else 0.0  # The narrow lane, whose noise is least.
    stream = 1
    for column in range(n + _N_EXTRA):
        # Each column is set against the mix of the pair that has the same range and ionosphere.
        if column < n:
            if column == a:
                continue
            at, sign, ionosphere = stream, 1.0, factor_a if column == b else series.ionosphere[signals[column]]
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


@kernel
def estimate(
    series: Series,
    geometry: Geometry,
    column: int,
    before: int,
    row: int,
    unknown: Integers,
    tables: Floats,
    cycles: Floats,
    covariance: Floats,
) -> float:
    """Estimate the slips of the ``unknown`` signals between two rows into ``cycles`` and ``covariance``.

    Returns how many neighbours, in effect, the covariance rests on.
    """
    n_unknown, n_signals = len(unknown), len(series.wavelength_m)
    signals, samples = np.empty(n_signals, np.int64), np.empty((n_signals + _N_EXTRA, WINDOW + 1))
    for k in range(n_unknown):
        signals[k], samples[k, WINDOW] = unknown[k], series.step_m[row, unknown[k]]
    n = n_unknown
    for signal in range(n_signals):
        if series.previous[row, signal] > before:
            signals[n], samples[n, WINDOW] = signal, continuous_step_m(series, before, row, signal)
            n += not np.isnan(samples[n, WINDOW])
    signals, rows = signals[:n], _window_rows(series, before, row)
    gather_increments(series, rows, signals, samples)
    a, b = _reference_pair(series, samples, signals)
    range_scales, range_excess, root_trend = np.empty(WINDOW), 0.0, 0.0
    for slot in range(WINDOW + 1):
        start, end = (rows[slot] - 1, rows[slot]) if slot < WINDOW else (before, row)
        for extra in range(_N_EXTRA):
            samples[n + extra, slot] = np.nan
        if end < 0:
            continue
        predicted_m, range_excess, root_trend = 0.0, 0.0, 0.0
        for place in range(series.places[start] + 1, series.places[end] + 1):
            predicted_m += geometry.predicted_m[place, column]
            range_excess += geometry.excess[place, column] / (series.places[end] - series.places[start])
            root_trend += np.sqrt(geometry.trend_excess[place, column])
        if slot == WINDOW or range_excess < _MOST_EXCESS:
            samples[n + _RANGE, slot] = predicted_m
        if slot < WINDOW:
            range_scales[slot] = 1 / np.sqrt(1 + range_excess)
        samples[n + _CODE_A, slot] = series.code_m[end, signals[a]] - series.code_m[start, signals[a]]
        if b >= 0:
            samples[n + _CODE_B, slot] = series.code_m[end, signals[b]] - series.code_m[start, signals[b]]
        if len(series.doppler_hz):
            mean_hz = (series.doppler_hz[end, signals[a]] + series.doppler_hz[start, signals[a]]) / 2
            duration_s = series.true_s[end] - series.true_s[start]
            samples[n + _DOPPLER, slot] = -mean_hz * abs(series.wavelength_m[signals[a]]) * duration_s

    streams = _streams(
        series, signals, a, b, not np.isnan(samples[n + _CODE_B, WINDOW]), geometry.kept_ionosphere[column]
    )
    n_ticks = series.ticks[row] - series.ticks[before]
    values, errors = np.empty(WINDOW + 1), np.empty((n + 2, WINDOW))
    design = np.empty((n_unknown + 1, n + 2))  # In standard deviations: what a cycle of each adds, then what is seen.
    n_streams, n_strong, support, conclusive = 0, 0, np.inf, False
    for stream in range(n + 2):
        if stream == n and conclusive:
            break
        for slot in range(WINDOW + 1):
            values[slot] = 0.0
        for k in range(n + _N_EXTRA):
            if streams[stream, k] != 0:
                for slot in range(WINDOW + 1):
                    values[slot] += streams[stream, k] * samples[k, slot]
        if np.isnan(values[WINDOW]) or (stream == n + 1 and n_ticks > 1):
            continue
        # The range's trend was fitted to these very steps, so their mean of zero proves nothing.
        prediction_m, growth = krige(values, n_ticks, stream == 0, tables, errors[n_streams])
        if stream == 0:
            # Errors of the trend have one sign across a gap.
            growth = growth * (1 + range_excess) + root_trend**2 * (
                1 - 1 / (series.places[row] - series.places[before])
            )
            for slot in range(WINDOW):
                errors[n_streams, slot] *= range_scales[slot]
        sigma_m, count = _standardise(errors[n_streams])
        if stream == 0:
            sigma_m = max(sigma_m, _LEAST_RANGE_SHARE * geometry.sigma_m[series.places[row], column] / np.sqrt(growth))
        if count < _LEAST_NEIGHBOURS or np.isnan(prediction_m):
            continue
        growth *= (n_ticks**_GAP_GROWTH if stream else 1.0) * (1 + ((n_ticks - 1) / _GAP_TICKS) ** 2)
        sigma_m *= np.sqrt(growth * (_WEAK_INFLATION if stream >= n else 1.0))
        for k in range(n_unknown):
            design[k, n_streams] = streams[stream, k] * series.wavelength_m[signals[k]] / sigma_m
        design[n_unknown, n_streams] = (values[WINDOW] - prediction_m) / sigma_m
        n_streams, support = n_streams + 1, min(support, count) if stream < n or n_streams == 0 else support
        n_strong += stream < n
        conclusive |= stream == 0
        conclusive &= sigma_m < _CONCLUSIVE_M and abs(values[WINDOW] - prediction_m) < _LARGE_STEP_M
    for _ in range(_WEAK_ROUNDS):
        _least_squares(design, errors[:n_streams], support, cycles, covariance)
        worst = 0.0
        for stream in range(n_strong, n_streams):
            misfit = design[n_unknown, stream]
            for k in range(n_unknown):
                misfit -= design[k, stream] * cycles[k]
            if abs(misfit) > _DENIAL_SCORE and abs(design[n_unknown, stream]) < _WEAK_SCORE and worst == 0:
                return 0.0  # Code or Doppler took the same step, so the satellite's range did.
            worst = max(worst, abs(misfit))
            for k in range(n_unknown + 1):
                design[k, stream] /= max(abs(misfit) / _WEAK_SCORE, 1.0) ** 2
        if worst < _WEAK_SCORE:
            break
    return support if n_streams else 0.0


@kernel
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


@kernel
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
