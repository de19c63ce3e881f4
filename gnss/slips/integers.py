"""From a real-valued estimate to the likeliest exact slip of each signal, and its probability."""

import math

import numpy as np

from ...core.arrays import Floats
from ...core.cholesky import factor, whiten
from ...core.compiled import subroutine
from .candidates import ANOTHER_FREE_ODDS, HARMLESS_CYCLES, VAGUE_CYCLES, Prior, list_candidates, log_peak, log_prior

_CROWDED_CHANCE = 0.96  # The most that a search which was cut short can claim: too little for any verdict but a flag.
_MOST_HARMLESS_CYCLES = 0.35  # However much noise there is.


@subroutine
def weigh(
    cycles: Floats,
    covariance: Floats,
    glitches: Floats,
    units: Floats,
    prior: Prior,
    freedom: float,
) -> tuple[Floats, Floats]:
    """Return each signal's likeliest exact slip, and the probability that it is the true one.

    Args:
        cycles: The real-valued estimate, per signal.
        covariance: Of that estimate.
        glitches: The cycles that a jump in range, and one in the ionosphere, add to each signal; shape (2, signal).
        units: The size of a step of each signal: 1, or 0.5.
        prior: The odds before the data.
        freedom: Of the t distribution.
    """
    (values, sigmas, weights), complete = list_candidates(cycles, covariance, units, prior, freedom)
    exact, chance, any_free = np.zeros(len(cycles)), np.empty(len(cycles)), np.zeros(len(weights), np.bool_)
    best, slipped, alike = -np.inf, False, 1.0
    for k in range(len(cycles)):
        top = -np.inf
        for candidate in range(len(weights)):
            if weights[candidate] > top and sigmas[candidate, k] == 0:
                top, exact[k] = weights[candidate], values[candidate, k]
            best = max(best, weights[candidate])
            any_free[candidate] |= 0 < sigmas[candidate, k] < VAGUE_CYCLES
        slipped |= exact[k] != 0
        alike = min(alike, _agreement(cycles[k] - exact[k], math.sqrt(covariance[k, k])))
    glitch = 1e-300
    if slipped:  # A glitch only ever speaks against a repair.
        likelihood = _glitch_log_likelihood(cycles, covariance, glitches, freedom)
        glitch += math.exp(likelihood + prior.free_log_odds + log_prior(cycles, prior) - best)
    for candidate in range(len(weights)):
        boost = prior.odd_log_odds - prior.free_log_odds if any_free[candidate] and not slipped else 0.0
        weights[candidate] = math.exp(weights[candidate] + boost - best)
    for k in range(len(cycles)):
        total, agreeing = glitch, glitch * alike
        for candidate in range(len(weights)):
            total += weights[candidate]
            agreeing += weights[candidate] * _agreement(values[candidate, k] - exact[k], sigmas[candidate, k])
        chance[k] = min(agreeing / total, 1.0 if complete else _CROWDED_CHANCE)
    return exact, chance


@subroutine
def _agreement(miss: float, sigma: float) -> float:
    """The probability that a value lies so near the exact one that the noise hides the difference."""
    if sigma == 0:
        return 1.0 if miss == 0 else 0.0
    near = min(HARMLESS_CYCLES + sigma, _MOST_HARMLESS_CYCLES)
    return (math.erf((near - miss) / (sigma * 2**0.5)) + math.erf((near + miss) / (sigma * 2**0.5))) / 2


@subroutine
def _glitch_log_likelihood(cycles: Floats, covariance: Floats, glitches: Floats, freedom: float) -> float:
    """Of no slip in any signal, but a jump of any size in the first of the glitches or in both."""
    n = len(cycles)
    lower, vectors, log_scale = np.empty((n, n)), np.empty((3, n)), 0.0
    for i in range(n):
        vectors[0, i], vectors[1, i], vectors[2, i] = glitches[0, i], glitches[1, i], cycles[i]
        for j in range(n):
            lower[i, j] = covariance[i, j]
    factor(lower, n)
    for i in range(n):
        log_scale += math.log(lower[i, i])
    for k in range(3):
        distance = whiten(lower, vectors[k], n)
    best = -np.inf
    for k in range(min(2, n - 1)):  # With none left over, this is the candidate with every signal free.
        norm = 1e-12
        for i in range(n):
            norm += vectors[k, i] ** 2
        for later in range(k + 1, 3):
            overlap = 0.0
            for i in range(n):
                overlap += vectors[k, i] * vectors[later, i]
            for i in range(n):
                vectors[later, i] -= overlap / norm * vectors[k, i]
        distance -= overlap * overlap / norm
        if norm < 1:  # Signals of one band cannot tell the two apart.
            break
        log_scale += ANOTHER_FREE_ODDS * k - math.log(norm) / 2
        misfit = (freedom + n - k - 1) / 2 * math.log1p(max(distance, 0.0) / freedom)
        best = max(best, log_scale + log_peak(freedom, n - k - 1) - misfit)
    return best
