"""The one interface of all trackers."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array, Floats
from ..checks import check_positive, check_rank, finite_array
from .rows import orthonormalize

Step = float | Callable[[Floats], ArrayLike] | None
"""A step size as published, which depends on the scale of the data.

A constant tracks. A function of the snapshots' numbers 1, 2, ..., such as ``lambda k: 10 / k``, estimates a fixed
subspace. None leaves the step to the tracker's own rule, which works at any scale.
"""


class Tracker(ABC):
    """Follows the subspace of dimension ``rank`` in which snapshots of ``n_channels`` entries mostly lie.

    A tracker is real until it meets complex data. It skips a snapshot of zeros. To start from a known subspace,
    assign to `basis`.
    """

    def __init__(self, n_channels: int, rank: int) -> None:
        check_rank(rank, n_channels)
        self.n_channels, self.rank = int(n_channels), int(rank)

    @property
    @abstractmethod
    def basis(self) -> Array:
        """An orthonormal basis of the signal subspace, shape (n_channels, rank). A copy."""

    @basis.setter
    @abstractmethod
    def basis(self, basis: ArrayLike) -> None: ...

    @property
    def noise_basis(self) -> Array:
        """An orthonormal basis of the rest, shape (n_channels, n_channels - rank)."""
        return np.linalg.qr(self.basis, mode="complete").Q[:, self.rank :]

    def update(self, snapshot: ArrayLike) -> Array:
        """Absorb one snapshot, shape (n_channels,), and return its residual from before the step."""
        residual: Array = self.absorb(finite_array(snapshot, "snapshot", self.n_channels)[np.newaxis])[0]
        return residual

    def track(self, snapshots: ArrayLike) -> Array:
        """`update` with each row of an array of shape (time, n_channels), and return the residuals."""
        return self.absorb(finite_array(snapshots, "snapshots", "time", self.n_channels))

    @abstractmethod
    def absorb(self, snapshots: Array) -> Array:
        """`track` without its checks, for finite and contiguous float64 or complex128 snapshots."""


class CompiledTracker(Tracker):
    """A tracker whose state is a basis and a small memory, which a kernel changes in place."""

    def __init__(self, n_channels: int, rank: int, step: Step = None) -> None:
        super().__init__(n_channels, rank)
        if step is not None and not callable(step):
            check_positive(step, "step")
        self._step = step
        self._n_seen = 0
        self._memory: Array = np.zeros((rank, rank))
        # Columns of the identity would never leave a dead channel. No channel or plane wave is special to a chirp.
        self._rows: Array = np.cos(np.outer(np.sqrt(np.arange(rank) + 2.0), np.arange(1.0, n_channels + 1) ** 2))
        orthonormalize(self._rows)

    @property
    def basis(self) -> Array:
        rows = self._rows.copy()
        orthonormalize(rows)
        return rows.T

    @basis.setter
    def basis(self, basis: ArrayLike) -> None:
        basis = finite_array(basis, "basis", self.n_channels, self.rank)
        if np.linalg.matrix_rank(basis) < self.rank:
            raise ValueError("the columns of basis must be linearly independent")
        self._promote(basis)
        self._rows[:] = basis.T
        orthonormalize(self._rows)

    def absorb(self, snapshots: Array) -> Array:
        if snapshots.dtype != self._rows.dtype:
            self._promote(snapshots)
            snapshots = snapshots.astype(self._rows.dtype, copy=False)
        residuals = np.empty_like(snapshots)
        self._advance(snapshots, residuals)
        self._n_seen += len(snapshots)
        return residuals

    @abstractmethod
    def _advance(self, snapshots: Array, residuals: Array) -> None: ...

    def _promote(self, data: Array) -> None:
        dtype = np.result_type(self._rows, data)
        self._rows, self._memory = self._rows.astype(dtype, copy=False), self._memory.astype(dtype, copy=False)

    def _steps(self, n_snapshots: int) -> Floats:
        """Return the published step of each coming snapshot, or none at all for the scale-free rule."""
        if self._step is None:
            return np.empty(0)
        if not callable(self._step):
            return np.full(n_snapshots, float(self._step))
        steps = np.full(n_snapshots, self._step(np.arange(1.0, n_snapshots + 1) + self._n_seen), np.float64)
        if not np.all(np.isfinite(steps) & (steps >= 0)):
            raise ValueError("step must return finite numbers that are not negative")
        return steps
