"""The subspace model of an array whose geometry is unknown."""

import numpy as np

from ..core.arrays import Array, Floats, Mask
from ..core.lowrank import LowRank
from ..core.subspace import Subspace

WINDOW = 128  # Snapshots to learn from. More would blur drifting paths.
# A full fit costs as much as a hundred of the steps that follow the subspace, so it waits for a reason or this long.
_LONGEST_WAIT = 2048
_STEP_EVERY = 32
# The reasons: the window has grown this many times, or the power left unexplained has changed this many times.
_GROWTH, _SURPRISE = 4, 1.6
_MOST_RANK = 16
# A full fit looks at no more elements than this, since its cost grows as their cube. The steps look at all.
_MOST_TEACHERS = 96
# A row that is learned from less than this share of the latest snapshots lags behind the others, and looks faulty.
_LEAST_PRESENT = 0.75


class FreeSubspace:
    """Predict each block in the subspace of the snapshots before it, so that a sudden fault is not learned at once.

    `LowRank` finds the rank and the basis. Between its fits, steps of alternating least squares follow the drift.
    An element with weight 0 teaches nothing, but its own row is kept up to date. A NaN, which must have
    weight 0, is missing.

    Attributes:
        known: False for each element that has missed so many samples of late that it cannot be predicted.
            None while there are no gaps.
    """

    def __init__(self, n_elements: int, past: Array | None = None) -> None:
        # With a higher rank, few elements could not predict each other.
        self._learner = LowRank(max_rank=min(3 * n_elements // 8, _MOST_RANK))
        self._blocks: list[Array] = [] if past is None or not len(past) else [past]
        self._subspace = Subspace(np.zeros((n_elements, 0), np.complex128), np.ones(n_elements))
        self._trusted: Mask = np.ones(n_elements, np.bool_)
        self.known: Mask | None = None
        self._since_step = _STEP_EVERY
        self._since_fit = self._fitted_length = 0
        self._unexplained = 0.0

    def fit(self, block: Array, weights: Floats) -> Subspace:
        self._block, trusted = block.copy(), self._trusted
        self.refit(weights)
        if self._since_step >= _STEP_EVERY:
            window = np.concatenate(self._blocks or [block])[-WINDOW:]
            self._blocks = [window] if self._blocks else []
            self._learn(window, trusted & self._trusted)
        self._blocks.append(self._block)
        self._since_step, self._since_fit = self._since_step + len(block), self._since_fit + len(block)
        return self._subspace

    def refit(self, weights: Floats) -> Subspace:
        in_use = weights.min(axis=0) > 0
        if np.isnan(np.vdot(self._block, self._block)):  # An element with a gap is trusted as far as it was before.
            in_use |= self._trusted & np.isnan(self._block).any(axis=0)
        self._trusted = in_use
        return self._subspace

    def _learn(self, window: Array, in_use: Mask) -> None:
        self._since_step = 0
        present = ~np.isnan(window)
        if present.all():
            self.known = None
        else:
            window = np.where(present, window, 0)
            shares = (present[-length:].mean(axis=0) for length in (_STEP_EVERY, WINDOW // 2))
            self.known = np.minimum(*shares) >= _LEAST_PRESENT
            in_use = in_use & self.known
        if not window[:, in_use].any():
            return
        due = len(window) >= _GROWTH * self._fitted_length or self._since_fit >= _LONGEST_WAIT
        if not due:
            change = self._step(window, present, in_use) / self._unexplained
            due = self._since_fit >= WINDOW // 2 and not 1 / _SURPRISE < change < _SURPRISE
        if due:
            # A constant element would win all the learner's trust.
            teachers = np.flatnonzero(in_use & (window != window[0]).any(axis=0))
            weights = np.zeros(window.shape)
            weights[:, teachers[:: len(teachers) // _MOST_TEACHERS + 1]] = 1
            self._subspace = self._learner.fit(window, weights * present)
            self._since_fit, self._fitted_length = 0, len(window)
            self._unexplained = self._step(window, present, in_use)

    def _step(self, window: Array, present: Mask, in_use: Mask) -> float:
        """Refit every element's row and noise, and return the typical power left in the latest snapshots."""
        window, present = window[-WINDOW // 2 :], present[-WINDOW // 2 :]
        coordinates = _regress(self._subspace.basis, in_use / self._subspace.noise_variance, window.T, present.T).T
        basis = _regress(coordinates, np.ones(len(window)), window, present)
        left = window[-_STEP_EVERY:] - coordinates[-_STEP_EVERY:] @ basis
        if self.known is not None:
            basis, left = basis * self.known, left * present[-_STEP_EVERY:]
        noise = np.mean(np.abs(left) ** 2, axis=0)
        typical = float(np.sort(noise[in_use])[np.count_nonzero(in_use) // 2]) + 1e-200
        # Only a clearly noisier element counts for less, and none for more, or the fit would follow it.
        self._subspace = Subspace(np.ascontiguousarray(basis.T), np.maximum(noise / _SURPRISE, typical))
        return typical


def _regress(design: Array, weights: Floats, targets: Array, present: Mask) -> Array:
    """Return the weighted least-squares coefficients of each column of ``targets``, which are 0 where not present."""
    weighted = design.conj().T * weights
    gram, right = weighted @ design, weighted @ targets
    ridge = (1e-12 * gram.trace().real + 1e-200) * np.eye(len(gram))
    if present.all():
        return np.linalg.solve(gram + ridge, right)
    grams = (weighted * present.T[:, None]) @ design
    return np.linalg.solve(grams + ridge, right.T[..., None])[..., 0].T
