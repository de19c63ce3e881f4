"""Read broadcast and SP3 orbits, with georinex, into state vectors."""

import io
import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.arrays import Floats
from .errors import RinexError
from .orbits import EARTH_GM, EARTH_RAD_PER_S, perigee_state, propagate, turn
from .rinex.compression import unpack
from .rinex.times import SECOND, Times, to_gps_time

# Position and velocity are inertial, on the axes that the Earth had at the reference time.
STATE = np.dtype(
    [
        ("sv", "U3"),
        ("reference_s", np.float64),  # In GPS time, since it began.
        ("state_s", np.float64),  # When position and velocity hold.
        ("position_m", np.float64, 3),
        ("velocity", np.float64, 3),
        ("clock_s", np.float64),
        ("channel", np.float64),  # Of GLONASS, or NaN.
    ]
)
States = NDArray[np.void]

_GPS_START = np.datetime64("1980-01-06", "ns")
_WEEK_S = 604_800
_ORBIT_RADII_M = (1.5e7, 5.5e7)  # Those of all navigation satellites lie between.
_VOTERS, _VOTE_WITHIN_S = 12, 12 * 3600  # On each side of a state.
_SAME_ORBIT_M = 200e3  # Two-body orbits stray by up to 40 km in that time, and satellites are far more apart.
_BEIDOU_GEOSTATIONARY = [f"C{number:02}" for number in (*range(1, 6), *range(59, 64))]
_TIME_SYSTEMS = {"R": "GLO", "C": "BDT"}
_VERSION_2_SYSTEMS = {"N": "G", "G": "R", "H": "S", "E": "E", "L": "E", "J": "J"}
_FIELD = 19
_FIRST_LINE = re.compile(
    r"\n([A-Z]?[ \d]\d) (\d{4}|[ \d]\d) ([ \d]\d) ([ \d]\d) ([ \d]\d) ([ \d]\d) ([ \d]\d)(?:\.\d)?(?=[ +-][ \d-]?\.)",
    re.ASCII,
)
_PARSING_ERRORS = (ValueError, IndexError, AssertionError, AttributeError, OverflowError)


def gps_seconds(times: Times, time_system: str) -> Floats:
    """Return the seconds since GPS time began."""
    return np.asarray((to_gps_time(times, time_system) - _GPS_START) / SECOND, np.float64)


def read_states(path: Path) -> States:
    """Read a RINEX navigation file of version 2, 3 or 4, or an SP3 file, plain or compressed.

    Raises:
        RinexError: It is neither, or holds no orbit.
    """
    text = unpack(path, str(path), _check_first_line)[0].decode("ascii", "ignore").replace("\r", "").lstrip("\n")
    try:
        with np.errstate(all="ignore"):  # Records of zeros are common. They fail the test below.
            states = _precise_states(text) if text.startswith("#") else _broadcast_states(text)
            radius_m = np.linalg.norm(states["position_m"], axis=1)
            axis_m = 1 / (2 / radius_m - np.vecdot(states["velocity"], states["velocity"]) / EARTH_GM)
    except _PARSING_ERRORS as error:
        raise RinexError(str(path), f"the orbits cannot be read: {error}") from None
    sound = (np.minimum(radius_m, axis_m) > _ORBIT_RADII_M[0]) & (np.maximum(radius_m, axis_m) < _ORBIT_RADII_M[1])
    states = states[sound & np.isfinite(states["reference_s"] + states["state_s"])]
    states = _without_strays(states[np.lexsort((states["reference_s"], states["sv"]))])
    if not len(states):
        raise RinexError(str(path), "it holds no orbit of a navigation satellite")
    return states


def earth_fixed_m(states: States, times_s: Floats) -> Floats:
    """Return where the states' orbits lead at GPS times, shape (..., 3)."""
    inertial_m = propagate(states["position_m"], states["velocity"], times_s - states["state_s"])
    return turn(inertial_m, -EARTH_RAD_PER_S * (times_s - states["reference_s"]))


def _without_strays(states: States) -> States:
    """Keep the states that most of their neighbours in time agree with. Merged files mix up GLONASS satellites."""
    own_m = earth_fixed_m(states, states["reference_s"])
    votes = np.zeros(len(states))
    for lag in range(1, _VOTERS + 1):
        early, late = states[:-lag], states[lag:]
        related = (early["sv"] == late["sv"]) & (late["reference_s"] - early["reference_s"] <= _VOTE_WITHIN_S)
        apart_m = np.linalg.norm(earth_fixed_m(early, late["reference_s"]) - own_m[lag:], axis=1)
        vote = related * np.where(apart_m < _SAME_ORBIT_M, 1, -1)
        votes[:-lag] += vote
        votes[lag:] += vote
    return states[votes >= 0]


def _check_first_line(head: bytes, name: str) -> None:
    first = head.removeprefix(b"\xef\xbb\xbf").lstrip(b"\r\n").partition(b"\n")[0]
    if b"RINEX VERSION / TYPE" in first and first[20:21].upper() == b"O":
        raise RinexError(name, "this is an observation file, where a navigation or SP3 file is needed", 1)
    if not re.match(rb"#[a-d][PV]| +[234]\b.*RINEX VERSION / TYPE", first):
        raise RinexError(name, "not a RINEX navigation file or an SP3 file", 1)


def _records(text: str) -> Iterator[tuple[str, datetime, list[str]]]:
    """Yield satellite, time and lines of numbers of one broadcast record an hour, which is plenty for directions."""
    old = text.lstrip().startswith("2")
    hours = set()
    for match in _FIRST_LINE.finditer(text, text.index("END OF HEADER")):
        name = match[1].replace(" ", "0")
        sv = name if len(name) == 3 else _VERSION_2_SYSTEMS.get(text[20], "?") + name
        if (hour := (sv, *match.group(2, 3, 4, 5))) in hours or sv[0] not in "GRECJSI":
            continue
        if text.endswith("OC", 0, match.start()):  # GLONASS's CDMA records, L1OC and L3OC, have other fields.
            continue
        n_lines = 4 if sv[0] in "RS" else 6  # The rest of a Keplerian record is not about the orbit.
        indent = 3 if old and len(name) == 2 else 4
        first, *others = text[match.end() : match.end() + 100 * n_lines].split("\n")[:n_lines]
        # Version 4 has Keplerian records for modern signals too. Their orbit is in the same places.
        if len(others) == n_lines - 1 and all(line[:indent].isspace() for line in others):
            year, *rest = (int(part) for part in match.groups()[1:])
            try:
                time = datetime(year + (2000 if year < 80 else 1900 if year < 100 else 0), *rest[:4])  # type: ignore[arg-type]
            except ValueError:
                continue
            hours.add(hour)
            yield sv, time + timedelta(seconds=rest[4]), [first, *(line[indent:] for line in others)]


def _load(name: str, records: list[list[str]]) -> dict[str, Floats]:
    """Return the fields of records of one kind, by georinex's names.

    georinex spends its time on merging satellites, and refuses version 4 and blank fields. So it is given the records
    as those of one satellite, in version 3, a second apart, with every field filled.
    """
    from georinex.nav3 import rinexnav3

    lines = [f"{'3.04':>9}{'':11}{'N: GNSS NAV DATA':20}{'M':20}RINEX VERSION / TYPE", f"{'':60}END OF HEADER"]
    zero = f"{0:{_FIELD}.12E}"
    for number, record in enumerate(records):
        for index, line in enumerate(record + [""] * (2 if name == "G01" else 0)):
            fields = (line[start : start + _FIELD] for start in range(0, _FIELD * (4 if index else 3), _FIELD))
            start = "    " if index else f"{name} {datetime(2000, 1, 1) + timedelta(seconds=number):%Y %m %d %H %M %S}"
            lines.append(start + "".join(field.upper().rjust(_FIELD) if field.strip() else zero for field in fields))
    dataset = rinexnav3(io.StringIO("\n".join(lines) + "\n"))
    return {str(field): values.values[:, 0] for field, values in dataset.data_vars.items()}


def _broadcast_states(text: str) -> States:
    if "END OF HEADER" not in text:
        raise ValueError("there is no END OF HEADER")
    records = list(_records(text))
    parts = [np.zeros(0, STATE)]
    for name, convert in (("G01", _convert_elements), ("R01", _convert_vectors)):
        if own := [record for record in records if (record[0][0] in "RS") == (name == "R01")]:
            svs, times, lines = zip(*own, strict=True)
            fields = _load(name, list(lines))
            states = np.zeros(len(own), STATE)
            states["sv"], states["clock_s"], states["channel"] = svs, fields["SVclockBias"], np.nan
            tags, systems = np.array(times, "datetime64[ns]"), states["sv"].astype("U1")
            for system in set(systems):
                states["reference_s"][systems == system] = gps_seconds(
                    tags[systems == system], _TIME_SYSTEMS.get(system, "GPS")
                )
            convert(states, fields | {"tag_s": gps_seconds(tags, "GPS")})
            parts.append(states)
    return np.concatenate(parts)


def _convert_elements(states: States, fields: dict[str, Floats]) -> None:
    """Fill in the states at perigee. The small corrections of the broadcast model are worth under 0.01 degrees."""
    axis_m = fields["sqrtA"] ** 2
    states["reference_s"] += (fields["Toe"] - fields["tag_s"] + _WEEK_S / 2) % _WEEK_S - _WEEK_S / 2
    states["state_s"] = states["reference_s"] - fields["M0"] / np.sqrt(EARTH_GM / axis_m**3)
    node_rad = fields["Omega0"] - EARTH_RAD_PER_S * fields["Toe"]
    # BeiDou gives the elements of its geostationary satellites in a frame that is tilted by 5 degrees.
    tilt_rad = np.radians(5.0) * np.isin(states["sv"], _BEIDOU_GEOSTATIONARY)
    vectors = perigee_state(axis_m, fields["Eccentricity"], fields["Io"], node_rad, fields["omega"])
    states["position_m"], states["velocity"] = (turn(vector, tilt_rad, axis=0) for vector in vectors)


def _convert_vectors(states: States, fields: dict[str, Floats]) -> None:
    """Fill in the states from the Earth-fixed vectors of GLONASS and SBAS."""
    states["state_s"] = states["reference_s"]
    states["position_m"] = np.column_stack([fields[axis] for axis in "XYZ"])
    spin = np.cross([0, 0, EARTH_RAD_PER_S], states["position_m"])
    states["velocity"] = np.column_stack([fields[f"d{axis}"] for axis in "XYZ"]) + spin
    channels = (fields["FreqNum"] + 128) % 256 - 128  # Some receivers write -7 as 249.
    known = (states["sv"].astype("U1") == "R") & np.isin(channels, np.arange(-7, 14))
    states["channel"] = np.where(known, channels, np.nan)


def _precise_states(text: str) -> States:
    """Return a state for each position but the last, with the velocity that leads to the next one."""
    from georinex.sp3 import load_sp3

    # georinex takes positions by their order, so an epoch that lacks a line would shift the satellites.
    head, *epochs = text.partition("\nEOF")[0].split("\n*")
    n_positions = int(head.split("\n")[2][3:6]) if head.count("\n") > 2 else 0
    whole = [epoch for epoch in epochs if len(re.findall("\nP.{59}", epoch)) == n_positions]
    if len(whole) < 2:
        raise ValueError("fewer than two epochs hold a position for each satellite of the header")
    dataset: Any = load_sp3(io.StringIO("\n*".join([head, *whole]) + "\nEOF\n"), None)
    declared = re.search(r"\n%c.{7}(\w{3})", head)
    time_system = declared[1].replace("UTC", "GLO") if declared else "GPS"
    lead_s = 19 if time_system == "TAI" else 0
    times_s = gps_seconds(dataset.time.values.astype("datetime64[ns]"), time_system) - lead_s
    position_m, step_s = dataset.position.values * 1e3, np.diff(times_s)[:, np.newaxis]

    states = np.zeros((len(times_s) - 1, n_positions), STATE)
    states["sv"] = [f"G{sv:0>2}" if sv.isdigit() else f"{sv[0]}{sv[1:]:0>2}" for sv in dataset.sv.values.tolist()]
    states["reference_s"] = states["state_s"] = times_s[:-1, np.newaxis]
    states["position_m"], states["channel"] = position_m[:-1], np.nan
    clock_us = dataset.clock.values[:-1]
    states["clock_s"] = np.where(clock_us < 999_999, clock_us * 1e-6, np.nan)
    # Lagrange's f and g of a circular orbit. A missing position, written as zeros, gives no sound state.
    ahead_m = np.where(
        position_m[1:].any(axis=2, keepdims=True), turn(position_m[1:], EARTH_RAD_PER_S * step_s), np.nan
    )
    motion = np.sqrt(EARTH_GM / np.linalg.norm(position_m[:-1], axis=2) ** 3)
    f, g = np.cos(motion * step_s), np.sin(motion * step_s) / motion
    states["velocity"] = (ahead_m - f[..., np.newaxis] * position_m[:-1]) / g[..., np.newaxis]
    return states.ravel()
