"""How many signals a block holds above white noise of unknown power."""

from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Floats
from .checks import finite_array

# Singular values this far below the largest are rounding noise. They are levelled, so that exact data show their rank.
_ROUNDING = 1e-13


class RankRule(Protocol):
    def __call__(self, singular_values: ArrayLike, shape: tuple[int, ...], *, real: bool) -> int: ...


def edge_rank(singular_values: ArrayLike, shape: tuple[int, ...], *, real: bool) -> int:
    """Count the singular values beyond the Tracy-Widom edge of the noise that the smaller ones show.

    Noise alone gives 0 about 99 times in 100. The answer is at most half the block's shorter side.

    Args:
        singular_values: All ``min(shape)`` of them, in any order.
        shape: Of the block.
        real: Whether the block is real, which widens the edge.
    """
    powers = _relative_powers(singular_values, shape)
    ranks = np.arange(len(powers) // 2)
    rows, columns = np.sqrt(shape[0] - ranks), np.sqrt(shape[1] - ranks)
    noise_variance = _tail_sums(powers)[ranks] / (rows * columns) ** 2
    width = (rows + columns) * np.cbrt(1 / rows + 1 / columns) * (2 if real else 1)
    stands_out = powers[ranks] > noise_variance * ((rows + columns) ** 2 + width)
    return int(np.cumprod(stands_out).sum())


def mdl_rank(singular_values: ArrayLike, shape: tuple[int, ...], *, real: bool) -> int:
    """Return the rank of minimum description length (Wax and Kailath, 1985). Arguments as for `edge_rank`.

    It needs longer blocks than the edge test to see weak signals.
    """
    powers = _relative_powers(singular_values, shape)
    short, long = min(shape), max(shape)
    if short == 0:
        return 0
    ranks = np.arange(short)
    n_noise = short - ranks
    misfit = n_noise * np.log(_tail_sums(powers) / n_noise) - _tail_sums(np.log(powers))
    n_parameters = ranks * (2 * short - ranks + real)  # Doubled for real data, as is their log likelihood.
    return int(np.argmin(long * misfit + n_parameters * np.log(long) / 2))


def estimate_rank(block: ArrayLike, rule: RankRule = edge_rank) -> int:
    """Return the number of signals in a real or complex block of shape (time, channel)."""
    block = finite_array(block, "block", "time", "channel")
    return rule(np.linalg.svd(block, compute_uv=False), block.shape, real=np.isrealobj(block))


def _relative_powers(singular_values: ArrayLike, shape: tuple[int, ...]) -> Floats:
    if len(shape) != 2:
        raise ValueError(f"shape must be that of the block, (time, channel), got {shape}")
    values = np.sort(np.abs(finite_array(singular_values, "singular_values", min(shape))))[::-1]
    powers: Floats = np.maximum(values / (values.max(initial=0) or 1), _ROUNDING) ** 2
    return powers


def _tail_sums(values: Floats) -> Floats:
    return np.cumsum(values[::-1])[::-1]
