"""A header comment by which a repaired file is known again, for as long as its phase is untouched.

A second search would take our flags for the receiver's and learn the noise anew, and so get a second, kinder try at
steps that the first could not prove. A sealed file is therefore not searched again with the same options.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import astuple, replace

import numpy as np

from .observations import LOST_LOCK, Observations
from .options import Options
from .recording import Recording
from .rinex import Rinex, TrackEdits

_LABEL = "noisespace seal "
_HEADER_BYTES = 1 << 16
_OFF_ANY_TIE = 0.2505  # Thousandths of a cycle. No value lies on this boundary, whatever the file's scale factor.


def seal(observations: Observations, edits: Mapping[str, TrackEdits], options: Options, with_nav: bool) -> str:
    """The comment for these observations once edited. It covers values, not text, so it survives Hatanaka."""
    plain = replace(
        options, max_gap_s=float(options.max_gap_s), systems=options.systems and "".join(sorted(options.systems))
    )
    digest = hashlib.sha256(repr((astuple(plain), with_nav)).encode())
    digest.update(observations.times.astype("M8[ns]").tobytes())
    for track in observations.tracks:
        edit = edits.get(track.sv)
        phase_cycles = track.phase_cycles + edit.correction_cycles if edit else track.phase_cycles
        lost_lock = edit.lost_lock if edit else track.lli & LOST_LOCK != 0
        digest.update(repr((track.sv, track.signals)).encode())
        for table in (track.epochs, np.floor(1000 * phase_cycles + _OFF_ANY_TIE), lost_lock):
            digest.update(table.tobytes())
    return _LABEL + digest.hexdigest()[:24]


def is_sealed(recording: Recording, options: Options, with_nav: bool) -> bool:
    header = recording.original.text[:_HEADER_BYTES] if isinstance(recording.original, Rinex) else b""
    return _LABEL.encode() in header and seal(recording.observations, {}, options, with_nav).encode() in header
