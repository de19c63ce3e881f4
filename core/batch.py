"""Subspaces from whole blocks: the baselines that trackers and filters are measured against."""

from collections import deque

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Array
from .checks import check_count, check_positive, check_rank, finite_array
from .grassmann import as_basis, orthonormal


def principal_subspace(block: ArrayLike, rank: int) -> Array:
    """Return the maximum-likelihood subspace of a block of shape (time, channel), as a basis (n_channels, rank)."""
    return np.linalg.svd(_long_enough(block, rank).T, full_matrices=False).U[:, :rank]


def signal_and_noise_power(block: ArrayLike, rank: int) -> tuple[float, float]:
    """Estimate the variance of one signal coordinate and of one entry's noise. Needs more than ``rank`` snapshots."""
    block = _long_enough(block, rank, spare=1)
    n_snapshots, n_channels = block.shape
    powers = np.linalg.svd(block, compute_uv=False) ** 2
    noise = float(powers[rank:].sum() / ((n_channels - rank) * (n_snapshots - rank)))
    return max(float(powers[:rank].mean() / n_snapshots - noise), 0.0), noise


def expected_error(
    n_channels: int, rank: int, n_snapshots: int, *, signal_power: ArrayLike, noise_power: float
) -> float:
    """Return the mean `subspace_error` of `principal_subspace` for long blocks, which no tracker beats.

    Args:
        signal_power: The variance of the signal's coordinates: one number, or one each.
        noise_power: The variance of one entry's noise.
    """
    check_rank(rank, n_channels)
    check_count(n_snapshots, "n_snapshots")
    check_positive(noise_power, "noise_power")
    snr = finite_array(signal_power, "signal_power") / noise_power
    if snr.shape not in ((), (rank,)) or snr.min() <= 0:
        raise ValueError(f"signal_power must be one positive number, or {rank} of them")
    return float((n_channels - rank) * np.mean((snr + 1) / snr**2) / n_snapshots)


def power_step(basis: ArrayLike, covariance: ArrayLike, step: float | None = None) -> Array:
    """Return ``orth(R W)`` or, given a step, ``orth(W + step R W)``: the data projection method on a covariance.

    Repeated, it finds the signal subspace. A negative step above ``-1 / |R|`` finds the noise subspace.
    """
    basis = as_basis(basis, "basis")
    image = finite_array(covariance, "covariance", basis.shape[-2], basis.shape[-2]) @ basis
    return orthonormal(image if step is None else basis + step * image)


class SlidingWindow:
    """The `principal_subspace` of the last ``n_blocks`` blocks."""

    def __init__(self, rank: int, *, n_blocks: int = 5) -> None:
        check_count(rank, "rank")
        check_count(n_blocks, "n_blocks")
        self.rank = rank
        self._blocks: deque[Array] = deque(maxlen=n_blocks)

    def update(self, block: ArrayLike) -> Array:
        """Take in a block of shape (time, channel), and return the basis."""
        channels = self._blocks[0].shape[1] if self._blocks else "channel"
        self._blocks.append(_long_enough(finite_array(block, "block", "time", channels), self.rank).copy())
        return principal_subspace(np.concatenate(self._blocks), self.rank)


def _long_enough(block: ArrayLike, rank: int, spare: int = 0) -> Array:
    block = finite_array(block, "block", "time", "channel")
    check_rank(rank, block.shape[1])
    if len(block) < rank + spare:
        raise ValueError(f"block needs at least {rank + spare} snapshots for rank {rank}, got {len(block)}")
    return block
