"""Predict each satellite's range increments from the other satellites and its own trend.

The receiver's clock and motion span a subspace of rank 1 to 4 that all satellites share. A slip does not lie in it.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ...core.arrays import Floats, Integers
from ...core.compiled import kernel
from ...core.holdout import HeldOut
from ...core.lowrank import LowRank
from ...core.screening import screen
from .carriers import LIGHT_M_S
from .series import EXAMINE, OPEN, STRANDED, Series, increments
from .timeline import Timeline, row_medians

STRIDE = 32  # Epochs that each block decides.
MARGIN = 12  # Epochs on either side that only lend it context.
MAX_RANK = 5  # Clock and motion, and the turning of the lines of sight within a block.
MAX_TICKS = 16  # The longest step that a trend is carried across.
WIDE_SPREAD = 0.25  # Of the ionosphere factors: closer bands amplify noise over tenfold in removing it.
_ONE_BAND_WEIGHT = 0.25  # Where a satellite's second band drops out, and its ionosphere is only interpolated.
_LEAST_JUMP_M = 0.035  # A third of what one cycle on every band makes.
_EXAMINE_SCORE = 2.5
_OPEN_SCORE = 4.5
_STRANDED_M = 0.04  # Past this error in what the satellites share, a cycle can hide in it.
_NOISY_M = 0.05
_GROUND_RATE_M_S = 700.0  # The fastest range rate seen from the ground.
_CURVATURE_PER_M = 3e-7  # Each derivative of range is about this times the rate, times the one before.
_TREND_ERROR_M = 0.002


class Geometry(NamedTuple):
    """Tables of shape (epoch of the timeline, satellite).

    Attributes:
        predicted_m: The ionosphere-free increment, from everything but itself. NaN where nothing predicts it.
        excess: The variance of that prediction, in units of the satellite's noise variance.
        trend_excess: The part of that which the satellite's own trend and direction add.
        sigma_m: The standard deviation of an increment about it.
        observed_m: The increment, NaN where open.
        stranded: Where the satellites together are too few or too noisy to show a cycle.
        rank: Per epoch.
        kept_ionosphere: Per satellite: how much ionosphere its increments keep, relative to GPS L1.
    """

    predicted_m: Floats
    excess: Floats
    trend_excess: Floats
    sigma_m: Floats
    observed_m: Floats
    stranded: np.ndarray
    rank: Integers
    kept_ionosphere: Floats


def track_geometry(satellites: list[Series], timeline: Timeline, last: Geometry | None, progress: Callable[[float], None]) -> Geometry:
    shape = len(timeline.epochs), len(satellites)
    observed_m, weights = np.full(shape, np.nan), np.zeros(shape)
    kept_ionosphere = np.zeros(len(satellites))
    for column, series in enumerate(satellites):
        range_m, ionosphere_m, row_weights = _fit_rows(series, increments(series))
        if last is not None:
            kept_ionosphere[column] = _worth_keeping(series, range_m, ionosphere_m, row_weights, last, column)
        observed_m[series.places, column] = range_m - kept_ionosphere[column] * ionosphere_m
        weights[series.places, column] = row_weights
    geometry = Geometry(
        np.full(shape, np.nan), np.zeros(shape), np.zeros(shape), np.full(shape, np.nan), observed_m, np.ones(shape, bool),
        np.zeros(shape[0], np.int64), kept_ionosphere,
    )
    rate_m_s = _range_rate_m_s(observed_m, timeline)
    for block, core in _blocks(timeline):
        columns = np.flatnonzero(weights[block].any(axis=0))
        if len(columns) < 2:
            continue
        block_m, block_weights = observed_m[block, columns], weights[block, columns]
        times_s = timeline.true_s[block.start - 1 : block.stop]
        model = LowRank(MAX_RANK, known_basis=np.ones((len(columns), 1)), regressors=_trends(times_s, rate_m_s))
        found = screen(model, block_m, block_weights, _score)
        held, inner = found.held, slice(core.start - block.start, core.stop - block.start)
        noise_variance, variance = found.subspace.noise_variance, held.variance[inner]
        own = found.subspace.own_leverage[inner]
        smooth = np.minimum(own, 1.5 * model.regressors.shape[1] / len(block_m))
        residual_m = held.residual[inner] * (1 - smooth * found.weights[inner])
        geometry.predicted_m[core, columns] = np.where(found.weights[inner] > 0, block_m[inner] - residual_m, held.fit[inner])
        geometry.excess[core, columns] = np.maximum(variance / noise_variance / (1 + smooth) - 1, 0)
        geometry.trend_excess[core, columns] = own - smooth
        geometry.sigma_m[core, columns] = np.sqrt(variance)
        quiet_variance = np.minimum(noise_variance, np.sort(noise_variance)[len(columns) // 4])
        geometry.stranded[core, columns] = variance / noise_variance * quiet_variance > _STRANDED_M**2
        geometry.rank[core] = found.subspace.rank
        progress(core.stop / shape[0])
    return geometry


def _score(held: HeldOut, weights: Floats) -> Floats:
    least_variance = (_LEAST_JUMP_M / _OPEN_SCORE) ** 2
    scores: Floats = weights * held.residual**2 / (_OPEN_SCORE**2 * np.maximum(held.variance, least_variance))
    return scores


def _blocks(timeline: Timeline) -> Iterator[tuple[slice, slice]]:
    """Each block, and the part of it that it decides. None spans a long pause or a change of rate."""
    n_ticks, step_s = np.diff(timeline.ticks), np.diff(timeline.true_s)
    interval_s = step_s / n_ticks
    pause = (n_ticks > MAX_TICKS) | (np.diff(timeline.sessions) > 0)
    starts = np.flatnonzero(np.append(True, pause[:-1] | (np.abs(np.diff(np.log(np.abs(interval_s) + 1e-9))) > 1)))
    for first, stop in itertools.pairwise([*(starts + 1), len(timeline.ticks)]):
        stop -= pause[stop - 2]
        for start in range(first, stop, STRIDE):
            block_start = max(min(start - MARGIN, stop - STRIDE - 2 * MARGIN), first)
            yield slice(block_start, min(block_start + STRIDE + 2 * MARGIN, stop)), slice(start, min(start + STRIDE, stop))


def _range_rate_m_s(observed_m: Floats, timeline: Timeline) -> float:
    """About the fastest that a satellite nears or leaves the receiver: ten times more in orbit than on the ground."""
    sample = np.arange(1, len(observed_m), 1 + len(observed_m) // 64)
    rates_m_s = observed_m[sample] / np.diff(timeline.true_s)[sample - 1, None]
    spread_m_s = row_medians(np.abs(rates_m_s - row_medians(rates_m_s)[0][:, None]))[0]
    return float(np.fmax(2 * row_medians(spread_m_s[None])[0][0], _GROUND_RATE_M_S))


def _trends(times_s: Floats, rate_m_s: float) -> Floats:
    """The increments of the polynomials that a range can follow between these times, shape (step, degree)."""
    half_s = (times_s[-1] - times_s[0]) / 2
    degree, turn = 3, _CURVATURE_PER_M * rate_m_s * half_s
    while degree < len(times_s) // 4 and rate_m_s * half_s * turn**degree / math.factorial(degree + 1) > _TREND_ERROR_M:
        degree += 1
    angles = np.arccos(np.clip((times_s - times_s[0]) / half_s - 1, -1, 1))
    return np.diff(np.cos(np.outer(angles, np.arange(1, min(degree, len(times_s) - 1) + 1))), axis=0)


@kernel
def _fit_rows(series: Series, increments_m: Floats) -> tuple[Floats, Floats, Floats]:
    """Fit range and ionosphere to each row's signals. A row with one band borrows the ionosphere of its neighbours."""
    n_rows, n_signals = increments_m.shape
    mean_m, mean_factor, ionosphere_m = np.empty(n_rows), np.empty(n_rows), np.zeros(n_rows)
    row_weights, last = np.full(n_rows, _ONE_BAND_WEIGHT), -1
    for row in range(n_rows):
        count, total_m, total, squares, product_m, least, most = 0, 0.0, 0.0, 0.0, 0.0, np.inf, 0.0
        for signal in range(n_signals):
            value_m, factor = increments_m[row, signal], series.ionosphere[signal]
            if not np.isnan(value_m):
                count, total_m, total = count + 1, total_m + value_m, total + factor
                squares, product_m = squares + factor * factor, product_m + factor * value_m
                least, most = min(least, factor), max(most, factor)
        mean_m[row], mean_factor[row] = total_m / count, total / count
        if most - least > WIDE_SPREAD:
            ionosphere_m[row] = (total * mean_m[row] - product_m) / (squares - total * mean_factor[row])
            for between in range(last + 1, row):
                share = (row - between) / (row - last) if last >= 0 else 0.0
                ionosphere_m[between] = ionosphere_m[row] + share * (ionosphere_m[last] - ionosphere_m[row])
            row_weights[row], last = 1.0, row
    for row in range(n_rows):
        ionosphere_m[row] = ionosphere_m[min(row, max(last, 0))]
        mean_m[row] += mean_factor[row] * ionosphere_m[row]
        weight = (row_weights[row] if last >= 0 else 1.0) / (series.ticks[row] - series.ticks[row - 1])
        row_weights[row] = 0.0 if np.isnan(mean_m[row]) else weight
    return mean_m, ionosphere_m, row_weights


@kernel
def _worth_keeping(
    series: Series, range_m: Floats, ionosphere_m: Floats, weights: Floats, last: Geometry, column: int
) -> float:
    """How much ionosphere to leave in. Removing it triples the noise, which pays only where it is rough."""
    ranges, ionospheres, both, count = 0.0, 1e-12, 0.0, 0
    for row in range(1, len(range_m)):
        place = series.places[row]
        if weights[row] == 1 and weights[row - 1] == 1 and last.excess[place - 1, column] + last.excess[place, column] < 6:
            range_step_m = range_m[row] - range_m[row - 1] - last.predicted_m[place, column] + last.predicted_m[place - 1, column]
            ionosphere_step_m = ionosphere_m[row] - ionosphere_m[row - 1]
            if abs(range_step_m) < 5 * last.sigma_m[place, column]:
                ranges, ionospheres = ranges + range_step_m**2, ionospheres + ionosphere_step_m**2
                both, count = both + range_step_m * ionosphere_step_m, count + 1
    kept = min(max(both / ionospheres, 0.0), 2.0)
    return kept if count > 8 and ranges - 2 * kept * both + kept * kept * ionospheres < ranges / 2 else 0.0


@kernel
def mark_geometry_jumps(series: Series, geometry: Geometry, column: int, holds_integers: bool) -> None:
    """Mark the steps that the other satellites contradict, and those that they cannot check."""
    for row in range(len(series.places)):
        place = series.places[row]
        misfit_m = abs(geometry.observed_m[place, column] - geometry.predicted_m[place, column])
        score = misfit_m / geometry.sigma_m[place, column] if misfit_m > _LEAST_JUMP_M else 0.0
        bits = EXAMINE | OPEN if score > _OPEN_SCORE else EXAMINE if score > _EXAMINE_SCORE else 0
        noisy = holds_integers and geometry.sigma_m[place, column] > _NOISY_M
        bits |= EXAMINE | STRANDED if noisy or geometry.stranded[place, column] else 0
        for signal in range(series.state.shape[1]):
            if series.previous[row, signal] >= 0:
                series.state[row, signal] = series.state[row, signal] & ~STRANDED | bits
