"""What the slip search found, before anything is edited."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from ..core.arrays import Integers, Singles


class Cause(IntEnum):
    """Why a step was reported."""

    SLIP = 0  # The receiver said nothing.
    LOST_LOCK = 1  # The receiver set bit 0.
    GAP = 2
    OUTLIER = 3
    HALF_CYCLE = 4
    WRAP = 5
    UNCHECKED = 6  # Too little evidence to tell a slip from none.
    UNKNOWN_CHANNEL = 7
    RESTART = 8


STEP = np.dtype(
    [
        ("row", np.int64),  # Of the track: the first value after the step.
        ("signal", np.int64),  # The column of the track.
        ("cycles", np.float64),  # In the recorded values. Exact if certain; otherwise an estimate, or NaN.
        ("certain", np.bool_),  # Subtracting `cycles`, which may be 0, is proven to restore continuity.
        ("confidence", np.float64),  # The probability of the likeliest exact step.
        ("cause", np.uint8),
    ]
)


@dataclass(frozen=True)
class ClockJump:
    """A reset of the receiver clock: the step, in whole milliseconds, in each of the three places it may show."""

    epoch: int
    tag_ms: int
    code_ms: int
    phase_ms: int


@dataclass(frozen=True)
class Findings:
    """The result of the search.

    Attributes:
        steps: Per track, an array of ``STEP`` sorted by row and signal. It lists every slip, every bit 0 and every
            gap, except at a signal's first value and after a gap too long to try. All else is continuous.
        residual_m: Per track and row: the increment of range less its prediction from the other satellites
            and its own trend, before repair. NaN where there is none.
        sigma_m: Per track and row: the standard deviation expected of that residual.
        rank: Per epoch: the rank of the tracked subspace, 1 for the clock alone.
        clock_jumps: In order of time.
        glonass_channels: Those that differ from the header's, or that it lacked, by satellite.
    """

    steps: tuple[NDArray[np.void], ...]
    residual_m: tuple[Singles, ...]
    sigma_m: tuple[Singles, ...]
    rank: Integers
    clock_jumps: tuple[ClockJump, ...]
    glonass_channels: dict[str, int]
