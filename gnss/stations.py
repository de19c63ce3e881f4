"""Tell which files are consecutive parts of one station's recording."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from .corrections import longest_join_s, typical_interval_s
from .options import Options
from .rinex import read
from .rinex.compression import read_head

_HEAD_BYTES = 1 << 16  # Headers that count the values of each satellite reach some 40 kB.
_STATION = re.compile(rb"(?m)^(?:(.*)MARKER NAME|(.{40}).*REC # / TYPE / VERS|\s*(\d[\d.]*).*RINEX VERSION / TYPE)")
_FIRST_EPOCH = re.compile(rb"END OF HEADER(?s:.*?)\n[>& ] ?((?:\d{4}|[ \d]\d)(?: [ \d]\d){4}[ \d]{3}\.\d+)")
_SAME_RATE = 1.5  # The largest ratio of two intervals that still pass for the same.
NS_PER_S = 1_000_000_000


@dataclass(frozen=True)
class Span:
    """When a file's epochs lie, in nanoseconds since 1970, and how far apart: 0 for a single one."""

    path: Path
    first_ns: int
    last_ns: int
    interval_s: float
    time_system: str


def possible_neighbours(paths: Iterable[Path]) -> list[list[Path]]:
    """Groups of files, by station, that may hold consecutive ones. Only the heads of the files are read.

    A station is a marker, a receiver and a version of RINEX, since even minor versions rename signals.
    """
    stations: dict[tuple[bytes, ...], list[Path]] = defaultdict(list)
    starts = defaultdict(set)
    for path in paths:
        head = read_head(path, _HEAD_BYTES) if path.is_file() else b""
        header = head.partition(b"END OF HEADER")[0]
        station = tuple(sorted(b"".join(fields).strip().upper() for fields in _STATION.findall(header)))
        stations[station].append(path)
        first_epoch = _FIRST_EPOCH.search(head)
        starts[station].add(first_epoch[1] if first_epoch else path)
    return [group for station, group in stations.items() if station and len(starts[station]) > 1]


def survey(path: Path) -> Span | None:
    """None if the file has no epochs or cannot be read. Its repair will say why."""
    try:
        rinex = read(path)
    except (OSError, ValueError):
        return None
    if not len(rinex.observations.times):
        return None
    first_ns, last_ns = rinex.observations.times[[0, -1]].astype("M8[ns]").astype(int).tolist()
    return Span(path, first_ns, last_ns, typical_interval_s(rinex.observations), rinex.time_system)


def find_chains(spans: Iterable[Span], options: Options) -> list[list[Span]]:
    """Runs of two or more of one station's files that follow each other. A file that overlaps another is in none."""
    ordered = sorted(spans, key=lambda span: span.first_ns)
    chains: list[list[Span]] = [[]]
    covered_until_ns = float("-inf")
    for index, span in enumerate(ordered):
        next_first_ns = ordered[index + 1].first_ns if index + 1 < len(ordered) else float("inf")
        if span.first_ns <= covered_until_ns or next_first_ns <= span.last_ns:
            chains.append([])
        elif chains[-1] and _follows(chains[-1][-1], span, options):
            chains[-1].append(span)
        else:
            chains.append([span])
        covered_until_ns = max(covered_until_ns, span.last_ns)
    return [chain for chain in chains if len(chain) > 1]


def _follows(earlier: Span, later: Span, options: Options) -> bool:
    short_s, long_s = sorted([earlier.interval_s, later.interval_s])
    if earlier.time_system != later.time_system or 0 < _SAME_RATE * short_s < long_s:
        return False
    # A hole as long as a file may be a file that was not given, and that file would meet our corrections unwarned.
    duration_s = min(span.last_ns - span.first_ns for span in (earlier, later)) / NS_PER_S
    return (later.first_ns - earlier.last_ns) / NS_PER_S <= longest_join_s(long_s, min(options.max_gap_s, duration_s))
