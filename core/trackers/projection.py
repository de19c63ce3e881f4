"""Trackers that minimise the exponentially weighted error ``|y - W z|^2``, with ``z = W^H y`` held fixed."""

import numpy as np

from ..arrays import Array, Floats
from ..checks import check_fraction
from ..compiled import kernel
from .base import CompiledTracker, Step
from .rows import add_outer, energy, inner, split, subtract_rows

# Beyond this product of trace(P) and a snapshot's energy, the update of P cancels most digits. That happens when the
# level leaps, or when some direction carries nothing at all, so that P grows without end.
_STALE_MEMORY = 1e10
# GRAD is stable while step * |y|^2 stays below 1.
_LARGEST_GRADIENT_STEP = 0.5


class _Forgetting(CompiledTracker):
    def __init__(self, n_channels: int, rank: int, *, forgetting: float = 0.98) -> None:
        super().__init__(n_channels, rank)
        check_fraction(forgetting, "forgetting")
        self.forgetting = float(forgetting)


class Past(_Forgetting):
    """Projection approximation subspace tracking (Yang, 1995): recursive least squares, O(n_channels rank).

    Its own ``W`` is only nearly orthonormal, so the residual ``y - W W^H y`` is only nearly orthogonal to `basis`.

    Args:
        forgetting: In (0, 1]. The tracker remembers about ``1 / (1 - forgetting)`` snapshots.
    """

    def _advance(self, snapshots: Array, residuals: Array) -> None:
        _past(self._rows, self._memory, self.forgetting, snapshots, residuals)


class Fapi(_Forgetting):
    """Fast approximated power iteration (Badeau, David and Richard, 2005): like `Past`, but exactly orthonormal.

    Args:
        forgetting: In (0, 1]. The tracker remembers about ``1 / (1 - forgetting)`` snapshots.
    """

    def _advance(self, snapshots: Array, residuals: Array) -> None:
        _fapi(self._rows, self._memory, self.forgetting, snapshots, residuals)


class Grad(CompiledTracker):
    """The gradient form of `Past` (Yang, 1995): ``W += step (y - W z) z^H``. Weak directions follow slowly.

    Args:
        forgetting: In (0, 1). The step is ``1 - forgetting`` over the running power of one coordinate.
        step: The published step, in place of that rule.
    """

    def __init__(self, n_channels: int, rank: int, *, forgetting: float = 0.98, step: Step = None) -> None:
        super().__init__(n_channels, rank, step)
        if not 0 < forgetting < 1:
            raise ValueError(f"forgetting must be in (0, 1), got {forgetting}")
        self.forgetting = float(forgetting)
        self._recent_energy = 0.0

    def _advance(self, snapshots: Array, residuals: Array) -> None:
        steps = self._steps(len(snapshots))
        self._recent_energy = _grad(self._rows, self._recent_energy, self.forgetting, steps, snapshots, residuals)
        if len(steps) and not np.isfinite(self._rows).all():
            raise ValueError("the tracker diverged: make a new one with a step below 1 / |snapshot|^2, or with none")


@kernel
def _gain(inverse: Array, forgetting: float, power: float, coordinates: Array, image: Array, gain: Array) -> None:
    """Fill in ``image = P z`` and ``gain = P z / (forgetting + z^H P z)``. An unset or stale P starts afresh."""
    rank = len(coordinates)
    trace = 0.0
    for j in range(rank):
        trace += inverse[j, j].real
    if not 0 < trace * power < _STALE_MEMORY:
        for j in range(rank):
            for k in range(rank):
                inverse[j, k] = rank / power if j == k else 0.0
    for j in range(rank):
        total = image.dtype.type(0)
        for k in range(rank):
            total += inverse[j, k] * coordinates[k]
        image[j] = total
    divisor = forgetting + inner(coordinates, image)  # Stays complex, since FAPI's P is not Hermitian.
    reciprocal = np.conj(divisor) * (1 / (divisor.real**2 + divisor.imag**2))
    for j in range(rank):
        gain[j] = image[j] * reciprocal


@kernel
def _past(rows: Array, inverse: Array, forgetting: float, snapshots: Array, residuals: Array) -> None:
    rank = len(rows)
    coordinates, image, gain = np.empty(rank, rows.dtype), np.empty(rank, rows.dtype), np.empty(rank, rows.dtype)
    growth = 1 / forgetting
    for t in range(len(snapshots)):
        split(rows, snapshots[t], coordinates, residuals[t])
        power = energy(snapshots[t])
        if power == 0:
            continue
        _gain(inverse, forgetting, power, coordinates, image, gain)
        for j in range(rank):
            inverse[j, j] = (inverse[j, j] - gain[j] * np.conj(image[j])).real * growth
            for k in range(j):
                inverse[j, k] = (inverse[j, k] - gain[j] * np.conj(image[k])) * growth
                inverse[k, j] = np.conj(inverse[j, k])
        add_outer(rows, residuals[t], gain, 1.0)


@kernel
def _fapi(rows: Array, inverse: Array, forgetting: float, snapshots: Array, residuals: Array) -> None:
    rank, n_channels = rows.shape
    coordinates, image, gain = np.empty(rank, rows.dtype), np.empty(rank, rows.dtype), np.empty(rank, rows.dtype)
    direction = np.empty(n_channels, rows.dtype)
    growth = 1 / forgetting
    for t in range(len(snapshots)):
        split(rows, snapshots[t], coordinates, residuals[t])
        power = energy(snapshots[t])
        if power == 0:
            continue
        _gain(inverse, forgetting, power, coordinates, image, gain)
        outside, gain_energy = max(power - energy(coordinates), 0.0), energy(gain)
        root = np.sqrt(1 + outside * gain_energy)
        tau = outside / (root * (root + 1))
        for j in range(rank):  # The paper's 1 - tau |g|^2 is 1 / root.
            coordinates[j] = coordinates[j] * (1 / root) + tau * gain[j]
        for j in range(rank):
            total = rows.dtype.type(0)
            for k in range(rank):
                total += np.conj(inverse[k, j]) * coordinates[k]
            image[j] = total
        overlap = inner(image, gain)
        for j in range(rank):
            total = -overlap * gain[j]
            for k in range(rank):
                total += inverse[j, k] * gain[k]
            total *= tau * root
            for k in range(rank):
                inverse[j, k] = (inverse[j, k] - gain[j] * np.conj(image[k]) + total * np.conj(gain[k])) * growth
        for i in range(n_channels):
            direction[i] = snapshots[t, i] * (1 / root)
        subtract_rows(rows, coordinates, direction)
        add_outer(rows, direction, gain, 1.0)


@kernel
def _grad(
    rows: Array, recent_energy: float, forgetting: float, steps: Floats, snapshots: Array, residuals: Array
) -> float:
    coordinates = np.empty(len(rows), rows.dtype)
    for t in range(len(snapshots)):
        split(rows, snapshots[t], coordinates, residuals[t])
        inside = energy(coordinates)
        if inside == 0:
            continue
        recent_energy = forgetting * recent_energy + inside
        step = steps[t] if len(steps) else min(len(rows) / recent_energy, _LARGEST_GRADIENT_STEP / energy(snapshots[t]))
        add_outer(rows, residuals[t], coordinates, step)
    return recent_energy
