"""Sum up, block by block, how each element compares with its prediction from the others.

With ``y`` an element's samples, ``m`` their prediction and ``d = y - m``, every sum is in units of the block's own
noise, so that a burst of noise or an outage weighs no more than it tells.
"""

import numpy as np

from ..core.arrays import Array, Floats
from ..core.compiled import kernel
from ..core.scalars import power
from .peers import kth_smallest
from .whiteness import shared_structure

BLOCK = 8  # Snapshots. Paths hardly move in so few, and a fault is still found within a block or two.
N_BLOCKS = 32  # In the longest window.
HISTORY = 2 * N_BLOCKS * BLOCK  # Snapshots kept, to place a fault's onset and tell its kind.

# The sums, one row each.
COUNT = 0
PREDICTED = 1  # |m|^2
SIGNAL = 2  # The same, less the prediction's own noise, which in a fade would pull every gain towards 0.
ERROR_REAL, ERROR_IMAG = 3, 4  # d conj(m), less the same. Over SIGNAL it is the gain less 1.
RESIDUAL = 5  # |d|^2
LEVERAGE = 6
CHANGES = 7  # How many samples differ from the one before.
# These are not discounted for leverage, and show whether the others predict anything of an element at all.
RAW_OWN, RAW_PREDICTED, RAW_SHARED_REAL, RAW_SHARED_IMAG = 8, 9, 10, 11
N_SUMS = 12

# The rows of the history.
OBSERVED, PREDICTION, PRECISION, TYPICAL_POWER = 0, 1, 2, 3

# Exact data are given this much noise, as a share of their power.
_LEAST_NOISE = 1e-12


@kernel
def sum_block(
    block: Array,
    fit: Array,
    residual: Array,
    leverage: Floats,
    present: Floats,
    in_use: Floats,
    sums: Floats,
    history: Array,
) -> tuple[float, float, float, float]:
    """Fill in one block's ``sums`` (N_SUMS, element) and ``history`` (time, 4, element).

    Args:
        present: 1 for each element that has all its samples in this block.
        in_use: 1 for those of them that are not flagged.

    Returns:
        The noise power and the fitted power of a typical element, and the `shared_structure` of the residual.
    """
    n_times, n_elements = block.shape
    for row in range(N_SUMS):
        for i in range(n_elements):
            sums[row, i] = 0
    fitted = 0.0
    for t in range(n_times):
        for i in range(n_elements):
            y, d = block[t, i], residual[t, i]
            shared = y * np.conj(y - d)
            sums[RESIDUAL, i] += power(d)
            sums[LEVERAGE, i] += leverage[t, i]
            sums[RAW_OWN, i] += power(y)
            sums[RAW_PREDICTED, i] += power(y - d)
            sums[RAW_SHARED_REAL, i] += shared.real
            sums[RAW_SHARED_IMAG, i] += shared.imag
            sums[CHANGES, i] += y != block[max(t - 1, 0), i]
            fitted += power(fit[t, i]) * in_use[i]
    energies, n_used, rank = np.empty(n_elements), 0, 0.0
    for i in range(n_elements):
        rank += in_use[i] * leverage[0, i] / (1 + leverage[0, i])
        if in_use[i] > 0 and sums[RAW_OWN, i] > 0:
            energies[n_used] = sums[RESIDUAL, i] / (1 + sums[LEVERAGE, i] / n_times)
            n_used += 1
    fitted /= max(n_used, 1) * n_times
    # The median of a sum of n squares lies a third below n.
    noise = kth_smallest(energies, n_used, n_used // 2) / (n_times - 1 / 3) if n_used else 0.0
    noise = max(noise, _LEAST_NOISE * fitted)
    for i in range(n_elements):
        share = sums[LEVERAGE, i] / n_times
        counts = present[i] if noise > 1e-290 else 0.0
        raw = 1 / noise if counts else 0.0
        weight, own_noise = raw / (1 + share), counts * n_times * share / (1 + share)
        sums[COUNT, i] = counts * n_times
        sums[PREDICTED, i] = weight * sums[RAW_PREDICTED, i]
        sums[SIGNAL, i] = sums[PREDICTED, i] - own_noise
        sums[ERROR_REAL, i] = weight * sums[RAW_SHARED_REAL, i] - sums[SIGNAL, i]
        sums[ERROR_IMAG, i] = weight * sums[RAW_SHARED_IMAG, i]
        sums[RESIDUAL, i] *= weight
        sums[LEVERAGE, i] *= counts
        sums[CHANGES, i] *= counts
        for row in range(RAW_OWN, N_SUMS):
            sums[row, i] *= raw
        for t in range(n_times):
            history[t, OBSERVED, i], history[t, PREDICTION, i] = block[t, i], block[t, i] - residual[t, i]
            history[t, PRECISION, i], history[t, TYPICAL_POWER, i] = weight, fitted
    structure, error = shared_structure(residual, in_use, round(rank))
    return noise, fitted, structure, error
