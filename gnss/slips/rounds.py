"""The order in which a stretch is searched: suspects, two rounds of tracking and verdicts, checks, long gaps."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...core.arrays import Floats
from ...core.subspace import Model
from ..observations import Observations
from . import bridges
from .geometry import Tracking
from .kriging import filter_tables
from .series import Series, difference, increments
from .state import ANNOUNCED, DOUBT, EXAMINED, OPEN, PENDING
from .suspects import mark_difference_jumps, mark_range_jumps
from .timeline import Timeline, trace
from .verdicts import decide
from .verification import verify

# The odds of any one unannounced slip of a single cycle: at first, and the range that the recording may move them in.
_FIRST_ODDS, _LEAST_ODDS, _MOST_ODDS = 5e-4, 2e-4, 2e-3
_CLEAR_CHANCE = 0.999  # A verdict this sure is not reopened, unless its prediction moves.
_HOPELESS_CHANCE = 0.2
_SMALLEST_SHARE = 0.2  # Of all slips.

Progress = Callable[[float], None]


@dataclass(frozen=True)
class Searched:
    satellites: list[Series]
    timeline: Timeline
    tracking: Tracking


def run_rounds(
    observations: Observations,
    wavelengths_m: list[Floats],
    sights: list[Floats | None],
    max_gap_s: float,
    model: Callable[[int], Model] | None,
    progress: Progress,
) -> Searched:
    timeline = trace(observations, wavelengths_m)
    satellites = [
        difference(track, wavelength_m, timeline, max_gap_s)
        for track, wavelength_m in zip(observations.tracks, wavelengths_m, strict=True)
    ]
    sights = [None if sight is None else sight[s.track_rows] for sight, s in zip(sights, satellites, strict=True)]
    tracking = Tracking(satellites, timeline, model(len(satellites)) if model else None)
    for series in satellites:
        mark_difference_jumps(series, increments(series))
    _round(satellites, tracking, _FIRST_ODDS, part_of(progress, 0, 0.7))
    # The second round verifies the first on the repaired series, in which more satellites vouch for each other.
    for series in satellites:
        _release(series)
    silent_odds = _silent_odds(satellites)
    _round(satellites, tracking, silent_odds, part_of(progress, 0.7, 1))
    if any(sight is not None for sight in sights):
        _consult_sky(satellites, tracking, sights, silent_odds)
    verify(satellites, len(timeline.epochs))

    if (kept := bridges.epochs_to_keep(satellites, timeline, tracking.rank, tracking.rate_m_s)) is not None:
        thinned = bridges.thin(observations, satellites, timeline, kept)
        sights = [None if sight is None else sight[kept[s.places]] for sight, s in zip(sights, satellites, strict=True)]
        found = run_rounds(thinned, wavelengths_m, sights, np.inf, model, part_of(progress, 1, 1))
        for series, thinned_series in zip(satellites, found.satellites, strict=True):
            bridges.adopt(series, thinned_series, kept, found.tracking.rank)
    return Searched(satellites, timeline, tracking)


def _round(satellites: list[Series], tracking: Tracking, silent_odds: float, progress: Progress) -> None:
    moved = tracking.update(part_of(progress, 0, 0.5))
    for column, series in enumerate(satellites):
        mark_range_jumps(series, tracking.geometry, column, moved)
        decide(series, tracking.geometry, column, silent_odds, filter_tables())
        progress((1 + (column + 1) / len(satellites)) / 2)


def _consult_sky(satellites: list[Series], tracking: Tracking, sights: list[Floats | None], silent_odds: float) -> None:
    """Try the flagged steps again with the lines of sight. What is settled without them stays so."""
    doubtful = np.zeros(len(tracking.rank), bool)
    for series in satellites:
        flagged = series.state & DOUBT != 0
        series.state[flagged] |= PENDING
        doubtful[series.places[flagged.any(axis=1)]] = True
    tracking.consult(sights, doubtful)
    for column, series in enumerate(satellites):
        decide(series, tracking.geometry, column, silent_odds, filter_tables())


def _release(series: Series) -> None:
    """Reopen the close verdicts. Rows that got none take part again, or a poor first fit would shut them out."""
    rows = np.unique(np.flatnonzero(series.state & EXAMINED != 0) // series.state.shape[1])
    state, confidence = series.state[rows], series.confidence[rows]
    # Where another signal is settled, the trouble is the signal's own, and a better fit will not help it.
    lost = ((state & DOUBT != 0) | (series.previous[rows] < 0)).all(axis=1, keepdims=True)
    state[(state & EXAMINED != 0) & (lost | (confidence > _HOPELESS_CHANCE)) & (confidence < _CLEAR_CHANCE)] |= PENDING
    unknown = lost & np.isnan(series.cycles[rows]) & (state & ANNOUNCED == 0)
    state[unknown] &= ~np.uint16(OPEN)
    series.state[rows], series.cycles[rows] = state, np.where(unknown, 0, series.cycles[rows])
    if unknown.any():
        mark_difference_jumps(series, increments(series))


def _silent_odds(satellites: list[Series]) -> float:
    """Some receivers slip unannounced a thousand times a day, and others never."""
    n_slips, n_rows = 0, 1
    for series in satellites:
        entries = np.flatnonzero(series.cycles != 0)
        silent = entries[series.state.ravel()[entries] & (ANNOUNCED | DOUBT) == 0]
        n_slips, n_rows = n_slips + len(set(silent // series.state.shape[1])), n_rows + len(series.state)
    return min(max(_SMALLEST_SHARE * n_slips / n_rows, _LEAST_ODDS), _MOST_ODDS)


def part_of(progress: Progress | None, start: float, stop: float) -> Progress:
    """The progress of a job that takes up this part of the whole."""
    return lambda share: progress(start + share * (stop - start)) if progress else None
