"""Write observations as a new RINEX file. Run as a module, this writes the sample to the path that it is given."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from ..core.arrays import Floats
from .findings import ClockJump
from .observations import Observations, Track
from .rinex.compression import compress
from .simulate import simulate
from .simulate_faults import Slip, add_gap, add_slips, random_slips


def to_rinex(
    observations: Observations, version: float = 3.05, *, position_m: Floats | None = None, marker: str = "SIMU"
) -> bytes:
    """Return the text of a file with each signal's code, phase and Doppler, in GPS time.

    Version 2 names a signal by its band alone, so it takes only one signal per band.
    """
    old = version < 3
    types: dict[str, list[str]] = {}
    for track in observations.tracks:
        types.setdefault("" if old else track.sv[0], []).extend(_columns(track, old))
    types = {
        system: sorted(set(names), key=lambda name: (name[1:], "CLD".index(name[0]))) for system, names in types.items()
    }

    records: list[dict[str, str]] = [{} for _ in observations.times]
    for track in observations.tracks:
        columns, blank = _columns(track, old), [" " * 16] * len(track.epochs)
        table = [columns.get(name, blank) for name in types["" if old else track.sv[0]]]
        for epoch, fields in zip(track.epochs, zip(*table, strict=True), strict=True):
            rows = _wrap(fields, 5) if old else [track.sv + "".join(fields)]
            records[epoch][track.sv] = "\n".join(row.rstrip() for row in rows)

    lines = [f"{content:60}{label}" for content, label in _header(observations, version, types, position_m, marker)]
    for time, restart, own in zip(observations.times, observations.restarts, records, strict=True):
        year, month, day, hour, minute, seconds = _calendar(time)
        rest = f"{seconds:11.7f}  {restart:d}{len(own):3}"
        if old:
            names = ("\n" + " " * 32).join(_wrap(own, 12))
            lines.append(f" {year % 100:02}{month:3}{day:3}{hour:3}{minute:3}{rest}{names}")
        else:
            lines.append(f"> {year} {month:02} {day:02} {hour:02} {minute:02}{rest}")
        lines.extend(own.values())
    return "\n".join([*lines, ""]).encode()


def _columns(track: Track, old: bool) -> dict[str, list[str]]:
    """Return a track's formatted fields by observation type."""
    columns = {}
    for kind, table in (("C", track.code_m), ("L", track.phase_cycles), ("D", track.doppler_hz)):
        if table is None:
            continue
        for column, signal in enumerate(track.signals):
            digits = track.lli[:, column] * (kind == "L")
            columns[kind + signal[1 : 2 if old else 3]] = [
                " " * 16 if value != value else f"{value:14.3f}{digit or ' '} "
                for value, digit in zip(table[:, column].tolist(), digits.tolist(), strict=True)
            ]
    return columns


def _wrap(items: Iterable[str], per_line: int) -> list[str]:
    listed = list(items)
    return ["".join(listed[start : start + per_line]) for start in range(0, len(listed), per_line)]


def _calendar(time: np.datetime64) -> tuple[int, int, int, int, int, float]:
    minute = time.astype("datetime64[m]")
    year, month, day, hour, minutes = minute.item().timetuple()[:5]
    return year, month, day, hour, minutes, float((time - minute) / np.timedelta64(1, "s"))


def _header(
    observations: Observations, version: float, types: dict[str, list[str]], position_m: Floats | None, marker: str
) -> Iterator[tuple[str, str]]:
    def listed(start: str, rows: list[str], label: str) -> Iterator[tuple[str, str]]:
        return ((("" if number else start).ljust(len(start)) + row, label) for number, row in enumerate(rows))

    yield f"{version:9.2f}{'':11}{'OBSERVATION DATA':20}M (MIXED)", "RINEX VERSION / TYPE"
    yield "noisespace simulator", "PGM / RUN BY / DATE"
    yield marker, "MARKER NAME"
    yield "", "OBSERVER / AGENCY"
    yield f"{'':20}SIMULATED", "REC # / TYPE / VERS"
    yield "", "ANT # / TYPE"
    yield "".join(f"{part:14.4f}" for part in ([0, 0, 0] if position_m is None else position_m)), "APPROX POSITION XYZ"
    yield f"{0:14.4f}" * 3, "ANTENNA: DELTA H/E/N"
    for system, names in types.items():
        if version < 3:
            yield from listed(f"{len(names):6}", _wrap((f"{name:>6}" for name in names), 9), "# / TYPES OF OBSERV")
        else:
            yield from listed(
                f"{system}{len(names):5}", _wrap((f" {name}" for name in names), 13), "SYS / # / OBS TYPES"
            )
    slots = [
        f"{track.sv}{track.glonass_channel:3} " for track in observations.tracks if track.glonass_channel is not None
    ]
    if version >= 3:
        yield from listed(f"{len(slots):3} ", _wrap(slots, 8), "GLONASS SLOT / FRQ #")
    *date, seconds = _calendar(observations.times[0])
    yield "".join(f"{part:6}" for part in date) + f"{seconds:13.7f}     GPS", "TIME OF FIRST OBS"
    yield "", "END OF HEADER"


def sample() -> tuple[bytes, list[Slip]]:
    """Return the text of the sample that ships, and the slips in it.

    It is an hour of GPS, GLONASS and Galileo at 30 s, with a clock reset. Besides a dozen slips at random, it has
    one that geometry-free phase cannot see, one across a gap, and half a cycle, which can only be flagged.
    """
    simulation = simulate("GRE", n_epochs=120, clock_jumps=[ClockJump(70, 0, 1, 1)], seed=1)
    clean = simulation.observations
    first, second, third = [track.sv for track in clean.tracks if track.sv[0] == "G" and len(track.epochs) == 120][:3]
    clean = add_gap(clean, 50, 53, [second])
    slips = [
        *random_slips(clean, 12, seed=1),
        Slip(first, 25, {"L1C": 154, "L2W": 120, "L5Q": 115}),
        Slip(second, 53, {"L1C": -8, "L2W": 3, "L5Q": 12}, announced=True),
        Slip(third, 93, {"L2W": 0.5}),
    ]
    return to_rinex(add_slips(clean, slips), position_m=simulation.position_m), slips


if __name__ == "__main__":
    Path(sys.argv[1]).write_bytes(b"".join(compress([sample()[0]], sys.argv[1])))
