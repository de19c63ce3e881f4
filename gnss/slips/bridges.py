"""Long gaps at a high rate. In a thinned copy of the recording they are short, and the same search closes them."""

import dataclasses

import numpy as np

from ...core.arrays import Integers, Mask
from ..observations import HALF_CYCLE, LOST_LOCK, Observations, Track
from .blocks import MAX_TICKS
from .series import Series
from .state import DOUBT, GAP, OPEN, RESTART, TOO_LONG
from .timeline import Timeline

_THINNING = 4
# Of range. Up to 32 s on the ground, sparser data predicts better over a gap; up to twice that, it reaches further.
_BETTER_STEP_M, _MOST_STEP_M = 23e3, 46e3
_LEAST_EPOCHS = 16
_MOST_RANK = 2  # In motion, a satellite's direction is not known well enough to carry its range so far.
_CHANCE = 0.995  # A second try is a second chance to err.


def epochs_to_keep(satellites: list[Series], timeline: Timeline, rank: Integers, rate_m_s: float) -> Mask | None:
    """Which epochs of the timeline make the thinned copy, or None if it would not help."""
    kept: Mask = timeline.ticks % _THINNING == 0
    if np.count_nonzero(kept) < _LEAST_EPOCHS or rank[kept][1:].min() > _MOST_RANK:
        return None
    step_m = rate_m_s * np.median(np.diff(timeline.true_s[kept]))
    least_ticks = _THINNING if step_m < _BETTER_STEP_M else MAX_TICKS
    gaps = (len(_long_gaps(series, least_ticks)[0]) for series in satellites if series.holds_integers)
    return kept if step_m < _MOST_STEP_M and any(gaps) else None


def _long_gaps(series: Series, least_ticks: int = _THINNING) -> tuple[Integers, Integers]:
    unbridged = series.state & (GAP | DOUBT | RESTART | TOO_LONG) == GAP | DOUBT
    rows, signals = np.divmod(np.flatnonzero(unbridged), unbridged.shape[1])
    long = series.ticks[rows] - series.ticks[series.previous[rows, signals]] > least_ticks
    return rows[long], signals[long]


def thin(observations: Observations, satellites: list[Series], timeline: Timeline, kept: Mask) -> Observations:
    """The kept epochs, with the repairs so far made, and lock lost wherever a step is still in doubt."""
    epochs, places = timeline.epochs[kept], np.cumsum(kept) - 1
    return Observations(
        times=observations.times[epochs],
        elapsed_s=observations.elapsed_s[epochs],
        restarts=np.diff(timeline.sessions[kept], prepend=timeline.sessions[0]) > 0,
        tracks=tuple(_thin_track(*pair, kept, places) for pair in zip(observations.tracks, satellites, strict=True)),
    )


def _thin_track(track: Track, series: Series, kept: Mask, places: Integers) -> Track:
    rows = np.flatnonzero(kept[series.places])
    sources, doubtful = series.track_rows[rows], series.state & DOUBT != 0
    phase_cycles = track.phase_cycles[sources] - np.cumsum(np.where(doubtful, 0, series.cycles), axis=0)[rows]
    n_breaks = np.cumsum(doubtful | (series.previous < 0) & ~np.isnan(track.phase_cycles[series.track_rows]), axis=0)
    lost_lock = np.diff(n_breaks[rows], axis=0, prepend=0) > 0
    return dataclasses.replace(
        track,
        epochs=places[series.places[rows]],
        phase_cycles=phase_cycles,
        lli=(track.lli[sources] & HALF_CYCLE | lost_lock * LOST_LOCK).astype(np.uint8),
        code_m=track.code_m[sources],
        doppler_hz=None,
        half_steps=None if track.half_steps is None else track.half_steps[sources],
    )


def adopt(series: Series, thinned: Series, kept: Mask, thinned_rank: Integers) -> None:
    """Settle each long gap that is the only doubt within a step that the thinned search is sure of."""
    rows_kept = np.flatnonzero(kept[series.places])[thinned.track_rows]
    for row, signal in zip(*_long_gaps(series), strict=True):
        ends = np.flatnonzero((rows_kept >= row) & (thinned.previous[:, signal] >= 0))
        if not len(ends) or thinned_rank[thinned.places[ends[0]]] > _MOST_RANK:
            continue
        at = ends[0], signal
        start, step, doubts = rows_kept[thinned.previous[at]], rows_kept[ends[0]], []
        while step > start:  # Ends below the start where the signal begins a new pass.
            doubts += [step] if series.state[step, signal] & DOUBT else []
            step = series.previous[step, signal]
        if step == start and doubts == [row] and not thinned.state[at] & DOUBT and thinned.confidence[at] > _CHANCE:
            series.cycles[row, signal], series.confidence[row, signal] = thinned.cycles[at], thinned.confidence[at]
            series.state[row, signal] &= ~np.uint16(DOUBT | OPEN)
