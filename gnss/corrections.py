"""From findings to edits: how far each correction runs, and where an arc must end.

The edited file never holds a new unmarked step. A correction runs to the end of its arc, and the next arc starts
from the recorded values with loss-of-lock bit 0 set.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from ..core.arrays import Floats, Integers, Mask
from ..core.compiled import kernel
from .findings import Cause, Findings
from .observations import LOST_LOCK, Observations, Track
from .options import DEFAULT_MAX_GAP_S, Options
from .rinex import TrackEdits
from .rinex.carriers import LIGHT_M_PER_S
from .rinex.times import SECOND
from .slips.carriers import wavelengths

Unwritable = Callable[[Track, Floats], Mask]  # Where a track cannot take a correction.

_LATE_EPOCH = 1.5  # Intervals. Up to here two epochs are neighbours, however short the longest gap to bridge.


class Outcome(IntEnum):
    """What was done at one phase value."""

    NOTHING = 0
    REPAIRED = 1
    FLAGGED = 2
    KEPT = 3  # The receiver's mark stays, because the user asked for that.
    UNWRITABLE = 4
    UNMENDED = 5  # A clock jump, on a signal whose frequency is unknown.


@dataclass(frozen=True)
class Edit(TrackEdits):
    """The changes to one track with their reasons, shape (row, signal).

    Attributes:
        outcomes: An `Outcome` each.
        handed_back: Where a correction stops although the phase may be continuous.
    """

    outcomes: NDArray[np.uint8]
    handed_back: Mask


@dataclass(frozen=True)
class Carry:
    """What one file of a recording passes on to the next.

    Attributes:
        arcs: By name, such as ``G07 L1C``, the state at the last value: the cycles added to it, the clock jumps
            mended up to it in milliseconds, and its time in seconds since 1970.
        mended_ms: The sum of the clock jumps mended so far.
        searched: Whether the file was searched. If so, the step from it into the next must be too.
    """

    arcs: Mapping[str, Sequence[float]] = field(default_factory=dict)
    mended_ms: int = 0
    searched: bool = False

    def severed(self) -> "Carry":
        """For a file that cannot be searched together with the one before: each corrected arc ends at its start."""
        return Carry({name: (state[0], 0, 0) for name, state in self.arcs.items() if state[0]})


@dataclass(frozen=True)
class Sequel:
    """What is known to follow a file: the arcs that have later values, by name, and for how long the data goes on."""

    arcs: frozenset[str] = frozenset()
    duration_s: float = 0.0


def arc_names(track: Track) -> list[str]:
    return [f"{track.sv} {signal}" for signal in track.signals]


def horizon_s(options: Options) -> float:
    """How long after its last value an arc may still resume, in the eyes of whoever uses the output."""
    return max(options.max_gap_s, DEFAULT_MAX_GAP_S)


def longest_join_s(interval_s: float, max_gap_s: float) -> float:
    """The longest time between two values of one arc."""
    return max(max_gap_s, _LATE_EPOCH * interval_s)


def typical_interval_s(observations: Observations) -> float:
    """The median time between epochs, or 0 with fewer than two."""
    intervals_s = np.sort(np.diff(observations.elapsed_s))
    return float(intervals_s[len(intervals_s) // 2]) if len(intervals_s) else 0.0


def plan_edits(
    observations: Observations,
    findings: Findings,
    options: Options,
    unwritable: Unwritable,
    carry: Carry,
    sequel: Sequel,
) -> tuple[dict[str, Edit], Carry]:
    """Return the edits, by satellite, and what the next file must know. Untouched satellites are left out."""
    if not len(observations.times):
        return {}, carry
    clock_s = (observations.times[0] - np.datetime64(0, "s")) / SECOND + observations.elapsed_s
    restart_s = np.maximum.accumulate(np.where(observations.restarts, clock_s, -np.inf))
    join_s = longest_join_s(typical_interval_s(observations), options.max_gap_s)
    may_resume_from_s = clock_s[-1] + sequel.duration_s - max(horizon_s(options), join_s)
    mended_ms = carry.mended_ms + _mends_ms(findings, len(clock_s), options)
    timeline = clock_s, np.maximum(clock_s - join_s, restart_s), mended_ms

    edits, arcs = {}, dict(carry.arcs)
    for track, steps in zip(observations.tracks, findings.steps, strict=True):
        names = arc_names(track)
        if not options.selects(track.sv) or not (len(steps) or options.mend_clock or arcs.keys() & names):
            continue
        # An arc that nothing is known of may have begun in a file that we never saw.
        start = np.array([arcs.pop(name, (0.0, carry.mended_ms, clock_s[0])) for name in names], np.float64)
        cycles_per_ms = _cycles_per_ms(track, findings) if options.mend_clock else np.zeros(len(names))
        edits[track.sv], end = _edit_track(track, steps, timeline, cycles_per_ms, start, options, unwritable)
        for signal, (name, (correction, mended, last_s)) in enumerate(zip(names, end.tolist(), strict=True)):
            if correction and last_s >= may_resume_from_s and name not in sequel.arcs and not options.standalone:
                _hand_back(track, edits[track.sv], signal)
            elif correction or options.mend_clock:
                arcs[name] = (correction, mended, last_s)
    return edits, Carry(arcs, int(mended_ms[-1]))


def _edit_track(
    track: Track,
    steps: NDArray[np.void],
    timeline: tuple[Floats, Floats, Integers],
    cycles_per_ms: Floats,
    start: Floats,
    options: Options,
    unwritable: Unwritable,
) -> tuple[Edit, Floats]:
    """Return the edit, and the state of the arcs after it."""
    shape = track.lli.shape
    step_cells = steps["row"] * shape[1] + steps["signal"]
    exact_cycles = np.where(steps["certain"] & (steps["cause"] != Cause.WRAP.value), steps["cycles"], np.nan)
    refused = np.zeros(shape, np.bool_)
    while True:
        state, marks = start.copy(), (track.lli & LOST_LOCK).astype(np.bool_)
        edit = Edit(np.zeros(shape), marks, np.zeros(shape, np.uint8), np.zeros(shape, np.bool_))
        _follow_arcs(
            (track.epochs, track.phase_cycles, refused, cycles_per_ms),
            timeline,
            (step_cells, exact_cycles),
            (options.flag_only, options.keep_lli),
            state,
            (edit.correction_cycles, edit.lost_lock, edit.outcomes, edit.handed_back),
        )
        if not edit.correction_cycles.any() or not (failed := unwritable(track, edit.correction_cycles)).any():
            return edit, state
        refused |= failed & (failed.cumsum(axis=0) == 1)  # Ending the arc there changes all later values.


def _mends_ms(findings: Findings, n_epochs: int, options: Options) -> Integers:
    """Per epoch, the time to add to the phase so that it has made the same clock jumps as the code."""
    jumps_ms = np.zeros(n_epochs, np.int64)
    for jump in findings.clock_jumps if options.mend_clock else ():
        jumps_ms[jump.epoch] += jump.code_ms - jump.phase_ms
    return np.cumsum(jumps_ms)


def _cycles_per_ms(track: Track, findings: Findings) -> Floats:
    """Per signal, in the sign of the recorded phase. NaN where an unknown GLONASS channel would matter."""
    wavelength_m, channel = wavelengths(track, findings.glonass_channels)
    unknown = (track.channel_step_hz != 0) & (channel is None)
    return np.where(unknown, np.nan, np.round(LIGHT_M_PER_S / wavelength_m) / 1000)


def _hand_back(track: Track, edit: Edit, signal: int) -> None:
    """Give an arc's last value back as recorded, so that it meets the next file without a step."""
    last = np.flatnonzero(~np.isnan(track.phase_cycles[:, signal]))[-1], signal
    edit.correction_cycles[last] = 0.0
    edit.lost_lock[last] = edit.handed_back[last] = True
    if edit.outcomes[last] == Outcome.REPAIRED:
        edit.outcomes[last] = Outcome.FLAGGED


@kernel
def _follow_arcs(
    track: tuple[Integers, Floats, Mask, Floats],
    timeline: tuple[Floats, Floats, Integers],
    steps: tuple[Integers, Floats],
    choices: tuple[bool, bool],
    state: Floats,
    edit: tuple[Floats, Mask, NDArray[np.uint8], Mask],
) -> None:
    """Walk one track in time, updating `state`, whose rows are laid out as in `Carry`, and filling in `edit`."""
    epochs, phase_cycles, refused, cycles_per_ms = track
    clock_s, earliest_join_s, mended_ms = timeline
    step_cells, exact_cycles = steps  # A size is NaN unless it is certain.
    flag_only, keep_lli = choices
    correction_cycles, lost_lock, outcomes, handed_back = edit
    n_rows, n_signals = phase_cycles.shape
    step = 0
    for row in range(n_rows):
        epoch = epochs[row]
        for signal in range(n_signals):
            if np.isnan(phase_cycles[row, signal]):
                continue
            before, jumped_ms = state[signal, 0], mended_ms[epoch] - state[signal, 1]
            known = not np.isnan(cycles_per_ms[signal])
            rate = cycles_per_ms[signal] if known else 0.0
            correction = before + jumped_ms * rate
            # A millisecond is a half-integer of cycles on odd GLONASS channels. New arcs take that half too,
            # or their ambiguities would differ from those of the mended arcs by half a cycle.
            fresh = mended_ms[epoch] * rate - np.floor(mended_ms[epoch] * rate)
            marked, outcome = lost_lock[row, signal], Outcome.NOTHING

            while step < len(step_cells) and step_cells[step] < row * n_signals + signal:
                step += 1
            if step < len(step_cells) and step_cells[step] == row * n_signals + signal:
                if marked and (keep_lli or flag_only):
                    outcome, correction = Outcome.KEPT, fresh
                elif np.isnan(exact_cycles[step]) or (flag_only and exact_cycles[step] != 0):
                    outcome, correction = Outcome.FLAGGED, fresh
                elif marked or exact_cycles[step] != 0:
                    outcome, correction = Outcome.REPAIRED, correction - exact_cycles[step]
            elif marked or state[signal, 2] < earliest_join_s[epoch]:
                correction, jumped_ms = fresh, 0.0
                handed_back[row, signal] = before != fresh and not marked

            if jumped_ms != 0 and not known:
                outcome, correction = Outcome.UNMENDED, 0.0
            if correction != 0 and refused[row, signal]:
                outcome, correction = Outcome.UNWRITABLE, 0.0
            if outcome != Outcome.NOTHING or handed_back[row, signal]:
                lost_lock[row, signal] = outcome != Outcome.REPAIRED
            correction_cycles[row, signal] = correction
            outcomes[row, signal] = outcome.value
            state[signal, 0], state[signal, 1], state[signal, 2] = correction, mended_ms[epoch], clock_s[epoch]
