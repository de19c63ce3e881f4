"""Checks of arguments, with errors that say what to change."""

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Array


def finite_array(values: ArrayLike, name: str, *axes: str | int) -> Array:
    """Return ``values`` as a contiguous float64 or complex128 array, or raise a ValueError.

    Args:
        name: What the caller's user knows the values as.
        axes: For each axis, its size or, if any size will do, its name. None given allows any shape.
    """
    array = np.asarray(values)
    if array.dtype.kind not in "biufc":
        raise ValueError(f"{name} must hold real or complex numbers, got dtype {array.dtype}")
    if axes and not _has_shape(array, axes):
        raise ValueError(f"{name} must have shape ({', '.join(map(str, axes))}), got {array.shape}")
    array = np.asarray(array, np.complex128 if array.dtype.kind == "c" else np.float64, order="C")
    if not np.vdot(array, array).real < np.inf:  # One fast pass finds NaN, infinity and squares that overflow.
        raise ValueError(f"{name} must be finite and below 1e150: drop or fill the NaN, infinite or huge entries")
    return array


def _has_shape(array: Array, axes: tuple[str | int, ...]) -> bool:
    if array.shape == axes:
        return True
    return array.ndim == len(axes) and all(isinstance(a, str) or a == n for a, n in zip(axes, array.shape, strict=True))


def check_rank(rank: int, n_channels: int) -> None:
    """Refuse a rank that leaves no signal subspace or no noise subspace."""
    check_count(n_channels, "n_channels", least=2)
    if not isinstance(rank, int | np.integer) or not 0 < rank < n_channels:
        raise ValueError(f"rank must be a whole number from 1 to {n_channels - 1}, below n_channels, got {rank}")


def check_count(value: int, name: str, *, least: int = 1) -> None:
    if not isinstance(value, int | np.integer) or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, got {value}")


def check_positive(value: float, name: str) -> None:
    if not 0 < value < np.inf:
        raise ValueError(f"{name} must be positive and finite, got {value}")


def check_fraction(value: float, name: str) -> None:
    if not 0 < value <= 1:
        raise ValueError(f"{name} must be in (0, 1], got {value}")
