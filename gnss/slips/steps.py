"""Name the cause of each step, and hold back the repairs that must not be made however sure their size."""

import numpy as np
from numpy.typing import NDArray

from ...core.arrays import Integers, Mask
from ..findings import STEP, Cause
from ..observations import Track
from .series import Series
from .state import ANNOUNCED, DOUBT, GAP, HALVES, MARKED, RESTART, WEAK

_WRAP_CYCLES = 1e9  # What writers take off a phase that outgrows its field.
_CANCELS_CYCLES = 0.3


def list_steps(series: Series, track: Track, channel_known: bool) -> NDArray[np.void]:
    listed = (series.state & (ANNOUNCED | DOUBT) != 0) | (series.cycles != 0)
    rows, signals = np.divmod(np.flatnonzero(listed), listed.shape[1])
    steps = np.empty(len(rows), STEP)
    if not len(rows):
        return steps
    state, cycles = series.state[rows, signals], series.cycles[rows, signals]
    settled, announced = state & DOUBT == 0, state & ANNOUNCED != 0
    odd_half = np.abs(np.abs(cycles) % 1 - 0.5) < np.where(state & HALVES, 0.15, 0.05)
    if track.half_steps is not None:
        odd_half &= ~track.half_steps[series.track_rows[rows], signals]
    vetoes = {
        Cause.RESTART: state & RESTART != 0,
        Cause.OUTLIER: _outliers(series, rows) & ~(settled & (cycles == 0) & ~announced),
        Cause.WRAP: np.abs(series.step_m[rows, signals] / series.wavelength_m[signals]) > _WRAP_CYCLES / 2,
        Cause.UNKNOWN_CHANNEL: (track.channel_step_hz[signals] != 0) & (not channel_known),
        Cause.HALF_CYCLE: odd_half,
    }
    cause = np.where(state & GAP, Cause.GAP, np.where(state & MARKED, Cause.LOST_LOCK, Cause.SLIP))
    cause[~settled & ~announced & (state & WEAK != 0) & ~(np.abs(cycles) > 1)] = Cause.UNCHECKED
    for name, vetoed in reversed(vetoes.items()):
        cause[vetoed], settled[vetoed] = name, False
    steps["row"], steps["signal"], steps["cycles"] = series.track_rows[rows], signals, cycles
    steps["certain"], steps["confidence"], steps["cause"] = settled, series.confidence[rows, signals], cause
    return steps


def _outliers(series: Series, rows: Integers) -> Mask:
    """Which of these rows step out and at once back, or back after such a step.

    A loop does lose one cycle and win it back, so that alone counts as two slips.
    """
    out, back = series.cycles[rows], series.cycles[np.minimum(rows + 1, len(series.cycles) - 1)]
    size = np.abs(out).sum(axis=1)
    cancels = (np.abs(out + back) < np.minimum(_CANCELS_CYCLES, size[:, None] / 2)).all(axis=1)
    one_cycle = (size == 1) & (out == -back).all(axis=1) & (np.count_nonzero(out, axis=1) == 1)
    first = np.zeros(len(series.cycles) + 1, bool)
    first[rows[cancels & ~one_cycle]] = True
    either: Mask = first[rows] | first[rows - 1]
    return either
