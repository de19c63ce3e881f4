"""The soft threshold, which every sparse solver here is built on."""

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array
from ..checks import finite_array
from ..compiled import kernel
from ..scalars import power


def soft_threshold(values: ArrayLike, threshold: float) -> Array:
    """Move each value towards 0 by ``threshold``, keeping its phase: the minimiser of ``|v - x|^2 / 2 + t |x|``."""
    if not threshold >= 0:
        raise ValueError(f"threshold must not be negative, got {threshold}")
    shrunk = finite_array(values, "values").copy()
    shrink_all(shrunk.reshape(-1), float(threshold))
    return shrunk


@kernel
def shrink(value: complex, threshold: float) -> complex:
    size = np.sqrt(power(value))
    return value * (1 - threshold / size if size > threshold else 0.0)


@kernel
def shrink_all(values: Array, threshold: float) -> None:
    for i in range(len(values)):
        values[i] = shrink(values[i], threshold)
