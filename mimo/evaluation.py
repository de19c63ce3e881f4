"""Run a scenario many times: what do its faults do to the link, and does each detector notice them?"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..core.arrays import Array, Floats
from ..core.holdout import held_out
from ..core.rank import estimate_rank
from .beams import beam_pattern, decibels, element_gains, sidelobe_level
from .constellation import codebook, demodulate
from .diagnosis import diagnose
from .evidence import BLOCK
from .freesubspace import WINDOW
from .geometry import Geometry
from .planewaves import PlaneWaves
from .rivals import dual_ascent_test, power_test
from .scenario import Scenario, load_scenario
from .simulation import simulate

if TYPE_CHECKING:
    import xarray as xr

DETECTORS = ("noisespace", "power test", "dual ascent")
ARRAYS = ("healthy", "faulty", "corrected")
# The rivals have no thresholds of their own. They get those that this share of the fault-free runs would pass.
_RIVAL_QUANTILE = 0.99
_LATE_SNAPSHOTS = 256  # The gains are measured in these last ones, when the faults have usually been found.


class Detection(NamedTuple):
    """The share of receiver faults found, the share of runs with a false flag, and the median delay in snapshots."""

    snr_db: float
    detector: str
    detected: float
    false_flag_runs: float
    delay: float


class Quality(NamedTuple):
    """Measured from the first fault on, outside outages; the sidelobe is the median over runs, at their end."""

    snr_db: float
    array: str
    channel_error_db: float
    sidelobe_db: float
    symbol_error_rate: float


@dataclass(frozen=True)
class Evaluation:
    """Attributes: ``patterns`` holds the mean beam of each of ARRAYS at the last SNR, over `beams.AZIMUTHS_DEG`."""

    scenario: Scenario
    trials: int
    detection: list[Detection]
    quality: list[Quality]
    patterns: Floats


class Tally:
    """Counts one detector's hits, misses and false flags."""

    def __init__(self) -> None:
        self.delays: list[int] = []
        self.n_faults = self.n_runs = self.n_false_runs = 0

    def add(self, flagged_at: dict[int, int], onsets: dict[int, int]) -> None:
        """Take one run: when each element was first flagged, and when each faulty one failed."""
        delays = [at - onsets[element] for element, at in flagged_at.items() if at > onsets.get(element, at)]
        self.delays += delays
        self.n_faults, self.n_runs = self.n_faults + len(onsets), self.n_runs + 1
        self.n_false_runs += len(delays) < len(flagged_at)

    def summary(self, snr_db: float, detector: str) -> Detection:
        detected = len(self.delays) / self.n_faults if self.n_faults else np.nan
        delay = float(np.median(self.delays)) if self.delays else np.nan
        return Detection(snr_db, detector, round(detected, 4), round(self.n_false_runs / self.n_runs, 4), delay)


def true_onsets(run: "xr.Dataset") -> dict[int, int]:
    faulty = run["faulty"].values
    return {element: int(faulty[:, element].argmax()) for element in np.flatnonzero(faulty.any(axis=0)).tolist()}


def evaluate(
    scenario: Scenario | str | PathLike[str] = "default",
    *,
    trials: int = 50,
    snr_db: float | Sequence[float] = (),
    progress: Callable[[float], None] | None = None,
) -> Evaluation:
    """Simulate and diagnose ``trials`` runs, with seeds from the scenario's on, at each SNR or at the scenario's."""
    scenario = scenario if isinstance(scenario, Scenario) else load_scenario(scenario)
    if trials < 1:
        raise ValueError(f"trials must be at least 1, got {trials}")
    variants = [scenario.replace(snr_db=float(level)) for level in sorted({*np.ravel(snr_db)} or {scenario.snr_db})]
    geometry, detection, quality = scenario.receiver.geometry, [], []
    for number, variant in enumerate(variants):
        results = []
        for trial in range(trials):
            results.append(_Trial(variant, variant.seed + trial, geometry))
            if progress:
                progress((number * trials + trial + 1) / (len(variants) * trials))
        detection += _detection(results, variant.snr_db)
        patterns = beam_pattern(geometry, np.array([result.gains for result in results]))
        sidelobes_db = decibels(np.median(sidelobe_level(geometry, patterns), axis=0))
        with np.errstate(invalid="ignore"):  # A run may be one long outage, or carry no symbols.
            errors_db = decibels(sum(result.errors for result in results) / sum(result.energy for result in results))
            rates = np.divide(sum(result.wrong_words for result in results), sum(result.n_words for result in results))
        columns = zip(
            ARRAYS, errors_db.round(1).tolist(), sidelobes_db.round(1).tolist(), rates.round(6).tolist(), strict=True
        )
        quality += [Quality(variant.snr_db, *row) for row in columns]
    return Evaluation(scenario, trials, detection, quality, patterns.mean(axis=0))


class _Trial:
    """What is kept of one run. Triples are in the order of ARRAYS."""

    def __init__(self, scenario: Scenario, seed: int, geometry: Geometry) -> None:
        run = simulate(scenario, seed=seed)
        healthy, received, signal = (run[name].values for name in ("healthy", "received", "signal"))
        diagnosis = diagnose(received, geometry)
        self.onsets = true_onsets(run)
        self.flagged_at = {fault.element or 0: fault.detected or 0 for fault in diagnosis.faults}

        rank = min(max(estimate_rank(healthy[:WINDOW]), 1), geometry.n_elements - 1)
        tests = (power_test, lambda snapshots: dual_ascent_test(snapshots, rank, 10 ** (-scenario.snr_db / 10)))
        self.healthy_peaks = [test(healthy).max() for test in tests]
        self.records = [_records(test(received)) for test in tests]

        counted = ~run["outage"].values
        counted[: min((fault.start for fault in scenario.fault), default=0)] = False
        estimates = (_unscreened(healthy, geometry), _unscreened(received, geometry), diagnosis.signal)
        self.errors = np.array([np.sum(np.abs(each - signal)[counted] ** 2, dtype=np.float64) for each in estimates])
        self.energy = float(np.sum(np.abs(signal[counted]) ** 2, dtype=np.float64))
        arrays, late = (healthy, received, diagnosis.corrected), np.flatnonzero(counted)[-_LATE_SNAPSHOTS:]
        self.gains = np.array([element_gains(snapshots[late], signal[late]) for snapshots in arrays])

        streams = scenario.transmitter.streams
        length = codebook(streams).shape[1]
        whole = counted[: len(counted) // length * length].reshape(-1, length).all(axis=1)
        words = np.flatnonzero(whole & (scenario.channel.fading == "doppler"))
        self.n_words = len(words)
        self.wrong_words = np.array(
            [np.sum(demodulate(each, streams)[words] != run["sent"].values[words]) for each in arrays]
        )


def _records(statistic: Floats) -> Floats:
    """Keep only the rows (block, element, value) at which an element's statistic is the highest so far."""
    block, element = np.nonzero(statistic == np.maximum.accumulate(statistic))
    return np.column_stack([block, element, statistic[block, element]])


def _unscreened(snapshots: Array, geometry: Geometry) -> Array:
    """Estimate the signal with plane waves, trusting every element."""
    model, fits = PlaneWaves(geometry), []
    for start in range(0, len(snapshots), BLOCK):
        block = snapshots[start : start + BLOCK]
        weights = np.ones(block.shape)
        fits.append(held_out(block, model.fit(block, weights), weights).fit)
    return np.concatenate(fits)


def _detection(results: list[_Trial], snr_db: float) -> list[Detection]:
    tallies = [Tally() for _ in DETECTORS]
    thresholds = np.quantile([result.healthy_peaks for result in results], _RIVAL_QUANTILE, axis=0, method="higher")
    for result in results:
        tallies[0].add(result.flagged_at, result.onsets)
        for tally, records, threshold in zip(tallies[1:], result.records, thresholds, strict=True):
            above = records[records[:, 2] > threshold][::-1]
            tally.add({int(element): BLOCK * (int(block) + 1) for block, element, _ in above}, result.onsets)
    return [tally.summary(snr_db, name) for tally, name in zip(tallies, DETECTORS, strict=True)]
