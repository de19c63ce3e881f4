"""Trackers that turn a snapshot's projection towards its residual. They differ in the angle."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array, Floats
from ..checks import check_fraction, check_positive
from ..cholesky import factor, solve
from ..compiled import kernel
from ..covariance import Covariance, whiten_banded
from .base import CompiledTracker, Step
from .rows import add_outer, energy, inner, orthonormalize, split, subtract_rows

_GROUSE, _SIGNAL_DPM, _NOISE_DPM = range(3)


class Grouse(CompiledTracker):
    """Geodesic descent on the residual's energy (Balzano, Nowak and Recht, 2010), O(n_channels rank).

    With ``w = W^H y`` and ``r = y - W w``, each snapshot turns the subspace by ``turn * atan(|r| / |w|)`` radians.

    Args:
        turn: In (0, 1]; 1 takes the snapshot in whole. Smaller averages more noise and follows more slowly.
        step: The published step, which turns by ``2 step |r| |w|`` instead.
    """

    def __init__(self, n_channels: int, rank: int, *, turn: float = 0.1, step: Step = None) -> None:
        super().__init__(n_channels, rank, step)
        check_fraction(turn, "turn")
        self.turn = float(turn)

    def _advance(self, snapshots: Array, residuals: Array) -> None:
        _descend(self._rows, _GROUSE, self.turn, self._steps(len(snapshots)), snapshots, residuals)


class WeightedGrouse(Grouse):
    """`Grouse` with coordinates by weighted least squares (López Molina, 2020), which coloured noise does not bias.

    Args:
        noise_covariance: Of the noise alone, up to a factor: a variance per channel, or a matrix.
        variant: 1 turns towards the weighted fit's own residual and orthonormalises afterwards. 2 turns towards the
            orthogonal residual, which is cheaper. Both return the orthogonal residual.
    """

    def __init__(
        self,
        n_channels: int,
        rank: int,
        *,
        noise_covariance: Covariance | ArrayLike = 1.0,
        variant: Literal[1, 2] = 2,
        turn: float = 0.1,
        step: Step = None,
    ) -> None:
        super().__init__(n_channels, rank, turn=turn, step=step)
        if variant not in (1, 2):
            raise ValueError(f"variant must be 1 or 2, got {variant}")
        self.variant = variant
        self._bands = Covariance.of(noise_covariance, n_channels).bands
        self._promote(self._bands)

    def _advance(self, snapshots: Array, residuals: Array) -> None:
        steps = self._steps(len(snapshots))
        _descend_weighted(self._rows, self._bands, self.variant == 1, self.turn, steps, snapshots, residuals)


class Dpm(CompiledTracker):
    """The data projection method (Yang and Kaveh, 1988): ``W = orth(W + step y y^H W)``.

    That moves one direction only, so it is done as a turn: the same subspace in O(n_channels rank), without a QR.

    Args:
        gain: The step is ``gain / |y|^2``.
        step: The published step, in place of that rule.
    """

    _rule = _SIGNAL_DPM

    def __init__(self, n_channels: int, rank: int, *, gain: float = 0.2, step: Step = None) -> None:
        super().__init__(n_channels, rank, step)
        check_positive(gain, "gain")
        self.gain = float(gain)

    def _advance(self, snapshots: Array, residuals: Array) -> None:
        _descend(self._rows, self._rule, self.gain, self._steps(len(snapshots)), snapshots, residuals)


class NoiseDpm(Dpm):
    """`Dpm` for the noise subspace: ``V = orth(V - step y y^H V)``, where ``V`` is `noise_basis`.

    Only the complement of ``V`` is stored, so ``rank`` and `basis` are the signal's, as for every tracker, and a
    step costs O(n_channels rank). It needs ``step |y|^2 < 1``, and so a gain of at most 1.
    """

    _rule = _NOISE_DPM

    def __init__(self, n_channels: int, rank: int, *, gain: float = 0.1, step: Step = None) -> None:
        check_fraction(gain, "gain")
        super().__init__(n_channels, rank, gain=gain, step=step)


@kernel
def _turning(rule: int, gain: float, steps: Floats, t: int, inside: float, outside: float) -> tuple[float, float]:
    """Return the cosine and sine of the turn, given the norms of a snapshot's coordinates and residual."""
    if rule == _GROUSE:
        angle_rad = 2 * steps[t] * inside * outside if len(steps) else gain * np.arctan(outside / inside)
        return np.cos(angle_rad), np.sin(angle_rad)
    step = steps[t] if len(steps) else gain / (inside**2 + outside**2)
    along = 1 + step * inside**2 if rule == _SIGNAL_DPM else 1 - step * outside**2
    across = step * inside * outside
    length = np.sqrt(along**2 + across**2)
    return along / length, across / length


@kernel
def _descend(rows: Array, rule: int, gain: float, steps: Floats, snapshots: Array, residuals: Array) -> None:
    rank, n_channels = rows.shape
    coordinates, direction = np.empty(rank, rows.dtype), np.empty(n_channels, rows.dtype)
    for t in range(len(snapshots)):
        split(rows, snapshots[t], coordinates, residuals[t])
        inside, outside = np.sqrt(energy(coordinates)), np.sqrt(energy(residuals[t]))
        if inside == 0 or outside == 0:  # There is no plane to turn in.
            continue
        cosine, sine = _turning(rule, gain, steps, t, inside, outside)
        of_snapshot = (cosine - 1) / inside
        of_residual = sine / outside - of_snapshot
        for i in range(n_channels):
            direction[i] = of_snapshot * snapshots[t, i] + of_residual * residuals[t, i]
        add_outer(rows, direction, coordinates, 1 / inside)
        if cosine * sine < 0 or abs(sine) * inside > outside:  # Only a turn that overshoots magnifies rounding errors.
            orthonormalize(rows)


@kernel
def _weighted_coordinates(rows: Array, bands: Array, snapshot: Array, white: Array, gram: Array, out: Array) -> None:
    """Fill in ``out = (W^H C^-1 W)^-1 W^H C^-1 snapshot``. ``white`` and ``gram`` are scratch space."""
    rank = len(rows)
    for j in range(rank + 1):
        source = rows[j] if j < rank else snapshot
        for i in range(len(snapshot)):
            white[j, i] = source[i]
        whiten_banded(bands, white[j])
    for j in range(rank):
        out[j] = inner(white[j], white[rank])
        for k in range(j + 1):
            gram[j, k] = inner(white[j], white[k])
    factor(gram, rank)
    solve(gram, out, rank)


@kernel
def _descend_weighted(
    rows: Array, bands: Array, oblique: bool, turn: float, steps: Floats, snapshots: Array, residuals: Array
) -> None:
    rank, n_channels = rows.shape
    coordinates, direction = np.empty(rank, rows.dtype), np.empty(n_channels, rows.dtype)
    white, gram = np.empty((rank + 1, n_channels), rows.dtype), np.empty((rank, rank), rows.dtype)
    for t in range(len(snapshots)):
        snapshot = snapshots[t]
        split(rows, snapshot, coordinates, residuals[t])
        _weighted_coordinates(rows, bands, snapshot, white, gram, coordinates)
        for i in range(n_channels):
            direction[i] = snapshot[i]
        subtract_rows(rows, coordinates, direction)
        towards = direction if oblique else residuals[t]
        inside, outside = np.sqrt(energy(coordinates)), np.sqrt(energy(towards))
        if inside == 0 or outside == 0:
            continue
        cosine, sine = _turning(_GROUSE, turn, steps, t, inside, outside)
        for i in range(n_channels):
            direction[i] = (cosine - 1) / inside * (snapshot[i] - direction[i]) + sine / outside * towards[i]
        add_outer(rows, direction, coordinates, 1 / inside)
        if oblique or cosine * sine < 0 or abs(sine) * inside > outside:
            orthonormalize(rows)
