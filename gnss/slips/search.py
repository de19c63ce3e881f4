"""The search, from observations to findings."""

from collections.abc import Callable

import numpy as np

from ...core.subspace import Model
from ..findings import STEP, Findings
from ..observations import Observations
from ..options import DEFAULT_MAX_GAP_S
from ..sky import Sky
from .carriers import wavelengths
from .geometry import mark_geometry_jumps, track_geometry
from .kriging import new_tables
from .series import difference, increments
from .steps import list_steps
from .suspects import mark_geometry_free_jumps
from .timeline import trace
from .verdicts import decide

ROUNDS = 2
DEBUG: dict = {}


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
    tracks = observations.tracks
    given = sky.glonass_channels if sky else {}
    carriers = [
        wavelengths(track, given.get(track.sv) if track.glonass_channel is None else track.glonass_channel)
        for track in tracks
    ]
    timeline = trace(observations, [wavelength_m for wavelength_m, _ in carriers])
    pairs = [difference(track, carrier[0], timeline, max_gap_s) for track, carrier in zip(tracks, carriers, strict=True)]
    satellites = [series for series, _ in pairs]
    for series, track in zip(satellites, tracks, strict=True):
        mark_geometry_free_jumps(series, increments(series), track.sv[0] != "S")
    geometry, odds = None, 5e-4
    tables = new_tables()
    for _ in range(ROUNDS):
        geometry = track_geometry(satellites, timeline, geometry, progress or (lambda share: None))
        for column, series in enumerate(satellites):
            mark_geometry_jumps(series, geometry, column, tracks[column].sv[0] != "S")
            if decide(series, geometry, column, odds, tables):
                decide(series, geometry, column, odds, tables)
        slips = sum(np.count_nonzero(((s.cycles != 0) & (s.state & 35 == 0)).any(axis=1)) for s in satellites)
        odds = min(max(0.2 * slips / sum(len(s.places) for s in satellites), 2e-4), 2e-3)
    DEBUG.update(satellites=satellites, geometry=geometry, timeline=timeline, tables=tables, pairs=pairs)
    rank = np.zeros(len(observations.times), np.int64)
    rank[timeline.epochs] = geometry.rank
    return Findings(
        steps=tuple(
            list_steps(series, track, rows, channel is not None)
            for track, (series, rows), (_, channel) in zip(tracks, pairs, carriers, strict=True)
        ),
        residual_m=tuple(np.full(len(track.epochs), np.nan) for track in tracks),
        sigma_m=tuple(np.full(len(track.epochs), np.nan) for track in tracks),
        rank=rank,
        clock_jumps=timeline.clock_jumps,
        glonass_channels={},
    )
