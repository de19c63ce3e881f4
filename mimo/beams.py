"""The beam that an array forms with the gains that its elements really have."""

import numpy as np

from ..core.arrays import Array, Floats
from .geometry import Geometry

AZIMUTHS_DEG = np.linspace(-90, 90, 1441)


def element_gains(snapshots: Array, signal: Array) -> Array:
    """Return the complex gain with which each element passes the signal, by regression. It is 1 without a signal."""
    energy = np.sum(np.abs(signal) ** 2, axis=0, dtype=np.float64)
    overlap = np.sum(snapshots * signal.conj(), axis=0, dtype=np.complex128)
    gains: Array = np.divide(overlap, energy, out=np.ones_like(overlap), where=energy > 0)
    return gains


def beam_pattern(geometry: Geometry, gains: Array) -> Floats:
    """Return the power at AZIMUTHS_DEG of a broadside beam along the array's first axis, 1 at a perfect one's peak.

    The beam has a Hamming taper, whose sidelobes of about -42 dB are what faults spoil. ``gains`` may be a stack.
    """
    taper = np.prod(0.54 + 0.46 * np.cos(np.pi * geometry.axes / np.abs(geometry.axes).max(axis=0)), axis=1)
    # The elements of a planar array's column act as one.
    places, column = np.unique(geometry.axes[:, 0], return_inverse=True)
    weights = np.zeros((*gains.shape[:-1], len(places)), np.complex128)
    np.add.at(weights.T, column, (taper * gains / taper.sum()).T)
    pattern: Floats = np.abs(weights @ np.exp(2j * np.pi * np.outer(places, np.sin(np.radians(AZIMUTHS_DEG))))) ** 2
    return pattern


def sidelobe_level(geometry: Geometry, patterns: Floats) -> Floats:
    """Return the highest sidelobe of each pattern over its peak, as a ratio of powers. NaN if there is none."""
    ideal = beam_pattern(geometry, np.ones(geometry.n_elements))[len(AZIMUTHS_DEG) // 2 :]
    rising = np.flatnonzero(np.diff(ideal) > 0)
    if not len(rising):
        return np.full(patterns.shape[:-1], np.nan)
    outside = np.abs(AZIMUTHS_DEG) >= AZIMUTHS_DEG[len(AZIMUTHS_DEG) // 2 + rising[0]]
    level: Floats = patterns[..., outside].max(axis=-1) / (patterns[..., ~outside].max(axis=-1) + 1e-300)
    return level


def decibels(ratio: Floats | float) -> Floats:
    level: Floats = 10 * np.log10(np.maximum(ratio, 1e-30))
    return level
