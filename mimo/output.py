"""Write corrected snapshots a piece at a time, with the mask of what was filled in."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from .geometry import Geometry
from .monitor import Corrected
from .runs import FORMAT_VERSION, to_parts

Writer = Callable[[Corrected], None]


@contextmanager
def netcdf_writer(
    path: Path, shape: tuple[int, ...], dtype: np.dtype[Any], geometry: Geometry | None
) -> Iterator[Writer]:
    """Yield a function that appends to the variables ``corrected`` and ``filled``, laid out as in a run."""
    import h5netcdf  # type: ignore[import-untyped]

    with h5netcdf.File(path, "w") as file:
        file.attrs["noisespace_format"] = FORMAT_VERSION
        file.dimensions = {"snapshot": shape[0], "element": shape[1], "part": 2, "axis": 2}
        corrected = file.create_variable("corrected", ("snapshot", "element", "part"), np.finfo(dtype).dtype)
        filled = file.create_variable("filled", ("snapshot", "element"), np.int8)
        corrected.attrs["long_name"] = "the snapshots, with faulty samples replaced"
        filled.attrs.update(long_name="where a sample was replaced", dtype="bool")  # As xarray stores a mask.
        if geometry:
            file.create_variable("position", ("element", "axis"), data=geometry.positions)
        start = 0

        def write(piece: Corrected) -> None:
            nonlocal start
            rows = slice(start, start + len(piece.snapshots))
            corrected[rows], filled[rows], start = to_parts(piece.snapshots), piece.filled.view(np.int8), rows.stop

        yield write


@contextmanager
def npy_writer(path: Path, mask_path: Path, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Iterator[Writer]:
    """Yield a function that appends to two .npy files."""
    with path.open("wb") as corrected, mask_path.open("wb") as filled:
        for file, code in ((corrected, dtype.str), (filled, "|b1")):
            np.lib.format.write_array_header_1_0(file, {"descr": code, "fortran_order": False, "shape": shape})

        def write(piece: Corrected) -> None:
            corrected.write(piece.snapshots.astype(dtype, copy=False).tobytes())
            filled.write(piece.filled.tobytes())

        yield write
