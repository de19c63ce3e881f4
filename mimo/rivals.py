"""Two other detectors, to compare with. Each returns a statistic (block, element) that is high for a fault."""

import numpy as np

from ..core.arrays import Array, Floats
from ..core.sparse import SubspaceDualAscent
from ..core.trackers import Fapi
from .evidence import BLOCK, N_BLOCKS

_FORGETTING = 0.95
_ASCENT_WINDOWS = (4, 16)
_ASCENT_WARM_UP_BLOCKS = 20


def power_test(snapshots: Array) -> Floats:
    """Compare each element's power with the array's median, over the windows that the diagnosis uses."""
    statistics = []
    for length in (2**exponent for exponent in range(N_BLOCKS.bit_length())):
        level = np.log(_window_energy(snapshots, length) + 1e-300)
        statistics.append(np.abs(level - np.median(level, axis=1, keepdims=True)) * np.sqrt(length))
        statistics[-1][: length - 1] = 0
    statistic: Floats = np.max(statistics, axis=0)
    return statistic


def dual_ascent_test(snapshots: Array, rank: int, noise_variance: float) -> Floats:
    """Measure the anomalies of the published subspace dual ascent, which must be told the rank and the noise."""
    tracker = Fapi(snapshots.shape[1], rank, forgetting=_FORGETTING)
    anomalies = SubspaceDualAscent(tracker, noise_variance).track(snapshots)
    statistic: Floats = np.max([_window_energy(anomalies, length) / length**0.75 for length in _ASCENT_WINDOWS], axis=0)
    statistic[:_ASCENT_WARM_UP_BLOCKS] = 0
    return statistic / noise_variance


def _window_energy(snapshots: Array, n_blocks: int) -> Floats:
    blocks = snapshots[: len(snapshots) // BLOCK * BLOCK].reshape(-1, BLOCK, snapshots.shape[1])
    total: Floats = np.cumsum(np.sum(np.abs(blocks) ** 2, axis=1, dtype=np.float64), axis=0)
    total[n_blocks:] -= total[:-n_blocks].copy()
    return total
