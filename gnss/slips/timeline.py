"""The epochs that hold phase, the true time between them, and the receiver's clock jumps."""

from dataclasses import dataclass

import numpy as np

from ...core.arrays import Floats, Integers
from ...core.compiled import kernel
from ..findings import ClockJump
from ..observations import Observations
from ..rinex.carriers import LIGHT_M_PER_S

MILLISECOND_M = LIGHT_M_PER_S / 1000
_WHOLE_MS = 0.1  # How far a jump may lie from whole milliseconds: drift and range rate add to it.
_MOST_TAG_JUMP_S = 0.05  # A time tag further off the grid is uneven sampling.
_LEAST_WITNESSES = 3  # Fewer satellites cannot tell a jump in phase alone from a slip.


@dataclass(frozen=True)
class Timeline:
    """Every array has one entry per epoch that holds phase.

    Attributes:
        epochs: Their indices into the observations.
        true_s: When each was really taken, give or take a smooth drift.
        ticks: Time in units of the local sampling interval: a missing epoch leaves a hole.
        sessions: Rises at each restart.
        code_jumps_m: The sum of the clock jumps in code so far.
        phase_jumps_m: And in phase.
    """

    epochs: Integers
    true_s: Floats
    ticks: Integers
    sessions: Integers
    code_jumps_m: Floats
    phase_jumps_m: Floats
    clock_jumps: tuple[ClockJump, ...]


def trace(observations: Observations, wavelengths_m: list[Floats]) -> Timeline:
    shape = len(observations.times), len(observations.tracks)
    phase_m, code_m, has_phase = np.full(shape, np.nan), np.full(shape, np.nan), np.zeros(shape[0], bool)
    for track in observations.tracks:
        has_phase[track.epochs[rows_with_phase(track.phase_cycles)]] = True
    epochs, places = np.flatnonzero(has_phase), np.cumsum(has_phase) - 1
    for column, (track, wavelength_m) in enumerate(zip(observations.tracks, wavelengths_m, strict=True)):
        _first_increments(track.phase_cycles, wavelength_m, places[track.epochs], phase_m, column)
        _first_increments(track.code_m, np.ones_like(wavelength_m), places[track.epochs], code_m, column)
    phase_m, code_m = phase_m[: len(epochs)], code_m[: len(epochs)]

    elapsed_s = observations.elapsed_s[epochs]
    step_s = np.diff(elapsed_s, prepend=2 * elapsed_s[0] - elapsed_s[1]) if len(epochs) > 1 else np.ones(1)
    interval_s = _running_median(step_s, 7)
    n_ticks = np.maximum(np.rint(step_s / interval_s), 1)
    off_grid_s = step_s - n_ticks * interval_s
    tag_ms = _whole_ms(1000 * off_grid_s, 1e-3) * (np.abs(off_grid_s) < np.minimum(interval_s / 8, _MOST_TAG_JUMP_S))
    code_ms, _ = _common_jumps_ms(code_m, step_s)
    phase_ms, witnesses = _common_jumps_ms(phase_m, step_s)
    phase_ms = np.where(witnesses == 0, code_ms, phase_ms * ((witnesses >= _LEAST_WITNESSES) | (phase_ms == code_ms)))

    phase_m -= MILLISECOND_M * phase_ms[:, None]
    step_s -= np.where(code_ms != 0, code_ms, phase_ms) / 1000
    jumps = [
        ClockJump(int(epochs[at]), int(tag_ms[at]), int(code_ms[at]), int(phase_ms[at]))
        for at in np.flatnonzero((tag_ms != 0) | (code_ms != 0) | (phase_ms != 0))
    ]
    for jump in jumps:
        step_s[places[jump.epoch]] += _timing_error_s(phase_m, step_s, places[jump.epoch], jump)
    return Timeline(
        epochs=epochs,
        true_s=np.cumsum(step_s),
        ticks=np.cumsum(n_ticks).astype(np.int64),
        sessions=np.cumsum(observations.restarts, dtype=np.int64)[epochs],
        code_jumps_m=MILLISECOND_M * np.cumsum(code_ms),
        phase_jumps_m=MILLISECOND_M * np.cumsum(phase_ms),
        clock_jumps=tuple(jumps),
    )


@kernel
def rows_with_phase(phase_cycles: Floats) -> Integers:
    rows, count = np.empty(len(phase_cycles), np.int64), 0
    for row in range(len(phase_cycles)):
        for signal in range(phase_cycles.shape[1]):
            if not np.isnan(phase_cycles[row, signal]):
                rows[count] = row
                count += 1
                break
    return rows[:count]


@kernel
def _first_increments(values: Floats, scale_m: Floats, places: Integers, table_m: Floats, column: int) -> None:
    """Fill a satellite's column with the increment of its first signal that has one."""
    for row in range(1, len(values)):
        if places[row] == places[row - 1] + 1:
            for signal in range(len(scale_m)):
                increment = values[row, signal] - values[row - 1, signal]
                if not np.isnan(increment):
                    table_m[places[row], column] = increment * scale_m[signal]
                    break


def row_medians(table: Floats) -> tuple[Floats, Integers]:
    """The lower median of each row, NaN aside, and how many values the row has."""
    counts = np.count_nonzero(~np.isnan(table), axis=1)
    return np.sort(table, axis=1)[np.arange(len(table)), np.maximum(counts - 1, 0) // 2], counts


def _running_median(values: Floats, reach: int) -> Floats:
    padded = np.pad(values, reach, constant_values=np.nan)
    return row_medians(np.lib.stride_tricks.sliding_window_view(padded, 2 * reach + 1))[0]


def _whole_ms(milliseconds: Floats, tolerance: float) -> Floats:
    whole = np.rint(milliseconds)
    return np.where(np.abs(milliseconds - whole) < tolerance, whole, 0.0)


def _common_jumps_ms(increments_m: Floats, step_s: Floats) -> tuple[Floats, Integers]:
    """The jump that most satellites share at each epoch, and how many satellites could have shown it."""
    common_m, witnesses = row_medians(increments_m)
    excess_m = common_m - step_s * _running_median(common_m / step_s, 4)
    return _whole_ms(excess_m / MILLISECOND_M, _WHOLE_MS), witnesses


def _timing_error_s(phase_m: Floats, step_s: Floats, at: int, jump: ClockJump) -> float:
    """What the step in time at a jump still lacks: receivers differ in whether the sampling instant moves too.

    A millisecond is up to 0.8 m of range, and differs by satellite, so the increments themselves decide.
    """
    near = np.array([k for k in range(at - 2, at + 3) if k != at and 0 < k < len(step_s)])
    if len(near) < 3:
        return 0.0
    start = max(at - 2, 0)
    middle_s = np.cumsum(step_s[start : at + 3]) - step_s[start : at + 3] / 2
    powers = np.vander(middle_s[near - start] - middle_s[at - start], increasing=True)
    rate_m_s = np.linalg.solve(powers, phase_m[near] / step_s[near, None])[0]
    errors_s = np.outer([1, -1], [jump.tag_ms, jump.code_ms, jump.phase_ms]).ravel() / 1000
    errors_s = np.append(0.0, errors_s)
    misfit_m = phase_m[at] - np.outer(step_s[at] + errors_s, rate_m_s)
    common_m, witnesses = row_medians(misfit_m)
    spread_m = row_medians(np.abs(misfit_m - common_m[:, None]))[0]
    clear = witnesses[0] > _LEAST_WITNESSES and spread_m.min() < spread_m[0] / 2
    return float(errors_s[spread_m.argmin()]) if clear else 0.0
