"""To and from the xarray Datasets of georinex: dimensions time and sv, and one variable per observation type."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import xarray as xr

from ..core.arrays import Floats, Integers
from .observations import LOST_LOCK, Observations
from .rinex import Edits, Rinex
from .rinex.fields import DIGIT, VALUE_BYTES
from .rinex.tables import Group, Step
from .rinex.times import order_epochs
from .rinex.tracks import find_sources

_DIMENSIONS = ("time", "sv")
_TYPE = re.compile(r"[LCPD][0-9A-D][A-Z]?")


def to_dataset(rinex: Rinex, edits: Edits | None = None) -> xr.Dataset:
    """Return every observation type of a file, with the edits if any, as ``georinex.load(useindicators=True)`` would.

    Unlike there, every band has its loss-of-lock digits (``L5Qlli``), scale factors are divided out, 0.000 is NaN like
    any missing value, and repeated epochs are merged.
    """
    index, observations = rinex.index, rinex.observations
    svs = {sv: column for column, sv in enumerate(index.by_satellite)}
    variables: dict[str, int] = {}
    for name in dict.fromkeys(name for group in index.groups for name in group.places if name != "?"):
        for suffix in ("", "lli", "ssi") if name[0] == "L" else ("", "ssi"):
            variables[name + suffix] = len(variables)
    shape = (len(variables), len(observations.times), len(svs))

    def plan(group: Group) -> Iterable[Step]:
        for name, (line, column, scale) in group.places.items():
            for suffix, shift, kind in (("", 0, scale), ("lli", VALUE_BYTES, DIGIT), ("ssi", VALUE_BYTES + 1, DIGIT)):
                if name + suffix in variables:
                    yield (
                        line,
                        column + shift,
                        kind,
                        variables[name + suffix] * shape[1] * shape[2] + svs[group.sv],
                        len(svs),
                    )

    tables = index.gather(plan, int(np.prod(shape)), rows=index.records.epochs)[0].reshape(shape)
    steps_s = np.diff(observations.elapsed_s)
    dataset = xr.Dataset(
        {name: (_DIMENSIONS, table) for name, table in zip(variables, tables, strict=True)},
        coords={"time": observations.times, "sv": np.array(list(svs), "U3")},
        attrs={
            "version": rinex.version,
            "interval": float(np.median(steps_s)) if len(steps_s) else np.nan,
            "rinextype": "obs",
            "fast_processing": 0,
            "time_system": rinex.time_system,
            "filename": Path(rinex.name).name,
        }
        | ({} if rinex.position_m is None else {"position": rinex.position_m.tolist()}),
    )
    if edits is not None:
        _edit_in_place(dataset, observations, np.arange(len(observations.times)), edits)
    return dataset


def from_dataset(dataset: xr.Dataset) -> Observations:
    """Return the observations in a Dataset from ``georinex.load``, which tells neither GLONASS channels nor restarts.

    Raises:
        ValueError: It holds no observations by time and satellite.
    """
    return _read(dataset)[0]


def edit_dataset(dataset: xr.Dataset, edits: Edits) -> xr.Dataset:
    """Return a copy with edits to the tracks of ``from_dataset``. It gains the loss-of-lock variables that it needs."""
    observations, epochs = _read(dataset)
    phases = [name for name in map(str, dataset.data_vars) if name.startswith("L") and not name.endswith("ssi")]
    edited = dataset.assign({name: dataset[name].astype(np.float64, copy=True).compute() for name in phases})
    _edit_in_place(edited, observations, epochs, edits)
    return edited


def _table(dataset: xr.Dataset, name: str) -> Floats:
    return np.asarray(dataset[name].transpose(*_DIMENSIONS).values, np.float64)


def _read(dataset: xr.Dataset) -> tuple[Observations, Integers]:
    """Return the observations, and the epoch of each of the Dataset's times."""
    names = [name for name in map(str, dataset.data_vars) if _TYPE.fullmatch(name)]
    if not names or any(set(dataset[name].dims) != set(_DIMENSIONS) for name in names):
        raise ValueError(
            "the Dataset must hold observation types such as L1C over the dimensions time and sv, as georinex.load"
            " gives for an observation file; select with lists, as in .sel(sv=['G07']), to keep both dimensions"
        )
    if dataset.time.dtype.kind != "M" or np.isnat(dataset.time.values).any():
        raise ValueError("the Dataset's times must all be dates")
    svs = [str(sv) for sv in dataset.sv.values]
    if len(set(svs)) != len(svs) or not all(re.fullmatch(r"[A-Z]\d\d", sv) for sv in svs):
        raise ValueError("the Dataset's satellites must have distinct names such as G07")
    version = float(dataset.attrs.get("version", 2.11 if len(names[0]) == 2 else 3.05))
    tags = dataset.time.values.astype("datetime64[ns]")
    times, elapsed_s, epochs = order_epochs(
        tags, np.zeros(len(tags), np.int64), dataset.attrs.get("time_system", "GPS")
    )
    tables = {name: _table(dataset, name) for name in (*names, *(f"{name}lli" for name in names)) if name in dataset}
    valid = {name: np.isfinite(tables[name]) & (tables[name] != 0) for name in names}
    seen = {name: valid[name].any(axis=0) for name in names}

    tracks = []
    for column in np.argsort(svs):
        present = tuple(name for name in names if seen[name][column])
        sources = find_sources(svs[column][0], present, version)
        if not sources.signals:
            continue
        places = np.flatnonzero(np.logical_or.reduce([valid[name][:, column] for name in present]))
        own_epochs, rows = np.unique(epochs[places], return_inverse=True)
        values = np.full((3, len(own_epochs), len(sources.signals)), np.nan)
        lli = np.zeros(values.shape[1:], np.uint8)
        for signal, phase in enumerate(sources.signals):
            for table, choices in zip(values, ([phase], sources.code[signal], sources.doppler[signal]), strict=True):
                for name in reversed(choices):  # The best choice, and the first of repeated epochs, are written last.
                    found = np.flatnonzero(valid[name][places, column])[::-1]
                    table[rows[found], signal] = tables[name][places[found], column]
            if f"{phase}lli" in tables:
                digits = np.nan_to_num(tables[f"{phase}lli"][places, column]).astype(np.uint8)
                np.bitwise_or.at(lli[:, signal], rows, digits)
        tracks.append(sources.track(svs[column], own_epochs, list(values), lli))
    return Observations(times, elapsed_s, np.zeros(len(times), bool), tuple(tracks)), epochs


def _edit_in_place(dataset: xr.Dataset, observations: Observations, epochs: Integers, edits: Edits) -> None:
    columns = {str(sv): column for column, sv in enumerate(dataset.sv.values)}
    tables: dict[str, Floats] = {}
    for track in observations.tracks:
        if track.sv not in edits.tracks:
            continue
        own, column = edits.tracks[track.sv], columns[track.sv]
        row_of_epoch = np.full(len(observations.times), -1)
        row_of_epoch[track.epochs] = np.arange(len(track.epochs))
        rows = row_of_epoch[epochs]
        for signal, name in enumerate(track.signals):
            if name not in tables:
                if f"{name}lli" not in dataset:
                    dataset[f"{name}lli"] = xr.full_like(dataset[name], np.nan)
                tables |= {key: _table(dataset, key) for key in (name, f"{name}lli")}
            phase, digits = tables[name][:, column], tables[f"{name}lli"][:, column]
            valid = np.isfinite(phase) & (phase != 0)
            moved = valid & (own.correction_cycles[rows, signal] != 0)
            phase[moved] = (phase[moved] + own.correction_cycles[rows[moved], signal]).round(6)
            wanted = own.lost_lock[rows, signal]
            changed = valid & (wanted != (track.lli[rows, signal] & LOST_LOCK))
            new = np.nan_to_num(digits[changed]) // 2 * 2 + wanted[changed]
            digits[changed] = np.where(new == 0, np.nan, new)  # As in a file, where it becomes a blank.
