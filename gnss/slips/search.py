"""The search, from observations to findings."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...core.arrays import Floats, Singles
from ...core.subspace import Model
from ..findings import Findings
from ..observations import Observations
from ..options import DEFAULT_MAX_GAP_S
from ..sky import Sky
from . import bridges
from .carriers import wavelengths
from .geometry import Geometry, Tracking
from .kriging import filter_tables
from .series import Series, difference, increments
from .state import ANNOUNCED, DOUBT, EXAMINED, OPEN, PENDING
from .steps import list_steps
from .streams import merge_signals
from .suspects import mark_difference_jumps, mark_range_jumps
from .timeline import Timeline, trace
from .verdicts import decide
from .verification import verify

# The odds of any one unannounced slip of a single cycle: at first, and the range that the recording may move them in.
_FIRST_ODDS, _LEAST_ODDS, _MOST_ODDS = 5e-4, 2e-4, 2e-3
_CLEAR_CHANCE = 0.999
_SMALLEST_SHARE = 0.2  # Of all slips.


@dataclass(frozen=True)
class _Search:
    satellites: list[Series]
    timeline: Timeline
    tracking: Tracking


def find_steps(
    observations: Observations,
    *,
    max_gap_s: float = DEFAULT_MAX_GAP_S,
    sky: Sky | None = None,
    model: Callable[[int], Model] | None = None,
    progress: Callable[[float], None] | None = None,
) -> Findings:
    """Find every step in the phase, and its exact size where that can be proven.

    Args:
        observations: Never modified.
        max_gap_s: The longest time between two values of a signal that may be bridged.
        sky: Lines of sight and GLONASS channels, where a navigation file gave them.
        model: Makes, from the number of satellites, a model to use in place of the weighted low-rank one.
        progress: Is told the share of the work that is done.
    """
    tracks, sky = observations.tracks, sky or Sky({}, {})
    carriers = [wavelengths(track, sky.glonass_channels.get(track.sv, track.glonass_channel)) for track in tracks]
    channels = {track.sv: channel for track, (_, channel) in zip(tracks, carriers, strict=True) if channel is not None}
    sights = [sky.lines_of_sight.get(track.sv) for track in tracks]
    wavelengths_m = [wavelength_m for wavelength_m, _ in carriers]
    found = _search(observations, wavelengths_m, sights, max_gap_s, model, progress or _ignore)

    rank = np.zeros(len(observations.times), np.int64)
    rank[found.timeline.epochs] = found.tracking.rank
    pairs = list(zip(found.satellites, tracks, strict=True))
    streams = [
        _residuals(series, found.tracking.geometry, column, len(track.epochs))
        for column, (series, track) in enumerate(pairs)
    ]
    return Findings(
        steps=tuple(list_steps(series, track, track.sv in channels) for series, track in pairs),
        residual_m=tuple(stream[0] for stream in streams),
        sigma_m=tuple(stream[1] for stream in streams),
        rank=rank,
        clock_jumps=found.timeline.clock_jumps,
        glonass_channels={t.sv: channels[t.sv] for t in tracks if channels.get(t.sv) != t.glonass_channel},
    )


def _search(
    observations: Observations,
    wavelengths_m: list[Floats],
    sights: list[Floats | None],
    max_gap_s: float,
    model: Callable[[int], Model] | None,
    progress: Callable[[float], None],
) -> _Search:
    timeline = trace(observations, wavelengths_m)
    satellites = [
        difference(track, wavelength_m, timeline, max_gap_s)
        for track, wavelength_m in zip(observations.tracks, wavelengths_m, strict=True)
    ]
    sights = [None if sight is None else sight[s.track_rows] for sight, s in zip(sights, satellites, strict=True)]
    tracking = Tracking(satellites, timeline, model(len(satellites)) if model else None)
    for series in satellites:
        mark_difference_jumps(series, increments(series))
    _round(satellites, tracking, _FIRST_ODDS, lambda share: progress(0.7 * share))
    # The second round verifies the first on the repaired series, in which more satellites vouch for each other.
    for series in satellites:
        _release(series)
    silent_odds = _silent_odds(satellites)
    _round(satellites, tracking, silent_odds, lambda share: progress(0.7 + 0.3 * share))
    if any(sight is not None for sight in sights):
        _consult_sky(satellites, tracking, sights, silent_odds)
    for series in satellites:
        verify(series)

    if (kept := bridges.epochs_to_keep(satellites, timeline, tracking.rate_m_s)) is not None:
        thinned = bridges.thin(observations, satellites, timeline, kept)
        sights = [None if sight is None else sight[kept[s.places]] for sight, s in zip(sights, satellites, strict=True)]
        found = _search(thinned, wavelengths_m, sights, max_gap_s, model, _ignore)
        for series, thinned_series in zip(satellites, found.satellites, strict=True):
            bridges.adopt(series, thinned_series, kept)
    return _Search(satellites, timeline, tracking)


def _round(satellites: list[Series], tracking: Tracking, silent_odds: float, progress: Callable[[float], None]) -> None:
    moved = tracking.update(lambda share: progress(share / 2))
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
    """Reopen every close verdict. Steps that got none take part again, or a poor first fit would shut them out."""
    series.state[(series.state & EXAMINED != 0) & (series.confidence < _CLEAR_CHANCE)] |= PENDING
    unknown = np.isnan(series.cycles) & (series.state & ANNOUNCED == 0)
    if unknown.any():
        series.cycles[unknown] = 0
        series.state[unknown] = series.state[unknown] & ~np.uint16(OPEN)
        mark_difference_jumps(series, increments(series))


def _silent_odds(satellites: list[Series]) -> float:
    """Some receivers slip unannounced a thousand times a day, and others never."""
    n_slips, n_rows = 0, 1
    for series in satellites:
        entries = np.flatnonzero(series.cycles != 0)
        silent = entries[series.state.ravel()[entries] & (ANNOUNCED | DOUBT) == 0]
        n_slips, n_rows = n_slips + len(set(silent // series.state.shape[1])), n_rows + len(series.state)
    return min(max(_SMALLEST_SHARE * n_slips / n_rows, _LEAST_ODDS), _MOST_ODDS)


def _residuals(series: Series, geometry: Geometry, column: int, n_rows: int) -> Singles:
    """The residuals of the recorded phase, and their standard deviations, by row of the track; shape (2, row)."""
    recorded = series._replace(state=np.zeros_like(series.state), cycles=np.zeros(series.cycles.shape))
    range_m, delay_m, _ = merge_signals(increments(recorded), series.ionosphere, series.ticks)
    streams = np.full((2, n_rows), np.nan, np.float32)
    range_m -= geometry.kept_ionosphere[column] * delay_m + geometry.predicted_m[series.places, column]
    streams[:, series.track_rows] = range_m, geometry.sigma_m[series.places, column]
    return streams


def _ignore(share: float) -> None:
    """Report progress to nobody."""
