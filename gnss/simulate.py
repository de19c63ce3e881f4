"""A small simulator of GNSS recordings. What goes wrong in them is added by ``simulate_faults``."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from ..core.arrays import Floats
from .findings import ClockJump
from .observations import Observations, Track
from .orbits import EARTH_RAD_PER_S, horizon, perigee_state, propagate, turn, unit_vectors
from .rinex.carriers import FREQUENCY_HZ, LIGHT_M_PER_S, carrier_hz
from .rinex.times import elapsed_s
from .sky import Sky

Motion = Literal["static", "car", "drone", "aircraft", "orbit"]
Ionosphere = Literal["quiet", "stormy"]


class _Constellation(NamedTuple):
    signals: tuple[str, ...]
    n_planes: int
    n_satellites: int
    radius_m: float
    inclination_degrees: float
    clock_walk_m: float  # Per root second.


_CONSTELLATIONS = {
    "G": _Constellation(("L1C", "L2W", "L5Q"), 6, 30, 26_560e3, 55.0, 1.5e-3),
    "R": _Constellation(("L1C", "L2C"), 3, 24, 25_510e3, 64.8, 3e-3),
    "E": _Constellation(("L1C", "L5Q", "L7Q"), 3, 24, 29_600e3, 56.0, 4e-4),
    "C": _Constellation(("L2I", "L6I", "L7I"), 3, 24, 27_906e3, 55.0, 6e-4),
    "J": _Constellation(("L1C", "L2L", "L5Q"), 3, 3, 42_164e3, 41.0, 6e-4),
    "S": _Constellation(("L1C", "L5I"), 1, 6, 42_164e3, 0.1, 2e-2),
    "I": _Constellation(("L5A", "L9A"), 2, 6, 42_164e3, 29.0, 1.5e-3),
}
_GLONASS_CHANNELS = (1, -4, 5, 6, 1, -4, 5, 6, -2, -7, 0, -1, -2, -7, 0, -1, 4, -3, 3, 2, 4, -3, 3, 2)
_FIRST_SBAS_NUMBER = 20
_SITE_M = np.array([1_344_000.0, 6_069_000.0, 1_430_000.0])  # In southern India, where all seven systems are in view.
_LOW_ORBIT_M = 6_850e3
_MASK_SINE = np.sin(np.radians(7))

# Each is a sum of waves: their root mean square, and their shortest and longest period in seconds.
_IONOSPHERE_M = {"quiet": (0.15, 1800, 14400), "stormy": (1.0, 120, 3600)}  # Vertical delay on L1.
_SCINTILLATION_M = {"quiet": (1e-4, 2, 60), "stormy": (5e-3, 2, 60)}
_MULTIPATH = (0.7, 60, 900)  # In units of the noise.
_TRAVEL_M = {"car": (150.0, 25, 200), "drone": (12.0, 6, 60), "aircraft": (2000.0, 90, 900)}
_SHAKE_M = {"car": (0.02, 0.5, 4), "drone": (0.05, 0.5, 4), "aircraft": (0.15, 1, 8)}
_CLIMB_SHARE = {"car": 0.02, "drone": 0.5, "aircraft": 0.05}
_CRUISE_M_PER_S = {"car": 0.0, "drone": 0.0, "aircraft": 200.0}
_STOP_EVERY_S = 150.0  # A car then stands, and a drone hovers, for a third of the time.
_RATE_STEP_S = 1e-3
_NOW_AND_LATER_S = np.array([[0.0], [_RATE_STEP_S]])  # A second row of times gives the rates.


@dataclass(frozen=True)
class Simulation:
    """A recording with no slips, the true lines of sight and GLONASS channels, and where the receiver started."""

    observations: Observations
    sky: Sky
    position_m: Floats


def simulate(
    systems: str = "GE",
    *,
    n_epochs: int = 240,
    interval_s: float = 30.0,
    n_bands: int = 3,
    motion: Motion = "static",
    ionosphere: Ionosphere = "quiet",
    phase_noise_m: float = 1e-3,
    code_noise_m: float = 0.25,
    clock_jumps: Sequence[ClockJump] = (),
    start: str = "2024-03-01T00:00",
    seed: int = 0,
) -> Simulation:
    """Simulate phase, code and Doppler.

    Args:
        systems: Any of the letters GRECJSI.
        n_epochs: At least 1.
        interval_s: Between epochs.
        n_bands: The most that a satellite has.
        motion: Of the receiver.
        ionosphere: A stormy one moves by centimetres a second.
        phase_noise_m: White noise overhead. It grows towards the horizon, and multipath comes on top.
        code_noise_m: In the same way.
        clock_jumps: Resets of the receiver clock. They move the instant of measurement too.
        start: The first time tag.
        seed: The same one gives the same recording, whatever the clock jumps.
    """
    if not systems or not set(systems) <= set(_CONSTELLATIONS):
        raise ValueError(f"systems must be letters from {''.join(_CONSTELLATIONS)}, got {systems!r}")
    if min(n_epochs, n_bands) < 1 or not interval_s > 0:
        raise ValueError("n_epochs, n_bands and interval_s must be positive")
    rng = np.random.default_rng(seed)
    grid_s = np.arange(n_epochs, dtype=np.float64) * interval_s
    tag_s, code_s, phase_s, early_s = _clock_steps(n_epochs, clock_jumps)
    drift = 30.0 + np.cumsum(rng.normal(size=n_epochs)) * 0.01 * np.sqrt(interval_s)  # In m/s.
    clock_m = np.cumsum(drift * interval_s + rng.normal(size=n_epochs) * 0.03 * np.sqrt(interval_s))
    times_s = grid_s + tag_s - early_s - clock_m / LIGHT_M_PER_S + _NOW_AND_LATER_S
    receiver_m = _receiver_m(motion, times_s, rng)
    axes = horizon(receiver_m[0])

    tracks, lines_of_sight = [], {}
    for sv, state in _satellites(systems, rng):
        offsets_m = turn(propagate(*state, times_s), -EARTH_RAD_PER_S * times_s) - receiver_m
        directions = unit_vectors(offsets_m[0], axes)
        epochs = np.flatnonzero(directions[:, 2] > _MASK_SINE)
        if not len(epochs):
            continue
        constellation = _CONSTELLATIONS[sv[0]]
        signals = constellation.signals[:n_bands]
        channel = _GLONASS_CHANNELS[int(sv[1:]) - 1] if sv[0] == "R" else None
        frequency_hz, step_hz = np.array([carrier_hz(sv[0], signal, 4) for signal in signals]).T.copy()
        wavelength_m = LIGHT_M_PER_S / (frequency_hz + step_hz * (channel or 0))
        sine, seen_s, shape = directions[epochs, 2:], grid_s[epochs], (len(epochs), len(signals))

        range_m = np.linalg.norm(offsets_m[:, epochs], axis=-1)
        rate = (range_m[1] - range_m[0]) / _RATE_STEP_S + drift[epochs]
        walk_m = np.cumsum(rng.normal(size=len(epochs))) * constellation.clock_walk_m * np.sqrt(interval_s)
        troposphere_m = 0.0 if motion == "orbit" else 2.4 / np.sqrt(0.002 + sine**2)
        common_m = (range_m[0] + clock_m[epochs] + walk_m)[:, np.newaxis] + troposphere_m
        vertical_m = 5 + _waves(seen_s, *_IONOSPHERE_M[ionosphere], rng, 1)
        slant = 1 / np.sqrt(1 - 0.9 * (1 - sine**2))  # Through a thin shell 350 km up.
        delay_m = vertical_m * slant * (wavelength_m * FREQUENCY_HZ["G"]["1"] / LIGHT_M_PER_S) ** 2
        phase_noise, code_noise = (
            (rng.normal(size=shape) + _waves(seen_s, *_MULTIPATH, rng, len(signals))) / np.sqrt(sine) for _ in range(2)
        )
        phase_m = common_m - delay_m + phase_noise_m * phase_noise + LIGHT_M_PER_S * phase_s[epochs, np.newaxis]
        phase_m += _waves(seen_s, *_SCINTILLATION_M[ionosphere], rng, len(signals))
        code_m = common_m + delay_m + code_noise_m * code_noise + LIGHT_M_PER_S * code_s[epochs, np.newaxis]
        phase_cycles = phase_m / wavelength_m + rng.uniform(-50, 50, len(signals))
        doppler_hz = -(rate[:, np.newaxis] + 10 * phase_noise_m * rng.normal(size=shape)) / wavelength_m
        phase_cycles, code_m, doppler_hz = (table.round(3) for table in (phase_cycles, code_m, doppler_hz))
        lli = np.zeros(shape, np.uint8)
        tracks.append(Track(sv, signals, epochs, frequency_hz, step_hz, channel, phase_cycles, lli, code_m, doppler_hz))
        lines_of_sight[sv] = directions[epochs]

    elapsed = np.rint((grid_s + tag_s) * 1e9).astype("timedelta64[ns]")
    times = np.datetime64(start, "ns") + elapsed
    observations = Observations(times, elapsed_s(times), np.zeros(n_epochs, bool), tuple(tracks))
    channels = {track.sv: track.glonass_channel for track in tracks if track.glonass_channel is not None}
    return Simulation(observations, Sky(lines_of_sight, channels), receiver_m[0, 0])


def add_motion(observations: Observations, sky: Sky, motion: Motion, seed: int = 0) -> Observations:
    """Make a static recording, real or not, that of a car, a drone or an aircraft.

    Satellites are left out unless the sky has their direction throughout, and their GLONASS channel is known.
    """
    if motion not in _TRAVEL_M:
        raise ValueError(f"motion must be one of {', '.join(_TRAVEL_M)}, got {motion!r}")
    path_m = _path_m(motion, observations.elapsed_s + _NOW_AND_LATER_S, np.random.default_rng(seed))
    tracks = []
    for track in observations.tracks:
        directions = sky.lines_of_sight.get(track.sv)
        channel = sky.glonass_channels.get(track.sv, track.glonass_channel)
        if directions is None or np.isnan(directions).any() or (channel is None and track.channel_step_hz.any()):
            continue
        now_m, later_m = -np.vecdot(path_m[:, track.epochs], directions)[..., np.newaxis]
        per_m = (track.frequency_hz + track.channel_step_hz * (channel or 0)) / LIGHT_M_PER_S
        shift_hz = -(later_m - now_m) / _RATE_STEP_S * per_m
        tracks.append(
            replace(
                track,
                phase_cycles=(track.phase_cycles + now_m * per_m).round(3),
                code_m=(track.code_m + now_m).round(3),
                doppler_hz=None if track.doppler_hz is None else (track.doppler_hz + shift_hz).round(3),
            )
        )
    return replace(observations, tracks=tuple(tracks))


def _clock_steps(n_epochs: int, jumps: Sequence[ClockJump]) -> Floats:
    """Return, per epoch and in seconds, the sum of the steps in tag, code and phase, and in the clock behind them."""
    steps_ms = np.zeros((4, n_epochs))
    for jump in jumps:
        steps_ms[:, jump.epoch] += jump.tag_ms, jump.code_ms, jump.phase_ms, jump.code_ms or jump.phase_ms
    return np.cumsum(steps_ms, axis=1) / 1000


def _satellites(systems: str, rng: np.random.Generator) -> Iterator[tuple[str, tuple[Floats, Floats]]]:
    """Yield the names, in order, with position and velocity at time 0. The planes are evenly spread and filled."""
    for system in sorted(set(systems)):
        _, n_planes, n_satellites, radius_m, inclination_degrees, _ = _CONSTELLATIONS[system]
        first_node, first_place = rng.random(2)
        if system == "J":  # Its satellites share one ground track, over 135 degrees east.
            first_place = 135 / 360 - first_node
        for index in range(n_satellites):
            plane, slot = divmod(index, n_satellites // n_planes)
            node = first_node + plane / n_planes
            place = first_place + (slot * n_planes - plane) / n_satellites
            state = perigee_state(radius_m, 0.002, np.radians(inclination_degrees), 2 * np.pi * node, 2 * np.pi * place)
            yield f"{system}{index + (_FIRST_SBAS_NUMBER if system == 'S' else 1):02}", state


def _receiver_m(motion: Motion, times_s: Floats, rng: np.random.Generator) -> Floats:
    """Return the Earth-fixed position at each time."""
    if motion == "orbit":
        state = perigee_state(_LOW_ORBIT_M, 0.001, np.radians(89), *rng.uniform(0, 2 * np.pi, 2))
        return turn(propagate(*state, times_s), -EARTH_RAD_PER_S * times_s)
    if motion == "static":
        return np.broadcast_to(_SITE_M, (*times_s.shape, 3))
    return np.asarray(_SITE_M + _path_m(motion, times_s, rng) @ horizon(_SITE_M))


def _path_m(motion: str, times_s: Floats, rng: np.random.Generator) -> Floats:
    """Return east, north and up of a vehicle at each time."""
    under_way_s = times_s
    if not _CRUISE_M_PER_S[motion]:
        # The vehicle's own time runs as 1 - cos for two thirds of each round, and then stands still.
        rounds, into_s = np.divmod(times_s + rng.uniform(0, _STOP_EVERY_S), _STOP_EVERY_S)
        drive_s = _STOP_EVERY_S * 2 / 3
        angle = 2 * np.pi * np.minimum(into_s / drive_s, 1)
        under_way_s = drive_s / 2 * (rounds + (angle - np.sin(angle)) / (2 * np.pi))
    path_m = _waves(under_way_s, *_TRAVEL_M[motion], rng, 3) * [1, 1, _CLIMB_SHARE[motion]]
    path_m += _waves(times_s if motion == "drone" else under_way_s, *_SHAKE_M[motion], rng, 3)
    heading = _CRUISE_M_PER_S[motion] * times_s / 100e3  # A wide circle keeps a long flight near the ground.
    return np.asarray(path_m + 100e3 * np.stack([np.sin(heading), 1 - np.cos(heading), 0 * heading], axis=-1))


def _waves(
    times_s: Floats, rms: float, shortest_s: float, longest_s: float, rng: np.random.Generator, n_series: int
) -> Floats:
    """Return smooth random series, shape (..., n_series), in which each wave's height is in step with its period."""
    periods_s = np.geomspace(shortest_s, longest_s, 6) * rng.uniform(0.85, 1.15, (n_series, 6))
    heights = rms * np.sqrt(2) * periods_s / np.linalg.norm(periods_s, axis=1, keepdims=True)
    angles = 2 * np.pi * (times_s[..., np.newaxis, np.newaxis] / periods_s + rng.random(periods_s.shape))
    return np.asarray(np.vecdot(np.sin(angles), heights))
