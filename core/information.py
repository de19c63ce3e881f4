"""Mutual information between two sets of parallel Gaussian channels, and tests of their independence.

Channel m of one set may depend on channel m of the other, and on nothing else. Estimators and detectors start from
`coherences`, with the channels along the last axis, and give one figure for each entry of the other axes.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Floats
from .checks import check_count, check_positive, finite_array

# A threshold is the quantile of simulated noise with at least this many trials beyond it: good to about a tenth.
_TRIALS_BEYOND_THRESHOLD = 100
# Values simulated at once, which bounds the memory.
_BATCH_SIZE = 1_000_000
# More simulated values than this take minutes.
_MOST_SIMULATED = 2_000_000_000


@dataclass(frozen=True)
class Coherences:
    """The squared sample correlation of each pair of channels.

    Attributes:
        values: In [0, 1], shape (..., channel).
        n_samples: How many pairs of samples each value comes from.
        real: Whether those were real, and so carry half the information.
    """

    values: Floats
    n_samples: int
    real: bool

    @property
    def nats_factor(self) -> float:
        return _nats_factor(self.real)


def coherences(first: ArrayLike, second: ArrayLike) -> Coherences:
    """Correlate two arrays of zero mean and shape (..., time, channel). A channel of zeros gives 0."""
    first, second = finite_array(first, "first"), finite_array(second, "second")
    if first.shape != second.shape or first.ndim < 2 or first.shape[-2] < 2:
        raise ValueError(
            f"first and second must share a shape (time, channel) with time >= 2, got {first.shape} and {second.shape}"
        )
    norms = np.linalg.norm(first, axis=-2) * np.linalg.norm(second, axis=-2)
    values = np.abs(np.vecdot(first.mT, second.mT) / np.where(norms > 0, norms, 1)) ** 2
    return Coherences(np.minimum(values, 1), first.shape[-2], np.isrealobj(first) and np.isrealobj(second))


def bic_threshold(n_samples: int) -> float:
    """Return the coherence above which a channel pays for its parameters under the Bayesian information criterion."""
    check_count(n_samples, "n_samples", least=2)
    return float(-np.expm1(-np.log(n_samples) / n_samples))


def ml_information(observed: Coherences) -> Any:
    """Return the maximum-likelihood estimate in nats, and the GLRT's statistic. Each idle channel adds to it."""
    return bic_information(observed, threshold=0.0)


def bic_information(observed: Coherences, threshold: float | None = None) -> Any:
    """Return the information in nats of the `active_channels` alone, and the BIC detector's statistic."""
    with np.errstate(divide="ignore"):  # Identical channels share infinite information.
        per_channel = -observed.nats_factor * np.log1p(-observed.values)
    return np.sum(per_channel, axis=-1, where=active_channels(observed, threshold))


def active_channels(observed: Coherences, threshold: float | None = None) -> Any:
    """Return a mask of the coherences above ``threshold``, by default `bic_threshold`. Its sum is the model order."""
    if threshold is not None and not 0 <= threshold <= 1:
        raise ValueError(f"threshold must be a coherence in [0, 1], got {threshold}")
    return observed.values > (bic_threshold(observed.n_samples) if threshold is None else threshold)


def total_coherence(observed: Coherences) -> Any:
    """Return the statistic of the locally most powerful invariant test (LMPIT)."""
    return observed.values.sum(axis=-1)


def linear_profile(information_nats: float, n_active: int, *, real: bool) -> Floats:
    """Return true coherences of ``n_active`` channels whose information falls linearly and has the given sum."""
    check_positive(information_nats, "information_nats")
    check_count(n_active, "n_active")
    shares = 2 * (1 - np.arange(n_active) / n_active) / (n_active + 1)
    profile: Floats = -np.expm1(-information_nats * shares / _nats_factor(real))
    return profile


class Detector:
    """Tests whether two sets of channels depend on each other, with a threshold from simulated independent noise.

    Args:
        statistic: `ml_information` for the GLRT, `total_coherence` for the LMPIT, or `bic_information`.
        false_alarm_rate: The share of independent data that it may accuse.
    """

    def __init__(
        self,
        statistic: Callable[[Coherences], Any],
        n_samples: int,
        n_channels: int,
        rng: np.random.Generator,
        *,
        real: bool,
        false_alarm_rate: float = 0.01,
    ) -> None:
        check_count(n_samples, "n_samples", least=2)
        check_count(n_channels, "n_channels")
        least_rate = _TRIALS_BEYOND_THRESHOLD * n_channels / _MOST_SIMULATED
        if not least_rate <= false_alarm_rate < 1:
            raise ValueError(f"false_alarm_rate must be in [{least_rate:g}, 1) to be simulated, got {false_alarm_rate}")
        self._statistic, self._expected = statistic, (n_samples, n_channels, real)
        n_trials = int(_TRIALS_BEYOND_THRESHOLD / false_alarm_rate)
        per_batch, factor = max(_BATCH_SIZE // n_channels, 1), _nats_factor(real)
        simulated = []
        for done in range(0, n_trials, per_batch):
            noise = rng.beta(factor, factor * (n_samples - 1), (min(per_batch, n_trials - done), n_channels))
            simulated.append(statistic(Coherences(noise, n_samples, real)))
        self.threshold = float(np.quantile(np.concatenate(simulated), 1 - false_alarm_rate))

    def detect(self, observed: Coherences) -> Any:
        """Return True where the channels depend on each other."""
        given = (observed.n_samples, observed.values.shape[-1], observed.real)
        if given != self._expected:
            raise ValueError(
                f"this detector is for (n_samples, n_channels, real) = {self._expected}: make one for {given}"
            )
        return self._statistic(observed) > self.threshold


def _nats_factor(real: bool) -> float:
    return 0.5 if real else 1.0
