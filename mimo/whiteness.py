"""Tell noise, which differs from element to element, from a signal that the model left behind."""

import numpy as np

from ..core.arrays import Array, Floats
from ..core.compiled import kernel
from ..core.scalars import power

# Even with one look at each, few healthy elements exceed their mean energy so many times.
_SPIKE = 5.0


@kernel
def shared_structure(residual: Array, in_use: Floats, rank: int) -> tuple[float, float]:
    """Return the mean squared correlation between snapshots beyond what noise gives, and its standard error.

    It is 0 for white noise, and ``f**2 / r`` if a signal of rank ``r`` holds a share ``f`` of the power. Each
    element is scaled to the same power first, so that a few faulty ones count for little.

    Args:
        residual: Shape (time, element).
        in_use: 1 for the elements to look at, otherwise 0.
        rank: How many dimensions the fit took out of the residual.
    """
    n_times, n_elements = residual.shape
    scale = np.zeros(n_elements)
    for t in range(n_times):
        for i in range(n_elements):
            scale[i] += power(residual[t, i])
    count = 0
    for i in range(n_elements):
        scale[i] = 1 / scale[i] if in_use[i] > 0 and scale[i] > 1e-290 else 0.0
        count += scale[i] > 0
    if n_times < 2 or count - rank < 2:
        return 0.0, 1.0
    squares = 0.0
    for t in range(n_times):
        for s in range(t):
            product = 0j
            for i in range(n_elements):
                product += residual[t, i] * np.conj(residual[s, i]) * scale[i]
            squares += power(product)
    n_pairs = n_times * (n_times - 1) / 2
    of_noise = n_times / (n_times + 1) / (count - rank)
    return squares / n_pairs * (n_times / count) ** 2 - of_noise, of_noise / np.sqrt(n_pairs)


@kernel
def spike_reach(residual: Array) -> float:
    """Return the most energy that one plane wave could take from the few elements with several times the mean."""
    energies, total, reach = np.zeros(residual.shape[1]), 0.0, 0.0
    for t in range(len(residual)):
        for i in range(len(energies)):
            energies[i] += power(residual[t, i])
            total += power(residual[t, i])
    for energy in energies:
        reach += np.sqrt(energy) if energy * len(energies) > _SPIKE * total else 0.0
    return reach**2 / len(energies)
