"""One input, whether it came as a RINEX file or as a Dataset."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..core.arrays import Floats, Mask
from .observations import Observations, Track
from .rinex import Rinex, read, unwritable

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True)
class Recording:
    """Observations, with what is needed to place them in the sky and to write them back.

    Attributes:
        name: As messages give it.
        path: Of the file, if there is one.
    """

    name: str
    path: Path | None
    original: "Rinex | xr.Dataset"
    observations: Observations
    position_m: Floats | None
    time_system: str
    warnings: tuple[str, ...]

    def unwritable(self, track: Track, correction_cycles: Floats) -> Mask:
        """Where a track cannot take a correction, shape (row, signal)."""
        if isinstance(self.original, Rinex):
            return unwritable(self.original, track, correction_cycles)
        return np.asarray(np.round(track.phase_cycles + correction_cycles, 3) == 0)  # Which means missing.


def load(source: "str | os.PathLike[str] | bytes | xr.Dataset", name: str | None = None) -> Recording:
    """Read a file, from its path or its content, or take in a Dataset in georinex's layout."""
    if isinstance(source, str | os.PathLike | bytes):
        rinex = read(source, name)
        path = None if isinstance(source, bytes) else Path(source).absolute()
        return Recording(
            rinex.name, path, rinex, rinex.observations, rinex.position_m, rinex.time_system, rinex.warnings
        )

    import xarray as xr

    from .dataset import from_dataset

    if not isinstance(source, xr.Dataset):
        raise TypeError(f"expected a path, a file's bytes or an xarray Dataset, not {type(source).__name__}")
    position_m = np.asarray(source.attrs.get("position", ()), np.float64)
    return Recording(
        name or str(source.attrs.get("filename", "Dataset")),
        None,
        source,
        from_dataset(source),
        position_m if position_m.any() else None,
        source.attrs.get("time_system", "GPS"),
        (),
    )
