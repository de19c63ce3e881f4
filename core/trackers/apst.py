"""Affine projection subspace tracking."""

import numpy as np

from ..arrays import Array
from ..checks import check_count, check_fraction, check_positive
from ..cholesky import factor, solve
from ..compiled import kernel
from .base import CompiledTracker
from .rows import add_outer, energy, inner, orthonormalize, split


class Apst(CompiledTracker):
    """Affine projection subspace tracking (López Molina, 2020), O(n_channels rank (window + rank)).

    With the last ``window`` snapshots as the conjugated rows of ``X``, ``Z = X X^H X W`` and
    ``E = window I - W^H X^H X W``, a step is ``W = orth(W + gain X^H Z (Z^H Z + regularization I)^-1 E)``.

    The published form neither orthonormalises nor scales. It does not converge, and it flees a strong signal because
    ``E`` turns negative. Here each snapshot is scaled to norm 1, which keeps ``E`` positive.

    Args:
        window: By default the rank. Larger is slower and more exact.
        gain: In (0, 1]. Larger is faster and noisier.
    """

    def __init__(
        self, n_channels: int, rank: int, *, window: int | None = None, gain: float = 0.02, regularization: float = 1.0
    ) -> None:
        super().__init__(n_channels, rank)
        window = self.rank if window is None else window
        check_count(window, "window")
        check_fraction(gain, "gain")
        check_positive(regularization, "regularization")
        self.gain, self.regularization = float(gain), float(regularization)
        self._memory = np.zeros((window, n_channels))
        self._n_stored = 0

    def _advance(self, snapshots: Array, residuals: Array) -> None:
        self._n_stored = _apst(
            self._rows, self._memory, self._n_stored, self.gain, self.regularization, snapshots, residuals
        )


@kernel
def _apst(
    rows: Array, recent: Array, n_stored: int, gain: float, regularization: float, snapshots: Array, residuals: Array
) -> int:
    rank, window = len(rows), len(recent)
    coordinates, overlaps = np.empty(rank, rows.dtype), np.empty((window, window), rows.dtype)
    seen, echoed = np.empty((rank, window), rows.dtype), np.empty((rank, window), rows.dtype)
    gram, moves = np.empty((rank, rank), rows.dtype), np.empty((window, rank), rows.dtype)
    for p in range(window):
        _refresh_overlaps(recent, p, overlaps)
    for t in range(len(snapshots)):
        split(rows, snapshots[t], coordinates, residuals[t])
        norm = np.sqrt(energy(snapshots[t]))
        if norm == 0:
            continue
        newest = n_stored % window
        for i in range(rows.shape[1]):
            recent[newest, i] = snapshots[t, i] * (1 / norm)
        _refresh_overlaps(recent, newest, overlaps)
        n_stored += 1
        if n_stored < window:
            continue
        for j in range(rank):  # The columns of X W and of Z, and then Z^H Z.
            for p in range(window):
                seen[j, p] = inner(recent[p], rows[j])
            for p in range(window):
                echoed[j, p] = inner(overlaps[p], seen[j])
            for k in range(j + 1):
                gram[j, k] = inner(echoed[j], echoed[k])
            gram[j, j] += regularization
        factor(gram, rank)
        for j in range(rank):
            for k in range(rank):
                coordinates[k] = -inner(seen[k], seen[j])
            coordinates[j] += window
            solve(gram, coordinates, rank)
            for p in range(window):
                total = rows.dtype.type(0)
                for k in range(rank):
                    total += echoed[k, p] * coordinates[k]
                moves[p, j] = np.conj(total)
        for p in range(window):
            add_outer(rows, recent[p], moves[p], gain)
        orthonormalize(rows)
    return n_stored


@kernel
def _refresh_overlaps(recent: Array, changed: int, overlaps: Array) -> None:
    """Keep ``overlaps`` the conjugate of ``X X^H``."""
    for p in range(len(recent)):
        overlaps[changed, p] = inner(recent[p], recent[changed])
        overlaps[p, changed] = np.conj(overlaps[changed, p])
