"""The weighted low-rank model, for blocks with gaps, unequal noise and known trends."""

from dataclasses import dataclass

import numpy as np

from .alternation import alternate, own_leverage
from .arrays import Array, Floats, Integers
from .rank import mdl_rank
from .subspace import Subspace

_CLIP_SCORE = 3.0  # Residuals are clipped before the search for a direction, so that no spike becomes one.
_LEAST_GAIN = 0.1  # A direction must lower the log variance of the held-out residuals by this much.
_CHANCE_GAIN = 2.0  # And by this over the square of the channels to spare: a robust fit can ignore a few.
_LEAST_SPARE = 2  # With fewer, a fault cannot be told from another direction.
_LOOKAHEAD = 2  # Among few channels, one of several equal directions gains little until the others are in.


@dataclass
class _Fit:
    """The arguments of ``alternate``, over the channels that the block has."""

    residual: Array
    factors: Array
    loadings: Array
    prior: Floats
    noise_variance: Floats
    snapshot_scale: Floats
    redundancy: Floats


class LowRank:
    """Fit ``block = regressors @ trends + coordinates @ basis.T + noise``, robustly, with the rank from the data.

    Each channel has its own trend and noise variance, and may be missing anywhere. A direction is added only if it
    lowers the held-out error. Each block is fitted afresh; a channel that it lacks keeps its last noise variance.

    Args:
        max_rank: The most directions, known ones included. By default half the channels.
        known_basis: Directions that are always in the subspace, shape (n_channels, n_known).
        regressors: Time courses that each channel follows in its own measure, shape (time, n_regressors).
            Both arrays are attributes, and may be replaced before each block.
    """

    def __init__(
        self, max_rank: int | None = None, *, known_basis: Array | None = None, regressors: Array | None = None
    ) -> None:
        if max_rank is not None and max_rank < 0:
            raise ValueError(f"max_rank must be at least 0, got {max_rank}")
        self.max_rank = max_rank
        self.known_basis = known_basis
        self.regressors = regressors
        self._noise_variance = np.empty(0)

    def fit(self, block: Array, weights: Floats) -> Subspace:
        """Fit a new block, shape (time, channel). An entry with weight 0 is missing, and may be NaN."""
        if block.ndim != 2 or weights.shape != block.shape:
            raise ValueError(
                f"block and weights must have one shape (time, channel), got {block.shape}, {weights.shape}"
            )
        n_times, n_channels = block.shape
        if len(self._noise_variance) != n_channels:
            self._noise_variance = np.ones(n_channels)
        self._active: Integers = np.flatnonzero(weights.any(axis=0))
        active_weights = np.ascontiguousarray(weights.T[self._active], np.float64)
        self._known = np.empty((n_channels, 0)) if self.known_basis is None else self.known_basis
        dtype = np.result_type(block, self._known, np.float64)
        data = np.ascontiguousarray(np.where(active_weights > 0, block.T[self._active], 0), dtype)
        power = float(np.vdot(data, data).real)
        if not np.isfinite(power):
            raise ValueError("block holds NaN or infinity where the weight is not 0; give missing entries weight 0")
        regressors = np.empty((n_times, 0)) if self.regressors is None else np.linalg.qr(self.regressors).Q
        self._n_regressors = regressors.shape[1]
        self._fit = _Fit(
            residual=data,
            factors=np.concatenate([regressors.T, np.zeros((self._known.shape[1], n_times))], dtype=dtype).copy(),
            loadings=np.hstack([np.zeros((len(self._active), self._n_regressors), dtype), self._known[self._active]]),
            prior=np.full(self._n_regressors, 1e12 * power),
            noise_variance=np.full(len(self._active), power + 1e-200),
            snapshot_scale=np.ones(n_times),
            redundancy=np.ones(len(self._active)),
        )
        if len(self._active):
            self._improve(self._fit, active_weights)
            self._choose_rank(active_weights)
        return self._subspace(active_weights)

    def refit(self, weights: Floats) -> Subspace:
        """Fit the latest block again, at the same rank, with weights that leave more out."""
        active_weights = np.ascontiguousarray(weights.T[self._active], np.float64)
        if len(self._active):
            self._improve(self._fit, active_weights)
        return self._subspace(active_weights)

    def _improve(self, fit: _Fit, weights: Floats) -> None:
        alternate(
            fit.residual,
            weights,
            fit.factors,
            fit.loadings,
            self._n_regressors,
            fit.prior,
            fit.noise_variance,
            fit.snapshot_scale,
            fit.redundancy,
            fit.residual.dtype.kind == "c",
        )

    def _choose_rank(self, weights: Floats) -> None:
        counts = np.count_nonzero(weights, axis=1)
        n_times = int(weights.any(axis=0).sum())
        n_channels = counts.sum() / n_times  # In a typical snapshot.
        max_rank = int(n_channels) // 2 if self.max_rank is None else self.max_rank
        max_rank = min(max_rank, round(n_channels) - _LEAST_SPARE, n_times // 2 - self._n_regressors)
        fit, least_cost, failures = self._fit, np.nan, 0
        for rank in range(self._known.shape[1], max_rank):
            coordinates = self._next_coordinates(fit, weights, rank, n_times)
            if coordinates is None:
                break
            if np.isnan(least_cost):
                least_cost = _held_out_cost(fit, counts, n_times)
            fit = _with_direction(fit, coordinates)
            self._improve(fit, weights)
            cost = _held_out_cost(fit, counts, n_times)
            if cost < least_cost - _LEAST_GAIN - _CHANCE_GAIN / (n_channels - rank - 1) ** 2:
                self._fit, least_cost, failures = fit, cost, 0
            elif (failures := failures + 1) == _LOOKAHEAD:
                break

    def _next_coordinates(self, fit: _Fit, weights: Floats, rank: int, n_times: int) -> Array | None:
        """The strongest time course that the channels' residuals share, or None if they look like noise."""
        scores = fit.residual * np.sqrt(weights / fit.noise_variance[:, None])
        scores /= np.maximum(np.abs(scores) / (_CLIP_SCORE * np.sqrt(fit.snapshot_scale)), 1)
        scores = scores[np.count_nonzero(weights, axis=1) > n_times // 2]
        # The fit has emptied some directions on either side, and noise alone would not.
        shape = n_times - len(fit.factors), len(scores) - rank
        if min(shape) < 2:
            return None
        tall = len(scores) > scores.shape[1]  # The smaller Gram matrix has the same eigenvalues.
        gram = scores.T @ scores.conj() if tall else scores @ scores.conj().T
        singular_values = np.sqrt(np.abs(np.linalg.eigvalsh(gram)[-min(shape) :]))
        if mdl_rank(singular_values, shape, real=np.isrealobj(scores)) == 0:
            return None
        strongest = np.linalg.eigh(gram).eigenvectors[:, -1]
        coordinates: Array = strongest if tall else strongest.conj() @ scores
        coordinates /= np.linalg.norm(coordinates)
        return coordinates

    def _subspace(self, weights: Floats) -> Subspace:
        fit, active, first = self._fit, self._active, self._n_regressors
        shape = len(fit.snapshot_scale), len(self._known)
        basis = np.zeros((shape[1], len(fit.factors) - first), fit.loadings.dtype)
        basis[:, len(fit.prior) - first :] = self._known
        basis[active] = fit.loadings[:, first:]
        offset, leverage = np.zeros(shape, basis.dtype), np.zeros(shape)
        offset[:, active] = fit.factors[:first].T @ fit.loadings[:, :first].T
        leverage[:, active] = own_leverage(weights, fit.factors, fit.prior, fit.noise_variance).T
        self._noise_variance[active] = fit.noise_variance
        return Subspace(basis, self._noise_variance.copy(), offset, leverage, fit.snapshot_scale.copy())


def _with_direction(fit: _Fit, coordinates: Array) -> _Fit:
    at = len(fit.prior)
    return _Fit(
        residual=fit.residual.copy(),
        factors=np.vstack([fit.factors[:at], coordinates, fit.factors[at:]]),
        loadings=np.hstack([fit.loadings[:, :at], np.zeros((len(fit.loadings), 1)), fit.loadings[:, at:]]),
        prior=np.append(fit.prior, 1e12 * fit.noise_variance.max()),
        noise_variance=fit.noise_variance.copy(),
        snapshot_scale=fit.snapshot_scale.copy(),
        redundancy=fit.redundancy.copy(),
    )


def _held_out_cost(fit: _Fit, counts: Integers, n_times: int) -> float:
    """The mean log variance of the held-out residuals, from that of the fitted ones."""
    fitted = counts @ np.log(fit.noise_variance / fit.redundancy) / counts.sum() + np.log(fit.snapshot_scale).mean()
    return float(fitted - np.log(1 - len(fit.prior) / n_times))
