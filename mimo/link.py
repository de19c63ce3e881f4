"""Watch the array as a whole: is there a signal, and does the model fit it?"""

import math
from typing import NamedTuple

from .findings import OUTAGE, Finding

# Plane waves fit loosely if they leave the first share of the signal unexplained, and not at all at the second.
_LOOSE_SHARE, _MISFIT_SHARE = 0.025, 0.1
# The verdict's memory. It is shorter in a misfit, when only a few of the blocks are tried.
_VERDICT_BLOCKS, _RETRY_VERDICT_BLOCKS = 16, 4
# Paths are many from this share of the elements, or this number.
_MANY_SHARE, _MANY_PATHS = 1 / 8, 16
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
        doubtful: Whether it holds some, or the paths are so many that they could explain a faulty element too.
    """

    def __init__(self, n_elements: int) -> None:
        self.fits, self.doubtful = True, False
        self._loose = self._crowded = False
        self._many_paths = min(_MANY_SHARE * n_elements, _MANY_PATHS)
        self._left = self._explained = self._variance = self._n_paths = 0.0
        self._n_blocks = 0

    def update(self, levels: Levels, n_paths: int) -> None:
        if not levels.noise > 0:
            return
        # Running means of squared shares of the block's power: the signal left in the residual, and that explained.
        share = levels.noise / (levels.noise + levels.fitted)
        self._n_blocks += 1
        rate = 1 / min(self._n_blocks, _VERDICT_BLOCKS if self.fits else _RETRY_VERDICT_BLOCKS)
        self._left += rate * (levels.structure * share**2 - self._left)
        self._explained += rate * ((1 - share) ** 2 - self._explained)
        self._variance = (1 - rate) ** 2 * self._variance + (rate * levels.structure_error * share**2) ** 2
        self.fits = not self._exceeds(_MISFIT_SHARE, was=not self.fits)
        self._loose = self._exceeds(_LOOSE_SHARE, was=self._loose)
        # A sudden crowd may be a cluster of faults, which the free subspace sees only if it starts at once.
        self._n_paths += (1 if n_paths > self._n_paths + self._many_paths / 2 else rate) * (n_paths - self._n_paths)
        self._crowded = self._n_paths > self._many_paths * (0.75 if self._crowded else 1)
        self.doubtful = self._loose or self._crowded

    def _exceeds(self, share: float, *, was: bool) -> bool:
        excess, margin = self._left - share**2 * self._explained, _SIGNIFICANT * math.sqrt(self._variance)
        return excess > (-margin / 4 if was else margin)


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
    def quiet(self) -> bool:
        """Whether a signal that was there is gone now."""
        return self.signal_seen and self._n_quiet > 0

    @property
    def findings(self) -> list[Finding]:
        lasting = self.signal_seen and self._is_outage()
        return self._closed + [Finding(None, OUTAGE, self._start, None, self._detected)] * lasting

    def _is_outage(self) -> bool:
        """A short spell needs a deep fall, since the power of a weak signal swings by chance."""
        if self._n_quiet < _OUTAGE_BLOCKS:
            return False
        return self._quiet_power / self._n_quiet < self._power * min(_OUTAGE_POWER, 1 - self._n_quiet**-0.5)

    def update(self, start: int, stop: int, levels: Levels, rank: int) -> None:
        power = levels.noise + levels.fitted
        signal = (levels.fitted * self._n_elements / levels.noise - rank if levels.noise > 0 else 0) / max(
            rank, 1
        ) ** 0.5
        if signal < _FAINT and levels.structure < _SIGNIFICANT * levels.structure_error:
            self._n_live = 0
            if power < _OUTAGE_POWER * self._power:
                if not self._n_quiet:
                    self._start, self._quiet_power, self._detected = start, 0.0, 0
                self._stop, self._n_quiet, self._quiet_power = stop, self._n_quiet + 1, self._quiet_power + power
                if not self._detected and self._is_outage():
                    self._detected = stop
            return
        self._n_live += 1
        if signal > _STRONG or self._n_live >= _OUTAGE_BLOCKS:
            smoothed = self._power + (power - self._power) / 8 if self.signal_seen else power
            self._power = min(smoothed, 2 * power)  # Forget an interferer as soon as it stops.
            if self._is_outage():
                self._closed.append(Finding(None, OUTAGE, self._start, self._stop, self._detected))
            self._n_quiet, self.signal_seen = 0, True
