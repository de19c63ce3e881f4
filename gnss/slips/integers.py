"""From real-valued slips to the probability of each exact one.

A candidate gives every signal either a whole number of steps or a free value: receivers do reacquire at odd
fractions, and one bad signal must not spoil the others. The likelihood is Student's t, since the tails are heavy.
"""

import math
from typing import NamedTuple

import numpy as np

from ...core.arrays import Floats, Integers
from ...core.cholesky import factor, whiten
from ...core.compiled import subroutine

MAX_CANDIDATES = 512
_MAX_NODES = 1500
_NEGLIGIBLE = math.log(1e-4)  # Of a candidate's weight, against the best one's.

# Where no signal is known better than this, and the candidates weigh this much against the best, a flag is certain.
_LOOSE_CYCLES, _HOPELESS = 0.5, 1.06
_MOST_RIVALS = 3.0  # As it is with this many whole slips inside the noise, which need no counting.
_CROWDED_CHANCE = 0.96  # The most that a search which was cut short can claim.

# Beyond its size, nothing favours one pattern of slips over another.
_SIZE_POWER = 2.0
_BESIDE_ODDS = math.log(0.05)  # That a signal which kept lock slips along with one that did not.
_ANOTHER_FREE_ODDS = math.log(0.3)
# A free step this near an exact one, plus a standard deviation, does no more harm than noise.
_HARMLESS_CYCLES = 0.15
_MOST_HARMLESS_CYCLES = 0.35
_VAGUE_CYCLES = 10.0  # A signal known no better is not searched.


class Prior(NamedTuple):
    """What is believed of a step before the data.

    Attributes:
        announced: Which signals lost lock or had a gap, as bits.
        log_odds: Of any one slip of a single cycle against none.
        free_log_odds: Of a step that is not whole, per cycle of its range, against a whole one.
        odd_log_odds: The same, where the likeliest whole slip is none.
    """

    announced: int
    log_odds: float
    free_log_odds: float
    odd_log_odds: float


@subroutine
def _log_prior(values: Floats, prior: Prior) -> float:
    """The log odds of a candidate against no slip."""
    size, beside = 0.0, False
    for k in range(len(values)):
        size = max(size, abs(values[k]))
        beside |= prior.announced != 0 and not prior.announced >> k & 1 and abs(values[k]) > _HARMLESS_CYCLES
    return prior.log_odds + _BESIDE_ODDS * beside - _SIZE_POWER * math.log(max(size, 1.0)) if size else 0.0


@subroutine
def _log_peak(freedom: float, size: int) -> float:
    """The log density at the centre of a standard t distribution in so many dimensions."""
    return math.lgamma((freedom + size) / 2) - math.lgamma(freedom / 2) - size / 2 * math.log(freedom * math.pi)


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
        log_scale += _ANOTHER_FREE_ODDS * k - math.log(norm) / 2
        misfit = (freedom + n - k - 1) / 2 * math.log1p(max(distance, 0.0) / freedom)
        best = max(best, log_scale + _log_peak(freedom, n - k - 1) - misfit)
    return best


@subroutine
def _condition(covariance: Floats, free: int, order: Integers, gains: Floats, variances: Floats) -> None:
    """Order the signals, best determined first and free ones last, and condition each on the exact ones before."""
    n = len(order)
    left = np.empty((n, n))
    for i in range(n):
        order[i] = i
        for j in range(n):
            left[i, j] = covariance[i, j]
    for level in range(n):
        least = np.inf
        for i in range(level, n):
            rank = left[order[i], order[i]] * (1e30 if free >> order[i] & 1 else 1.0)
            if rank < least:
                least, order[level], order[i] = rank, order[i], order[level]
        pivot = order[level]
        variances[level] = max(left[pivot, pivot], 1e-8)
        if free >> pivot & 1:
            continue
        for i in range(level + 1, n):
            gains[level, order[i]] = left[order[i], pivot] / variances[level]
            for j in range(level + 1, n):
                left[order[i], order[j]] -= gains[level, order[i]] * left[pivot, order[j]]


@subroutine
def _candidates(
    cycles: Floats,
    covariance: Floats,
    units: Floats,
    prior: Prior,
    freedom: float,
) -> tuple[Floats, Floats, Floats, bool]:
    """Every candidate that matters: its slips, their standard deviations (0 where exact), and its log weight."""
    n = len(cycles)
    values, sigmas, weights = np.empty((MAX_CANDIDATES, n)), np.empty((MAX_CANDIDATES, n)), np.empty(MAX_CANDIDATES)
    order, gains, variances = np.empty(n, np.int64), np.empty((n, n)), np.empty(n)
    means, distances, tries = np.empty((n + 1, n)), np.zeros(n + 1), np.zeros(n + 1, np.int64)
    count, best, complete, least_size, vague, n_vague = 0, -np.inf, True, 1.0, 0, 0
    loose = n > 1
    for k in range(n):
        means[0, k], least_size = cycles[k], max(least_size, abs(cycles[k]) - 4 * math.sqrt(covariance[k, k]))
        loose &= covariance[k, k] > _LOOSE_CYCLES**2
        if covariance[k, k] > _VAGUE_CYCLES**2:
            vague, n_vague = vague | 1 << k, n_vague + 1
    for turn in range(1 << n):
        free, depth = (turn - 1) % (1 << n), n  # All free comes first: its weight bounds every search.
        for k in range(n):
            depth -= free >> k & 1
        n_free = n - depth - n_vague
        if free & vague != vague or (depth > 1 and n_free > 2):
            continue
        _condition(covariance, free, order, gains, variances)
        power = (freedom + depth) / 2
        peak = _log_peak(freedom, depth)
        peak += prior.free_log_odds + (n_free - 1) * _ANOTHER_FREE_ODDS if n_free else 0.0
        rivals = 1.0
        for level in range(depth):
            peak -= math.log(variances[level]) / 2
            rivals *= math.sqrt(2 * math.pi * variances[level])
        swamped = loose and rivals > _MOST_RIVALS
        for zero in range(int(swamped), 2):  # No slip has so strong a prior that it needs a look of its own.
            ceiling = peak if zero else peak + prior.log_odds - _SIZE_POWER * math.log(least_size)
            radius = freedom * math.expm1((ceiling - best - _NEGLIGIBLE) / power)
            level, tries[0], nodes = 0, 0, 0
            while level >= 0:  # Depth first, each level from its nearest step outwards.
                if level == depth:
                    moved = False
                    for i in range(n):
                        k = order[i]
                        values[count, k] = 0.0 if vague >> k & 1 else means[level, k]
                        sigmas[count, k] = math.sqrt(covariance[k, k] if vague >> k & 1 else variances[i]) * (
                            i >= depth
                        )
                        moved |= i < depth and means[level, k] != 0
                    weight = peak - power * math.log1p(distances[level] / freedom)
                    weight += _log_prior(values[count], prior)
                    if moved != zero and weight > best + _NEGLIGIBLE:
                        weights[count], best, count = weight, max(best, weight), min(count + 1, MAX_CANDIDATES - 1)
                        radius = freedom * math.expm1((ceiling - best - _NEGLIGIBLE) / power)
                    level -= 1
                    continue
                nodes += 1
                if nodes > _MAX_NODES or (count > MAX_CANDIDATES - 64 and not zero):
                    complete = False
                    break
                pivot, attempt = order[level], tries[level]
                steps = means[level, pivot] / units[pivot]
                side = 1 if (steps > np.rint(steps)) == (attempt & 1 == 1) else -1
                value = 0.0 if zero else (np.rint(steps) + side * ((attempt + 1) // 2)) * units[pivot]
                misfit = value - means[level, pivot]
                distance = distances[level] + misfit * misfit / variances[level]
                if distance > radius or (zero and attempt):
                    level -= 1
                    continue
                for i in range(n):
                    gain = gains[level, order[i]] if i > level else 0.0
                    means[level + 1, order[i]] = means[level, order[i]] + gain * misfit
                means[level + 1, pivot], tries[level] = value, attempt + 1
                level += 1
                distances[level], tries[level] = distance, 0
        if depth == n - n_vague and loose:
            total = 0.0
            for candidate in range(count):
                total += math.exp(weights[candidate] - best)
            if swamped or total > _HOPELESS:  # Freeing some signals would only add rivals.
                return values, sigmas, weights[:count], False
    return values, sigmas, weights[:count], complete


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
    values, sigmas, weights, complete = _candidates(cycles, covariance, units, prior, freedom)
    glitch = _glitch_log_likelihood(cycles, covariance, glitches, freedom)
    glitch += prior.free_log_odds + _log_prior(cycles, prior)
    exact, chance, best, slipped, alike = np.zeros(len(cycles)), np.empty(len(cycles)), -np.inf, False, 1.0
    any_free = np.zeros(len(weights), np.bool_)
    for k in range(len(cycles)):
        top = -np.inf
        for candidate in range(len(weights)):
            if weights[candidate] > top and sigmas[candidate, k] == 0:
                top, exact[k] = weights[candidate], values[candidate, k]
            best = max(best, weights[candidate])
            any_free[candidate] |= 0 < sigmas[candidate, k] < _VAGUE_CYCLES
        slipped |= exact[k] != 0
        alike = min(alike, _agreement(cycles[k] - exact[k], math.sqrt(covariance[k, k])))
    for k in range(len(cycles)):
        total = math.exp(glitch - best) if slipped else 1e-300
        agreeing = total * alike
        for candidate in range(len(weights)):
            boost = prior.odd_log_odds - prior.free_log_odds if any_free[candidate] and not slipped else 0.0
            weight = math.exp(weights[candidate] - best + boost)
            total += weight
            agreeing += weight * _agreement(values[candidate, k] - exact[k], sigmas[candidate, k])
        chance[k] = min(agreeing / total, 1.0 if complete else _CROWDED_CHANCE)
    return exact, chance


@subroutine
def _agreement(miss: float, sigma: float) -> float:
    """The probability that a value lies so near the exact one that the noise hides the difference."""
    if sigma == 0:
        return 1.0 if miss == 0 else 0.0
    near = min(_HARMLESS_CYCLES + sigma, _MOST_HARMLESS_CYCLES)
    return (math.erf((near - miss) / (sigma * 2**0.5)) + math.erf((near + miss) / (sigma * 2**0.5))) / 2
