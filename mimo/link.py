"""Watch the array as a whole: is there a signal, and does the model fit it?"""

import math
from typing import NamedTuple

from .findings import OUTAGE, Finding

# A model that leaves this share of the signal unexplained does not fit. It equals a scatter of 0.22.
_MISFIT_SHARE = 0.05
_MISFIT_BLOCKS = 16
_CROWDED_SHARE, _CROWDED_PATHS = 1 / 8, 16
_SIGNIFICANT = 4.0  # Standard errors.
# In an outage the power falls: at 0 dB SNR by half. In a burst of noise, which also hides the signal, it rises.
_OUTAGE_POWER = 0.85
_OUTAGE_BLOCKS = 3
# The energy of a snapshot's fit, in units of the noise and less the rank: what noise may reach, and what it cannot.
_FAINT, _STRONG = 2.5, 10.0


class Levels(NamedTuple):
    """One block, as `evidence.sum_block` sums it up."""

    noise: float
    fitted: float
    structure: float
    structure_error: float


class FitVerdict:
    """Judges the plane-wave model. Only clear evidence changes a verdict.

    Attributes:
        fits: Whether the residual holds little of the signal.
        crowded: Whether the paths are so many that they could explain a faulty element too.
    """

    def __init__(self, n_elements: int) -> None:
        self.fits, self.crowded = True, False
        self._many_paths = min(_CROWDED_SHARE * n_elements, _CROWDED_PATHS)
        self._excess = self._variance = self._n_paths = 0.0
        self._n_blocks = 0

    def update(self, levels: Levels, n_paths: int) -> None:
        if not levels.noise > 0:
            return
        share = levels.noise / (levels.noise + levels.fitted)
        self._n_blocks += 1
        rate = 1 / min(self._n_blocks, _MISFIT_BLOCKS)
        self._excess += rate * (levels.structure * share**2 - (_MISFIT_SHARE * (1 - share)) ** 2 - self._excess)
        self._variance = (1 - rate) ** 2 * self._variance + (rate * levels.structure_error * share**2) ** 2
        if abs(self._excess) > _SIGNIFICANT * math.sqrt(self._variance) * (1 if self.fits else 0.5):
            self.fits = self._excess < 0
        self._n_paths += rate * (n_paths - self._n_paths)
        self.crowded = self._n_paths > self._many_paths * (0.75 if self.crowded else 1)


class Outages:
    """Collects the spans in which the power fell and no signal stood above the noise."""

    def __init__(self, n_elements: int) -> None:
        self.signal_seen = False
        self._n_elements = n_elements
        self._closed: list[Finding] = []
        self._power = math.inf  # While there was a signal.
        self._start = self._stop = self._detected = self._n_quiet = self._n_live = 0
        self._quiet_power = 0.0

    @property
    def findings(self) -> list[Finding]:
        lasting = self._n_quiet >= _OUTAGE_BLOCKS and self.signal_seen
        return self._closed + [Finding(None, OUTAGE, self._start, None, self._detected)] * lasting

    def update(self, start: int, stop: int, levels: Levels, rank: int) -> None:
        power = levels.noise + levels.fitted
        signal = (levels.fitted * self._n_elements / levels.noise - rank if levels.noise > 0 else 0) / max(
            rank, 1
        ) ** 0.5
        if signal < _FAINT and levels.structure < _SIGNIFICANT * levels.structure_error:
            self._n_live = 0
            if power < _OUTAGE_POWER * self._power:
                if not self._n_quiet:
                    self._start, self._quiet_power = start, 0.0
                self._stop, self._n_quiet, self._quiet_power = stop, self._n_quiet + 1, self._quiet_power + power
                if self._n_quiet == _OUTAGE_BLOCKS:
                    self._detected = stop
            return
        self._n_live += 1
        if signal > _STRONG or self._n_live >= _OUTAGE_BLOCKS:
            smoothed = self._power + (power - self._power) / 8 if self.signal_seen else power
            self._power = min(smoothed, 2 * power)  # Forget an interferer as soon as it stops.
            if self._n_quiet >= _OUTAGE_BLOCKS and self._quiet_power < _OUTAGE_POWER * self._power * self._n_quiet:
                self._closed.append(Finding(None, OUTAGE, self._start, self._stop, self._detected))
            self._n_quiet, self.signal_seen = 0, True
