"""Long gaps at a high rate. In a thinned copy of the recording they are short, and the same search closes them."""

import dataclasses

import numpy as np

from ...core.arrays import Integers, Mask
from ..observations import HALF_CYCLE, LOST_LOCK, Observations, Track
from .series import Series
from .state import DOUBT, GAP, OPEN, RESTART, TOO_LONG
from .timeline import Timeline

_THINNING = 4
_MOST_STEP_M = 23e3  # Of range, or 32 s on the ground: sparser data predicts no better over a gap.
_LEAST_EPOCHS = 16
_CHANCE = 0.995  # A second try is a second chance to err.


def epochs_to_keep(satellites: list[Series], timeline: Timeline, rate_m_s: float) -> Mask | None:
    """Which epochs of the timeline make the thinned copy, or None if it would not help."""
    kept: Mask = timeline.ticks % _THINNING == 0
    if np.count_nonzero(kept) < _LEAST_EPOCHS or rate_m_s * np.median(np.diff(timeline.true_s[kept])) > _MOST_STEP_M:
        return None
    return kept if any(len(_long_gaps(series)[0]) for series in satellites if series.holds_integers) else None


def _long_gaps(series: Series) -> tuple[Integers, Integers]:
    unbridged = series.state & (GAP | DOUBT | RESTART | TOO_LONG) == GAP | DOUBT
    rows, signals = np.divmod(np.flatnonzero(unbridged), unbridged.shape[1])
    long = series.ticks[rows] - series.ticks[series.previous[rows, signals]] > _THINNING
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


def adopt(series: Series, thinned: Series, kept: Mask) -> None:
    """Settle each long gap that is the only doubt within a step that the thinned search is sure of."""
    rows_kept = np.flatnonzero(kept[series.places])[thinned.track_rows]
    for row, signal in zip(*_long_gaps(series), strict=True):
        ends = np.flatnonzero((rows_kept >= row) & (thinned.previous[:, signal] >= 0))
        if not len(ends):
            continue
        at = ends[0], signal
        first, last = rows_kept[thinned.previous[at]] + 1, rows_kept[ends[0]]
        alone = first <= row and np.count_nonzero(series.state[first : last + 1, signal] & DOUBT) == 1
        if alone and not thinned.state[at] & DOUBT and thinned.confidence[at] > _CHANCE:
            series.cycles[row, signal], series.confidence[row, signal] = thinned.cycles[at], thinned.confidence[at]
            series.state[row, signal] &= ~np.uint16(DOUBT | OPEN)
