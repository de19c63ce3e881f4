"""The two random processes that the simulator is built from."""

import numpy as np

from ..core.arrays import Array, Mask


def complex_normal(rng: np.random.Generator, *shape: int) -> Array:
    """Return circular Gaussian samples of unit power."""
    return rng.normal(0, 0.5**0.5, (*shape, 2)).view(np.complex128)[..., 0]


def two_state(rng: np.random.Generator, length: int, mean_on: float, mean_off: float, *, on: bool) -> Mask:
    """Return a Markov chain that starts as ``on``, and stays in each state for the given mean number of steps."""
    states, start = np.empty(length, np.bool_), 0
    while start < length:
        stop = start + int(rng.geometric(1 / (mean_on if on else mean_off)))
        states[start:stop] = on
        start, on = stop, not on
    return states
