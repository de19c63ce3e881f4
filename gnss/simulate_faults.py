"""Add slips and gaps, with their truth, to a simulated or real recording."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from .observations import LOST_LOCK, Observations

_CLEAR_ROWS = 3  # Random slips keep this far from each other, from gaps and from the ends of a track.


@dataclass(frozen=True)
class Slip:
    """A step that stays in the phase from its epoch on.

    Attributes:
        cycles: By signal.
        announced: The receiver sets loss-of-lock bit 0 on these signals.
    """

    sv: str
    epoch: int
    cycles: dict[str, float]
    announced: bool = False


def add_slips(observations: Observations, slips: Iterable[Slip]) -> Observations:
    """Return a copy with the slips in it."""
    tracks = {
        track.sv: replace(track, phase_cycles=track.phase_cycles.copy(), lli=track.lli.copy())
        for track in observations.tracks
    }
    for slip in slips:
        track = tracks[slip.sv]
        row = np.searchsorted(track.epochs, slip.epoch)
        for signal, cycles in slip.cycles.items():
            column = track.signals.index(signal)
            track.phase_cycles[row:, column] = (track.phase_cycles[row:, column] + cycles).round(3)
            track.lli[row : row + 1, column] |= LOST_LOCK * slip.announced
    return replace(observations, tracks=tuple(tracks.values()))


def random_slips(observations: Observations, n_slips: int, seed: int = 0) -> list[Slip]:
    """Draw slips, in order of time, where a satellite other than SBAS is steadily tracked.

    A third each are one cycle on one signal, one cycle on all, and up to 30 cycles on each. A fifth are announced.
    """
    rng = np.random.default_rng(seed)
    places = []
    for track in observations.tracks:
        rows = np.flatnonzero(np.isfinite(track.phase_cycles).all(axis=1) & (track.lli & LOST_LOCK == 0).all(axis=1))
        epochs, span = track.epochs[rows], 2 * _CLEAR_ROWS
        steady = epochs[_CLEAR_ROWS:-_CLEAR_ROWS][epochs[span:] - epochs[:-span] == span]
        places += [(int(epoch), track) for epoch in steady[:: _CLEAR_ROWS + 1] if track.sv[0] != "S"]
    if n_slips > len(places):
        raise ValueError(f"the recording has room for {len(places)} slips, not {n_slips}")
    slips = []
    for place in rng.choice(len(places), n_slips, replace=False):
        epoch, track = places[place]
        n_signals = len(track.signals)
        kinds = np.eye(n_signals)[rng.integers(n_signals)], np.ones(n_signals), rng.integers(1, 31, n_signals)
        steps = kinds[rng.integers(len(kinds))] * rng.choice([-1, 1])
        cycles = {signal: float(step) for signal, step in zip(track.signals, steps, strict=True) if step}
        slips.append(Slip(track.sv, epoch, cycles, announced=bool(rng.random() < 0.2)))
    return sorted(slips, key=lambda slip: (slip.epoch, slip.sv))


def add_gap(observations: Observations, start: int, stop: int, svs: Iterable[str] | None = None) -> Observations:
    """Return a copy in which satellites, by default all, lose the phase from one epoch up to another.

    Their code stays, and the first phase after the gap has loss-of-lock bit 0 set.
    """
    chosen = None if svs is None else set(svs)
    tracks = []
    for track in observations.tracks:
        first, end = np.searchsorted(track.epochs, [start, stop])
        if first < end and (chosen is None or track.sv in chosen):
            track = replace(track, phase_cycles=track.phase_cycles.copy(), lli=track.lli.copy())
            track.phase_cycles[first:end], track.lli[first:end] = np.nan, 0
            track.lli[end : end + 1] |= np.isfinite(track.phase_cycles[end : end + 1]) * np.uint8(LOST_LOCK)
        if np.isfinite(track.phase_cycles).any():
            tracks.append(track)
    return replace(observations, tracks=tuple(tracks))
