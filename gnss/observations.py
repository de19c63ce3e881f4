"""Observations as arrays: what the slip search needs of a recording, whatever it was read from."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.arrays import Floats, Integers, Mask

LOST_LOCK = 1  # Loss-of-lock bit 0.
HALF_CYCLE = 2  # Bit 1: the phase may be off by half a cycle at this epoch.
# The tables of a track, each with what stands for a missing entry.
TABLE_FILLS = {"phase_cycles": np.nan, "lli": 0, "code_m": np.nan, "doppler_hz": np.nan, "half_steps": False}


@dataclass(frozen=True)
class Track:
    """One satellite's phase signals. Tables are C-contiguous, shape (row, signal), and NaN where missing.

    Attributes:
        sv: Such as ``G07``.
        signals: The file's names, such as ``L1C``, sorted. Each has a known carrier and at least one value.
        epochs: The index into ``Observations.times`` of each row, strictly ascending.
        frequency_hz: Per signal. For GLONASS's shared bands, that of channel 0.
        channel_step_hz: Per signal: what each GLONASS channel adds to the frequency, and otherwise 0.
        glonass_channel: From the header, or None where it is unknown or has no meaning.
        phase_cycles: With any scale factor divided out, and the sign as recorded.
        lli: The loss-of-lock digits, 0 where blank.
        code_m: The pseudorange of the same signal or, failing that, of another on its band.
        doppler_hz: In the same way, or None if the satellite has none.
        half_steps: Where the wavelength factor is 2, so that slips come in half cycles; or None if nowhere.
    """

    sv: str
    signals: tuple[str, ...]
    epochs: Integers
    frequency_hz: Floats
    channel_step_hz: Floats
    glonass_channel: int | None
    phase_cycles: Floats
    lli: NDArray[np.uint8]
    code_m: Floats
    doppler_hz: Floats | None = None
    half_steps: Mask | None = None

    @property
    def tables(self) -> dict[str, Any]:
        """Those that it has, by attribute."""
        return {name: table for name in TABLE_FILLS if (table := getattr(self, name)) is not None}

    def rows_in(self, epochs: slice) -> slice:
        return slice(*np.searchsorted(self.epochs, [epochs.start, epochs.stop]))


@dataclass(frozen=True)
class Observations:
    """A recording.

    Attributes:
        times: The time tags, in the file's time system, strictly ascending.
        elapsed_s: Seconds since the first epoch, leap seconds included.
        restarts: Epochs that no arc continues into: after a power failure, or at a new site.
        tracks: One per satellite that has phase, sorted by name.
    """

    times: NDArray[np.datetime64]
    elapsed_s: Floats
    restarts: Mask
    tracks: tuple[Track, ...]
