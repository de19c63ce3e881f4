"""The two-state process behind blockage and intermittent faults."""

import numpy as np

from ..core.arrays import Mask


def two_state(rng: np.random.Generator, length: int, mean_on: float, mean_off: float, *, on: bool) -> Mask:
    """Return a Markov chain that starts as ``on``, and stays in each state for the given mean number of steps."""
    states, start = np.empty(length, np.bool_), 0
    while start < length:
        stop = start + int(rng.geometric(1 / (mean_on if on else mean_off)))
        states[start:stop] = on
        start, on = stop, not on
    return states
