"""From a file to observations, keeping what the writer needs to find each field again."""

import re
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path

import numpy as np

from ...core.arrays import Floats, Integers, Mask
from ..errors import RinexError
from ..observations import Observations, Track
from .compression import unpack
from .fields import POINT_COLUMN, VALUE_BYTES
from .header import FIELD_BYTES, Header, check_first_line
from .records import find_records
from .tables import Index
from .text import Text
from .tracks import build_tracks

_NUMBER = re.compile(rb" *[-+]?\d*\.\d*[ \d]*")


@dataclass(frozen=True)
class Rinex:
    """An observation file.

    Attributes:
        name: As messages give it.
        text: Decompressed.
        marker: The first site's name, safe to print.
        position_m: The header's approximate position, Earth-fixed, or None where it is missing or zero.
        time_system: GPS, GLO (which means UTC), GAL, QZS, BDT or IRN.
        compression: As found in the content: empty, ``gz``, ``bz2``, ``Z``, ``zip``, ``crx``, ``crx.gz`` and so on.
        warnings: What is odd or damaged. Each starts with its line.
        comment_line: Where new header comments belong, counting from 0.
        unread: By satellite: the epochs at which damaged text holds a phase that other programs may accept.
    """

    name: str
    text: bytes = field(repr=False)
    observations: Observations = field(repr=False)
    version: float
    marker: str
    position_m: Floats | None
    time_system: str
    compression: str
    warnings: tuple[str, ...]
    index: Index = field(repr=False)
    comment_line: int = field(repr=False)
    unread: dict[str, list[int]] = field(repr=False)


def read(source: str | PathLike[str] | bytes, name: str | None = None) -> Rinex:
    """Read an observation file of version 2, 3 or 4, plain or compressed. Its name plays no part.

    Args:
        source: The path, or the file's content.
        name: What to call it in messages, if not by its path.

    Raises:
        RinexError: It is not such a file, or is past a limit. Damage to its records only gives warnings.
        OSError: It cannot be opened.
    """
    source = source if isinstance(source, bytes) else Path(source)
    name = name or ("input" if isinstance(source, bytes) else str(source))
    try:
        content, compression = unpack(source, name, check_first_line)
        return _parse(Text(content, name), compression)
    except MemoryError:
        raise RinexError(name, "there is not enough memory to read it") from None


def _parse(text: Text, compression: str) -> Rinex:
    header = Header(text)
    marker = header.marker
    records = find_records(text, header)
    index = Index(text, records)
    tracks, damaged = build_tracks(index, header)
    if header.version >= 3 and damaged.any() and _has_narrow_strengths(index):
        text.warn(records.lines[damaged][0], "signal strengths lack their two digit columns; the file is read that way")
        index = Index(
            text, replace(records, layouts=[replace(old, strength_bytes=VALUE_BYTES) for old in records.layouts])
        )
        tracks, damaged = build_tracks(index, header)
    else:
        damaged[_cut_records(index)] = True
    for group in index.groups:
        if not group.places:
            text.warn(
                group.lines[0], "the header lists no observation types for {sv}; it is left as it is", sv=group.sv
            )
    unread = _report_damage(index, damaged, tracks)
    if not tracks and (damaged.any() or len(records.unread)):
        raise text.refusal("no phase can be read")
    return Rinex(
        text.name,
        text.content,
        Observations(records.times, records.elapsed_s, records.restarts, tracks),
        header.version,
        marker,
        header.position_m,
        header.time_system,
        compression,
        text.warnings(),
        index,
        header.comment_line,
        unread,
    )


def _has_narrow_strengths(index: Index) -> bool:
    """Tell whether signal strengths are 14 bytes wide, as from some phone loggers, by the point of the next field."""
    n_narrow = n_wide = 0
    for group in index.groups:
        for column in [column for name, (_, column, _) in group.places.items() if name[0] == "S"][:1]:
            narrow, wide = (
                index.text.column(group.lines, column + width + POINT_COLUMN) == ord(".")
                for width in (VALUE_BYTES, FIELD_BYTES)
            )
            n_narrow, n_wide = n_narrow + int(narrow.sum()), n_wide + int(wide.sum())
    return n_narrow > 0 and n_wide == 0


def _cut_records(index: Index) -> Integers:
    """Return the records with a line that stops inside a value, of whatever type."""
    text, records = index.text, index.records
    old = records.layouts[0].version < 3
    lengths = np.diff(text.starts) - np.uint32(1)
    into_field = (lengths - np.uint32(0 if old else 3)) % np.uint32(FIELD_BYTES)
    lines = np.flatnonzero((into_field > 0) & (into_field < VALUE_BYTES) & (lengths > 0))
    owners = np.searchsorted(records.lines, lines.astype(np.int32), side="right") - 1
    lines, owners = lines[owners >= 0], owners[owners >= 0]
    heights = np.array([layout.lines_per_record for layout in records.layouts])[records.layout_indices[owners]]
    inside = lines < records.lines[owners] + heights
    lines, owners = lines[inside], owners[inside]
    blank = text.column(lines, lengths[lines] - np.uint32(1)) == ord(" ")
    if len(lines) and lines[-1] == len(text) - 1 and text.content.endswith(b" "):
        text.warn(lines[-1], "the file ends inside a record")
    return np.asarray(owners[~blank])


def _report_damage(index: Index, damaged: Mask, tracks: tuple[Track, ...]) -> dict[str, list[int]]:
    """Warn of each record with a field that cannot be read, and return ``Rinex.unread``."""
    text, records = index.text, index.records
    unread = {track.sv: records.unread.tolist() for track in tracks}
    for record in np.flatnonzero(damaged).tolist():
        group, first = index.groups[index.plans[record]], int(records.lines[record])
        bad = []
        for name, (line, column, _) in group.places.items():
            content = text[first + line][column : column + VALUE_BYTES + 1] if first + line < len(text) else b""
            value = content[:VALUE_BYTES]
            if value.strip(b" 0.") and not re.fullmatch(rb"(?=.{10}\.) *[-+]?\d*\.\d{3}[ \d]?", content):
                bad.append((first + line, name, content))
                if name[0] == "L" and len(value) == VALUE_BYTES and _NUMBER.fullmatch(value):
                    unread.setdefault(group.sv, []).append(int(records.epochs[record]))
        for line, name, content in bad[:1]:
            cause = "{name} of {sv} is cut short, shifted or no number: '{content}'; it is left as it is"
            text.warn(line, cause, name=name, sv=group.sv, content=content.strip().decode("ascii", "replace"))
    return unread
