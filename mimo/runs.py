"""Runs as netCDF files. netCDF has no complex type, so a last dimension ``part`` holds real and imaginary parts."""

from collections.abc import Mapping
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.arrays import Array

if TYPE_CHECKING:
    import xarray as xr

FORMAT_VERSION = 1


def save_run(run: "xr.Dataset", path: str | PathLike[str]) -> None:
    """Write a run, or a diagnosis, to a netCDF-4 file."""
    split = {
        name: ((*variable.dims, "part"), to_parts(variable.values), variable.attrs)
        for name, variable in run.data_vars.items()
        if variable.dtype.kind == "c"
    }
    run.assign(split).to_netcdf(path, engine="h5netcdf")


def load_run(path: str | PathLike[str]) -> "xr.Dataset":
    """Read what `save_run` wrote, with its complex variables joined again."""
    import xarray as xr

    run = xr.load_dataset(path, engine="h5netcdf")
    check_format(run.attrs)
    joined = {
        name: (variable.dims[:-1], from_parts(variable.values), variable.attrs)
        for name, variable in run.data_vars.items()
        if "part" in variable.dims
    }
    return run.assign(joined)


def holds(path: str | PathLike[str], variable: str) -> bool:
    """Tell whether this is one of our netCDF files, with that variable."""
    import h5py

    if not h5py.is_hdf5(path):
        return False
    with h5py.File(path, "r") as file:
        return "noisespace_format" in file.attrs and variable in file


def check_format(attributes: Mapping[Any, Any]) -> None:
    version = attributes.get("noisespace_format")
    if version is None:
        raise ValueError("not a netCDF file of noisespace: save the snapshots as .npy, shape (snapshots, elements)")
    if version != FORMAT_VERSION:
        raise ValueError(f"the file has format {version}, and this version of noisespace reads format {FORMAT_VERSION}")


def to_parts(values: Array) -> Array:
    return np.ascontiguousarray(values)[..., None].view(values.real.dtype)


def from_parts(parts: Array) -> Array:
    return np.ascontiguousarray(parts).view(np.result_type(parts, np.complex64))[..., 0]
