"""Simulate a link, and keep the truth beside what was received."""

from itertools import pairwise
from os import PathLike
from typing import TYPE_CHECKING

import numpy as np

from ..core.arrays import Array, Floats, Integers, Mask
from ..core.grassmann import standard_normal
from .constellation import N_WORDS, codebook, modulate
from .faults import apply_fault, place_faults
from .geometry import element_gain_dbi
from .markov import two_state
from .rays import Rays, draw_rays
from .runs import FORMAT_VERSION
from .scenario import Antenna, Scenario, load_scenario

if TYPE_CHECKING:
    import xarray as xr

# Each part draws from its own stream, so that adding a fault or an event changes nothing else in a run.
_STREAMS = ("rays", "fading", "words", "scatter", "blockage", "interferer", "noise", "receiver", "transmitter")
_CHUNK_SAMPLES = 2**20


def simulate(scenario: Scenario | str | PathLike[str] = "default", *, seed: int | None = None) -> "xr.Dataset":
    """Run a scenario, given as an object, a TOML file or the name of a shipped one.

    The healthy, unblocked link delivers a mean power of 1 to each element. ``received`` is all that a diagnosis
    may see; the other variables are the truth, and each has a ``long_name`` that says what it is.
    """
    import xarray as xr

    scenario = scenario if isinstance(scenario, Scenario) else load_scenario(scenario)
    scenario = scenario if seed is None else scenario.replace(seed=seed)
    link = _Link(scenario)
    signal, arriving = link.propagate()
    noise = link.noise()
    healthy = signal * link.receive_gains + noise
    received = healthy.copy() if arriving is signal else arriving * link.receive_gains + noise
    faulty = np.zeros(received.shape, np.bool_)
    for element, fault in link.faults["receiver"]:
        faulty[:, element] |= apply_fault(
            fault, received[:, element], noise[:, element], link.noise_power, link.rng["receiver"]
        )
    outage = np.zeros(scenario.snapshots, np.bool_)
    for event in scenario.outage:
        outage[event.span] = True
    elements = [element for side in link.faults.values() for element, _ in side]
    faults = [fault for side in link.faults.values() for _, fault in side]
    spans = np.array([fault.span.indices(scenario.snapshots)[:2] for fault in faults], np.int64).reshape(-1, 2)
    samples = ("snapshot", "element")
    variables = {
        "received": (samples, received, "what the array delivers"),
        "healthy": (samples, healthy, "the same, with no fault at either end"),
        "signal": (samples, signal, "the same, without noise and receiver scatter"),
        "faulty": (samples, faulty, "where a receiver fault acts"),
        "outage": ("snapshot", outage, "where the link is out"),
        "blocked": (("snapshot", "path"), link.blocked, "where a path or cluster is blocked"),
        "sent": ("word", link.words, "the Grassmannian codewords"),
        "scatter_gain": ("element", link.receive_gains, "the gain of each healthy element"),
        "position": (("element", "axis"), link.receiver.positions, "horizontal and vertical, in wavelengths"),
        "fault_element": ("fault", np.array(elements, np.int64), "counted from 0"),
        "fault_side": ("fault", np.array([fault.side for fault in faults], str), "the end of the link"),
        "fault_kind": ("fault", np.array([fault.kind for fault in faults], str), "as in the scenario"),
        "fault_start": ("fault", spans[:, 0], "the first faulty snapshot"),
        "fault_stop": ("fault", spans[:, 1], "one past the last"),
    }
    return xr.Dataset(
        {name: (dims, values, {"long_name": about}) for name, (dims, values, about) in variables.items()},
        attrs={"noisespace_format": FORMAT_VERSION, "scenario": scenario.model_dump_json()},
    )


class _Link:
    """One random draw of a scenario."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.rng = dict(zip(_STREAMS, np.random.default_rng(scenario.seed).spawn(len(_STREAMS)), strict=True))
        self.receiver, self.transmitter = scenario.receiver.geometry, scenario.transmitter.geometry
        self.noise_power = 10 ** (-scenario.snr_db / 10)
        self.receive_gains = self._scatter(scenario.receiver).astype(np.complex64)
        self.transmit_gains = self._scatter(scenario.transmitter)
        self.faults = {
            side: place_faults(
                [fault for fault in scenario.fault if fault.side == side], array.n_elements, self.rng[side]
            )
            for side, array in (("receiver", self.receiver), ("transmitter", self.transmitter))
        }
        n_snapshots, n_streams = scenario.snapshots, scenario.transmitter.streams
        self.words = self.rng["words"].integers(N_WORDS, size=-(-n_snapshots // codebook(n_streams).shape[1]))
        renewals = {outage.span.indices(n_snapshots)[1] for outage in scenario.outage if outage.new_paths}
        self.eras = [
            (start, stop, draw_rays(scenario.channel, self.rng["rays"]))
            for start, stop in pairwise(sorted({0, n_snapshots} | renewals))
        ]
        self.blocked = self._blockage(int(self.eras[0][2].path.max()) + 1)

    def _scatter(self, antenna: Antenna) -> Array:
        return 1 + antenna.scatter * standard_normal(self.rng["scatter"], (antenna.geometry.n_elements,))

    def _blockage(self, n_paths: int) -> Mask:
        blockage, rng, length = self.scenario.blockage, self.rng["blockage"], self.scenario.snapshots
        if blockage is None:
            return np.zeros((length, n_paths), np.bool_)
        at_start = rng.random(n_paths) < blockage.mean_blocked / (blockage.mean_blocked + blockage.mean_clear)
        return np.column_stack(
            [two_state(rng, length, blockage.mean_blocked, blockage.mean_clear, on=on) for on in at_start]
        )

    def _chunks(self) -> list[tuple[Integers, Rays]]:
        size = max(self.receiver.n_elements, self.transmitter.n_elements)
        chunks = []
        for start, stop, rays in self.eras:
            per_snapshot = size * len(rays.power) if rays.drift_deg.any() else max(size, len(rays.power))
            step = max(_CHUNK_SAMPLES // per_snapshot, 1)
            chunks += [(np.arange(first, min(first + step, stop)), rays) for first in range(start, stop, step)]
        return chunks

    def _beams(self, rays: Rays, angles: Floats) -> Array:
        """Return the precoder (time, stream, element), which follows the paths as they drift."""
        beams = rays.beams[: self.scenario.transmitter.streams]
        precoder: Array = self.transmitter.response(*angles[2:, :, beams]).conj() / np.sqrt(len(beams))
        return precoder

    def _drive(self) -> list[Array]:
        """Return what the transmitter's elements radiate when healthy and, if that differs, with their faults."""
        symbols = modulate(self.words, self.scenario.transmitter.streams)
        healthy = np.empty((self.scenario.snapshots, self.transmitter.n_elements), np.complex64)
        for times, rays in self._chunks():
            healthy[times] = _mix(symbols[times], self._beams(rays, rays.angles_at(times))) * self.transmit_gains
        if not self.faults["transmitter"]:
            return [healthy]
        faulty = healthy.copy()
        for element, fault in self.faults["transmitter"]:
            apply_fault(fault, faulty[:, element], np.zeros(len(faulty)), 1.0, self.rng["transmitter"])
        return [healthy, faulty]

    def _amplitudes(self, rays: Rays, angles: Floats) -> Floats:
        gain_db = np.zeros(angles.shape[1:])
        for antenna, direction in ((self.scenario.receiver, angles[:2]), (self.scenario.transmitter, angles[2:])):
            if antenna.pattern == "3gpp":
                gain_db += element_gain_dbi(*direction)
        return np.sqrt(rays.power * 10 ** (gain_db / 10))

    def _path_gains(self, times: Integers, rays: Rays, angles: Floats) -> Array:
        """Return each ray's complex gain (time, ray), scaled so that the link starts at unit power."""
        scenario, channel, first = self.scenario, self.scenario.channel, rays.angles_deg[:, None]
        beamed = self._beams(rays, first)[0] @ self.transmitter.response(*first[2:, 0]).T
        amplitudes = self._amplitudes(rays, angles) / np.linalg.norm(beamed * self._amplitudes(rays, first))
        if channel.fading == "independent":
            gains = standard_normal(self.rng["fading"], (len(times), len(rays.power)))
        else:
            symbol, subcarrier = np.divmod(times[:, None], channel.subcarriers)
            cycles = 1e-6 * channel.symbol_rate_khz * subcarrier * rays.delay_ns
            gains = np.exp(1j * (rays.phase_rad + rays.doppler_rad * symbol - 2 * np.pi * cycles))
        if scenario.blockage is not None:
            gains[self.blocked[times][:, rays.path]] *= 10 ** (-scenario.blockage.loss_db / 20)
        return gains * amplitudes

    def propagate(self) -> tuple[Array, Array]:
        """Return what reaches the receiver from the healthy transmitter, and from the faulty one."""
        scenario, drives = self.scenario, self._drive()
        signals = [np.empty((scenario.snapshots, self.receiver.n_elements), np.complex64) for _ in drives]
        for times, rays in self._chunks():
            angles = rays.angles_at(times)
            gains, arrival = self._path_gains(times, rays, angles), self.receiver.response(*angles[:2])
            departure = self.transmitter.response(*angles[2:]).swapaxes(1, 2)
            for drive, signal in zip(drives, signals, strict=True):
                signal[times] = _mix(gains * _mix(drive[times], departure), arrival)
        for outage in scenario.outage:
            for signal in signals:
                signal[outage.span] *= 10 ** (-outage.loss_db / 20)
        for interferer in scenario.interferer:
            rng = self.rng["interferer"]
            azimuth_deg = rng.uniform(-60, 60) if interferer.azimuth_deg is None else interferer.azimuth_deg
            wave = 10 ** (interferer.power_db / 20) * self.receiver.response(azimuth_deg, interferer.elevation_deg)
            waveform = standard_normal(rng, (len(signals[0][interferer.span]), 1)).astype(np.complex64)
            for signal in signals:
                signal[interferer.span] += waveform * wave.astype(np.complex64)
        return signals[0], signals[-1]

    def noise(self) -> Array:
        pairs = self.rng["noise"].standard_normal((self.scenario.snapshots, 2 * self.receiver.n_elements), np.float32)
        pairs *= (self.noise_power / 2) ** 0.5
        for burst in self.scenario.noise_burst:
            pairs[burst.span] *= 10 ** (burst.power_db / 20)
        return pairs.view(np.complex64)


def _mix(rows: Array, matrices: Array) -> Array:
    """Multiply each snapshot's row by its own matrix, or all by the only one."""
    mixed: Array = rows @ matrices[0] if len(matrices) == 1 else (rows[:, None] @ matrices)[:, 0]
    return mixed
