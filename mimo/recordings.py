"""Open snapshots in netCDF, .npy, .mat or SigMF files, to be read a piece at a time."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.arrays import Array
from .geometry import Geometry
from .runs import check_format, from_parts

_PIECE_SAMPLES = 2**18
_LEAST_PIECE = 1024


@dataclass(frozen=True)
class Recording:
    """Complex snapshots of shape (snapshot, element), and the array if the source names it.

    Attributes:
        read: Takes a slice of snapshots and one of elements.
    """

    shape: tuple[int, ...]
    read: Callable[[slice, slice], Array]
    geometry: Geometry | None = None

    def __post_init__(self) -> None:
        if self.geometry and self.geometry.n_elements != self.shape[1]:
            raise ValueError(
                f"the array has {self.geometry.n_elements} elements, but the snapshots have {self.shape[1]}"
            )

    @classmethod
    def of(cls, snapshots: ArrayLike, geometry: Geometry | None = None) -> "Recording":
        array = np.asarray(snapshots)
        _check_layout(array.shape, array.dtype.kind == "c")
        return cls(array.shape, lambda rows, columns: array[rows, columns], geometry)

    def pieces(self) -> Iterator[Array]:
        step = max(_PIECE_SAMPLES // self.shape[1], _LEAST_PIECE)
        for start in range(0, self.shape[0], step):
            yield self.read(slice(start, min(start + step, self.shape[0])), slice(0, self.shape[1]))

    def oriented(self, n_elements: int | None, transpose: bool | None) -> "Recording":
        """Return the recording with snapshots as rows. Without ``transpose``, only a certain case is turned."""
        rows, columns = self.shape
        if transpose is None and self.geometry is None:
            transpose = n_elements == rows != columns
            if n_elements is None and columns > rows:
                raise ValueError(
                    f"the shape {self.shape} has more elements than snapshots: "
                    "give --transpose (transpose=True) if each row is an element, or --no-transpose (False) if not"
                )
        return Recording((columns, rows), lambda rows, columns: self.read(columns, rows).T) if transpose else self


def open_recording(path: str | PathLike[str], variable: str | None = None) -> Recording:
    """Open a file by its suffix. ``variable`` picks one of several in a netCDF or .mat file."""
    path = Path(path)
    openers = {".nc": _open_netcdf, ".npy": _open_npy, ".mat": _open_mat}
    opener = openers.get(path.suffix.lower(), _open_sigmf if path.suffix.startswith(".sigmf") else None)
    if not path.stat().st_size:
        raise ValueError("the file is empty")
    if opener is None:
        raise ValueError("the name must end in .nc, .npy, .mat, .sigmf, .sigmf-meta or .sigmf-data")
    if variable is not None and opener not in (_open_netcdf, _open_mat):
        raise ValueError("only netCDF and .mat files have variables to choose from")
    return opener(path, variable)


def _check_layout(shape: tuple[int, ...], is_complex: bool) -> None:
    if len(shape) != 2 or 0 in shape:
        raise ValueError(f"snapshots must have the shape (snapshots, elements), got {shape}")
    if not is_complex:
        raise ValueError("snapshots must be complex (I + jQ)")


@contextmanager
def _reading(kind: str) -> Iterator[None]:
    """Each library has its own errors for a damaged file."""
    try:
        yield
    except (PermissionError, MemoryError):
        raise
    except Exception as error:
        raise ValueError(f"not a readable {kind} file: {str(error).partition(chr(10))[0]}") from error


def _choose(names: list[str], variable: str | None) -> str:
    if variable in names or (variable is None and len(names) == 1):
        return variable or names[0]
    if not names:
        raise ValueError("no variable is a complex matrix: save the snapshots as one, I + jQ")
    raise ValueError(f"choose the snapshots with --variable: the complex ones are {', '.join(names)}")


def _open_npy(path: Path, variable: str | None) -> Recording:
    def mapped() -> Array:  # Mapped anew for each piece, so that the pages of earlier ones are given back.
        with _reading(".npy"):
            return np.lib.format.open_memmap(path, mode="r")

    _check_layout(mapped().shape, mapped().dtype.kind == "c")
    return Recording(mapped().shape, lambda rows, columns: np.array(mapped()[rows, columns]))


def _hdf5(path: Path, kind: str) -> Any:
    import h5py

    with _reading(kind):
        return h5py.File(path, "r")


def _open_netcdf(path: Path, variable: str | None) -> Recording:
    with _hdf5(path, "netCDF-4") as file:
        check_format(file.attrs)
        names = [name for name, values in file.items() if getattr(values, "ndim", 0) == 3]
        name = _choose(names, variable or ("received" if "received" in names else None))
        shape, geometry = file[name].shape[:2], Geometry(file["position"][()]) if "position" in file else None

    def read(rows: slice, columns: slice) -> Array:
        with _hdf5(path, "netCDF-4") as file:
            return from_parts(file[name][rows, columns])

    return Recording(shape, read, geometry)


def _is_matrix(shape: tuple[int, ...]) -> bool:
    """MATLAB gives two axes to scalars and vectors too, such as a gain saved beside the snapshots."""
    return sum(length > 1 for length in shape) > 1


def _complex_matrices(variables: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Array]]:
    for name, values in variables.items():
        if isinstance(values, np.ndarray) and values.dtype.names and values.size == 1:
            yield from _complex_matrices(dict(zip(values.dtype.names, values.item(), strict=True)), f"{prefix}{name}.")
        elif isinstance(values, np.ndarray) and values.dtype.kind == "c" and _is_matrix(values.shape):
            yield prefix + name, values


def _open_mat(path: Path, variable: str | None) -> Recording:
    from scipy.io import loadmat, matlab

    with _reading(".mat"):
        contents = loadmat(path) if matlab.matfile_version(path)[0] < 2 else None
    if contents is not None:
        found = dict(_complex_matrices(contents))
        return Recording.of(found[_choose(list(found), variable)])
    with _hdf5(path, ".mat") as file:  # Version 7.3 is HDF5, with the axes reversed.
        names: list[str] = []
        file.visit(names.append)
        # A struct is a group, and a complex number a record.
        names = [name for name in names if getattr(file[name], "dtype", np.dtype(int)).names]
        name = _choose([name.replace("/", ".") for name in names if _is_matrix(file[name].shape)], variable)
        name = name.replace(".", "/")
        shape = file[name].shape[::-1]
    _check_layout(shape, True)

    def read(rows: slice, columns: slice) -> Array:
        with _hdf5(path, ".mat") as file:
            values = file[name][columns, rows].T
        snapshots: Array = values["real"] + 1j * values["imag"]
        return snapshots

    return Recording(shape, read)


def _open_sigmf(path: Path, variable: str | None) -> Recording:
    try:
        from sigmf import sigmffile
    except ImportError:
        raise ValueError("reading SigMF needs an extra: pip install 'noisespace[sigmf]'") from None

    with _reading("SigMF"), warnings.catch_warnings(action="error", category=UserWarning):
        file = sigmffile.fromfile(str(path), skip_checksum=True)
        if not file.sample_count:
            raise ValueError("no samples: the .sigmf-data file must lie beside the .sigmf-meta file")
        first = file.read_samples(0, 1)
        shape = int(file.sample_count), first.size
    _check_layout(shape, first.dtype.kind == "c")

    def read(rows: slice, columns: slice) -> Array:
        samples: Array = file.read_samples(rows.start, rows.stop - rows.start).reshape(-1, shape[1])[:, columns]
        return samples

    return Recording(shape, read)
