"""One satellite's phase as steps in time, in which a slip is a spike, and what is known about each step."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...core.arrays import Floats, Integers, Singles
from ...core.compiled import kernel
from ..observations import HALF_CYCLE, LOST_LOCK, Track
from ..options import DEFAULT_MAX_GAP_S
from ..rinex.carriers import FREQUENCY_HZ, LIGHT_M_PER_S
from .state import EXAMINED, GAP, HALVES, MARKED, OPEN, PENDING, RESTART, TOO_LONG
from .timeline import Timeline, rows_with_phase

_L1_M = LIGHT_M_PER_S / FREQUENCY_HZ["G"]["1"]
_TIME_SLACK_S = 0.02  # Clock jumps shift the time by milliseconds.
_LONG_PAUSE_TICKS = 4  # Up to this, epochs that the whole file lacks were more likely not logged than not tracked.


class Series(NamedTuple):
    """The rows of a track that hold phase. Tables have shape (row, signal).

    Attributes:
        track_rows: The index of each row in the track.
        places: The index of each row on the timeline.
        ticks: The timeline's, per row.
        wavelength_m: Per signal; negative if the phase is recorded with reversed sign.
        ionosphere: Per signal: the ionosphere's effect, relative to that on GPS L1.
        previous: The row of the signal's previous value, or -1 if there is none to join.
        step_m: The change since that value, less clock jumps.
        code_m: The track's, by its rows.
        doppler_hz: Likewise, but with no rows if the satellite has none.
        true_s: The timeline's, by its places.
        code_jumps_m: Likewise.
        state: The bits of ``state.py``.
        cycles: The slip in each step: exact, or only an estimate while the step is open.
        confidence: The probability of the likeliest exact size.
        holds_integers: False for SBAS, whose phase is often too noisy for any step to be checked.
    """

    track_rows: Integers
    places: Integers
    ticks: Integers
    wavelength_m: Floats
    ionosphere: Floats
    previous: NDArray[np.int32]
    step_m: Floats
    code_m: Floats
    doppler_hz: Floats
    true_s: Floats
    code_jumps_m: Floats
    state: NDArray[np.uint16]
    cycles: Floats
    confidence: Singles
    holds_integers: bool


def difference(track: Track, wavelength_m: Floats, timeline: Timeline, max_gap_s: float) -> Series:
    rows = rows_with_phase(track.phase_cycles)
    kept = slice(None) if len(rows) == len(track.epochs) else rows
    places = np.searchsorted(timeline.epochs, track.epochs[kept])
    lli = track.lli[kept]
    series = Series(
        track_rows=rows,
        places=places,
        ticks=timeline.ticks[places],
        wavelength_m=wavelength_m,
        ionosphere=(wavelength_m / _L1_M) ** 2,
        previous=np.empty(lli.shape, np.int32),
        step_m=np.empty(lli.shape),
        code_m=track.code_m,
        doppler_hz=np.empty((0, len(wavelength_m))) if track.doppler_hz is None else track.doppler_hz,
        true_s=timeline.true_s,
        code_jumps_m=timeline.code_jumps_m,
        state=np.zeros(lli.shape, np.uint16),
        cycles=np.zeros(lli.shape),
        confidence=np.zeros(lli.shape, np.float32),
        holds_integers=track.sv[0] != "S",
    )
    if track.half_steps is not None:
        lli = lli | track.half_steps[kept] * np.uint8(HALF_CYCLE)
    _fill_steps(series, track.phase_cycles[kept], lli, timeline.phase_jumps_m, timeline.sessions, max_gap_s)
    return series


@kernel
def _fill_steps(
    series: Series, phase_cycles: Floats, lli: NDArray[np.uint8], jumps_m: Floats, sessions: Integers, max_gap_s: float
) -> None:
    places, ticks, true_s = series.places, series.ticks, series.true_s
    for signal in range(phase_cycles.shape[1]):
        last = -1
        for row in range(len(phase_cycles)):
            series.previous[row, signal], series.step_m[row, signal] = -1, np.nan
            if np.isnan(phase_cycles[row, signal]):
                continue
            before, last = last, row
            if before < 0:
                continue
            n_ticks = ticks[row] - ticks[before]
            gap_s = true_s[places[row]] - true_s[places[before]] - _TIME_SLACK_S if n_ticks > 1 else 0.0
            if gap_s > max(max_gap_s, DEFAULT_MAX_GAP_S):  # A new pass: nobody expects the arc to go on.
                continue
            state = MARKED if lli[row, signal] & LOST_LOCK else 0
            state |= GAP if places[row] - places[before] > 1 else 0
            state |= RESTART if sessions[places[row]] != sessions[places[before]] else 0
            state |= GAP | TOO_LONG if gap_s > max_gap_s else 0
            state |= OPEN if state else 0
            state |= EXAMINED | PENDING if state or n_ticks > 1 else 0
            state |= GAP if n_ticks > _LONG_PAUSE_TICKS else 0
            state |= HALVES if (lli[row, signal] | lli[before, signal]) & HALF_CYCLE else 0
            step_m = (phase_cycles[row, signal] - phase_cycles[before, signal]) * series.wavelength_m[signal]
            series.previous[row, signal], series.state[row, signal] = before, state
            series.step_m[row, signal] = step_m - (jumps_m[places[row]] - jumps_m[places[before]])


def increments(series: Series) -> Floats:
    """The repaired steps between neighbouring epochs of the timeline, NaN where open; shape (signal, row)."""
    table_m = np.empty(series.step_m.shape[::-1])
    gather_increments(series, np.arange(len(series.places)), np.arange(len(table_m)), table_m)
    return table_m


@kernel
def gather_increments(series: Series, rows: Integers, signals: Integers, table_m: Floats) -> None:
    """Fill the corner of a (signal, row) table with ``increments``. Rows below 1 have none."""
    places, previous, state = series.places, series.previous, series.state
    step_m, cycles, wavelength_m = series.step_m, series.cycles, series.wavelength_m
    for slot in range(len(rows)):
        row = max(rows[slot], 0)
        adjacent = row > 0 and places[row] == places[row - 1] + 1
        for k in range(len(signals)):
            signal = signals[k]
            usable = adjacent and previous[row, signal] == row - 1 and not state[row, signal] & OPEN
            table_m[k, slot] = step_m[row, signal] - cycles[row, signal] * wavelength_m[signal] if usable else np.nan
