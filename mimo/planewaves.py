"""The subspace model of a known array: a few plane waves, which cannot absorb one wrong element."""

import math

import numpy as np
from scipy import fft

from ..core.arrays import Array, Floats, Integers
from ..core.compiled import kernel
from ..core.scalars import power
from ..core.subspace import Subspace
from .geometry import Geometry
from .wavefit import phases_of, settle, steer
from .whiteness import shared_structure, spike_reach

# More would cost much time, and leave too little to predict an element from.
_MOST_PATHS = 24
# Calibration errors up to this rms are scatter, and no path is spent on them.
MOST_SCATTER = 0.1
# Single precision and rounding leave this share of the power, however clean the data.
_LEAST_NOISE = 1e-10
# The search snaps irregular positions to this pitch. It loses at most 1 dB; the fit uses the true positions.
_PITCH_WAVELENGTHS = 0.25
_MOST_CELLS = 2**18


class PlaneWaves:
    """Track the directions of plane waves from block to block, adding and dropping paths as they come and go.

    An element that has weight 0 anywhere in a block is left out of that block. Calibration is not applied.

    Args:
        geometry: The array.
        max_paths: By default a third of the elements, and at most 24.
    """

    def __init__(self, geometry: Geometry, *, max_paths: int | None = None) -> None:
        n_elements, n_axes = geometry.axes.shape
        if len(np.unique(geometry.axes, axis=0)) < 3:
            raise ValueError("plane waves need at least three different positions")
        self.max_paths = min(n_elements // 3, _MOST_PATHS) if max_paths is None else max_paths
        self._phases = phases_of(geometry)
        self._search = _Search(geometry.axes)
        self._directions = np.zeros((self.max_paths, n_axes))
        self._waves = np.zeros((self.max_paths, n_elements), np.complex128)
        self._n_paths = 0
        # Noise alone then adds a path in about one block in a hundred.
        self._log_odds: float = math.log(n_elements) + 2 + n_axes

    @property
    def directions(self) -> Floats:
        """Direction cosines along the geometry's axes, shape (path, axis), up to the aliases of a regular array."""
        period = 1 / self._search.pitch
        wrapped: Floats = (self._directions[: self._n_paths] + period / 2) % period - period / 2
        return wrapped

    def fit(self, block: Array, weights: Floats) -> Subspace:
        if block.shape[1] != self._waves.shape[1] or weights.shape != block.shape:
            raise ValueError(f"block and weights must have shape (time, {self._waves.shape[1]}), got {block.shape}")
        self._block = np.ascontiguousarray(block, np.complex128)
        self._start = self._directions[: self._n_paths].copy(), self._waves[: self._n_paths].copy()
        return self._fit(weights)

    def refit(self, weights: Floats) -> Subspace:
        self._n_paths = len(self._start[0])
        self._directions[: self._n_paths], self._waves[: self._n_paths] = self._start
        return self._fit(weights)

    def _fit(self, weights: Floats) -> Subspace:
        block, in_use, n_used = _usable(self._block, weights)
        phases, directions, waves, count = self._phases, self._directions, self._waves, self._n_paths
        most, steps, added = min(self.max_paths, n_used // 2), 3, False
        while True:
            residual, left, total, weakest, least = settle(
                block, in_use, phases, directions[:count], waves[:count], steps
            )
            left = max(left, _LEAST_NOISE * total)
            noise, scatter = left / max(n_used - count, 1), MOST_SCATTER**2 * (total - left) / max(n_used, 1)
            # A path stays at half the excess that it needs to come in, so that it does not flicker.
            if count > most or (
                count and not added and not self._stands_out(2 * least - noise, noise, scatter, residual, in_use, count)
            ):
                count, steps = count - 1, 1
                directions[weakest], waves[weakest] = directions[count], waves[count]
                continue
            if count == most or not left > 0:
                break
            peak, cell = self._search.strongest(residual, left)
            noise = max(left - peak / n_used, 0) / (n_used - count - 1)
            if not self._stands_out(peak / n_used, noise, scatter, residual, in_use, count):
                break
            directions[count] = self._search.direction(cell)
            steer(phases, directions[count], waves[count])
            count, steps, added = count + 1, 3, True
        self._n_paths = count
        return Subspace(waves[:count].T.copy(), max(left / (max(n_used - count, 1) * len(block)), 1e-200))

    def _stands_out(
        self, energy: float, noise: float, scatter: float, residual: Array, in_use: Floats, rank: int
    ) -> bool:
        """Tell whether a path explains more than noise, unflagged faults or the elements' scatter could."""
        n_times, scatter = len(residual), min(noise, scatter)
        if energy > noise * (self._bar(1) + len(in_use) / 4):
            return True
        energy -= spike_reach(residual) if energy > noise * self._bar(n_times) else 0
        if energy <= noise * self._bar(n_times):
            return False
        if energy > scatter * self._bar(1):
            return True
        # Scatter repeats in every snapshot of a coherent signal, so its peaks stand higher than those of noise.
        structure, _ = shared_structure(residual, in_use, rank)
        looks: float = n_times / (1 + (n_times - 1) * min(max(structure, 0), 1))
        return energy > scatter * self._bar(looks)

    def _bar(self, looks: float) -> float:
        """Return the height, over its mean, that a spectrum of noise averaged over ``looks`` rarely reaches."""
        ratio = self._log_odds / looks
        return 1 + math.sqrt(2 * ratio) + 0.8 * ratio  # Close to the root of x - 1 - ln x = ratio.


class _Search:
    """Finds the strongest direction in a residual, by an FFT over a lattice that holds the elements."""

    def __init__(self, axes: Floats) -> None:
        offsets = axes - axes.min(axis=0)
        self.pitch = np.array([_pitch(column) for column in offsets.T])
        spans = offsets.max(axis=0) / self.pitch + 1
        if np.prod(2 * spans) > _MOST_CELLS:
            raise ValueError(
                f"the array is {offsets.max():.0f} wavelengths wide, too sparse to search for plane waves: "
                "check that the positions are in wavelengths, or leave them out"
            )
        self._shape = tuple(fft.next_fast_len(2 * round(span)) for span in spans)
        self._cells = np.ravel_multi_index(tuple(np.rint(offsets / self.pitch).astype(np.int64).T), self._shape)
        self._size = math.prod(self._shape)

    def strongest(self, residual: Array, energy: float) -> tuple[float, int]:
        lattice = _on_lattice(residual, self._cells, self._size, energy**-0.5)
        if len(self._shape) == 1:
            spectrum = np.fft.fft(lattice, out=lattice)
        else:
            spectrum = fft.fft2(lattice.reshape(-1, *self._shape), overwrite_x=True).reshape(lattice.shape)
        peak, cell = _peak(spectrum)
        return peak * energy, cell

    def direction(self, cell: int) -> Floats:
        cycles = np.array(np.unravel_index(cell, self._shape)) / self._shape
        direction: Floats = ((cycles + 0.5) % 1 - 0.5) / self.pitch
        return direction


def _pitch(offsets: Floats) -> float:
    """Return the spacing of positions that lie on a regular lattice, or else a fine one."""
    gaps = np.diff(np.unique(offsets.round(3)))
    pitch = offsets.max() / max(round(offsets.max() / gaps.min()), 1)
    regular = np.abs(offsets / pitch - np.rint(offsets / pitch)).max() < 0.01
    return float(pitch) if regular and pitch > 0.1 else _PITCH_WAVELENGTHS


@kernel
def _usable(block: Array, weights: Floats) -> tuple[Array, Floats, int]:
    in_use, usable, n_used = np.ones(block.shape[1]), block.copy(), 0
    for t in range(len(block)):
        for i in range(len(in_use)):
            if not weights[t, i] > 0:
                in_use[i] = usable[t, i] = 0
    for used in in_use:
        n_used += int(used)
    return usable, in_use, n_used


@kernel
def _on_lattice(residual: Array, cells: Integers, size: int, scale: float) -> Array:
    lattice = np.zeros((len(residual), size), np.complex128)
    for t in range(len(residual)):
        for i in range(len(cells)):
            lattice[t, cells[i]] += residual[t, i] * scale
    return lattice


@kernel
def _peak(spectrum: Array) -> tuple[float, int]:
    energies = np.zeros(spectrum.shape[1])
    for t in range(len(spectrum)):
        for cell in range(len(energies)):
            energies[cell] += power(spectrum[t, cell])
    best = 0
    for cell in range(len(energies)):
        if energies[cell] > energies[best]:
            best = cell
    return energies[best], best
