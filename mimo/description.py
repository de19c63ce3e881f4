"""Tell when a flagged element's fault began and ended, and of what kind it is."""

from dataclasses import dataclass, replace

import numpy as np

from ..core.arrays import Array, Floats, Mask
from .evidence import OBSERVED, PRECISION, PREDICTION, TYPICAL_POWER
from .findings import Finding
from .planewaves import MOST_SCATTER
from .scores import THRESHOLD

_DEAD_GAIN = 0.25  # -12 dB: what is left adds next to nothing to a beam.
_NOISY_RATIO = 2.0  # Healthy receivers differ in noise by less than 3 dB.
# At a high SNR a model's small errors exceed the noise, so noise must also be this share of what the gain explains.
_NOISY_SHARE = 0.1
# Log likelihoods: the price of one change between dead and healthy, and the doubt within which an onset is the start.
_SWITCH_COST = 6.0
_ONSET_DOUBT = 4.0
# The others predict this share of a typical power, or less, for an element that a learned subspace has given up.
_UNPREDICTED = 0.15
_RECENT = 32  # Snapshots: enough to average a power, and one step of the free subspace.
_STUCK_SAMPLES = 6  # Noise does not repeat so often, and a block of 8 still shows it.


@dataclass(frozen=True)
class Trace:
    """One element's recent samples and their prediction, both in units of the noise.

    Attributes:
        first: The number of the first snapshot.
        raw: The samples as they came.
        typical: The power of a typical element's signal, in the same units.
    """

    first: int
    raw: Array
    observed: Array
    predicted: Array
    typical: Floats

    @classmethod
    def of(cls, first: int, history: Array) -> "Trace":
        """Take one element's history, shape (time, 4)."""
        raw, precision = history[:, OBSERVED], history[:, PRECISION].real
        scale = np.sqrt(precision)
        return cls(first, raw, raw * scale, history[:, PREDICTION] * scale, history[:, TYPICAL_POWER].real * precision)

    def cut(self, start: int, stop: int | None = None) -> "Trace":
        """Return the part between two snapshots, or as much of it as there is."""
        begin = min(max(start - self.first, 0), len(self.raw) - 1)
        part = slice(begin, None if stop is None else max(stop - self.first, begin + 1))
        return Trace(self.first + begin, self.raw[part], self.observed[part], self.predicted[part], self.typical[part])

    @property
    def unpredicted(self) -> bool:
        return bool(np.sum(np.abs(self.predicted[-_RECENT:]) ** 2) < _UNPREDICTED * self.typical[-_RECENT:].sum())


def find_onset(trace: Trace, *, learned: bool) -> int:
    """Return the snapshot from which a fault that lasts to the end of the trace is likeliest."""
    moved = np.flatnonzero(trace.raw != trace.raw[-1])
    still_from = int(moved[-1]) + 1 if len(moved) else 0
    if len(trace.raw) - still_from >= _STUCK_SAMPLES // 2:
        return trace.first + still_from
    as_healthy = _scatter_evidence(trace.observed, trace.predicted)
    evidence = _evidence(trace.observed[::-1], trace.predicted[::-1])[::-1] + np.append(0, as_healthy[:-1])
    if learned and trace.unpredicted and evidence.max() < as_healthy[-1] + THRESHOLD:
        evidence = np.cumsum(_shortfall(trace)[::-1])[::-1]
    return trace.first + (0 if evidence[0] > evidence.max() - _ONSET_DOUBT else int(np.argmax(evidence)))


def find_end(trace: Trace, kind: str, *, learned: bool) -> int:
    """Return one past the last faulty snapshot, for a fault that is there at the start of the trace."""
    if learned and kind in ("dead", "stuck", "intermittent"):
        return trace.first + int(np.argmax(np.cumsum(_shortfall(trace)))) + 1
    if kind == "intermittent" and (dead := _dead_spells(trace)[0]).any():
        return trace.first + int(np.flatnonzero(dead)[-1]) + 1
    return trace.first + int(np.argmax(_evidence(trace.observed, trace.predicted))) + 1


def describe(finding: Finding, trace: Trace, *, learned: bool) -> Finding:
    """Fill in the kind and size of a fault, from a trace that starts at its onset."""
    blank = replace(finding, gain_db=None, phase_deg=None, noise_db=None)
    if len(trace.raw) >= _STUCK_SAMPLES and (trace.raw[1:_RECENT] == trace.raw[1]).all():
        return replace(blank, kind="stuck" if trace.raw[1] else "dead")
    if learned and trace.unpredicted:
        own = float(np.mean(np.abs(trace.observed) ** 2))
        if own < _NOISY_RATIO * (1 + trace.typical.mean()):
            return replace(blank, kind="dead")
        return replace(blank, kind="noisy", noise_db=_decibels(own))
    dead, switching_cost = _dead_spells(trace)
    if np.count_nonzero(np.diff(dead)) >= 2 and switching_cost < _steady_cost(trace):
        return replace(blank, kind="intermittent")
    stop = find_end(trace, "", learned=False)
    trace = trace.cut(trace.first, max(stop, finding.detected or 0) if stop - trace.first < _STUCK_SAMPLES else stop)
    gain, rest = _regress(trace)
    noise, explained = float(np.mean(np.abs(rest) ** 2)), np.mean(np.abs((gain - 1) * trace.predicted) ** 2)
    if noise > _NOISY_RATIO and noise > _NOISY_SHARE * explained:
        errors = trace.observed - trace.predicted
        steady = abs(errors.mean()) ** 2 > 0.5 * (np.mean(np.abs(errors) ** 2) - 1)
        return replace(blank, kind="offset" if steady else "noisy", noise_db=_decibels(noise))
    gain_db, phase_rad = _decibels(abs(gain) ** 2), float(np.angle(gain))
    if abs(gain) < _DEAD_GAIN:
        return replace(blank, kind="dead", gain_db=gain_db)
    kind = "phase-shifted" if abs(phase_rad) > abs(np.log(abs(gain))) else "attenuated" if gain_db < 0 else "amplified"
    return replace(blank, kind=kind, gain_db=gain_db, phase_deg=round(float(np.degrees(phase_rad)), 1))


def _decibels(ratio: float) -> float:
    return round(10 * float(np.log10(max(ratio, 1e-20))), 1)


def _shortfall(trace: Trace) -> Floats:
    """Positive on average where the element shares less than half a typical signal with its prediction."""
    shortfall: Floats = trace.typical / 2 - (trace.observed * trace.predicted.conj()).real
    return shortfall


def _regress(trace: Trace) -> tuple[complex, Array]:
    gain = np.vdot(trace.predicted, trace.observed) / (np.vdot(trace.predicted, trace.predicted).real + 1e-9)
    return complex(gain), trace.observed - gain * trace.predicted


def _evidence(observed: Array, predicted: Array) -> Floats:
    """Return the log likelihood ratio of a wrong gain and extra noise in the first 1, 2, 3 ... samples."""
    errors, counts = observed - predicted, np.arange(1, len(observed) + 1)
    energy = np.cumsum(np.abs(errors) ** 2)
    rest = energy - np.abs(np.cumsum(errors * predicted.conj())) ** 2 / (np.cumsum(np.abs(predicted) ** 2) + 1e-9)
    noise = np.maximum(rest / counts, 1)
    evidence: Floats = energy - counts * np.log(noise) - rest / noise
    return evidence


def _scatter_evidence(observed: Array, predicted: Array) -> Floats:
    """The same for a gain within a healthy element's scatter."""
    overlap = np.cumsum((observed - predicted) * predicted.conj())
    evidence: Floats = np.abs(overlap) ** 2 / (np.cumsum(np.abs(predicted) ** 2) + MOST_SCATTER**-2)
    return evidence


def _steady_cost(trace: Trace) -> float:
    """Return the negative log likelihood of one gain and one noise level throughout."""
    rest = float(np.mean(np.abs(_regress(trace)[1]) ** 2))
    return len(trace.raw) * (float(np.log(max(rest, 1))) + min(rest, 1))


def _dead_spells(trace: Trace) -> tuple[Mask, float]:
    """Return the likeliest division into dead and healthy samples (Viterbi), and its negative log likelihood."""
    costs = np.abs([trace.observed - trace.predicted, trace.observed]) ** 2
    healthy, dead, leads = 0.0, 0.0, []
    for if_healthy, if_dead in costs.T.tolist():
        healthy, dead = min(healthy, dead + _SWITCH_COST) + if_healthy, min(dead, healthy + _SWITCH_COST) + if_dead
        leads.append(healthy - dead)
    states, state = [], dead < healthy
    for lead in reversed(leads):
        state = lead > 0 if abs(lead) > _SWITCH_COST else state
        states.append(state)
    return np.array(states[::-1]), min(healthy, dead)
