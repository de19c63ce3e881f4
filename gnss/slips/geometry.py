"""Predict each satellite's range increments from the other satellites and its own trend.

The receiver's clock and motion span a subspace of rank 1 to 4 that all satellites share. A slip does not lie in it.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...core.arrays import Floats, Integers, Mask, Singles
from ...core.holdout import HeldOut
from ...core.lowrank import LowRank
from ...core.screening import Screening, screen
from ...core.subspace import Model
from .blocks import Block, cut_blocks, range_rate_m_s, trends
from .series import Series, increments
from .streams import ionosphere_worth_keeping, merge_signals
from .timeline import Timeline

# Clock and motion take four directions. The turning of the lines of sight within a block takes up to four more,
# where there are satellites to spare.
_MOTION_RANK, _MAX_RANK = 4, 8
_LEAST_FAULT_M = 0.035  # A third of what one cycle on every band makes.
_FAULT_SCORE = 4.5
_MAX_ROUNDS = 12
_STRANDED_M = 0.04  # Past this error in what the satellites share, a cycle can hide in it.
_DRIFT_EXCESS = 0.25  # What each direction of motion gets wrong is smooth, so it adds up across a gap.
_LEAST_NOISE_M = 3e-4  # A block too short to show any noise must not look perfect.
_MOST_EXCESS = 1e18  # Says that nothing predicts an entry, and still fits single precision.
_SAME_SHARE = 0.25  # Of a standard deviation: a prediction that moves less changes no verdict.
_REFIT_SHARE = 0.12  # Of a snapshot's spare satellites, or twice that of a satellite's epochs, that must change.


class Geometry(NamedTuple):
    """Tables of shape (epoch of the timeline, satellite).

    Attributes:
        observed_m: The increment of range, NaN where it is open.
        predicted_m: The same, from the other satellites and the trend. NaN where nothing predicts it.
        sigma_m: The standard deviation of their difference.
        excess: What the other satellites add to its variance, in units of the satellite's own.
        trend_excess: What errs in the same way from epoch to epoch, in the same units.
        stranded: Where the satellites together are too few or too noisy to show a cycle.
        kept_ionosphere: Per satellite: how many times its L1 delay the increments keep.
    """

    observed_m: Floats
    predicted_m: Floats
    sigma_m: Singles
    excess: Singles
    trend_excess: Singles
    stranded: Mask
    kept_ionosphere: Floats


class Tracking:
    """Fills in a ``Geometry`` block by block, and keeps it up to date as slips are repaired.

    Args:
        satellites: Their states and repairs are read anew at each update.
        timeline: Theirs.
        model: To predict with in place of the low-rank model, which then only removes the trends.
    """

    def __init__(self, satellites: list[Series], timeline: Timeline, model: Model | None) -> None:
        shape = len(timeline.epochs), len(satellites)
        self._satellites, self._timeline, self._model = satellites, timeline, model
        self._weights, self._fitted = np.zeros(shape, np.float32), False
        self._moved = np.ones(shape, bool)
        self.rate_m_s = 0.0
        self.rank = np.zeros(shape[0], np.int64)
        self.geometry = Geometry(
            observed_m=np.full(shape, np.nan),
            predicted_m=np.full(shape, np.nan),
            sigma_m=np.full(shape, np.nan, np.float32),
            excess=np.zeros(shape, np.float32),
            trend_excess=np.zeros(shape, np.float32),
            stranded=np.ones(shape, bool),
            kept_ionosphere=np.zeros(shape[1]),
        )

    def update(self, progress: Callable[[float], None]) -> Mask:
        """Fit every block or, after the first time, those that have changed enough. Returns what has moved."""
        changed = self._observe()
        self.rate_m_s = range_rate_m_s(self.geometry.observed_m, self._timeline)
        spare = np.count_nonzero(self._weights, axis=1) - self.rank
        shaken = np.count_nonzero(changed, axis=1) > _REFIT_SHARE * spare
        self._moved = changed & (self._weights > 0) | (not self._fitted)
        for block in cut_blocks(self._timeline):
            if not self._fitted or shaken[block.decided].any() or self._column_changed(block, changed):
                self._fit(block)
                progress(block.decided.stop / len(self.rank))
        self._fitted = True
        return self._moved

    def consult(self, lines_of_sight: list[Floats | None], doubtful: Mask) -> None:
        """Fit the blocks that hold a doubtful epoch again, with each satellite's direction, shape (row, 3), known."""
        self._observe()
        for block in cut_blocks(self._timeline):
            if doubtful[block.decided].any():
                self._try_lines_of_sight(block, lines_of_sight)

    def _column_changed(self, block: Block, changed: Mask) -> bool:
        n_changed = changed[block.fitted].sum(axis=0)
        return bool((n_changed > 2 + 2 * _REFIT_SHARE * (self._weights[block.fitted] > 0).sum(axis=0)).any())

    def _observe(self) -> Mask:
        """Form the streams from the latest verdicts. Returns the entries that have come, gone or changed."""
        geometry, changed = self.geometry, np.zeros(self._weights.shape, bool)
        for column, series in enumerate(self._satellites):
            at = series.places, column
            range_m, delay_m, weights = merge_signals(increments(series), series.ionosphere, series.ticks)
            if self._fitted:
                if not geometry.kept_ionosphere[column] and series.holds_integers:
                    residual_m = range_m - geometry.predicted_m[at]
                    kept = ionosphere_worth_keeping(residual_m, geometry.sigma_m[at], delay_m, weights)
                    geometry.kept_ionosphere[column] = kept
                range_m -= geometry.kept_ionosphere[column] * delay_m
                moved = np.abs(range_m - geometry.observed_m[at]) > _LEAST_FAULT_M / 2
                changed[at] = moved | ((weights > 0) != (self._weights[at] > 0))
            geometry.observed_m[at], self._weights[at] = range_m, weights
        return changed

    def _columns(self, block: Block) -> Integers:
        return np.flatnonzero(self._weights[block.fitted].any(axis=0))

    def _fit(self, block: Block) -> None:
        columns, regressors = self._columns(block), trends(block, self._timeline, self.rate_m_s)
        if len(columns) < 2:
            return
        found = self._screen(block, columns, np.ones((len(columns), 1)), regressors)
        if self._model is None:
            self._record(block, columns, found, regressors.shape[1])
        else:
            found = self._swap_model(self._model, block, columns, regressors, found)
        self.rank[block.decided] = found.subspace.rank

    def _screen(self, block: Block, columns: Integers, known_basis: Floats, regressors: Floats) -> Screening:
        model = LowRank(
            min(max(len(columns) // 4 + 1, _MOTION_RANK + (len(columns) > 2 * _MOTION_RANK)), _MAX_RANK),
            known_basis=known_basis,
            regressors=regressors,
        )
        block_m = self.geometry.observed_m[block.fitted].take(columns, axis=1)
        weights = self._weights[block.fitted].take(columns, axis=1).astype(float)
        return screen(model, block_m, weights, _score, max_rounds=_MAX_ROUNDS)

    def _try_lines_of_sight(self, block: Block, lines_of_sight: list[Floats | None]) -> None:
        """Keep the fit for each satellite that it predicts better."""
        columns, regressors = self._columns(block), trends(block, self._timeline, self.rate_m_s)
        basis = np.full((len(columns), 4), np.nan)
        for k, column in enumerate(columns):
            if (sight := lines_of_sight[column]) is not None:
                row = np.searchsorted(self._satellites[column].places, (block.fitted.start + block.fitted.stop) // 2)
                basis[k] = 1, *sight[min(row, len(sight) - 1)]
        known = ~np.isnan(basis).any(axis=1)
        if np.count_nonzero(known) <= _MOTION_RANK + 1:
            return
        columns = columns[known]
        found = self._screen(block, columns, np.linalg.qr(basis[known]).Q, regressors)
        gain = 2 * np.log(self.geometry.sigma_m[block.decided, columns]) - np.log(found.held.variance[block.inner])
        better = (gain * (self._weights[block.decided, columns] > 0)).sum(axis=0) > 0
        self._record(block, columns, found, regressors.shape[1], better)

    def _swap_model(
        self, model: Model, block: Block, columns: Integers, regressors: Floats, found: Screening
    ) -> Screening:
        trend_m = np.zeros(self._weights[block.fitted].shape)
        trend_m[:, columns] = regressors @ np.linalg.lstsq(regressors, found.held.fit)[0]
        block_m = self.geometry.observed_m[block.fitted] - trend_m
        found = screen(model, block_m, self._weights[block.fitted].astype(float), _score, max_rounds=_MAX_ROUNDS)
        everyone = np.arange(block_m.shape[1])
        self._record(block, everyone, found, 0, np.isin(everyone, columns), trend_m[block.inner])
        return found

    def _record(
        self,
        block: Block,
        columns: Integers,
        found: Screening,
        n_trends: int,
        chosen: Mask | None = None,
        offset_m: Floats | float = 0.0,
    ) -> None:
        geometry, held, subspace, inner = self.geometry, found.held, found.subspace, block.inner
        weights, growth = found.weights[inner], np.minimum(held.variance[inner] / subspace.noise_variance, _MOST_EXCESS)
        own = np.zeros(weights.shape) if subspace.own_leverage is None else subspace.own_leverage[inner]
        # A well-supported trend is left as fitted: each step is later compared with its neighbours, which undoes it.
        smooth = np.minimum(own, 1.5 * n_trends / len(found.weights))
        held_out_m = geometry.observed_m[block.decided, columns] - held.residual[inner] * (1 - smooth * weights)
        noise = np.maximum(np.full(len(columns), subspace.noise_variance), _LEAST_NOISE_M**2)
        results = (
            (geometry.predicted_m, np.where(weights > 0, held_out_m, held.fit[inner] + offset_m)),
            (geometry.sigma_m, np.sqrt(growth * noise)),
            (geometry.excess, np.maximum(growth / (1 + smooth) - 1, 0)),
            (geometry.trend_excess, np.minimum(own - smooth + _DRIFT_EXCESS * max(subspace.rank - 1, 0), _MOST_EXCESS)),
            (geometry.stranded, ~(growth * np.minimum(noise, np.sort(noise)[len(noise) // 4]) < _STRANDED_M**2)),
        )
        keep = slice(None) if chosen is None else chosen
        if self._fitted:
            old_m, old_sigma_m = geometry.predicted_m[block.decided, columns], geometry.sigma_m[block.decided, columns]
            same = np.abs(results[0][1] - old_m) + np.abs(results[1][1] - old_sigma_m) < _SAME_SHARE * old_sigma_m
            self._moved[block.decided, columns] |= ~same
        for table, values in results:
            table[block.decided, columns[keep]] = values[:, keep]


def _score(held: HeldOut, weights: Floats) -> Floats:
    """A fault needs leaving out only if it moves what the others are predicted by, so more satellites bear more."""
    bearable = max(_FAULT_SCORE**2, 2.0 * weights.shape[1])
    scores: Floats = weights * held.residual**2 / np.maximum(bearable * held.variance, _LEAST_FAULT_M**2)
    return scores
