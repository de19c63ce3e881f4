"""The adapter that makes any tracker a model for `screen`."""

import copy
from dataclasses import dataclass

import numpy as np

from ..arrays import Array, Floats, Mask
from ..checks import finite_array
from ..holdout import held_out
from ..rank import estimate_rank
from ..subspace import Subspace
from .base import Tracker

# Gaps are filled from a basis that is at most this many snapshots old: far less than any tracker's memory.
_FILL_INTERVAL = 8
# In an outage the power falls: by half even at 0 dB SNR.
_OUTAGE_POWER_RATIO = 0.75
# The usual power, and a new subspace after a fall in power, are judged from at least this many snapshots.
_OUTAGE_WINDOW = 32
# With noise alone, a direction inside the subspace carries as much as one outside it. Signal is an excess of this many
# standard deviations.
_SIGNAL_SCORE = 6.0
# Sweeps of alternating least squares that undo the zeros in the first block's gaps. Each gains about a digit.
_START_SWEEPS = 8
# A direction this much weaker than the strongest is rounding noise, and teaches a channel nothing.
_LEAST_COORDINATE = 1e-10
# The medians of the squared magnitude of standard normal noise.
_MEDIAN_REAL, _MEDIAN_COMPLEX = 0.4549, np.log(2)
# Exact data still need a positive noise variance: this share of their power.
_ROUNDING_VARIANCE = 1e-26


@dataclass
class _State:
    tracker: Tracker
    learned: Mask  # The channels whose rows of the basis are up to date.
    weak: Array  # The latest snapshots since the signal was last seen.
    power: float = 0.0  # Of an entry, while there was a signal.


class TrackerModel:
    """A `Model` whose subspace is that of a tracker at the end of each block.

    - An entry of weight 0 is filled with its prediction from the other channels, so it teaches the tracker nothing.
      Other weights count in that prediction and in the noise variance, which is one robust figure for all channels.
    - The first block starts the basis, by its SVD. A channel that arrives, or returns after missing a whole block,
      gets its row of the basis by regression on the others.
    - A block with nothing but noise or zeros is an outage. The tracker does not see it, and so keeps its subspace.

    Args:
        tracker: Never modified.

    Attributes:
        residuals: What the tracker returned for the latest block, shape (time, channel); 0 for what it did not see.
    """

    def __init__(self, tracker: Tracker) -> None:
        self._before = self._after = _State(
            tracker, np.zeros(tracker.n_channels, bool), np.empty((0, tracker.n_channels))
        )
        self._block: Array | None = None
        self.residuals: Array = np.empty((0, tracker.n_channels))

    @property
    def tracker(self) -> Tracker:
        """The tracker after the latest block."""
        return self._after.tracker

    def fit(self, block: Array, weights: Floats) -> Subspace:
        """Move on to a new block, shape (time, channel)."""
        block, weights = np.asarray(block), np.asarray(weights)
        known = self._known_entries(block, weights)
        self._before, self._block = self._after, block
        return self._fit(known, weights)

    def refit(self, weights: Floats) -> Subspace:
        """Track the latest block again with other weights, from the state before it."""
        if self._block is None:
            raise ValueError("there is no block to fit again: call fit first")
        return self._fit(self._known_entries(self._block, weights), weights)

    def _known_entries(self, block: Array, weights: Floats) -> Array:
        if weights.shape != block.shape or not np.all(finite_array(weights, "weights") >= 0):
            raise ValueError(f"weights must have the block's shape {block.shape} and not be negative")
        return finite_array(np.where(weights > 0, block, 0), "block", "time", self.tracker.n_channels)

    def _fit(self, block: Array, weights: Floats) -> Subspace:
        self._after = state = copy.deepcopy(self._before)
        self.residuals = np.zeros(block.shape, np.result_type(block, state.tracker.basis))
        usable = (np.count_nonzero(weights, axis=1) > state.tracker.rank) & block.any(axis=1)
        if usable.any() and not _is_outage(state, block[usable], weights[usable]):
            self.residuals[usable] = _track(state, block[usable], weights[usable])
        basis = state.tracker.basis.astype(self.residuals.dtype)
        return Subspace(basis, _noise_variance(block[usable], basis, weights[usable]))


def _mean_power(block: Array, weights: Floats) -> float:
    return float(np.vdot(block, block).real / np.count_nonzero(weights))


def _fitted(block: Array, basis: Array, weights: Floats) -> Array:
    return held_out(block, Subspace(basis, 1.0), weights).fit


def _is_outage(state: _State, block: Array, weights: Floats) -> bool:
    """Tell whether the power fell and no signal is left, in the old subspace or a new one. Keep the state for that."""
    power = _mean_power(block, weights)
    if power < _OUTAGE_POWER_RATIO * state.power and not _carries_signal(state.tracker.basis, block, weights):
        state.weak = np.concatenate([state.weak, block])[-max(len(block), _OUTAGE_WINDOW) :]
        return estimate_rank(state.weak[:, weights.any(axis=0)]) == 0
    state.weak = state.weak[:0]
    state.power += (power - state.power) * (min(len(block) / _OUTAGE_WINDOW, 1) if state.power else 1)
    return False


def _carries_signal(basis: Array, block: Array, weights: Floats) -> bool:
    fit, present = _fitted(block, basis, weights), weights > 0
    n_inside = len(block) * basis.shape[1]
    inside = np.sum(np.abs(fit[present]) ** 2) / n_inside
    outside = np.sum(np.abs(block - fit)[present] ** 2) / (present.sum() - n_inside)
    return bool(inside > outside * (1 + _SIGNAL_SCORE / np.sqrt(n_inside)))


def _track(state: _State, block: Array, weights: Floats) -> Array:
    tracker, present = state.tracker, weights > 0
    in_view = np.count_nonzero(weights, axis=0) > 0
    if np.count_nonzero(state.learned & in_view) <= tracker.rank:
        _start(tracker, block, weights)
    elif np.any(in_view & ~state.learned):
        _learn_rows(tracker, block, weights * state.learned, weights * ~state.learned)
    state.learned = in_view
    if present.all():
        return tracker.absorb(block)
    residuals = []
    for start in range(0, len(block), _FILL_INTERVAL):
        part = slice(start, start + _FILL_INTERVAL)
        filled = np.where(present[part], block[part], _fitted(block[part], tracker.basis, weights[part]))
        residuals.append(tracker.absorb(filled))
    return np.where(present, np.concatenate(residuals), 0)


def _start(tracker: Tracker, block: Array, weights: Floats) -> None:
    """Take the block's strongest directions, and the tracker's own for any that a short block lacks."""
    directions = np.linalg.svd(block.T, full_matrices=False).U
    tracker.basis = np.linalg.qr(np.hstack([directions[:, : tracker.rank], tracker.basis])).Q[:, : tracker.rank]
    if not weights[:, weights.any(axis=0)].all():
        for _ in range(_START_SWEEPS):
            _learn_rows(tracker, block, weights, weights)


def _learn_rows(tracker: Tracker, block: Array, predicting: Floats, learning: Floats) -> None:
    """Regress the entries weighted by ``learning`` on the coordinates that those weighted by ``predicting`` give."""
    basis = tracker.basis
    fit = _fitted(block, basis, predicting)
    coordinates = fit @ basis.conj()
    learning = learning * (np.count_nonzero(predicting, axis=1, keepdims=True) >= tracker.rank)
    root_weights = np.sqrt(learning.T)[..., np.newaxis]
    change = np.linalg.pinv(root_weights * coordinates, _LEAST_COORDINATE) @ (root_weights * (block - fit).T[..., None])
    basis = basis + change[..., 0]
    if np.linalg.matrix_rank(basis) == tracker.rank:
        tracker.basis = basis


def _noise_variance(block: Array, basis: Array, weights: Floats) -> float:
    if len(block) == 0:
        return 1.0  # Nothing was observed, so nothing depends on it.
    held = held_out(block, Subspace(basis, 1.0), weights)
    present = weights > 0
    squares = np.abs(held.residual[present]) ** 2 / (1 / weights[present] + held.leverage[present])
    median = _MEDIAN_REAL if np.isrealobj(held.residual) else _MEDIAN_COMPLEX
    return max(float(np.median(squares) / median), _ROUNDING_VARIANCE * _mean_power(block, weights))
