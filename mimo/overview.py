"""A summary of a diagnosed recording whose size does not depend on its length."""

import numpy as np

from ..core.arrays import Array, Floats
from .beams import element_gains

_MOST_BINS, _LEAST_BIN = 256, 16
_GAIN_SNAPSHOTS = 256
# A snapshot shows the gains if its fit holds this many elements' worth of the residual: more than noise would.
_CLEAR_SIGNAL = 8


class Overview:
    """Attributes: ``edges`` are the snapshots that bound the bins of time."""

    def __init__(self, n_snapshots: int, n_elements: int) -> None:
        self._width = max(-(-n_snapshots // _MOST_BINS), _LEAST_BIN)
        self.edges = np.append(np.arange(0, n_snapshots, self._width), n_snapshots)
        self._residual = np.zeros((len(self.edges) - 1, n_elements))
        self._signal = np.zeros(len(self.edges) - 1)
        self._tails: list[Array] = [np.empty((0, n_elements), np.complex64)] * 3
        self._n_seen = 0

    def add(self, received: Array, corrected: Array, signal: Array) -> None:
        """Take the next snapshots."""
        if not len(received):
            return
        if not np.isfinite(received).all():
            received, corrected = (np.where(np.isfinite(part), part, signal) for part in (received, corrected))
        bins, starts = np.unique((self._n_seen + np.arange(len(received))) // self._width, return_index=True)
        residual = np.square(np.abs(received - signal), dtype=np.float64)
        power = np.square(np.abs(signal), dtype=np.float64).mean(axis=1)
        self._residual[bins] += np.add.reduceat(residual, starts)
        self._signal[bins] += np.add.reduceat(power, starts)
        clear = np.flatnonzero(power * signal.shape[1] > _CLEAR_SIGNAL * residual.mean(axis=1))
        self._tails = [
            np.concatenate([tail, part[clear[-_GAIN_SNAPSHOTS:]]])[-_GAIN_SNAPSHOTS:]
            for tail, part in zip(self._tails, (received, corrected, signal), strict=True)
        ]
        self._n_seen += len(received)

    @property
    def residual_power(self) -> Floats:
        """How far each element strays from the estimated signal, shape (bin, element)."""
        power: Floats = self._residual / np.diff(self.edges)[:, None]
        return power

    @property
    def signal_power(self) -> Floats:
        """Of one element, in each bin."""
        power: Floats = self._signal / np.diff(self.edges)
        return power

    @property
    def gains(self) -> Array:
        """The elements' gains in the last snapshots with a signal, before and after correction: shape (2, element)."""
        return np.array([element_gains(tail, self._tails[2]) for tail in self._tails[:2]])
