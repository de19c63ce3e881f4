"""A second opinion on each repair that nobody announced, from a test that needs no model of the noise."""

import numpy as np

from .series import Series, gather_increments
from .state import ANNOUNCED, DOUBT, OPEN

_REACH = 3
_LEAST_GROWTH_M = 0.035  # Two thirds of what one cycle on both GPS bands makes.
_NOISE_SHARE = 0.75  # Of the neighbours' range, which is growth that noise can explain.


def flag_repairs_that_widen_jumps(series: Series) -> None:
    """Flag the rows where two signals part further after the repair than before it, against their usual drift."""
    n_rows, n_signals = series.state.shape
    entries = np.flatnonzero(series.cycles != 0)
    rows = np.unique(entries[series.state.ravel()[entries] & (ANNOUNCED | DOUBT) == 0] // n_signals)
    if not len(rows) or n_signals < 2:
        return
    near = rows[:, None] + np.arange(-_REACH, _REACH + 1)
    repaired_m = np.empty((n_signals, near.size))
    gather_increments(series, np.where(near < n_rows, near, 0).ravel(), np.arange(n_signals), repaired_m)
    first, second = np.triu_indices(n_signals, 1)
    apart_m = (repaired_m[first] - repaired_m[second]).reshape(len(first), *near.shape)
    around_m = np.sort(np.delete(apart_m, _REACH, axis=2), axis=2)
    count = np.count_nonzero(~np.isnan(around_m), axis=2, keepdims=True)
    low_m, middle_m, other_m, high_m = np.moveaxis(
        np.take_along_axis(
            around_m,
            np.concatenate([count // 4, (count - 1) // 2, count // 2, count - 1 - count // 4], axis=2) % (2 * _REACH),
            axis=2,
        ),
        2,
        0,
    )
    after_m = apart_m[:, :, _REACH] - (middle_m + other_m) / 2
    slips_m = (series.cycles[rows] * series.wavelength_m).T
    growth_m = np.abs(after_m) - np.abs(after_m + slips_m[first] - slips_m[second])
    worse = rows[(growth_m > np.maximum(_LEAST_GROWTH_M, _NOISE_SHARE * (high_m - low_m))).any(axis=0)]
    series.state[worse] |= (series.cycles[worse] != 0) * np.uint16(DOUBT | OPEN)
