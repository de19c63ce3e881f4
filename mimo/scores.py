"""Score each element over the last 1, 2, 4 ... 32 blocks. Above 1 is a fault.

Real arrays and channels never match a model exactly, so each test also measures how far the unflagged elements
spread, and accuses only one that stands out from these peers.
"""

import numpy as np

from ..core.arrays import Floats, Integers
from ..core.compiled import kernel
from .evidence import (
    BLOCK,
    CHANGES,
    COUNT,
    ERROR_IMAG,
    ERROR_REAL,
    LEVERAGE,
    N_BLOCKS,
    N_SUMS,
    PREDICTED,
    RAW_OWN,
    RESIDUAL,
    SIGNAL,
)
from .lost import score_lost
from .peers import LEAST_SCATTER, excess_spread, spread_of

# A log likelihood ratio that noise reaches about once in ten million tests.
THRESHOLD = 16.0
REVIEW_BLOCKS = 4  # How often the slow tests are made, and the peers' spread is learned.

# An error that both neighbours share is the model's, as at the ends of an array in the near field.
_NEIGHBOUR_SHARE = 0.25
# With less than this share of the mean signal, an element's gain cannot be judged.
_DEEP_FADE = 0.1
# Trust is halved at a leverage of 0.26, which 13 paths on 64 elements give.
_SAFE_LEVERAGE, _OVERFIT = 0.1, 40.0

# A healthy element may have this many times the noise of a typical one,
_NOISE_ALLOWANCE, _LEARNED_NOISE_ALLOWANCE = 1.5, 2.0
# and this share of the signal as well: for a fixed model, times the leverage.
_LEAK, _LEARNED_LEAK = 0.01, 0.05
# One on the rim lacks a neighbour to couple with, so its pattern differs by this share more.
_RIM_LEAK = 0.05
# One in a fade keeps the errors that a gain explains for the others, and they vary this much between elements.
_FADE_ALLOWANCE = 2.5
# The variance of the log of a mean of n squares, times n, with a margin for chance.
_LOG_NOISE_VARIANCE = 1.3

_CONSTANT_SNAPSHOTS = 16
_CERTAIN = 1e6
# To clear a flag, the gain must be seen to within about 0.07, and be nearer to 1 than any fault that is flagged.
_CLEAR_SIGNAL, _CLEAR_ERROR = 200.0, 0.15

# What `score_elements` leaves in ``state`` of the longest window.
GAIN_ERROR, GAIN_NOISE, SOUND = 0, 1, 2
# The usual spreads: a row for each window and a column for each test, and a last row for lost signals.
_AMPLITUDE, _PHASE, _SIZE, _NOISE = 0, 1, 2, 3
USUAL_SHAPE = (N_BLOCKS.bit_length() + 1, 4)


@kernel
def _mean(sums: Floats, row: int, in_use: Floats) -> float:
    """Return one of the sums per sample, over the elements in use."""
    total, count = 0.0, 1e-9
    for i in range(len(in_use)):
        total, count = total + sums[row, i] * in_use[i], count + sums[COUNT, i] * in_use[i]
    return total / count


@kernel
def _allowed_noise(sums: Floats, i: int, typical: float, signal: float, rim: Floats, learned: bool) -> float:
    """Return the most noise that is healthy, where a ``typical`` element has so much, and the mean one this signal."""
    count = max(sums[COUNT, i], 1.0)
    leak = _RIM_LEAK * rim[i] + (_LEARNED_LEAK if learned else _LEAK * sums[LEVERAGE, i] / count)
    leak *= max(sums[SIGNAL, i] / count, signal)
    allowance = _LEARNED_NOISE_ALLOWANCE if learned else _NOISE_ALLOWANCE
    return float(max(allowance * typical, allowance + _FADE_ALLOWANCE * (1 - typical)) + leak)


@kernel
def _trust(sums: Floats, i: int, mean_leverage: float, strict: bool) -> float:
    """Many paths are fitted to the peers too well, and foretell a held-out element worse than its leverage says."""
    leverage = max(sums[LEVERAGE, i] / max(sums[COUNT, i], 1.0), mean_leverage)
    return float(1 / (1 + _OVERFIT * max(leverage - _SAFE_LEVERAGE, 0.0) ** 2)) if strict else 1.0


@kernel
def _test_gain(
    sums: Floats,
    noise: Floats,
    in_use: Floats,
    neighbours: Integers,
    rim: Floats,
    usual: Floats,
    strict: bool,
    scores: Floats,
) -> None:
    """Regress each element on its prediction, and score the gain's distance from 1."""
    n_elements = len(in_use)
    work = np.empty((6, n_elements))
    real, imag, size, variance, beyond_noise, scratch = work[0], work[1], work[2], work[3], work[4], work[5]
    suspect = strict
    for i in range(n_elements):
        of_noise = sums[PREDICTED, i] * max(noise[i], 1.0) + 1e-9
        spread = 1 + rim[i] + sums[LEVERAGE, i] / max(sums[COUNT, i], 1.0)
        variance[i] = of_noise + (LEAST_SCATTER * sums[SIGNAL, i]) ** 2 * spread
        scale = 1 / np.sqrt(variance[i])
        real[i], imag[i] = sums[ERROR_REAL, i] * scale, sums[ERROR_IMAG, i] * scale
        squared = sums[ERROR_REAL, i] ** 2 + sums[ERROR_IMAG, i] ** 2
        size[i] = squared / of_noise
        beyond_noise[i] = max(squared - of_noise, 0.0) / (sums[SIGNAL, i] ** 2 + 1e-9) * in_use[i]
        suspect |= (squared > THRESHOLD * variance[i]) & (in_use[i] > 0)
    if not suspect:
        return
    # Amplitude and phase are judged apart, since an array may scatter in one of them only.
    _, real_variance, n_peers = spread_of(real, in_use, scratch)
    _, imag_variance, n_peers = spread_of(imag, in_use, scratch)
    real_factor = 1 + excess_spread(2 * real_variance, n_peers, usual, _AMPLITUDE, strict)
    imag_factor = 1 + excess_spread(2 * imag_variance, n_peers, usual, _PHASE, strict)
    # A path that the model lacks adds errors of one size everywhere. In a fade they would look like a wrong gain.
    typical_size, _, _ = spread_of(size, in_use, scratch)
    size_factor = 1 + excess_spread(typical_size / np.log(2), n_peers, usual, _SIZE, strict)
    signal, leverage = max(_mean(sums, SIGNAL, in_use), 0.0), _mean(sums, LEVERAGE, in_use)
    for i in range(n_elements):
        shared = min(beyond_noise[neighbours[i, 0]], beyond_noise[neighbours[i, 1]]) if len(neighbours) else 0.0
        shared *= _NEIGHBOUR_SHARE * sums[SIGNAL, i] ** 2 / variance[i]
        ratio = real[i] ** 2 / (real_factor + shared) + imag[i] ** 2 / (imag_factor + shared)
        if sums[SIGNAL, i] > _DEEP_FADE * signal * sums[COUNT, i]:
            scores[i] = max(
                scores[i], min(ratio, size[i] / size_factor) * _trust(sums, i, leverage, strict) / THRESHOLD
            )


@kernel
def _test_noise(
    sums: Floats, noise: Floats, in_use: Floats, rim: Floats, learned: bool, usual: Floats, strict: bool, scores: Floats
) -> None:
    """Score the power that no gain explains."""
    n_elements = len(in_use)
    signal, count, suspect = _mean(sums, SIGNAL, in_use), 1.0, strict
    for i in range(n_elements):  # The test itself, with x - 1 - ln x bounded from above to spare the logarithm.
        ratio = max(noise[i] / _allowed_noise(sums, i, 1.0, signal, rim, learned), 1.0)
        count = max(count, sums[COUNT, i])
        suspect |= (sums[COUNT, i] * (ratio - 1) ** 2 > THRESHOLD * (ratio + 1)) & (in_use[i] > 0)
    if not suspect:
        return
    logs, scratch = np.empty(n_elements), np.empty(n_elements)
    for i in range(n_elements):
        logs[i] = np.log(noise[i] + 1e-9)
    centre, variance, n_peers = spread_of(logs, in_use, scratch)
    excess = excess_spread(variance * count / _LOG_NOISE_VARIANCE, n_peers, usual, _NOISE, strict)
    leverage = _mean(sums, LEVERAGE, in_use)
    for i in range(n_elements):
        if sums[COUNT, i] >= BLOCK:
            ratio = max(noise[i] / _allowed_noise(sums, i, np.exp(centre), signal, rim, learned), 1.0)
            looks = sums[COUNT, i] / (1 + excess) * _trust(sums, i, leverage, strict)
            scores[i] = max(scores[i], looks * (ratio - 1 - np.log(ratio)) / THRESHOLD)


@kernel
def _test_constant(sums: Floats, scores: Floats) -> None:
    """An output that stands still while others move is faulty, whatever the model."""
    moving = 0
    for i in range(len(scores)):
        moving += sums[CHANGES, i] > 0.8 * sums[COUNT, i]
    for i in range(len(scores)):
        if sums[CHANGES, i] == 0 and sums[COUNT, i] >= _CONSTANT_SNAPSHOTS and 4 * moving >= len(scores):
            scores[i] = _CERTAIN


@kernel
def score_elements(
    ring: Floats,
    n_blocks: int,
    in_use: Floats,
    neighbours: Integers,
    rim: Floats,
    learned: bool,
    strict: bool,
    usual: Floats,
    state: Floats,
) -> Floats:
    """Return each element's highest score over all tests and windows.

    Args:
        ring: The sums of block ``b`` at ``b % N_BLOCKS``.
        n_blocks: How many there have been.
        neighbours: Shape (element, 2), or with no rows if the geometry is unknown.
        rim: 1 for the elements on the array's rim, and about 0 for the others.
        learned: Whether the model learns each element's response, and so cannot see an old fault as a gain.
        strict: A fault spreads into its peers until it is left out, so a suspect is first picked leniently, and
            then judged strictly without it. Only then are the elements not in use scored in full.
        usual: The spreads seen so far, of USUAL_SHAPE. Start with ones.
        state: Shape (3, element). Gets the squared gain error, what noise adds to it, and 1 if an element looks sound.
    """
    n_elements = len(in_use)
    sums, scores, noise = np.zeros((N_SUMS, n_elements)), np.zeros(n_elements), np.empty(n_elements)
    n_used = 0.0
    for used in in_use:
        n_used += used
    # Peers that are a dwindling choice prove nothing.
    may_accuse = strict or n_used - 1 >= 0.75 * n_elements
    longest, window = min(n_blocks, N_BLOCKS), 0
    for length in range(1, longest + 1):
        latest = ring[(n_blocks - length) % N_BLOCKS]
        for row in range(N_SUMS if learned else RAW_OWN):
            for i in range(n_elements):
                sums[row, i] += latest[row, i]
        if length & (length - 1) and length < longest:
            continue
        for i in range(n_elements):
            explained = (sums[ERROR_REAL, i] ** 2 + sums[ERROR_IMAG, i] ** 2) / (sums[PREDICTED, i] + 1e-9)
            noise[i] = max(sums[RESIDUAL, i] - explained, 0.0) / max(sums[COUNT, i] - 1, 1.0)
        if may_accuse:
            _test_gain(sums, noise, in_use, neighbours, rim, usual[window], strict, scores)
            _test_noise(sums, noise, in_use, rim, learned, usual[window], strict, scores)
        _test_constant(sums, scores)
        window += 1
    signal = _mean(sums, SIGNAL, in_use)
    for i in range(n_elements):
        inverse = 1 / (sums[SIGNAL, i] ** 2 + 1e-9)
        state[GAIN_ERROR, i] = (sums[ERROR_REAL, i] ** 2 + sums[ERROR_IMAG, i] ** 2) * inverse
        state[GAIN_NOISE, i] = sums[PREDICTED, i] * noise[i] * inverse
        seen = sums[SIGNAL, i] >= _CLEAR_SIGNAL and state[GAIN_ERROR, i] < _CLEAR_ERROR**2
        state[SOUND, i] = seen and noise[i] < _allowed_noise(sums, i, 1.0, signal, rim, learned)
    if learned and (strict or n_blocks % REVIEW_BLOCKS == 0):
        score_lost(sums, in_use, usual[-1], strict, scores if may_accuse else noise, state[SOUND])
    return scores
