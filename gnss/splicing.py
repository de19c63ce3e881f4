"""Cut observations in time, and join them."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from .findings import Findings
from .observations import TABLE_FILLS, Observations, Track
from .rinex.times import SECOND
from .sky import Sky


def cut(observations: Observations, start: int, stop: int) -> Observations:
    """A copy of the epochs from `start` up to `stop`, without the signals that have no value there."""
    tracks = []
    for track in observations.tracks:
        rows = track.rows_in(slice(start, stop))
        kept = np.flatnonzero(~np.isnan(track.phase_cycles[rows]).all(axis=0))
        if len(kept):
            tables = {name: table[rows].take(kept, axis=1) for name, table in track.tables.items()}
            tracks.append(
                replace(
                    track,
                    signals=tuple(track.signals[signal] for signal in kept),
                    epochs=track.epochs[rows] - start,
                    frequency_hz=track.frequency_hz[kept],
                    channel_step_hz=track.channel_step_hz[kept],
                    **tables,
                )
            )
    elapsed_s = observations.elapsed_s[start:stop] - observations.elapsed_s[start]
    return Observations(
        observations.times[start:stop].copy(), elapsed_s, observations.restarts[start:stop].copy(), tuple(tracks)
    )


def join(parts: Sequence[Observations]) -> Observations:
    """One recording from parts that follow each other in time."""
    if len(parts) == 1:
        return parts[0]
    elapsed_s = [parts[0].elapsed_s]
    for before, part in pairwise(parts):
        elapsed_s.append(elapsed_s[-1][-1] + (part.times[0] - before.times[-1]) / SECOND + part.elapsed_s)
    pieces: dict[str, list[Track]] = {}
    first_epoch = 0
    for part in parts:
        for track in part.tracks:
            pieces.setdefault(track.sv, []).append(replace(track, epochs=track.epochs + first_epoch))
        first_epoch += len(part.times)
    return Observations(
        np.concatenate([part.times for part in parts]),
        np.concatenate(elapsed_s),
        np.concatenate([part.restarts for part in parts]),
        tuple(_join_tracks(pieces[sv]) for sv in sorted(pieces)),
    )


def narrow(
    findings: Findings, sky: Sky | None, whole: Observations, part: Observations, start: int
) -> tuple[Findings, Sky | None]:
    """What holds for the part of `whole` that begins at epoch `start`, in that part's own rows and columns."""
    stop = start + len(part.times)
    index = {track.sv: index for index, track in enumerate(whole.tracks)}
    steps, residual_m, sigma_m, lines_of_sight = [], [], [], {}
    for track in part.tracks:
        at = index[track.sv]
        rows = whole.tracks[at].rows_in(slice(start, stop))
        own = findings.steps[at][(findings.steps[at]["row"] >= rows.start) & (findings.steps[at]["row"] < rows.stop)]
        own["row"] -= rows.start
        own["signal"] = np.searchsorted(track.signals, whole.tracks[at].signals)[own["signal"]]
        steps.append(own)
        residual_m.append(findings.residual_m[at][rows])
        sigma_m.append(findings.sigma_m[at][rows])
        if sky is not None and track.sv in sky.lines_of_sight:
            lines_of_sight[track.sv] = sky.lines_of_sight[track.sv][rows]
    jumps = [replace(jump, epoch=jump.epoch - start) for jump in findings.clock_jumps if start <= jump.epoch < stop]
    channels = {track.sv: track.glonass_channel for track in whole.tracks if track.glonass_channel is not None}
    narrowed = replace(
        findings,
        steps=tuple(steps),
        residual_m=tuple(residual_m),
        sigma_m=tuple(sigma_m),
        rank=findings.rank[start:stop],
        clock_jumps=tuple(jumps),
        glonass_channels=channels | findings.glonass_channels,
    )
    return narrowed, sky and replace(sky, lines_of_sight=lines_of_sight)


def _join_tracks(pieces: list[Track]) -> Track:
    signals = sorted({signal for piece in pieces for signal in piece.signals})
    epochs = np.concatenate([piece.epochs for piece in pieces])
    frequency_hz, channel_step_hz = np.empty((2, len(signals)))
    tables: dict[str, Any] = {}
    row = 0
    for piece in pieces:
        columns = np.searchsorted(signals, piece.signals)
        frequency_hz[columns], channel_step_hz[columns] = piece.frequency_hz, piece.channel_step_hz
        for name, table in piece.tables.items():
            if name not in tables:
                tables[name] = np.full((len(epochs), len(signals)), TABLE_FILLS[name], table.dtype)
            tables[name][row : row + len(table), columns] = table
        row += len(piece.epochs)
    channels = {piece.glonass_channel for piece in pieces} - {None}
    return replace(
        pieces[0],
        signals=tuple(signals),
        epochs=epochs,
        frequency_hz=frequency_hz,
        channel_step_hz=channel_step_hz,
        glonass_channel=channels.pop() if len(channels) == 1 else None,
        **tables,
    )
