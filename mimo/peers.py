"""Measure how far the unflagged elements differ among themselves: this is how an array's scatter is learned."""

import numpy as np

from ..core.arrays import Floats
from ..core.compiled import kernel

# Any healthy array may scatter this much in gain: 0.3 dB and 2 degrees rms.
LEAST_SCATTER = 0.05
# Few peers measure their spread badly, so what exceeds the expected spread counts 1 + DOUBT / peers times.
DOUBT = 32.0
# A lenient look counts it half, unless the peers are so many that a fault hardly spreads into them.
_MANY_PEERS = 200
# The usual spread is remembered over about eight strict looks.
MEMORY_RATE = 0.125
# A peer farther out than this many standard deviations may be faulty itself.
_TRIM = 3.5


@kernel
def kth_smallest(values: Floats, count: int, k: int) -> float:
    """Select among ``values[:count]``, which it reorders. numba's own median takes seconds to compile."""
    low, high = 0, count - 1
    while low < high:
        pivot, i, j = values[k], low, high
        while i <= j:
            while values[i] < pivot:
                i += 1
            while pivot < values[j]:
                j -= 1
            if i <= j:
                values[i], values[j] = values[j], values[i]
                i, j = i + 1, j - 1
        low, high = (i if j < k else low), (j if k < i else high)
    return float(values[k])


@kernel
def spread_of(values: Floats, in_use: Floats, scratch: Floats) -> tuple[float, float, int]:
    """Return the median of the values in use, their variance about it without the outliers, and their number."""
    count = 0
    for i in range(len(values)):
        if in_use[i] > 0:
            scratch[count] = values[i]
            count += 1
    if count < 2:
        return 0.0, np.inf, 1
    centre = kth_smallest(scratch, count, count // 2)
    for k in range(count):
        scratch[k] = (scratch[k] - centre) ** 2
    limit = _TRIM**2 * kth_smallest(scratch, count, count // 2) / 0.455  # The median of a squared standard normal.
    total, kept = 0.0, 0
    for k in range(count):
        if scratch[k] <= limit:
            total, kept = total + scratch[k], kept + 1
    return centre, total / max(kept - 1, 1), kept


@kernel
def excess_spread(ratio: float, n_peers: int, usual: Floats, test: int, strict: bool) -> float:
    """Return by how much the peers' variance exceeds what is expected, now or usually, given their ``ratio`` now.

    A strict look also updates what is usual, as a running mean of the logarithm.
    """
    level = max(ratio, usual[test])
    if strict:
        usual[test] *= (min(max(ratio, 0.5), 1e9) / usual[test]) ** MEMORY_RATE
    return float(max(level - 1, 0.0) * (1 + DOUBT / n_peers if strict else min(max(n_peers / _MANY_PEERS, 0.5), 1.0)))
