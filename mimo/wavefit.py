"""Least-squares fits of plane waves to a block, and Gauss-Newton steps on their directions.

Inside the kernels ``phases`` is (axis, element), in radians per unit of direction cosine; ``directions`` is
(path, axis); ``waves`` is (path, element); and ``in_use`` is 1 or 0 for each element.
"""

import numpy as np
from numpy.typing import ArrayLike

from ..core.arrays import Array, Floats
from ..core.cholesky import factor, solve, whiten
from ..core.compiled import kernel
from ..core.scalars import power
from .geometry import Geometry

# Keeps two paths that cross solvable.
_RIDGE = 1e-6
# Steps are measured by the rms phase that they add over the array. The longest stays well inside the main lobe,
_LONGEST_STEP_RAD = 0.43
# and after one this short the next would change the fit by less than any noise.
_SETTLED_RAD = 0.1


def refine_directions(geometry: Geometry, snapshots: Array, directions: ArrayLike, *, steps: int = 8) -> Floats:
    """Return the nearby directions, shape (path, axis), that fit snapshots of shape (time, element) best.

    The start must lie within about half a beamwidth. To fit a subspace, pass ``basis.T`` as the snapshots.
    """
    refined = np.array(directions, np.float64, order="C").reshape(-1, geometry.axes.shape[1])
    phases, block = phases_of(geometry), np.ascontiguousarray(snapshots, np.complex128)
    if block.ndim != 2 or block.shape[1] != geometry.n_elements:
        raise ValueError(f"snapshots must have shape (time, {geometry.n_elements}), got {block.shape}")
    waves = np.ascontiguousarray(geometry.steering(refined).T)
    for _ in range(steps):
        settle(block, np.ones(geometry.n_elements), phases, refined, waves, 1)
    return refined


def phases_of(geometry: Geometry) -> Floats:
    return np.ascontiguousarray(2 * np.pi * geometry.axes.T)


@kernel
def steer(phases: Floats, direction: Floats, wave: Array) -> None:
    """Write the response to one direction into ``wave``.

    A polynomial for an eighth of the angle, squared three times, is exact to 1e-13. Unlike sin and cos it vectorises.
    """
    second = direction[1] if len(direction) > 1 else 0.0
    last = len(direction) - 1
    for i in range(len(wave)):
        turns = (phases[0, i] * direction[0] + phases[last, i] * second) * (0.5 / np.pi)
        x = (turns - np.rint(turns)) * (np.pi / 4)
        z = x * x
        sine = x * (1 - z / 6 * (1 - z / 20 * (1 - z / 42 * (1 - z / 72 * (1 - z / 110)))))
        cosine = 1 - z / 2 * (1 - z / 12 * (1 - z / 30 * (1 - z / 56 * (1 - z / 90 * (1 - z / 132)))))
        for _ in range(3):
            cosine, sine = cosine * cosine - sine * sine, 2 * sine * cosine
        wave[i] = complex(cosine, sine)


@kernel
def _products(left: Array, right: Array) -> Array:
    """Return ``left @ right^H``."""
    products = np.empty((len(left), len(right)), np.complex128)
    for row in range(len(left)):
        for column in range(len(right)):
            total = 0j
            for i in range(left.shape[1]):
                total += left[row, i] * np.conj(right[column, i])
            products[row, column] = total
    return products


@kernel
def _scaled(rows: Array, scale: Floats) -> Array:
    scaled = np.empty_like(rows)
    for row in range(len(rows)):
        for i in range(len(scale)):
            scaled[row, i] = complex(rows[row, i].real * scale[i], rows[row, i].imag * scale[i])
    return scaled


@kernel
def _least_squares(block: Array, in_use: Floats, waves: Array) -> tuple[Array, Array, Array, Array]:
    """Return the masked waves, the factor of their Gram matrix, the amplitudes (time, path) and the residual."""
    n_paths = len(waves)
    masked, residual = _scaled(waves, in_use), _scaled(block, in_use)
    lower = _products(masked, masked)
    for k in range(n_paths):
        lower[k, k] += _RIDGE
        for j in range(k):
            lower[k, j] = np.conj(lower[k, j])
    factor(lower, n_paths)
    amplitudes = _products(residual, masked)
    for t in range(len(block)):
        solve(lower, amplitudes[t], n_paths)
        for k in range(n_paths):
            amplitude = amplitudes[t, k]
            for i in range(len(in_use)):
                residual[t, i] -= amplitude * masked[k, i]
    return masked, lower, amplitudes, residual


@kernel
def _step(block: Array, in_use: Floats, phases: Floats, directions: Floats, waves: Array) -> float:
    """Take one Gauss-Newton step with the amplitudes projected out, and return the longest move in radians."""
    n_paths, n_axes = directions.shape
    size = n_paths * n_axes
    masked, lower, amplitudes, residual = _least_squares(block, in_use, waves)
    slopes = np.empty((size, len(in_use)), np.complex128)  # The derivatives of the waves, over j.
    for p in range(size):
        for i in range(len(in_use)):
            wave, phase = masked[p // n_axes, i], phases[p % n_axes, i]
            slopes[p, i] = complex(wave.real * phase, wave.imag * phase)
    pull, overlap, curvature = _products(residual, slopes), _products(slopes, masked), _products(slopes, slopes)
    # Real numbers in complex arrays, so that one compiled solver serves both systems.
    hessian, move, trace = np.zeros((size, size), np.complex128), np.zeros(size, np.complex128), 0.0
    for p in range(size):
        whiten(lower, overlap[p], n_paths)
        for t in range(len(block)):
            move[p] += (pull[t, p] * np.conj(amplitudes[t, p // n_axes])).imag
        for q in range(p + 1):
            across, together = curvature[p, q], 0j
            for k in range(n_paths):
                across -= overlap[p, k] * np.conj(overlap[q, k])
            for t in range(len(block)):
                together += amplitudes[t, p // n_axes] * np.conj(amplitudes[t, q // n_axes])
            hessian[p, q] = (across * together).real
        trace += hessian[p, p].real
    if not trace > 0:
        return 0.0
    for p in range(size):
        hessian[p, p] += _RIDGE * trace
    factor(hessian, size)
    solve(hessian, move, size)
    longest = 0.0
    for axis in range(n_axes):
        squares = 0.0
        for phase in phases[axis]:
            squares += phase * phase
        rms_phase = np.sqrt(squares / len(in_use))
        for k in range(n_paths):
            step_rad = min(max(move[k * n_axes + axis].real * rms_phase, -_LONGEST_STEP_RAD), _LONGEST_STEP_RAD)
            directions[k, axis] += step_rad / rms_phase
            longest = max(longest, abs(step_rad))
    for k in range(n_paths):
        steer(phases, directions[k], waves[k])
    return longest


@kernel
def settle(
    block: Array, in_use: Floats, phases: Floats, directions: Floats, waves: Array, max_steps: int
) -> tuple[Array, float, float, int, float]:
    """Refine ``directions`` and ``waves`` in place.

    Returns:
        The residual, its energy, the block's energy, the path that explains the least on its own, and how much.
    """
    n_paths = len(waves)
    for _ in range(max_steps):
        if _step(block, in_use, phases, directions, waves) < _SETTLED_RAD:
            break
    _, lower, amplitudes, residual = _least_squares(block, in_use, waves)
    left = total = 0.0
    for t in range(len(block)):
        for i in range(len(in_use)):
            left += power(residual[t, i])
            total += power(block[t, i]) * in_use[i]
    weakest, least, unit = 0, np.inf, np.empty(n_paths, np.complex128)
    for k in range(n_paths):
        energy = 0.0
        for j in range(n_paths):
            unit[j] = j == k
        for t in range(len(block)):
            energy += power(amplitudes[t, k])
        energy /= whiten(lower, unit, n_paths)
        if energy < least:
            weakest, least = k, energy
    return residual, left, total, weakest, least
