"""Robust alternating least squares: the kernels of the weighted low-rank model.

The model is ``block[t, channel] = loadings[channel] @ factors[:, t]``. The factors come in three groups: known
regressors, coordinates along learned directions, and coordinates along known directions. Tables are stored
(channel, time), so that the inner loops run along time.
"""

import numpy as np

from .arrays import Array, Floats
from .cholesky import factor, solve, whiten
from .compiled import kernel, subroutine
from .scalars import power

_MAX_SWEEPS = 40
# Past this squared score an entry's weight falls as its square, so a spike of any size cannot pull the fit.
_OUTLIER_SCORE = 3.0
# Scales come from the mean root of the magnitudes, cut off at this many scales: a third of them may be wild.
_SCALE_CUTOFF = 4.0
_MEAN_ROOT_SQUARED = 0.676  # (E sqrt|x|)^2 of a standard normal x.
_MEAN_ROOT_SQUARED_COMPLEX = 0.822
# A few channels measure a snapshot's scale only roughly, so it must exceed this before it counts.
_SNAPSHOT_SLACK = 1.5
# No channel is trusted much beyond the typical one, or the fit would follow it and confirm the trust.
_LEAST_RELATIVE_VARIANCE = 0.2
_LEAST_REDUNDANCY = 0.05
_PSEUDO_ENTRIES = 2.0  # Of typical noise, for channels too short to measure their own.
# A loading's prior variance: so many times that seen across the channels, plus so many times its noise.
_PRIOR_SPREAD = 10.0
_PRIOR_NOISE = 100.0


@subroutine
def _channel_gram(factors: Array, weights: Floats, prior: Floats, noise_variance: float, gram: Array) -> None:
    """The normal matrix of one channel's free loadings, unfactored, with their prior."""
    for i in range(len(prior)):
        for j in range(i + 1):
            total = factors.dtype.type(0)
            for t in range(len(weights)):
                total += weights[t] * np.conj(factors[i, t]) * factors[j, t]
            gram[i, j] = total
        gram[i, i] += noise_variance / (prior[i] + _PRIOR_NOISE * noise_variance)


@subroutine
def _fit_channels(
    residual: Array, robust: Floats, factors: Array, loadings: Array, prior: Floats, noise_variance: Floats
) -> float:
    """Update every channel's free loadings. Returns the largest squared change, in units of the noise."""
    n_free, n_times = len(prior), residual.shape[1]
    gram, step = np.empty((n_free, n_free), residual.dtype), np.empty(n_free, residual.dtype)
    largest = 0.0
    for channel in range(len(residual)):
        noise = noise_variance[channel]
        _channel_gram(factors, robust[channel], prior, noise, gram)
        factor(gram, n_free)
        for i in range(n_free):
            total = -loadings[channel, i] * noise / (prior[i] + _PRIOR_NOISE * noise)
            for t in range(n_times):
                total += robust[channel, t] * np.conj(factors[i, t]) * residual[channel, t]
            step[i] = total
        largest = max(largest, solve(gram, step, n_free) / noise)
        for i in range(n_free):
            change = step[i]
            loadings[channel, i] += change
            for t in range(n_times):
                residual[channel, t] -= change * factors[i, t]
    return largest


@subroutine
def _fit_snapshots(
    residual: Array,
    robust: Floats,
    factors: Array,
    loadings: Array,
    first: int,
    noise_variance: Floats,
    redundancy: Floats,
) -> float:
    """Update the coordinates, ``factors[first:]``. Returns the largest squared change, in units of the noise."""
    n_channels, n_times = residual.shape
    rank = len(factors) - first
    grams, steps = np.zeros((rank, rank, n_times), residual.dtype), np.zeros((rank, n_times), residual.dtype)
    gram, step = np.empty((rank, rank), residual.dtype), np.empty(rank, residual.dtype)
    for channel in range(n_channels):
        for i in range(rank):
            scaled = np.conj(loadings[channel, first + i]) / noise_variance[channel]
            for t in range(n_times):
                steps[i, t] += scaled * robust[channel, t] * residual[channel, t]
            for j in range(i + 1):
                product = scaled * loadings[channel, first + j]
                for t in range(n_times):
                    grams[i, j, t] += product * robust[channel, t]
    largest = 0.0
    for t in range(n_times):
        for i in range(rank):
            step[i] = steps[i, t]
            for j in range(i):
                gram[i, j] = grams[i, j, t]
            gram[i, i] = grams[i, i, t] * (1 + 1e-6)  # Damped, for snapshots with fewer channels than the rank.
        factor(gram, rank)
        largest = max(largest, solve(gram, step, rank))
        for i in range(rank):
            steps[i, t] = step[i]
            factors[first + i, t] += step[i]
    for i in range(rank):
        for j in range(i + 1):
            total = residual.dtype.type(0)
            for t in range(n_times):
                total += grams[i, j, t]
            gram[i, j] = total
    factor(gram, rank)
    for channel in range(n_channels):
        weight = 0.0
        for t in range(n_times):
            weight += robust[channel, t]
        for i in range(rank):
            loading = loadings[channel, first + i]
            step[i] = np.conj(loading)
            for t in range(n_times):
                residual[channel, t] -= loading * steps[i, t]
        redundancy[channel] = max(1 - weight * whiten(gram, step, rank) / noise_variance[channel], _LEAST_REDUNDANCY)
    return largest


@subroutine
def _learn_prior(factors: Array, loadings: Array, trust: Floats, prior: Floats) -> None:
    """Move what the free loadings share with the known directions into their coordinates, and measure the rest."""
    for i in range(len(prior)):
        for known in range(len(prior), len(factors)):
            overlap, norm = loadings.dtype.type(0), 1e-300
            for channel in range(len(trust)):
                overlap += trust[channel] * np.conj(loadings[channel, known]) * loadings[channel, i]
                norm += trust[channel] * power(loadings[channel, known])
            share = overlap * (1 / norm)
            for channel in range(len(trust)):
                loadings[channel, i] -= share * loadings[channel, known]
            for t in range(factors.shape[1]):
                factors[known, t] += share * factors[i, t]
        spread, total = 0.0, 1e-300
        for channel in range(len(trust)):
            spread += trust[channel] * power(loadings[channel, i])
            total += trust[channel]
        prior[i] = _PRIOR_SPREAD * spread / total


@subroutine
def _learn_noise(
    roots: Floats,
    weights: Floats,
    counts: Floats,
    redundancy: Floats,
    n_free: int,
    unit: float,
    noise_variance: Floats,
    snapshot_scale: Floats,
) -> None:
    """Update both scales from ``roots``, the fourth roots of the weighted squared residuals."""
    n_channels, n_times = roots.shape
    inverse_root, sums, members = np.empty(n_times), np.zeros(n_times), np.zeros(n_times)
    for t in range(n_times):
        inverse_root[t] = 1 / np.sqrt(np.sqrt(snapshot_scale[t]))
    log_sum, freedom_sum = 0.0, 0.0
    for channel in range(n_channels):
        cutoff = np.sqrt(_SCALE_CUTOFF * np.sqrt(noise_variance[channel]))
        total = 0.0
        for t in range(n_times):
            root = roots[channel, t] * inverse_root[t]
            total += root if root < cutoff else cutoff
        scale = (total / max(counts[channel], 1.0)) ** 2 / unit
        freedom = max(counts[channel] - n_free, 1e-3)
        noise_variance[channel] = scale * scale * counts[channel] / (max(freedom, 1.0) * redundancy[channel]) + 1e-200
        log_sum += freedom * np.log(noise_variance[channel])
        freedom_sum += freedom
    typical = np.exp(log_sum / freedom_sum)
    for channel in range(n_channels):
        freedom = max(counts[channel] - n_free, 0.0)
        blend = (freedom * noise_variance[channel] + _PSEUDO_ENTRIES * typical) / (freedom + _PSEUDO_ENTRIES)
        noise_variance[channel] = max(blend, _LEAST_RELATIVE_VARIANCE * typical)
        to_score = 1 / np.sqrt(np.sqrt(noise_variance[channel]))
        for t in range(n_times):
            root, cutoff = roots[channel, t] * to_score * inverse_root[t], np.sqrt(_SCALE_CUTOFF * _SNAPSHOT_SLACK)
            sums[t] += root if root < cutoff else cutoff
            members[t] += 1.0 if weights[channel, t] > 0 else 0.0
    for t in range(n_times):
        scale = (sums[t] / max(members[t], 1.0)) ** 2 / (unit * _SNAPSHOT_SLACK)
        snapshot_scale[t] = max(snapshot_scale[t] * scale * scale, 1.0)


@kernel
def alternate(
    residual: Array,
    weights: Floats,
    factors: Array,
    loadings: Array,
    n_regressors: int,
    prior: Floats,
    noise_variance: Floats,
    snapshot_scale: Floats,
    redundancy: Floats,
    is_complex: bool,
) -> None:
    """Improve the fit in place, until no channel and no snapshot moves by more than its noise.

    Args:
        residual: The block less the model, (channel, time); finite even where the weight is 0.
        weights: (channel, time). Every channel has some.
        factors: (factor, time). The free ones have about unit norm.
        loadings: (channel, factor).
        n_regressors: How many of the factors are known.
        prior: The variance of each free loading across the channels. The loadings past these are known.
        noise_variance: Per channel. Start high.
        snapshot_scale: The factor, at least 1, on the noise variance of each snapshot.
        redundancy: Receives the share of each channel's noise that a typical snapshot leaves in its residual.
        is_complex: Whether the data is.
    """
    n_channels, n_times = residual.shape
    robust, roots = np.empty((n_channels, n_times)), np.empty((n_channels, n_times))
    counts, trust, calm = np.zeros(n_channels), np.empty(n_channels), np.empty(n_times)
    unit = _MEAN_ROOT_SQUARED_COMPLEX if is_complex else _MEAN_ROOT_SQUARED
    for channel in range(n_channels):
        for t in range(n_times):
            counts[channel] += 1.0 if weights[channel, t] > 0 else 0.0
    for sweep in range(_MAX_SWEEPS):
        for t in range(n_times):
            calm[t] = 1 / snapshot_scale[t]
        for channel in range(n_channels):
            to_score = 1 / (_OUTLIER_SCORE * noise_variance[channel])
            for t in range(n_times):
                weight = weights[channel, t] * calm[t]
                score = weight * power(residual[channel, t]) * to_score
                robust[channel, t] = weight / (score if score > 1 else 1.0)
        change = _fit_channels(residual, robust, factors, loadings, prior, noise_variance)
        change = max(
            change, _fit_snapshots(residual, robust, factors, loadings, n_regressors, noise_variance, redundancy)
        )
        for channel in range(n_channels):
            for t in range(n_times):
                roots[channel, t] = np.sqrt(np.sqrt(weights[channel, t] * power(residual[channel, t])))
        _learn_noise(roots, weights, counts, redundancy, len(prior), unit, noise_variance, snapshot_scale)
        for channel in range(n_channels):
            trust[channel] = counts[channel] ** 4 / noise_variance[channel]  # A short channel's loadings are vague.
        _learn_prior(factors, loadings, trust, prior)
        if change < 2 and sweep > 0:
            break


@kernel
def own_leverage(weights: Floats, factors: Array, prior: Floats, noise_variance: Floats) -> Floats:
    """The variance that a channel's free loadings add to its fit, in units of its noise, (channel, time)."""
    n_free, n_times = len(prior), weights.shape[1]
    leverage = np.zeros(weights.shape)
    gram, whitened = np.empty((n_free, n_free), factors.dtype), np.empty((n_free, n_times), factors.dtype)
    for channel in range(len(weights)):
        _channel_gram(factors, weights[channel], prior, noise_variance[channel], gram)
        factor(gram, n_free)
        for i in range(n_free):  # Forward substitution, for all times at once.
            inverse = gram[i, i].real
            for t in range(n_times):
                whitened[i, t] = inverse * np.conj(factors[i, t])
            for j in range(i):
                lower = inverse * gram[i, j]
                for t in range(n_times):
                    whitened[i, t] -= lower * whitened[j, t]
            for t in range(n_times):
                leverage[channel, t] += power(whitened[i, t])
    return leverage
