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
    RAW_PREDICTED,
    RAW_SHARED_IMAG,
    RAW_SHARED_REAL,
    RESIDUAL,
    SIGNAL,
    kth_smallest,
)

# A log likelihood ratio that noise reaches about once in ten million tests.
THRESHOLD = 16.0
# Any healthy array may scatter this much (0.3 dB and 2 degrees rms), and be this much noisier on one element.
_LEAST_SCATTER = 0.05
_NOISE_ALLOWANCE, _LEARNED_NOISE_ALLOWANCE = 1.5, 2.0
# Noise must also exceed this share of the signal; for a fixed model, times the leverage.
_LEAK, _LEARNED_LEAK = 0.01, 0.05
# An element on the rim lacks a neighbour to couple with, so its pattern differs: by this share, and twice the scatter.
_RIM_LEAK = 0.05
_FADE_ALLOWANCE = 2.5
# Trust is halved at a leverage of 0.26, which 13 paths on 64 elements give.
_SAFE_LEVERAGE, _OVERFIT = 0.1, 40.0
# With less than this share of the mean signal, an element's gain cannot be judged.
_DEEP_FADE = 0.1
# Few peers measure their spread badly, so what exceeds the expected spread counts 1 + _DOUBT / peers times.
_DOUBT = 32.0
# The usual spread is remembered for each window and test, over about eight strict looks.
_MEMORY_RATE = 0.125
_AMPLITUDE, _PHASE, _SIZE, _NOISE, _FADING = 0, 1, 2, 3, 4
USUAL_SHAPE = (N_BLOCKS.bit_length(), 5)
# A peer farther out than this many standard deviations may be faulty itself.
_TRIM = 3.5
# An error that both neighbours share is the model's, as at the ends of an array in the near field.
_NEIGHBOUR_SHARE = 0.25
# An element has lost its signal if the others predict less than these shares of what they do for a typical one,
_LOST_POWER, _LOST_COHERENCE = 0.1, 0.25
# and the peers' amplitudes agree too well for a fade: it lies this many of their standard deviations below.
_LOST_DEVIATIONS, _LOST_DEPTH = 2.6, 14.5
_DIVERSE_RANK = 2.0
_LOST_SNAPSHOTS = 64
_CONSTANT_SNAPSHOTS = 16
_CERTAIN = 1e6
# To clear a flag, the gain must be seen to within about 0.07, and be nearer to 1 than any fault that is flagged.
_CLEAR_SIGNAL, _CLEAR_ERROR = 200.0, 0.15

# What `score_elements` leaves in ``state`` of the longest window.
GAIN_ERROR, GAIN_NOISE, SOUND = 0, 1, 2


@kernel
def _peers(values: Floats, in_use: Floats, scratch: Floats) -> tuple[float, float, int]:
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
def _excess(ratio: float, n_peers: int, usual: Floats, test: int, strict: bool) -> float:
    """Return by how much the peers' variance exceeds what is expected, now or usually, given their ``ratio`` now.

    A strict look also updates what is usual, as a running mean of the logarithm.
    """
    level = max(ratio, usual[test])
    if strict:
        usual[test] *= (min(max(ratio, 0.5), 1e9) / usual[test]) ** _MEMORY_RATE
    return float(max(level - 1, 0.0) * (1 + _DOUBT / n_peers if strict else 0.5))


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
        variance[i] = of_noise + (_LEAST_SCATTER * sums[SIGNAL, i]) ** 2 * spread
        scale = 1 / np.sqrt(variance[i])
        real[i], imag[i] = sums[ERROR_REAL, i] * scale, sums[ERROR_IMAG, i] * scale
        squared = sums[ERROR_REAL, i] ** 2 + sums[ERROR_IMAG, i] ** 2
        size[i] = squared / of_noise
        beyond_noise[i] = max(squared - of_noise, 0.0) / (sums[SIGNAL, i] ** 2 + 1e-9) * in_use[i]
        suspect |= (squared > THRESHOLD * variance[i]) & (in_use[i] > 0)
    if not suspect:
        return
    # Amplitude and phase are judged apart, since an array may scatter in one of them only.
    _, real_variance, n_peers = _peers(real, in_use, scratch)
    _, imag_variance, n_peers = _peers(imag, in_use, scratch)
    real_factor = 1 + _excess(2 * real_variance, n_peers, usual, _AMPLITUDE, strict)
    imag_factor = 1 + _excess(2 * imag_variance, n_peers, usual, _PHASE, strict)
    # A path that the model lacks adds errors of one size everywhere. In a fade they would look like a wrong gain.
    typical_size, _, _ = _peers(size, in_use, scratch)
    size_factor = 1 + _excess(typical_size / np.log(2), n_peers, usual, _SIZE, strict)
    signal = max(_mean_signal(sums, in_use), 0.0)
    for i in range(n_elements):
        shared = min(beyond_noise[neighbours[i, 0]], beyond_noise[neighbours[i, 1]]) if len(neighbours) else 0.0
        shared *= _NEIGHBOUR_SHARE * sums[SIGNAL, i] ** 2 / variance[i]
        ratio = real[i] ** 2 / (real_factor + shared) + imag[i] ** 2 / (imag_factor + shared)
        if sums[SIGNAL, i] > _DEEP_FADE * signal * sums[COUNT, i]:
            scores[i] = max(scores[i], min(ratio, size[i] / size_factor) * _trust(sums, i, strict) / THRESHOLD)


@kernel
def _mean_signal(sums: Floats, in_use: Floats) -> float:
    total, count = 0.0, 1e-9
    for i in range(len(in_use)):
        total, count = total + sums[SIGNAL, i] * in_use[i], count + sums[COUNT, i] * in_use[i]
    return total / count


@kernel
def _allowed_noise(sums: Floats, i: int, typical: float, signal: float, rim: Floats, learned: bool) -> float:
    """Return the most noise that is healthy, where a ``typical`` element has so much and the mean one this ``signal``.

    What a model misses of the signal looks like noise. So does the part of a typical residual that a gain explains,
    ``1 - typical``, to an element in a fade.
    """
    count = max(sums[COUNT, i], 1.0)
    leak = _RIM_LEAK * rim[i] + (_LEARNED_LEAK if learned else _LEAK * sums[LEVERAGE, i] / count)
    leak *= max(sums[SIGNAL, i] / count, signal)
    allowance = _LEARNED_NOISE_ALLOWANCE if learned else _NOISE_ALLOWANCE
    return float(max(allowance * typical, allowance + _FADE_ALLOWANCE * (1 - typical)) + leak)


@kernel
def _trust(sums: Floats, i: int, strict: bool) -> float:
    """Many paths are fitted to the peers too well, and foretell a held-out element worse than its leverage says."""
    leverage = sums[LEVERAGE, i] / max(sums[COUNT, i], 1.0)
    return float(1 / (1 + _OVERFIT * max(leverage - _SAFE_LEVERAGE, 0.0) ** 2)) if strict else 1.0


@kernel
def _test_noise(
    sums: Floats, noise: Floats, in_use: Floats, rim: Floats, learned: bool, usual: Floats, strict: bool, scores: Floats
) -> None:
    """Score the power that no gain explains."""
    n_elements = len(in_use)
    signal, count, suspect = _mean_signal(sums, in_use), 1.0, strict
    for i in range(n_elements):  # The test itself, with x - 1 - ln x bounded from above to spare the logarithm.
        ratio = max(noise[i] / _allowed_noise(sums, i, 1.0, signal, rim, learned), 1.0)
        count = max(count, sums[COUNT, i])
        suspect |= (sums[COUNT, i] * (ratio - 1) ** 2 > THRESHOLD * (ratio + 1)) & (in_use[i] > 0)
    if not suspect:
        return
    logs, scratch = np.empty(n_elements), np.empty(n_elements)
    for i in range(n_elements):
        logs[i] = np.log(noise[i] + 1e-9)
    centre, variance, n_peers = _peers(logs, in_use, scratch)
    excess = _excess(variance * count / 1.3, n_peers, usual, _NOISE, strict)
    for i in range(n_elements):
        if sums[COUNT, i] >= BLOCK:
            ratio = max(noise[i] / _allowed_noise(sums, i, np.exp(centre), signal, rim, learned), 1.0)
            looks = sums[COUNT, i] / (1 + excess) * _trust(sums, i, strict)
            scores[i] = max(scores[i], looks * (ratio - 1 - np.log(ratio)) / THRESHOLD)


@kernel
def _test_lost(sums: Floats, in_use: Floats, usual: Floats, strict: bool, scores: Floats, sound: Floats) -> None:
    """Score elements that have nothing in common with the others, which a learned subspace takes as normal."""
    n_elements = len(in_use)
    work = np.empty((5, n_elements))
    amplitude, at_most, coherence, others, scratch = work[0], work[1], work[2], work[3], work[4]
    rank = 0.0
    for i in range(n_elements):
        count = max(sums[COUNT, i], 1.0)
        rank += in_use[i] * sums[LEVERAGE, i] / (count + sums[LEVERAGE, i])
        shared = (sums[RAW_SHARED_REAL, i] ** 2 + sums[RAW_SHARED_IMAG, i] ** 2) / (sums[RAW_PREDICTED, i] + 1e-100)
        amplitude[i] = np.sqrt(shared / count)
        at_most[i] = amplitude[i] + 2 * np.sqrt(max(sums[RAW_OWN, i] - shared, 0.0)) / count
        coherence[i] = shared / (sums[RAW_OWN, i] + 1e-100)
    typical, _, _ = _peers(amplitude, in_use, scratch)
    typical_coherence, _, _ = _peers(coherence, in_use, scratch)
    for i in range(n_elements):
        sound[i] *= amplitude[i] > 0.6 * typical
        lost = at_most[i] ** 2 < _LOST_POWER * typical**2 and coherence[i] < _LOST_COHERENCE * typical_coherence
        others[i] = 0.0 if lost else in_use[i]
        at_most[i] = at_most[i] if lost and sums[COUNT, i] >= _LOST_SNAPSHOTS else typical
    _, variance, n_peers = _peers(amplitude, others, scratch)
    spread = variance / (typical**2 + 1e-100) / _LEAST_SCATTER**2
    if strict and sums[COUNT, 0] >= _LOST_SNAPSHOTS:
        usual[_FADING] += (min(spread, 1e3) - usual[_FADING]) * (_MEMORY_RATE if usual[_FADING] != 1 else 1)
    # One signal alone can fade out at an element for long, and a few peers may then agree by chance.
    doubt = 1 + _DOUBT / n_peers * min(max(_DIVERSE_RANK - rank, 0.0), 1.0)
    variance = (1 + doubt * max(spread, usual[_FADING])) * (_LEAST_SCATTER * typical) ** 2
    # More elements have more chances to lie in a fade.
    chances = 2 * np.log(n_elements / 8)
    for i in range(n_elements):
        if at_most[i] < typical:
            deviations = (typical - at_most[i]) ** 2 / variance
            # A fade seldom cancels both the real and the imaginary part, which tells at a high SNR.
            depth = 2 * np.log(2 * variance / doubt / (at_most[i] ** 2 + 1e-100))
            score = max(deviations / (_LOST_DEVIATIONS**2 + chances), (deviations + depth) / (_LOST_DEPTH + chances))
            scores[i] = max(scores[i], score)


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
    signal = _mean_signal(sums, in_use)
    for i in range(n_elements):
        inverse = 1 / (sums[SIGNAL, i] ** 2 + 1e-9)
        state[GAIN_ERROR, i] = (sums[ERROR_REAL, i] ** 2 + sums[ERROR_IMAG, i] ** 2) * inverse
        state[GAIN_NOISE, i] = sums[PREDICTED, i] * noise[i] * inverse
        seen = sums[SIGNAL, i] >= _CLEAR_SIGNAL and state[GAIN_ERROR, i] < _CLEAR_ERROR**2
        state[SOUND, i] = seen and noise[i] < _allowed_noise(sums, i, 1.0, signal, rim, learned)
    if learned:
        _test_lost(sums, in_use, usual[-1], strict, scores if may_accuse else noise, state[SOUND])
    return scores
