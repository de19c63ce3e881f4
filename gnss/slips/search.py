"""The search, from observations to findings."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...core.arrays import Singles
from ...core.subspace import Model
from ..findings import STEP, Findings
from ..observations import Observations
from ..options import DEFAULT_MAX_GAP_S
from ..sky import Sky
from .carriers import wavelengths
from .geometry import Geometry
from .rounds import Progress, part_of, run_rounds
from .series import Series, increments
from .steps import list_steps
from .streams import merge_signals
from .stretches import cut_stretches
from .timeline import rows_with_phase


def find_steps(
    observations: Observations,
    *,
    max_gap_s: float = DEFAULT_MAX_GAP_S,
    sky: Sky | None = None,
    model: Callable[[int], Model] | None = None,
    progress: Progress | None = None,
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
    carriers = [wavelengths(track, sky.glonass_channels) for track in tracks]
    channels = {track.sv: channel for track, (_, channel) in zip(tracks, carriers, strict=True) if channel is not None}
    wavelengths_m, n_epochs = [wavelength_m for wavelength_m, _ in carriers], len(observations.times)
    steps = [[np.empty(0, STEP)] for _ in tracks]
    streams = [np.full((2, len(track.epochs)), np.nan, np.float32) for track in tracks]
    rank, clock_jumps = np.zeros(n_epochs, np.int64), []
    for stretch in cut_stretches(observations, max(max_gap_s, DEFAULT_MAX_GAP_S)):
        part, first, decided = stretch.view(observations), stretch.searched.start, stretch.decided
        if not any(len(rows_with_phase(track.phase_cycles)) for track in part.tracks):
            continue
        sights = [
            sky.lines_of_sight[t.sv][t.rows_in(stretch.searched)] if t.sv in sky.lines_of_sight else None
            for t in tracks
        ]
        found = run_rounds(
            part,
            wavelengths_m,
            sights,
            max_gap_s,
            model,
            part_of(progress, decided.start / n_epochs, decided.stop / n_epochs),
        )
        for column, (series, track) in enumerate(zip(found.satellites, tracks, strict=True)):
            offset, own = track.rows_in(stretch.searched).start, track.rows_in(decided)
            listed = list_steps(series, part.tracks[column], track.sv in channels)
            listed["row"] += offset
            steps[column].append(listed[(own.start <= listed["row"]) & (listed["row"] < own.stop)])
            residuals = _residuals(series, found.tracking.geometry, column, len(part.tracks[column].epochs))
            streams[column][:, own] = residuals[:, own.start - offset : own.stop - offset]
        epochs = found.timeline.epochs + first
        rank[epochs[epochs >= decided.start]] = found.tracking.rank[epochs >= decided.start]
        jumps = (replace(jump, epoch=jump.epoch + first) for jump in found.timeline.clock_jumps)
        clock_jumps += [jump for jump in jumps if decided.start <= jump.epoch < decided.stop]
    return Findings(
        steps=tuple(np.concatenate(pieces) for pieces in steps),
        residual_m=tuple(stream[0] for stream in streams),
        sigma_m=tuple(stream[1] for stream in streams),
        rank=rank,
        clock_jumps=tuple(clock_jumps),
        glonass_channels={t.sv: channels[t.sv] for t in tracks if channels.get(t.sv) != t.glonass_channel},
    )


def _residuals(series: Series, geometry: Geometry, column: int, n_rows: int) -> Singles:
    """The residuals of the recorded phase, and their standard deviations, by row of the track; shape (2, row)."""
    recorded = series._replace(state=np.zeros_like(series.state), cycles=np.zeros(series.cycles.shape))
    range_m, delay_m, _ = merge_signals(increments(recorded), series.ionosphere, series.ticks)
    streams = np.full((2, n_rows), np.nan, np.float32)
    range_m -= geometry.kept_ionosphere[column] * delay_m + geometry.predicted_m[series.places, column]
    streams[:, series.track_rows] = range_m, geometry.sigma_m[series.places, column]
    return streams
