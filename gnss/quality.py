"""Counts and noise, by system and by signal."""

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from ..core.arrays import Floats
from .observations import Track
from .options import SYSTEMS
from .result import Repair
from .slips.carriers import wavelengths

_SIGMA_PER_MEDIAN = 1.4826  # Of the absolute values of Gaussian noise.
_MOST_ROWS = 3000  # Per satellite. A median needs no more.


class SystemCounts(NamedTuple):
    """`values` counts phase values; `repaired` and `flagged` count events, which are per signal."""

    system: str
    satellites: int
    values: int
    repaired: int
    flagged: int


class SignalQuality(NamedTuple):
    """Counts as in `SystemCounts`, and robust standard deviations, NaN where they cannot be measured.

    Attributes:
        phase_noise_mm: Of the signal against another of the same satellite, if both are equally noisy.
        code_noise_m: Of the code against the phase, from one epoch to the next.
    """

    system: str
    signal: str
    satellites: int
    values: int
    repaired: int
    flagged: int
    phase_noise_mm: float
    code_noise_m: float


def count_by_system(result: Repair) -> list[SystemCounts]:
    """A row for each system that was to be edited."""
    letters, actions = result.events["sv"].astype("U1"), result.events["action"]
    repaired, flagged = (Counter(letters[actions == action].tolist()) for action in ("repaired", "flagged"))
    rows = []
    for letter, system in SYSTEMS.items():
        tracks = [track for track in result.observations.tracks if track.sv[0] == letter]
        if tracks and result.options.selects(letter):
            n_values = sum(int(np.count_nonzero(np.isfinite(track.phase_cycles))) for track in tracks)
            rows.append(SystemCounts(system, len(tracks), n_values, repaired[letter], flagged[letter]))
    return rows


def assess_signals(result: Repair) -> list[SignalQuality]:
    """A row for each signal of each system."""
    n_values: dict[tuple[str, str], list[int]] = defaultdict(list)
    phase_noise_m, code_noise_m = defaultdict(list), defaultdict(list)
    for track in result.observations.tracks:
        present = np.isfinite(track.phase_cycles)
        rows = np.arange(0, len(present) - 2, 1 + len(present) // _MOST_ROWS)
        phase_m = track.phase_cycles[[rows, rows + 1, rows + 2]] * wavelengths_m(result, track)
        for column, signal in enumerate(track.signals):
            key = track.sv[0], signal
            n_values[key].append(int(present[:, column].sum()))
            code_less_phase_m = track.code_m[[rows, rows + 1], column] - phase_m[:2, :, column]
            code_noise_m[key].append(np.diff(code_less_phase_m, axis=0)[0] / np.sqrt(2))
            other = partner(track, column, slice(None))
            apart_m = phase_m[..., column] - (np.nan if other is None else phase_m[..., other])
            phase_noise_m[key].append(np.diff(apart_m, 2, axis=0)[0] / np.sqrt(2 * 6))

    events = result.events
    counts = Counter(
        zip(*(a.tolist() for a in (events["sv"].astype("U1"), events["signal"], events["action"])), strict=True)
    )
    return [
        SignalQuality(
            SYSTEMS[key[0]],
            key[1],
            len(n_values[key]),
            sum(n_values[key]),
            counts[*key, "repaired"],
            counts[*key, "flagged"],
            1000 * _robust_sigma(phase_noise_m[key]),
            _robust_sigma(code_noise_m[key]),
        )
        for key in sorted(n_values, key=lambda key: (list(SYSTEMS).index(key[0]), key[1]))
    ]


def wavelengths_m(result: Repair, track: Track) -> Floats:
    return wavelengths(track, result.findings.glonass_channels)[0]


def partner(track: Track, column: int, rows: slice) -> int | None:
    """The signal to compare one with: of those on another band, the one most often tracked together with it."""
    present = np.isfinite(track.phase_cycles[rows])
    shared = (present & present[:, [column]]).sum(axis=0) * (track.frequency_hz != track.frequency_hz[column])
    return int(shared.argmax()) if shared.any() else None


def _robust_sigma(parts: list[Floats]) -> float:
    sizes = np.abs(np.concatenate(parts))
    sizes = sizes[np.isfinite(sizes)]
    return _SIGMA_PER_MEDIAN * float(np.median(sizes)) if len(sizes) else np.nan
