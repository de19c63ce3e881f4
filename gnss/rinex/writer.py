"""Write a repaired file by patching the bytes of the original."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...core.arrays import Floats, Integers, Mask
from ..errors import RinexError
from ..observations import LOST_LOCK, Track
from .compact import Piece, check_lossless
from .compression import compress, read_head, split_name, writable_name
from .fields import CLEAR, HIGHEST, LOWEST, SET, Bytes, patch_fields
from .reader import Rinex
from .records import Indices
from .tables import Group

SIGNATURE = "Checked for cycle slips by noisespace"

_HEAD_BYTES = 1 << 14  # Our comments follow the first few lines.
_PIECE_BYTES = 1 << 22  # Small enough to stay in the processor's cache while it is patched.


@dataclass(frozen=True)
class TrackEdits:
    """Changes to one track, shape (row, signal). Those at a missing phase are ignored.

    Attributes:
        correction_cycles: To be added to the phase.
        lost_lock: What loss-of-lock bit 0 is to be.
    """

    correction_cycles: Floats
    lost_lock: Mask


@dataclass(frozen=True)
class Edits:
    """Changes to a recording.

    Attributes:
        tracks: By satellite. Those left out stay as they are.
    """

    tracks: Mapping[str, TrackEdits]


class _Job(NamedTuple):
    """The records of one group that change, and how: the arguments of ``patch_fields``."""

    lines: Indices
    rows: Indices
    recorded: Floats
    steps: Integers
    addends: Floats
    marks: Bytes


def unwritable(rinex: Rinex, track: Track, correction_cycles: Floats) -> Mask:
    """Return where a correction must end, shape (row, signal).

    That is where the value would overflow its field or become 0.000, which means missing, and at the last value
    before damaged text. Other programs may still read a phase from that text, and would see a step.
    """
    refused = np.zeros(track.phase_cycles.shape, bool)
    for group, recorded in _recorded(rinex, track):
        scales = [1000.0 * group.places[name][2] if name in group.places else np.nan for name in track.signals]
        total = np.rint((recorded + correction_cycles.take(group.rows, axis=0)) * scales)
        records, signals = np.nonzero((total == 0) | (total < LOWEST) | (total > HIGHEST))
        refused[group.rows[records], signals] = True
    if unread := rinex.unread.get(track.sv):
        for column, present in enumerate(np.isfinite(track.phase_cycles).T):
            valued = np.flatnonzero(present)
            before = np.searchsorted(track.epochs[valued], unread) - 1
            refused[valued[before[before >= 0]], column] = True
    return np.asarray(refused & (correction_cycles != 0))


def patch(rinex: Rinex, edits: Edits, comments: Iterable[str] = ()) -> Iterator[Piece]:
    """Yield the edited text in pieces, so that it never has to be in memory twice.

    Every copy of a repeated record gets the same edit. The header gains the signature and the comments, unless it
    has them already.

    Raises:
        RinexError: A value would overflow its field or become 0.000.
    """
    text, records = rinex.index.text, rinex.index.records
    whole = memoryview(rinex.text)
    comment_offset = int(text.starts[rinex.comment_line])
    yield whole[:comment_offset]
    yield _comment_lines(rinex, [SIGNATURE, *comments])

    # Pieces are cut between records.
    cuts = np.searchsorted(
        text.starts[records.lines], np.arange(_PIECE_BYTES, len(whole), _PIECE_BYTES, dtype=np.uint32)
    )
    cut_lines = np.array([0, *records.lines[np.unique(cuts[cuts < len(records.lines)])], len(text)], np.int32)
    offsets = [comment_offset, *text.starts[cut_lines[1:-1]].tolist(), len(whole)]
    jobs = [(job, np.searchsorted(job.lines, cut_lines).tolist()) for job in _jobs(rinex, edits)]
    for number, (start, stop) in enumerate(pairwise(offsets)):
        due = [
            (job, slice(*bounds[number : number + 2])) for job, bounds in jobs if bounds[number] < bounds[number + 1]
        ]
        if not due:
            yield whole[start:stop]
            continue
        piece = text.codes[start:stop].copy()
        short, n_short = np.empty(cut_lines[number + 1] - cut_lines[number], np.int64), 0
        for job, part in due:
            found = patch_fields(
                piece,
                start,
                text.starts,
                job.lines[part],
                job.rows[part],
                job.recorded[part],
                *job[3:],
                short[n_short:],
            )
            if found < 0:
                raise RinexError(rinex.name, "a corrected value would overflow its field or become 0.000", -found)
            n_short += found
        yield (np.insert(piece, short[:n_short], ord("1")) if n_short else piece).data


def _comment_lines(rinex: Rinex, comments: list[str]) -> bytes:
    offset = rinex.index.text.starts[rinex.comment_line]
    ending = b"\r\n" if rinex.text[offset - 2] == ord("\r") else b"\n"
    head = rinex.text[:_HEAD_BYTES]
    # Some programs take END OF HEADER for the label wherever it stands.
    safe = (re.sub("[^ -~]", "?", comment).replace("END OF HEADER", "end of header") for comment in comments)
    lines = dict.fromkeys(f"{line:60}COMMENT".encode() for comment in safe for line in textwrap.wrap(comment, 60))
    return b"".join(line + ending for line in lines if line not in head)


def _recorded(rinex: Rinex, track: Track) -> Iterator[tuple[Group, Floats]]:
    """Yield the track's groups, each with the phases of its records. Copies of a record need not agree."""
    groups = rinex.index.by_satellite[track.sv]
    rows = np.concatenate([group.rows for group in groups])
    in_order = (rows[1:] > rows[:-1]).all()
    for group in groups:
        if in_order:
            yield group, track.phase_cycles[group.rows[0] : group.rows[-1] + 1]
        else:
            yield group, rinex.index.reread(group, track.signals)


def _jobs(rinex: Rinex, edits: Edits) -> Iterator[_Job]:
    for track in rinex.observations.tracks:
        if (own := edits.tracks.get(track.sv)) is None:
            continue
        if not own.correction_cycles.shape == own.lost_lock.shape == track.lli.shape:
            raise ValueError(f"the edits of {track.sv} must have the shape of its track, {track.lli.shape}")
        addends, wanted = np.ascontiguousarray(own.correction_cycles, np.float64), own.lost_lock.astype(bool, "C")
        changed = wanted != (track.lli & LOST_LOCK).view(bool)
        if addends.any():
            changed |= wanted  # Of a repeated record, only one copy may have had the bit at which a correction ends.
        elif not changed.any():
            continue
        marks = np.where(wanted, np.uint8(SET), np.uint8(CLEAR)) * changed
        for group, recorded in _recorded(rinex, track):
            steps = [(*group.places[name], column) for column, name in enumerate(track.signals) if name in group.places]
            yield _Job(group.lines, group.rows, recorded, np.array(steps, np.int64).reshape(-1, 4), addends, marks)


def pack(rinex: Rinex, pieces: Iterable[Piece], name: str) -> Iterator[Piece]:
    """Compress a file's patched text as the output's name says: .gz, .bz2 or .Z, after .crx or .21d for Hatanaka.

    Raises:
        RinexError: At once, if that compression cannot be written or would lose something.
    """
    _check_name(rinex, name)
    return compress(pieces, name)


def default_name(rinex: Rinex) -> str:
    """Return the input's file name or, if the compression that it stands for will not do, one for gzip."""
    name = writable_name(Path(rinex.name).name)
    try:
        _check_name(rinex, name)
    except RinexError:
        stem = split_name(name)[0]
        plain = "rnx" if stem[-3:].lower() == "crx" else f"{stem[-3:-1]}o"
        return f"{stem[:-3]}{plain.upper() if stem[-1].isupper() else plain}.gz"
    return name


def _check_name(rinex: Rinex, name: str) -> None:
    _, compact, wrapper = split_name(name)
    if wrapper == "zip":
        raise RinexError(name, "zip cannot be written, so choose a name such as .rnx.gz")
    if compact and not rinex.compression.startswith("crx"):  # What came out of that format fits into it.
        check_lossless(rinex.text, name)


def written_by_us(path: Path, comment: str = SIGNATURE) -> bool:
    """Tell whether a file's header has the signature that ``patch`` adds, or another of its comments."""
    return f"\n{comment:60}COMMENT".encode() in read_head(path, _HEAD_BYTES)
