"""What each kind of fault does to an element's samples."""

import numpy as np

from ..core.arrays import Array, Mask
from ..core.grassmann import standard_normal
from .markov import two_state
from .scenario import Fault


def place_faults(faults: list[Fault], n_elements: int, rng: np.random.Generator) -> list[tuple[int, Fault]]:
    """Pair each fault with its elements. Those that it does not name are drawn from the ones that no other has."""
    named = {element for fault in faults for element in fault.elements or ()}
    spare = (int(element) for element in rng.permutation(n_elements) if element not in named)
    return [
        (element, fault)
        for fault in faults
        for element in dict.fromkeys(fault.elements or [next(spare) for _ in range(fault.count)])
    ]


def apply_fault(fault: Fault, samples: Array, noise: Array, unit_power: float, rng: np.random.Generator) -> Mask:
    """Spoil one element's samples in place, and return where.

    Args:
        samples: Shape (time,), noise included.
        noise: The part of them that arises behind the fault, and so survives a loss of gain.
        unit_power: What the fault's ``power_db`` refers to.
    """
    active = np.zeros(len(samples), np.bool_)
    active[fault.span] = True
    if fault.kind == "intermittent":
        active[fault.span] = two_state(rng, int(active.sum()), fault.mean_dwell, fault.mean_dwell, on=True)
    amplitude = np.sqrt(unit_power * 10 ** (fault.power_db / 10))
    if fault.kind == "stuck":
        samples[active] = samples[fault.start]
    elif fault.kind == "offset":
        samples[active] += amplitude * np.exp(2j * np.pi * rng.random())
    elif fault.kind == "noisy":
        samples[active] += amplitude * standard_normal(rng, (int(active.sum()),))
    else:
        gains = {"attenuated": 10 ** (fault.gain_db / 20), "phase-shifted": np.exp(1j * np.radians(fault.phase_deg))}
        samples[active] = gains.get(fault.kind, 0) * (samples[active] - noise[active]) + noise[active]
    return active
