"""Tell an element that has lost its signal from one that lies in a fade."""

import numpy as np

from ..core.arrays import Floats
from ..core.compiled import kernel
from .evidence import COUNT, LEVERAGE, RAW_OWN, RAW_PREDICTED, RAW_SHARED_IMAG, RAW_SHARED_REAL
from .peers import DOUBT, LEAST_SCATTER, MEMORY_RATE, spread_of

# An element is lost if the others predict less than these shares of what they do for a typical one,
_LOST_POWER, _LOST_COHERENCE = 0.1, 0.25
# and, among 8 elements, it lies this many of its peers' standard deviations below them
_LOST_DEVIATIONS = 2.6
# or so near to 0 that a fade has only this chance, as -2 ln p.
_LOST_DEPTH = 14.5
_LOST_SNAPSHOTS = 64
# From this rank on, the signals seldom fade out at one element all together.
_DIVERSE_RANK = 2.0
_RECOVERED_AMPLITUDE = 0.6


@kernel
def score_lost(sums: Floats, in_use: Floats, usual: Floats, strict: bool, scores: Floats, sound: Floats) -> None:
    """Score elements that have nothing in common with the others, which a learned subspace takes as normal.

    Raises ``scores``, clears ``sound`` for a weak element, and remembers the usual spread in ``usual[0]``.
    """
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
    typical, _, _ = spread_of(amplitude, in_use, scratch)
    typical_coherence, _, _ = spread_of(coherence, in_use, scratch)
    for i in range(n_elements):
        sound[i] *= amplitude[i] > _RECOVERED_AMPLITUDE * typical
        lost = at_most[i] ** 2 < _LOST_POWER * typical**2 and coherence[i] < _LOST_COHERENCE * typical_coherence
        others[i] = 0.0 if lost else in_use[i]
        at_most[i] = at_most[i] if lost and sums[COUNT, i] >= _LOST_SNAPSHOTS else typical
    _, variance, n_peers = spread_of(amplitude, others, scratch)
    spread = variance / (typical**2 + 1e-100) / LEAST_SCATTER**2
    if strict and sums[COUNT, 0] >= _LOST_SNAPSHOTS:
        usual[0] += (min(spread, 1e3) - usual[0]) * (MEMORY_RATE if usual[0] != 1 else 1)  # It starts as 1.
    # One signal alone can fade out at an element for long, and a few peers may then agree by chance.
    doubt = 1 + DOUBT / n_peers * min(max(_DIVERSE_RANK - rank, 0.0), 1.0)
    variance = (1 + doubt * max(spread, usual[0])) * (LEAST_SCATTER * typical) ** 2
    # More elements have more chances to lie in a fade.
    chances = 2 * np.log(n_elements / 8)
    for i in range(n_elements):
        if at_most[i] < typical:
            deviations = (typical - at_most[i]) ** 2 / variance
            # A fade seldom cancels both the real and the imaginary part, which tells at a high SNR.
            depth = 2 * np.log(2 * variance / doubt / (at_most[i] ** 2 + 1e-100))
            score = max(deviations / (_LOST_DEVIATIONS**2 + chances), (deviations + depth) / (_LOST_DEPTH + chances))
            scores[i] = max(scores[i], score)
