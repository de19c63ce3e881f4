"""Predict each entry from the other channels, so that a fault cannot hide in its own prediction."""

from dataclasses import dataclass

import numpy as np

from .arrays import Array, Floats
from .cholesky import factor, solve, whiten
from .compiled import kernel, subroutine
from .subspace import Subspace

# An entry that the fit follows more closely than this is predicted by nothing, and its leverage says so.
_LEAST_REDUNDANCY = 1e-4
_UNPREDICTED = 1e18


@dataclass(frozen=True)
class HeldOut:
    """Arrays of shape (time, channel).

    Attributes:
        fit: The projection of all weighted entries on the subspace, missing channels included.
        residual: The entry less its prediction from the others. NaN where the entry is.
        leverage: The variance of that prediction, in units of the channel's noise variance.
        noise_variance: The subspace's: shape (channel,), or (time, channel) if it scales each snapshot.
    """

    fit: Array
    residual: Array
    leverage: Floats
    noise_variance: Floats

    @property
    def variance(self) -> Floats:
        """The variance of the residual of a healthy entry with weight 1."""
        return self.noise_variance * (1 + self.leverage)


def held_out(block: Array, subspace: Subspace, weights: Floats) -> HeldOut:
    """Return each entry's residual from a weighted least-squares fit that leaves the entry out.

    Args:
        block: Real or complex, shape (time, channel).
        subspace: With one row of its basis per channel.
        weights: Shape (time, channel). An entry with weight 0 is predicted, but predicts no other.
    """
    if block.ndim != 2 or weights.shape != block.shape or len(subspace.basis) != block.shape[1]:
        raise ValueError(
            "block and weights must both have shape (time, channel), and the basis one row per channel: "
            f"got {block.shape}, {weights.shape} and {subspace.basis.shape}"
        )
    dtype = np.result_type(block, subspace.basis, np.float64)
    noise_variance = np.full(block.shape[1], subspace.noise_variance, np.float64)
    fit, residual, leverage = _hold_out(
        np.ascontiguousarray(block if subspace.offset is None else block - subspace.offset, dtype),
        np.ascontiguousarray(subspace.basis, dtype),
        np.ascontiguousarray(weights, np.float64),
        noise_variance,
        np.zeros(block.shape) if subspace.own_leverage is None else subspace.own_leverage,
    )
    if subspace.snapshot_scale is not None:
        noise_variance = subspace.snapshot_scale[:, None] * noise_variance
    return HeldOut(fit if subspace.offset is None else fit + subspace.offset, residual, leverage, noise_variance)


@subroutine
def factor_snapshot(basis: Array, precision: Floats, gram: Array) -> None:
    """Factor ``basis^H diag(precision) basis`` into ``gram``."""
    n_channels, rank = basis.shape
    for i in range(rank):
        for j in range(i + 1):
            total = basis.dtype.type(0)
            for channel in range(n_channels):
                total += precision[channel] * np.conj(basis[channel, i]) * basis[channel, j]
            gram[i, j] = total
    factor(gram, rank)


@kernel
def _hold_out(
    block: Array, basis: Array, weights: Floats, noise_variance: Floats, own_leverage: Floats
) -> tuple[Array, Array, Floats]:
    n_times, n_channels = block.shape
    rank = basis.shape[1]
    fit, residual, leverage = np.empty_like(block), np.empty_like(block), np.empty_like(weights)
    gram, vector = np.empty((rank, rank), block.dtype), np.empty(rank, block.dtype)
    precision, shared_leverage = np.empty_like(noise_variance), np.empty_like(noise_variance)
    for t in range(n_times):
        changed = t == 0
        for channel in range(n_channels):
            changed = changed or weights[t, channel] != weights[t - 1, channel] or own_leverage[t, channel] > 0
        if changed:
            for channel in range(n_channels):
                # As far as a channel's own parameters follow an entry, it tells nothing about the others.
                free = max(1 - weights[t, channel] * own_leverage[t, channel], 1e-9)
                precision[channel] = free * weights[t, channel] / noise_variance[channel]
            factor_snapshot(basis, precision, gram)
            for channel in range(n_channels):
                for i in range(rank):
                    vector[i] = np.conj(basis[channel, i])
                shared_leverage[channel] = min(whiten(gram, vector, rank) / noise_variance[channel], _UNPREDICTED)
        for i in range(rank):
            total = block.dtype.type(0)
            for channel in range(n_channels):
                if precision[channel] > 0:
                    total += precision[channel] * np.conj(basis[channel, i]) * block[t, channel]
            vector[i] = total
        solve(gram, vector, rank)
        for channel in range(n_channels):
            total = block.dtype.type(0)
            for i in range(rank):
                total += basis[channel, i] * vector[i]
            weight, shared, own = weights[t, channel], shared_leverage[channel], own_leverage[t, channel]
            shared_growth = 1 / max(1 - precision[channel] * noise_variance[channel] * shared, _LEAST_REDUNDANCY)
            own_growth = 1 / max(1 - weight * own, _LEAST_REDUNDANCY)
            fit[t, channel] = total
            residual[t, channel] = (block[t, channel] - total) * (shared_growth * own_growth)
            inflation = (1 + shared * shared_growth) * (1 + own * own_growth)
            leverage[t, channel] = (
                inflation - 1 if shared_growth * own_growth < 0.5 / _LEAST_REDUNDANCY else _UNPREDICTED
            )
    return fit, residual, leverage
