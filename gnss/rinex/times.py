"""Time tags, time systems and leap seconds."""

import numpy as np
from numpy.typing import NDArray

from ...core.arrays import Floats, Integers

Times = NDArray[np.datetime64]
SECOND = np.timedelta64(10**9, "ns")

# Each of these months began one second late in UTC, since GPS time started.
_LEAPS = np.array(
    "1981-07 1982-07 1983-07 1985-07 1988-01 1990-01 1991-01 1992-07 1993-07 1994-07 1996-01 1997-07 1999-01 "  # noqa: SIM905
    "2006-01 2009-01 2012-07 2015-07 2017-01".split(),
    "datetime64[ns]",
)
_BEIDOU_LAG_S = 14


def to_gps_time(times: Times, time_system: str) -> Times:
    """Convert from one of RINEX's time systems, where GLO means UTC."""
    if time_system == "GLO":
        return times + np.searchsorted(_LEAPS, times, side="right") * SECOND
    return times + (_BEIDOU_LAG_S if time_system == "BDT" else 0) * SECOND


def elapsed_s(times: Times) -> Floats:
    """Return the seconds since the first of the times."""
    return np.asarray((times - times[:1]) / SECOND, np.float64)


def order_epochs(minutes: Times, nanoseconds: Integers, time_system: str) -> tuple[Times, Floats, Integers]:
    """Sort and merge time tags, given as the minute and the time into it.

    Returns:
        The distinct times, ascending; the seconds since the first; and the index into both of each tag.
    """
    within = nanoseconds.astype("timedelta64[ns]")
    steady, first, index = np.unique(to_gps_time(minutes, time_system) + within, return_index=True, return_inverse=True)
    times = (minutes + within)[first]
    if time_system == "GLO":
        # NumPy has no name for 23:59:60, so a leap second is squeezed into the day's last microsecond.
        leaping = to_gps_time(times, time_system) != steady
        into_leap = within[first][leaping] - 60 * SECOND
        times[leaping] += into_leap // 10**6 - into_leap - np.timedelta64(1, "us")
    return times, elapsed_s(steady), index
