"""Trackers that keep sparse anomalies out of the subspace. In place of the residual they return the anomalies."""

from abc import abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array
from ..checks import check_fraction, check_positive
from ..compiled import kernel
from ..covariance import Covariance, whiten_banded
from ..trackers import Tracker
from ..trackers.rows import energy, split
from .shrinkage import shrink

# The published step is 100 at a noise variance of 0.02. Its unit is 1 / amplitude^3.
_STEP_AT_UNIT_NOISE = 100 * 0.02**1.5
# The multiplier's start and floor at unit noise: thresholds so high that no entry is an anomaly.
_FIRST_MULTIPLIER, _LEAST_MULTIPLIER = 1e-4, 1e-7
# In standard deviations of the running mean. Noise passes it on about one real entry in 2000.
_MEAN_THRESHOLD = 3.5


class _AnomalyTracker(Tracker):
    def __init__(self, tracker: Tracker) -> None:
        super().__init__(tracker.n_channels, tracker.rank)
        self.tracker = tracker
        self.anomaly: Array = np.zeros(self.n_channels)

    @property
    def basis(self) -> Array:
        return self.tracker.basis

    @basis.setter
    def basis(self, basis: ArrayLike) -> None:
        self.tracker.basis = basis

    def absorb(self, snapshots: Array) -> Array:
        dtype = np.result_type(snapshots, self.anomaly, self.basis)
        snapshots, self.anomaly = snapshots.astype(dtype, copy=False), self.anomaly.astype(dtype)
        anomalies = np.zeros_like(snapshots)
        for t in np.flatnonzero(snapshots.any(axis=1)).tolist():
            self._separate(snapshots[t : t + 1])
            anomalies[t] = self.anomaly
        return anomalies

    @abstractmethod
    def _separate(self, snapshot: Array) -> None:
        """Update the tracker and `anomaly` with a snapshot of shape (1, n_channels)."""


class SubspaceDualAscent(_AnomalyTracker):
    """Subspace-based dual ascent, as published (López Molina, 2020).

    The tracker sees each snapshot less the previous anomaly. The new anomaly is the snapshot's residual, soft
    thresholded at ``1 / multiplier``, and the multiplier rises while the rest is more than a share of the noise.
    A large anomaly that stays constant ends up in the subspace: `ConstantAnomalies` keeps it out.

    Args:
        tracker: Any tracker. It is updated in place.
        noise_covariance: One variance, one per channel, or a matrix.
        step: Of the multiplier. By default 100 at a noise variance of 0.02, and scaled to the noise.
        noise_share: How much of the noise's energy may remain. At 1 the anomaly can stay 0 for ever.
    """

    def __init__(
        self,
        tracker: Tracker,
        noise_covariance: Covariance | ArrayLike,
        *,
        step: float | None = None,
        noise_share: float = 0.2,
    ) -> None:
        super().__init__(tracker)
        noise = Covariance.of(noise_covariance, self.n_channels)
        sigma = float(np.sqrt(noise.variances.mean()))
        step = _STEP_AT_UNIT_NOISE / sigma**3 if step is None else step
        check_positive(step, "step")
        check_positive(noise_share, "noise_share")
        self.anomaly = self.anomaly.astype(noise.bands.dtype)
        self.multiplier = _FIRST_MULTIPLIER / sigma
        self._least_multiplier = _LEAST_MULTIPLIER / sigma
        self._bands = noise.bands
        self._step = step / whiten_banded(noise.bands, np.ones(self.n_channels, noise.bands.dtype))
        self._allowed_misfit = noise_share * (self.n_channels - self.rank)

    def _separate(self, snapshot: Array) -> None:
        self.tracker.absorb(snapshot - self.anomaly)
        misfit = _threshold_residual(self.basis.T, self._bands, snapshot[0], 1 / self.multiplier, self.anomaly)
        self.multiplier = max(self.multiplier + self._step * (misfit - self._allowed_misfit), self._least_multiplier)


class ConstantAnomalies(_AnomalyTracker):
    """Find anomalies that stay constant, such as offsets, among signals of zero mean.

    The tracker sees each snapshot less the running mean, so it never meets the anomalies. Each snapshot then takes
    one step towards the sparsest vector that explains the mean outside the subspace.

    Args:
        tracker: Any tracker. It is updated in place.
        noise_variance: Of one entry. By default it is followed in the tracker's residuals.
        rate: Of the running mean, in (0, 1]. An anomaly appears after about ``1 / rate`` snapshots.
    """

    def __init__(self, tracker: Tracker, noise_variance: float | None = None, *, rate: float = 0.02) -> None:
        super().__init__(tracker)
        if noise_variance is not None:
            check_positive(noise_variance, "noise_variance")
        check_fraction(rate, "rate")
        self.noise_variance, self.rate = noise_variance, rate
        self._mean: Array = np.zeros(self.n_channels)
        self._seen_variance, self._n_seen = 0.0, 0

    def _separate(self, snapshot: Array) -> None:
        centred = snapshot - self._mean
        variance = energy(self.tracker.absorb(centred)[0]) / (self.n_channels - self.rank)
        self._n_seen += 1
        self._seen_variance += max(self.rate, 1 / self._n_seen) * (variance - self._seen_variance)
        self._mean = self._mean + self.rate * centred[0]
        threshold = _MEAN_THRESHOLD * ((self.noise_variance or self._seen_variance) * self.rate / 2) ** 0.5
        _explain_mean(self.basis.T, self._mean, threshold, self.anomaly)


@kernel
def _outside(rows: Array, vector: Array) -> Array:
    residual = np.empty_like(vector)
    split(rows, vector, np.empty(len(rows), vector.dtype), residual)
    return residual


@kernel
def _threshold_residual(rows: Array, bands: Array, snapshot: Array, threshold: float, anomaly: Array) -> float:
    """Fill in the anomaly, and return the whitened energy that it leaves outside the subspace."""
    rest = _outside(rows, snapshot)
    for i in range(len(rest)):
        anomaly[i] = shrink(rest[i], threshold)
        rest[i] -= anomaly[i]
    return whiten_banded(bands, _outside(rows, rest))


@kernel
def _explain_mean(rows: Array, mean: Array, threshold: float, anomaly: Array) -> None:
    unexplained = np.empty_like(mean)
    for i in range(len(mean)):
        unexplained[i] = mean[i] - anomaly[i]
    unexplained = _outside(rows, unexplained)
    for i in range(len(mean)):
        anomaly[i] = shrink(anomaly[i] + unexplained[i], threshold)
