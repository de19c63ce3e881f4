"""Which carrier an observation type is on, and which code and Doppler go with it."""

import numpy as np

from ...core.arrays import Floats

LIGHT_M_PER_S = 299_792_458.0

_L1, _L2, _L5, _E6, _E5B, _E5 = 1575.42e6, 1227.60e6, 1176.45e6, 1278.75e6, 1207.14e6, 1191.795e6
FREQUENCY_HZ = {
    "G": {"1": _L1, "2": _L2, "5": _L5},
    "R": {"1": 1602e6, "2": 1246e6, "3": 1202.025e6, "4": 1600.995e6, "6": 1248.06e6},
    "E": {"1": _L1, "5": _L5, "6": _E6, "7": _E5B, "8": _E5},
    "C": {"1": _L1, "2": 1561.098e6, "5": _L5, "6": 1268.52e6, "7": _E5B, "8": _E5},
    "J": {"1": _L1, "2": _L2, "5": _L5, "6": _E6},
    "S": {"1": _L1, "5": _L5},
    "I": {"1": _L1, "5": _L5, "9": 2492.028e6},
}
_GLONASS_STEP_HZ = {"1": 562_500.0, "2": 437_500.0}
_LETTER_BANDS = {"A": "1", "B": "1", "C": "2", "D": "2"}  # The civil signals of versions 2.12 and 2.20.


def band(system: str, name: str, version: float) -> str:
    """Return the band of an observation type, as the digit that today's format gives it."""
    digit = _LETTER_BANDS.get(name[1:2], name[1:2]) if len(name) == 2 else name[1:2]
    # BeiDou's B1I was band 1 until version 3.04 gave that digit to B1C, whose attributes are D, P and X.
    if system == "C" and digit == "1" and (name[2:] in ("I", "Q") or (version < 3.04 and name[2:] in ("", "X"))):
        return "2"
    return digit


def carrier_hz(system: str, name: str, version: float) -> tuple[float, float] | None:
    """Return the frequency on channel 0 and the step per GLONASS channel, or None for an unknown band."""
    digit = band(system, name, version)
    if digit not in FREQUENCY_HZ.get(system, {}):
        return None
    return FREQUENCY_HZ[system][digit], _GLONASS_STEP_HZ.get(digit, 0.0) if system == "R" else 0.0


def phase_signals(system: str, names: tuple[str, ...], version: float) -> tuple[str, ...]:
    """Return the types that are phase on a known carrier, sorted."""
    return tuple(sorted(name for name in names if name[0] == "L" and carrier_hz(system, name, version)))


def companions(system: str, signal: str, kinds: str, names: tuple[str, ...], version: float) -> list[str]:
    """Return the types on a phase signal's band whose first letter is among the kinds, the best match first."""
    # In version 2, L2 is tracked on the P code, and so is L1 where the C/A phase has a type of its own.
    on_p_code = signal == "L2" or (signal == "L1" and "LA" in names)
    own_band = band(system, signal, version)
    found = [name for name in names if name[0] in kinds and band(system, name, version) == own_band]
    return sorted(found, key=lambda name: (name[1:] != signal[1:], (name[0] == "P") != on_p_code, name))


def beidou_pair_hz(phase_cycles: Floats) -> tuple[float, float]:
    """Return the carriers of a BeiDou satellite's L1 and L2 in version 2, from their phases, shape (row, 2).

    That version has no names for BeiDou. Writers mean B1I and B2I, or B1C and B1I, and the phase rates tell which.
    """
    b1c_hz, b1i_hz, b2i_hz = (FREQUENCY_HZ["C"][digit] for digit in "127")
    first, second = np.diff(phase_cycles[np.isfinite(phase_cycles).all(axis=1)], axis=0).T
    older = np.abs(first - second * b1i_hz / b2i_hz) < np.abs(first - second * b1c_hz / b1i_hz)
    return (b1i_hz, b2i_hz) if 2 * older.sum() > len(older) else (b1c_hz, b1i_hz)
