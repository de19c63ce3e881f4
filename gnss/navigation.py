"""Lines of sight and GLONASS channels from navigation files."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from ..core.arrays import Floats, Integers
from .ephemerides import States, earth_fixed_m, gps_seconds, read_states
from .observations import Observations
from .orbits import horizon, unit_vectors
from .rinex.carriers import LIGHT_M_PER_S
from .sky import Sky

REACH_S = 6 * 3600.0  # A two-body orbit is then still good to a few hundredths of a degree.

_GRID_S = 120.0  # The chord of an orbit over this time is within 1.1 km of it.
_FIX_EVERY_S = 30.0  # The same holds for a receiver in low orbit.
_N_CHECKS = 12  # Epochs at which the header's position is compared with one from code.
_SAME_PLACE_M = 20e3  # That turns directions by at most 0.2 degrees.
_RANGE_ERROR_M = 2e3  # Typical of these orbits.
_PLAIN_STEPS, _FIX_STEPS = 4, 12  # From the Earth's centre, four steps come close enough to tell outliers.
_MIN_SATELLITES = 5  # Four fit any code, however wrong.


def read_sky(
    paths: Path | Sequence[Path], observations: Observations, position_m: Floats | None, time_system: str
) -> Sky:
    """Return the directions of the satellites that the files have orbits for, to about 0.02 degrees.

    Args:
        paths: Broadcast or SP3 files. The last few are kept in memory for further recordings.
        observations: The recording.
        position_m: The receiver's, Earth-fixed. If it is None or far from what code says, code decides.
        time_system: Of the recording's tags.

    Raises:
        RinexError: A file is no such file, or holds no orbit.
    """
    files = [paths] if isinstance(paths, Path) else paths
    states = np.concatenate([_cached_states(path, path.stat().st_mtime_ns) for path in files])
    states = states[np.lexsort((states["reference_s"], states["sv"]))]
    svs, firsts = np.unique(states["sv"], return_index=True)
    by_satellite = dict(zip(svs.tolist(), np.split(states, firsts[1:]), strict=True))
    times_s = gps_seconds(observations.times, time_system)

    orbits, channels = {}, {}
    for track in observations.tracks:
        if track.sv in by_satellite:
            own, seen_s = by_satellite[track.sv], times_s[track.epochs]
            orbit = _interpolate(own, seen_s)
            if np.isfinite(orbit[:, 0]).any():
                orbits[track.sv] = orbit
                near = (own["reference_s"] >= seen_s[0] - REACH_S) & (own["reference_s"] <= seen_s[-1] + REACH_S)
                # Merged files hold the odd wrong record, so the majority decides.
                values, counts = np.unique(own["channel"][near & np.isfinite(own["channel"])], return_counts=True)
                if len(values) and 2 * counts.max() > counts.sum():
                    channels[track.sv] = int(values[counts.argmax()])

    receiver_m = _receiver_m(observations, orbits, position_m) if orbits else None
    if receiver_m is None:
        return Sky({}, channels)
    axes = horizon(receiver_m)
    lines_of_sight = {}
    for track in observations.tracks:
        if track.sv in orbits:
            rows = slice(None) if receiver_m.ndim == 1 else track.epochs
            lines_of_sight[track.sv] = unit_vectors(orbits[track.sv][:, :3] - receiver_m[rows], axes[rows])
    return Sky(lines_of_sight, channels)


@lru_cache(maxsize=8)
def _cached_states(path: Path, modified_ns: int) -> States:
    return read_states(path)


def _interpolate(states: States, times_s: Floats) -> Floats:
    """Return one satellite's Earth-fixed position and clock offset, in metres, shape (time, 4), NaN out of reach.

    The orbits of the records before and after are blended, so that the directions have no steps.
    """
    cells = np.unique(times_s // _GRID_S)
    grid_s = np.union1d(cells, cells + 1) * _GRID_S
    after = np.searchsorted(states["reference_s"], grid_s)
    pair = states[np.clip([after - 1, after], 0, len(states) - 1)]
    age_s = grid_s - pair["reference_s"]
    both = np.dstack([earth_fixed_m(pair, grid_s), pair["clock_s"] * LIGHT_M_PER_S])
    weights = np.maximum(1 / (np.abs(age_s) + 1) - 1 / REACH_S, 0)[..., np.newaxis]
    with np.errstate(invalid="ignore"):
        blended = (weights * both).sum(axis=0) / weights.sum(axis=0)
    return np.column_stack([np.interp(times_s, grid_s, column) for column in blended.T])


def _receiver_m(observations: Observations, orbits: dict[str, Floats], position_m: Floats | None) -> Floats | None:
    """Return one position if that will do for the whole recording, or else one per epoch, or None if there is none."""
    elapsed_s = observations.elapsed_s
    checks = np.unique(np.linspace(0, len(elapsed_s) - 1, _N_CHECKS).astype(np.int64))
    _, fixes_m = _fix(observations, orbits, checks)
    for place_m in (position_m, np.median(fixes_m, axis=0) if len(fixes_m) > _N_CHECKS / 2 else None):
        if place_m is not None and place_m.any() and (np.linalg.norm(fixes_m - place_m, axis=1) < _SAME_PLACE_M).all():
            return np.asarray(place_m, np.float64)
    sparse = np.union1d(np.unique(elapsed_s // _FIX_EVERY_S, return_index=True)[1], checks)
    epochs, fixes_m = _fix(observations, orbits, sparse)
    if len(epochs) < len(sparse) / 2:
        return np.median(fixes_m, axis=0) if len(epochs) and np.ptp(fixes_m, axis=0).max() < _SAME_PLACE_M else None
    return np.column_stack([np.interp(elapsed_s, elapsed_s[epochs], column) for column in fixes_m.T])


def _fix(observations: Observations, orbits: dict[str, Floats], epochs: Integers) -> tuple[Integers, Floats]:
    """Return those of the epochs at which code gives a position, and the positions, good to a few kilometres."""
    satellites_m, range_m = np.zeros((len(epochs), len(orbits), 3)), np.full((len(epochs), len(orbits)), np.nan)
    for column, track in enumerate(track for track in observations.tracks if track.sv in orbits):
        _, places, rows = np.intersect1d(epochs, track.epochs, assume_unique=True, return_indices=True)
        satellites_m[places, column] = np.nan_to_num(orbits[track.sv][rows, :3])
        range_m[places, column] = np.fmax.reduce(track.code_m[rows], axis=1) + orbits[track.sv][rows, 3]
    counts = np.isfinite(range_m).sum(axis=1)
    enough = counts >= _MIN_SATELLITES
    order = np.argsort(np.isnan(range_m[enough]), axis=1, kind="stable")[:, : counts.max()]  # Those in view come first.
    range_m = np.take_along_axis(range_m[enough], order, axis=1)
    satellites_m = np.take_along_axis(satellites_m[enough], order[..., np.newaxis], axis=1)
    if not enough.any():
        return epochs[enough], np.zeros((0, 3))

    solution_m = np.zeros((len(range_m), 4))  # Position and clock.
    for step in range(_FIX_STEPS):
        offsets_m = solution_m[:, np.newaxis, :3] - satellites_m
        distance_m = np.sqrt(np.vecdot(offsets_m, offsets_m)) + 1e-3
        residual_m = range_m - distance_m - solution_m[:, 3:]
        # Cauchy's weights, so that a wrong orbit or a code that is off by a millisecond drops out.
        spread_m = np.maximum(np.nanmedian(np.abs(residual_m), axis=1, keepdims=True), _RANGE_ERROR_M)
        weights = np.nan_to_num(1 / (1 + (step >= _PLAIN_STEPS) * (residual_m / (2 * spread_m)) ** 2))
        design = np.dstack([offsets_m / distance_m[..., np.newaxis], np.ones_like(distance_m)])
        weighted = design.mT * weights[:, np.newaxis]
        normal = weighted @ design + 1e-9 * np.eye(4)
        solution_m += np.linalg.solve(normal, weighted @ np.nan_to_num(residual_m)[..., np.newaxis])[..., 0]
    dilution = np.sqrt(np.trace(np.linalg.inv(normal), axis1=1, axis2=2))
    agreeing = (np.abs(residual_m) < 3 * _RANGE_ERROR_M).sum(axis=1)
    good = (agreeing >= _MIN_SATELLITES) & (dilution * _RANGE_ERROR_M < _SAME_PLACE_M)
    return epochs[enough][good], solution_m[good, :3]
