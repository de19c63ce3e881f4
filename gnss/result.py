"""A finished repair, and the forms in which it can be had."""

import errno
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from .corrections import Carry, Edit
from .events import Events
from .files import check_output, replacing
from .findings import Findings
from .observations import Observations
from .options import Options
from .recording import Recording
from .rinex import Edits, Rinex, pack, patch, written_by_us
from .seal import seal
from .sky import Sky

if TYPE_CHECKING:
    import xarray as xr

_JOINED = "Repaired as one with its neighbours: keep them together"


def check_unjoined(path: Path) -> None:
    """Raise FileExistsError if `path` was repaired with its neighbours, which a file repaired alone would not join."""
    if written_by_us(path, _JOINED):
        cause = "was repaired as one with its neighbours, and alone would not join them; --force replaces it"
        raise FileExistsError(errno.EEXIST, cause, str(path))


@dataclass(frozen=True, repr=False)
class Repair:
    """What `repair` returns.

    Attributes:
        edits: By satellite, for those that were touched.
        events: What was found and done.
        searched: False if there was no phase or too little to judge, or if the file was already repaired.
        warnings: What is odd or damaged in the input, and why it was not searched, if it was not.
        carry: The corrections that run on into the next file.
        joined: Whether it was repaired as one recording with a file before or after it.
    """

    recording: Recording
    options: Options
    findings: Findings
    sky: Sky | None
    edits: Mapping[str, Edit]
    events: Events
    searched: bool
    warnings: tuple[str, ...]
    carry: Carry
    joined: bool

    def __repr__(self) -> str:
        return f"<Repair of {self.recording.name!r}: {self.events!r}>"

    @property
    def observations(self) -> Observations:
        """As recorded."""
        return self.recording.observations

    @cached_property
    def residuals(self) -> "xr.Dataset":
        """The streams that were searched, before repair.

        ``residual_m`` (time, sv) is a satellite's ionosphere-free phase increment less its prediction from the other
        satellites and its own trend. ``sigma_m`` is the standard deviation expected of it, and ``rank`` (time) that
        of the tracked subspace.
        """
        import xarray as xr

        times, tracks = self.observations.times, self.observations.tracks
        residual_m, sigma_m = np.full((2, len(times), len(tracks)), np.nan)
        for column, track in enumerate(tracks):
            residual_m[track.epochs, column] = self.findings.residual_m[column]
            sigma_m[track.epochs, column] = self.findings.sigma_m[column]
        return xr.Dataset(
            {
                "residual_m": (("time", "sv"), residual_m, {"units": "m"}),
                "sigma_m": (("time", "sv"), sigma_m, {"units": "m"}),
                "rank": ("time", self.findings.rank),
            },
            coords={"time": times, "sv": np.array([track.sv for track in tracks], str)},
            attrs={"time_system": self.recording.time_system},
        )

    def to_xarray(self) -> "xr.Dataset":
        """The repaired observations in georinex's layout, with loss-of-lock digits for every band."""
        from .dataset import edit_dataset, to_dataset

        original, edits = self.recording.original, Edits(self.edits)
        return to_dataset(original, edits) if isinstance(original, Rinex) else edit_dataset(original, edits)

    def pieces(self, name: str = "") -> Iterator[bytes | memoryview]:
        """The repaired RINEX file, piece by piece, compressed as a file of that name would be."""
        rinex = self.recording.original
        if not isinstance(rinex, Rinex):
            raise ValueError("a Dataset has no RINEX text to patch: use to_xarray(), or repair the file itself")
        return pack(rinex, patch(rinex, Edits(self.edits), self._comments()), name)

    def write(self, path: str | os.PathLike[str], *, force: bool = False) -> Path:
        """Write the repaired RINEX file, compressed as its name says, and return its path.

        The file appears whole or not at all. The input is never replaced. It takes `force` to replace a file that is
        not an earlier output, or to put a lone repair in place of one that was made together with its neighbours.
        """
        path = Path(path)
        check_output(path, inputs=filter(None, [self.recording.path]), force=force, ours=written_by_us)
        if not (force or self.joined):
            check_unjoined(path)
        pieces = self.pieces(path.name)
        with replacing(path) as temporary, temporary.open("wb") as file:
            file.writelines(pieces)
        return path

    def _comments(self) -> list[str]:
        """What a later reader of the file needs to know. With no date or count, a rerun gives the same bytes."""
        options = self.options
        comments = {
            "Slips are flagged, not repaired": options.flag_only,
            f"Only these systems were checked: {options.systems}": options.systems is not None,
            "Phase was made to follow the clock jumps of the code": options.mend_clock,
            "Phase may not join the next file: repaired standalone": options.standalone,
            _JOINED: self.joined,
            seal(self.observations, self.edits, options, self.sky is not None): self.searched,
        }
        return [comment for comment, applies in comments.items() if applies]
