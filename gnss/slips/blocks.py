"""Cut the timeline into overlapping blocks, and give each the trends that a range can follow within it."""

import functools
import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...core.arrays import Floats
from .timeline import Timeline, row_medians

MAX_TICKS = 16  # The longest step that a trend is carried across.
_STRIDE = 32  # Epochs that each block decides.
_MARGIN = 12  # Epochs on either side that only lend it context.
_GROUND_RATE_M_S = 700.0  # The fastest range rate seen from the ground.
_CURVATURE_PER_M = 3e-7  # Each derivative of range is about this, times the rate, times the derivative before.
_TREND_ERROR_M = 0.002


class Block(NamedTuple):
    """Epochs of the timeline: those that are fitted together, and those among them that take their results."""

    fitted: slice
    decided: slice

    @property
    def inner(self) -> slice:
        """The decided epochs, counted from the block's first."""
        return slice(self.decided.start - self.fitted.start, self.decided.stop - self.fitted.start)


def cut_blocks(timeline: Timeline) -> Iterator[Block]:
    """No block spans a long pause, a restart or a change of rate."""
    n_ticks = np.diff(timeline.ticks)
    pause = (n_ticks > MAX_TICKS) | (np.diff(timeline.sessions) > 0)
    new_rate = np.abs(np.diff(np.log(np.abs(np.diff(timeline.true_s)) / n_ticks + 1e-9))) > 1
    firsts = 1 + np.flatnonzero(np.append(True, pause[:-1] | new_rate))
    for first, next_first in itertools.pairwise([*firsts, len(timeline.ticks)]):
        stop = next_first - pause[next_first - 2 : next_first - 1].sum()
        for start in range(first, stop, _STRIDE):
            begin = max(min(start - _MARGIN, stop - _STRIDE - 2 * _MARGIN), first)
            yield Block(
                slice(begin, min(begin + _STRIDE + 2 * _MARGIN, stop)), slice(start, min(start + _STRIDE, stop))
            )


def range_rate_m_s(increments_m: Floats, timeline: Timeline) -> float:
    """About the fastest that a satellite nears or leaves the receiver: ten times more in orbit than on the ground."""
    sample = np.arange(1, len(increments_m), 1 + len(increments_m) // 64)
    rates_m_s = increments_m[sample] / np.diff(timeline.true_s)[sample - 1, None]
    spread_m_s = row_medians(np.abs(rates_m_s - row_medians(rates_m_s)[0][:, None]))[0]
    return float(np.fmax(1.5 * row_medians(np.append(spread_m_s, np.nan)[None])[0][0], _GROUND_RATE_M_S))


def trends(block: Block, timeline: Timeline, rate_m_s: float) -> Floats:
    """The increments of polynomials in true time, as many as the range needs; shape (epoch, degree)."""
    times_s = timeline.true_s[block.fitted.start - 1 : block.fitted.stop]
    half_s = (times_s[-1] - times_s[0]) / 2
    degree = min(_degree(rate_m_s, round(half_s, 1)), max(len(times_s) // 4, 3), len(times_s) - 1)
    angles = np.arccos(np.clip((times_s - times_s[0]) / half_s - 1, -1, 1))
    chebyshev: Floats = np.cos(np.outer(angles, np.arange(1, degree + 1)))
    return chebyshev[1:] - chebyshev[:-1]


@functools.lru_cache
def _degree(rate_m_s: float, half_s: float) -> int:
    turn = _CURVATURE_PER_M * rate_m_s * half_s
    return next((n for n in range(3, 16) if rate_m_s * half_s * turn**n / math.factorial(n + 1) < _TREND_ERROR_M), 16)
