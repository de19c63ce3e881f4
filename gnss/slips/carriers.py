"""The wavelength of each signal, where the file leaves it open: GLONASS channels, and phase of reversed sign."""

from collections.abc import Mapping

import numpy as np

from ...core.arrays import Floats
from ...core.compiled import kernel
from ..observations import Track
from ..rinex.carriers import LIGHT_M_PER_S

_CHANNELS = range(-7, 7)
_CODE_ERROR_M = 2.5  # Of code less phase, at each end of an unbroken stretch.
_IONOSPHERE_M = 10.0  # What the ionosphere may add to code less phase over a pass.
_JUMP_M = 15.0  # Code and phase increments that differ by more hold a slip, an outlier or a clock jump.


def wavelengths(track: Track, channels: Mapping[str, int]) -> tuple[Floats, int | None]:
    """Return the metres of range per cycle of each signal, and the GLONASS channel if it is known.

    Range measured in code and in phase must agree. That gives the sign, and the channel once the satellite has
    moved a hundred kilometres. It takes four times that to overrule a given channel: that in `channels`, by
    satellite, or else the header's.
    """
    nominal_m = LIGHT_M_PER_S / track.frequency_hz
    signs = _signs(track.phase_cycles, track.code_m)
    channel = given_channel = channels.get(track.sv, track.glonass_channel)
    for signal in np.flatnonzero(track.channel_step_hz).tolist():
        spacing = track.channel_step_hz[signal] / track.frequency_hz[signal]
        excess, error = _excess_frequency(
            track.phase_cycles, track.code_m, signal, signs[signal] * nominal_m[signal], 8 * spacing
        )
        if (
            error < spacing / (2 if given_channel is None else 8)
            and abs(excess / spacing - round(excess / spacing)) < 0.25
        ):
            channel = round(excess / spacing) if round(excess / spacing) in _CHANNELS else channel
            break
    return signs * LIGHT_M_PER_S / (track.frequency_hz + (channel or 0) * track.channel_step_hz), channel


@kernel
def _signs(phase_cycles: Floats, code_m: Floats) -> Floats:
    """-1 for each signal whose phase clearly falls as its code grows."""
    signs = np.empty(phase_cycles.shape[1])
    stride = 1 + len(phase_cycles) // 64
    for signal in range(len(signs)):
        agree, disagree = 0, 0
        for row in range(1, len(phase_cycles), stride):
            code_step_m = code_m[row, signal] - code_m[row - 1, signal]
            product = code_step_m * (phase_cycles[row, signal] - phase_cycles[row - 1, signal])
            if abs(code_step_m) > _CODE_ERROR_M:
                agree += product > 0
                disagree += product < 0
        signs[signal] = -1.0 if disagree > 4 * agree + 2 else 1.0
    return signs


@kernel
def _excess_frequency(
    phase_cycles: Floats, code_m: Floats, signal: int, nominal_m: float, most: float
) -> tuple[float, float]:
    """By what share the carrier's frequency exceeds the nominal one, and a bound on the error of that."""
    excess, error = 0.0, np.inf
    for _ in range(2):  # The second round knows the excess roughly, and so rejects smaller slips.
        surplus_m, path_m, n_stretches, direction = 0.0, 0.0, 1, 0.0
        for row in range(1, len(phase_cycles)):
            code_step_m = code_m[row, signal] - code_m[row - 1, signal]
            phase_step_m = nominal_m * (phase_cycles[row, signal] - phase_cycles[row - 1, signal])
            if abs(phase_step_m - code_step_m * (1 + excess)) < _JUMP_M + most * abs(code_step_m):
                sign = 1.0 if phase_step_m > 0 else -1.0
                surplus_m += sign * (phase_step_m - code_step_m)
                path_m += sign * code_step_m
                n_stretches += sign != direction
                direction = sign
            else:
                direction = 0.0
        if not path_m > 0:
            return 0.0, np.inf
        excess, most = surplus_m / path_m, most / 16
        error = (_IONOSPHERE_M + 3 * _CODE_ERROR_M * np.sqrt(n_stretches)) / path_m
    return excess, error
