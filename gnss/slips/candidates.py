"""List the slips that could explain a real-valued estimate.

A candidate gives every signal either a whole number of steps or a free value: receivers do reacquire at odd
fractions, and one bad signal must not spoil the others. The likelihood is Student's t, since the tails are heavy.
"""

import math
from typing import NamedTuple

import numpy as np

from ...core.arrays import Floats, Integers
from ...core.compiled import leaf, subroutine

ANOTHER_FREE_ODDS = math.log(0.3)
HARMLESS_CYCLES = 0.15  # A free step this near an exact one does no more harm than noise.
VAGUE_CYCLES = 10.0  # A signal known no better is not searched.
_SPOILT_CYCLES, _SPOILT_RATIO = 0.6, 4.0  # Nor is one this noisy, and this much noisier than another.
_SIZE_POWER = 2.0  # Beyond its size, nothing favours one pattern of slips over another.
_BESIDE_ODDS = math.log(0.05)  # That a signal which kept lock slips along with one that did not.
_NEGLIGIBLE = math.log(1e-4)  # Of a candidate's weight, against the best one's.
_MAX_CANDIDATES, _ROOM_FOR_ZEROS, _MAX_NODES = 512, 64, 1500

# Where no signal is known better than this, a flag is certain once the noise holds so many whole slips, or once
# the candidates weigh so much against the best.
_LOOSE_CYCLES, _MOST_RIVALS, _HOPELESS = 0.5, 3.0, 1.06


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


class Candidates(NamedTuple):
    """Their slips and standard deviations (0 where exact), shape (candidate, signal), and their log weights."""

    cycles: Floats
    sigmas: Floats
    weights: Floats


class _Chain(NamedTuple):
    """The signals in the order of the search, each conditioned on the exact ones before it."""

    order: Integers
    gains: Floats
    variances: Floats
    free_sigmas: Floats  # By signal; 0 where it is exact.
    left: Floats  # Room for what remains of the covariance.


@subroutine
def list_candidates(
    cycles: Floats, covariance: Floats, units: Floats, prior: Prior, freedom: float
) -> tuple[Candidates, bool]:
    """Return every candidate that matters, and whether the search ran to its end. Arguments as for ``weigh``."""
    n = len(cycles)
    found = Candidates(np.empty((_MAX_CANDIDATES, n)), np.empty((_MAX_CANDIDATES, n)), np.empty(_MAX_CANDIDATES))
    chain = _Chain(np.empty(n, np.int64), np.empty((n, n)), np.empty(n), np.empty(n), np.empty((n, n)))
    means, distances, tries = np.empty((n + 1, n)), np.zeros(n + 1), np.zeros(n + 1, np.int64)
    count, best, complete, loose, least_size, vague, n_vague = 0, -np.inf, True, n > 1, 1.0, 0, 0
    least_variance = np.inf
    for k in range(n):
        means[0, k], least_size = cycles[k], max(least_size, abs(cycles[k]) - 4 * math.sqrt(covariance[k, k]))
        loose &= covariance[k, k] > _LOOSE_CYCLES**2
        least_variance = min(least_variance, covariance[k, k])
    for k in range(n):
        if covariance[k, k] > min(VAGUE_CYCLES**2, max(_SPOILT_CYCLES**2, _SPOILT_RATIO**2 * least_variance)):
            vague, n_vague = vague | 1 << k, n_vague + 1
    for turn in range(1 << n):
        free, depth = (turn - 1) % (1 << n), n  # As bits. All free comes first: its weight bounds every search.
        for k in range(n):
            depth -= free >> k & 1
        n_free = n - depth - n_vague
        if free & vague != vague or (depth > 1 and n_free > 2):
            continue
        rivals = _condition(covariance, free, vague, chain)
        peak = log_peak(freedom, depth) + depth / 2 * math.log(2 * math.pi) - math.log(rivals)
        peak += prior.free_log_odds + (n_free - 1) * ANOTHER_FREE_ODDS if n_free else 0.0
        swamped = loose and rivals > _MOST_RIVALS
        for zero in range(int(swamped), 2):  # No slip has so strong a prior that it needs a look of its own.
            most_prior = prior.log_odds * (n_free > 0) if zero else prior.log_odds - _SIZE_POWER * math.log(least_size)
            if peak + most_prior < best + _NEGLIGIBLE:
                continue
            count, best, ended = _descend(
                chain,
                depth,
                units,
                zero == 1,
                peak,
                most_prior,
                prior,
                freedom,
                means,
                distances,
                tries,
                found,
                count,
                best,
            )
            complete &= ended
        if loose and n_free == 0:
            total = 0.0
            for candidate in range(count):
                total += math.exp(found.weights[candidate] - best)
            if swamped or total > _HOPELESS:  # Freeing some signals would only add rivals.
                complete = False
                break
    return Candidates(found.cycles, found.sigmas, found.weights[:count]), complete


@leaf
def _descend(
    chain: _Chain,
    depth: int,
    units: Floats,
    zero: bool,
    peak: float,
    most_prior: float,
    prior: Prior,
    freedom: float,
    means: Floats,
    distances: Floats,
    tries: Integers,
    found: Candidates,
    count: int,
    best: float,
) -> tuple[int, float, bool]:
    """Add the candidates whose first ``depth`` signals are exact: all zero, or else not all. ``means[0]`` is given.

    Goes depth first, at each level from the nearest step outwards. Returns the new count and best weight, and
    whether it ran to its end.
    """
    order, power, level, tries[0] = chain.order, (freedom + depth) / 2, 0, 0
    radius = freedom * math.expm1((peak + most_prior - best - _NEGLIGIBLE) / power)
    for _ in range(_MAX_NODES):
        if level < 0 or count > _MAX_CANDIDATES - (1 if zero else _ROOM_FOR_ZEROS):
            break
        if level == depth:
            moved = False
            for k in range(len(order)):
                sigma = found.sigmas[count, k] = chain.free_sigmas[k]
                found.cycles[count, k] = means[level, k] if sigma < VAGUE_CYCLES else 0.0
                moved |= sigma == 0 and means[level, k] != 0
            weight = peak - power * math.log1p(distances[level] / freedom) + log_prior(found.cycles[count], prior)
            if moved != zero and weight > best + _NEGLIGIBLE:
                found.weights[count], best, count = weight, max(best, weight), count + 1
                radius = freedom * math.expm1((peak + most_prior - best - _NEGLIGIBLE) / power)
            level -= 1
            continue
        pivot, attempt = order[level], tries[level]
        steps = means[level, pivot] / units[pivot]
        side = 1 if (steps > np.rint(steps)) == (attempt & 1 == 1) else -1
        value = 0.0 if zero else (np.rint(steps) + side * ((attempt + 1) // 2)) * units[pivot]
        misfit = value - means[level, pivot]
        distance = distances[level] + misfit * misfit / chain.variances[level]
        if distance > radius or (zero and attempt):
            level -= 1
            continue
        for i in range(len(order)):
            gain = chain.gains[level, order[i]] if i > level else 0.0
            means[level + 1, order[i]] = means[level, order[i]] + gain * misfit
        means[level + 1, pivot], tries[level] = value, attempt + 1
        level += 1
        distances[level], tries[level] = distance, 0
    return count, best, level < 0


@leaf
def _condition(covariance: Floats, free: int, vague: int, chain: _Chain) -> float:
    """Fill in the chain, best determined first and free ones last. Returns the volume of the exact ones' noise."""
    order, left, n, volume = chain.order, chain.left, len(covariance), 1.0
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
        variance = chain.variances[level] = max(left[pivot, pivot], 1e-8)
        if free >> pivot & 1:
            chain.free_sigmas[pivot] = VAGUE_CYCLES if vague >> pivot & 1 else math.sqrt(variance)
            continue
        chain.free_sigmas[pivot], volume = 0.0, volume * math.sqrt(2 * math.pi * variance)
        for i in range(level + 1, n):
            chain.gains[level, order[i]] = left[order[i], pivot] / variance
            for j in range(level + 1, n):
                left[order[i], order[j]] -= chain.gains[level, order[i]] * left[pivot, order[j]]
    return volume


@subroutine
def log_prior(values: Floats, prior: Prior) -> float:
    """The log odds of a candidate against no slip."""
    size, beside = 0.0, False
    for k in range(len(values)):
        size = max(size, abs(values[k]))
        beside |= prior.announced != 0 and not prior.announced >> k & 1 and abs(values[k]) > HARMLESS_CYCLES
    return prior.log_odds + _BESIDE_ODDS * beside - _SIZE_POWER * math.log(max(size, 1.0)) if size else 0.0


@subroutine
def log_peak(freedom: float, size: int) -> float:
    """The log density at the centre of a standard t distribution in so many dimensions."""
    return math.lgamma((freedom + size) / 2) - math.lgamma(freedom / 2) - size / 2 * math.log(freedom * math.pi)
