"""Second opinions on the repairs, from tests that need no model of the noise."""

import numpy as np

from ...core.arrays import Floats, Integers
from ...core.compiled import kernel, subroutine
from .kriging import TAPS
from .series import Series, gather_increments
from .state import ANNOUNCED, DOUBT, OPEN

_REACH = 3
_MANY_FLAGS = 3
_UPSET_CHANCE = 0.9999  # With code in place of range, up to half of all odd steps look whole at lesser odds.
_VISIBLE_M = 0.035  # In the difference of two signals: two thirds of what one cycle on both GPS bands makes.
_NOISE_SHARE = 0.75  # Of the neighbours' middle range: growth that noise can explain.


def verify(satellites: list[Series], n_epochs: int) -> None:
    """Turn the repairs that fail these tests into flags."""
    upset = np.zeros(n_epochs, np.int64)
    for series in satellites:
        _withdraw_if_worse(series)
        _vote(series, upset)
    for series in satellites:
        _withdraw_among_flags(series, upset)


@kernel
def _vote(series: Series, upset: Integers) -> None:
    """Add 3 at each epoch where all of a satellite's signals take steps of unknown size, and take 1 off elsewhere."""
    for row in range(len(series.state)):
        settled = False
        for signal in range(series.state.shape[1]):
            settled |= series.previous[row, signal] >= 0 and not series.state[row, signal] & OPEN
        upset[series.places[row]] += -1 if settled else 3


@kernel
def _withdraw_among_flags(series: Series, upset: Integers) -> None:
    """Flag each repair that lies among flags.

    Among its signal's own, it would lengthen no arc, and its neighbours are poor witnesses. Where a quarter of the
    satellites take odd steps at once, the others may look whole by chance.
    """
    state = series.state.copy()
    for row in range(len(state)):
        for signal in range(state.shape[1]):
            if series.cycles[row, signal] != 0 or state[row, signal] & ANNOUNCED:
                n_flags = 0
                for near in range(max(row - TAPS, 0), min(row + TAPS + 1, len(state))):
                    n_flags += state[near, signal] & DOUBT != 0
                lucky = upset[series.places[row]] > 0 and series.confidence[row, signal] < _UPSET_CHANCE
                series.state[row, signal] |= (DOUBT | OPEN) * (n_flags >= _MANY_FLAGS or lucky)


@kernel
def _withdraw_if_worse(series: Series) -> None:
    """Flag each unannounced repair after which two signals part further than before, against their usual drift."""
    n_rows, n_signals = series.state.shape
    rows, signals, near_m = (
        np.empty(2 * _REACH + 1, np.int64),
        np.arange(n_signals),
        np.empty((n_signals, 2 * _REACH + 1)),
    )
    for row in range(n_rows):
        silent = False
        for signal in range(n_signals):
            silent |= series.cycles[row, signal] != 0 and not series.state[row, signal] & (ANNOUNCED | DOUBT)
        if not silent:
            continue
        for k in range(len(rows)):
            rows[k] = row + k - _REACH if row + k - _REACH < n_rows else 0
        gather_increments(series, rows, signals, near_m)
        worse = False
        for a in range(n_signals):
            for b in range(a):
                slip_m = series.cycles[row, a] * series.wavelength_m[a] - series.cycles[row, b] * series.wavelength_m[b]
                after_m, spread_m = _jump(near_m, a, b)
                worse |= abs(after_m) - abs(after_m + slip_m) > max(_VISIBLE_M, _NOISE_SHARE * spread_m)
        if worse:
            for signal in range(n_signals):
                series.state[row, signal] |= (DOUBT | OPEN) * (series.cycles[row, signal] != 0)


@subroutine
def _jump(near_m: Floats, a: int, b: int) -> tuple[float, float]:
    """The difference of two signals at the middle step less its median around it, and its middle range there."""
    ordered_m, count = np.empty(2 * _REACH), 0
    for k in range(2 * _REACH + 1):
        value_m, at = near_m[a, k] - near_m[b, k], count
        if k != _REACH and not np.isnan(value_m):
            while at > 0 and ordered_m[at - 1] > value_m:
                ordered_m[at], at = ordered_m[at - 1], at - 1
            ordered_m[at], count = value_m, count + 1
    if count == 0:
        return np.nan, np.nan
    median_m = (ordered_m[(count - 1) // 2] + ordered_m[count // 2]) / 2
    return near_m[a, _REACH] - near_m[b, _REACH] - median_m, ordered_m[count - 1 - count // 4] - ordered_m[count // 4]
