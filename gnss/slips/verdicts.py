"""Decide each examined step: no slip, a slip of known size, or a flag."""

import math

import numpy as np
from numpy.typing import NDArray

from ...core.arrays import Floats, Integers
from ...core.compiled import kernel, leaf, subroutine
from .blocks import MAX_TICKS
from .candidates import Prior
from .evidence import estimate
from .geometry import Geometry
from .integers import weigh
from .kriging import TAPS
from .series import Series
from .state import ANNOUNCED, DOUBT, EXAMINED, GAP, HALVES, NOISY, OPEN, PENDING, RESTART, STRANDED, TOO_LONG, WEAK

# A flag costs a user one ambiguity. A wrong repair or a missed slip costs a wrong position, unseen.
_REPAIR_CHANCE = 0.97
_WARY_CHANCE = 0.998  # In noise, in a cluster, and beside a signal that stays in doubt.
_CLUSTER = 3  # So many other breaks among the steps that predict this one can agree on a wrong trend.
_PASS_GROWTH = 30.0  # An unannounced step passes unless the data raise the odds of a slip this many times.

# The odds of any one slip of a single cycle against none, before the data.
_ANNOUNCED_ODDS = 0.3
_WEAK_ODDS = 0.03  # High enough that a step passes only if the data rule a slip out.
_WEAK_PASS_CHANCE = 0.97
_BLIND_CYCLES = 0.4  # A lone signal this noisy never passes: noise would cancel too many slips.
_WEAK_CYCLES = 0.2  # A signal known no better than this gets those odds.

# The odds that a step is not whole, per cycle of its range. They grow with each doubtful step nearby.
_FREE_ODDS = 0.01
_FREE_ODDS_PER_DOUBT = 0.05

_FREEDOM = 40.0  # Of the t distribution, were the noise known. Its measurement leaves about 18, as real residuals have.
_GAP_TICKS = 20.0  # Over a gap the noise is less well known, and the tails are heavier still.
_MAX_SIGNALS = 10  # The search is exponential in their number.
_MAX_PASSES = 4


@kernel
def decide(series: Series, geometry: Geometry, column: int, silent_odds: float, tables: Floats) -> None:
    """Give a verdict on each of a satellite's pending steps, and check it again whenever a neighbour's changes.

    Args:
        series: Updated in place.
        geometry: The predicted ranges.
        column: The satellite's, in them.
        silent_odds: Of any one unannounced slip of a single cycle.
        tables: Of kriging weights.
    """
    n_rows, n_signals = series.state.shape
    group = np.empty(n_signals, np.int64)
    for passes_left in range(_MAX_PASSES - 1, -1, -1):
        again = False
        for row in range(n_rows):
            states = 0
            for signal in range(n_signals):
                states |= series.state[row, signal]
            before, changed = row, False
            while states & PENDING:  # Signals that return from a gap come after those that can vouch for them.
                later, before, size, group_states = before, -1, 0, 0
                for signal in range(n_signals):
                    if before < series.previous[row, signal] < later:
                        before = series.previous[row, signal]
                if before < 0:
                    break
                for signal in range(n_signals):
                    if series.previous[row, signal] == before:
                        group[size], size, group_states = signal, size + 1, group_states | series.state[row, signal]
                if group_states & EXAMINED:
                    changed |= _decide_group(series, geometry, column, row, group[:size], silent_odds, tables)
            if changed:
                again = True
                for near in range(max(row - TAPS, 0) if passes_left else row, min(row + TAPS + 1, n_rows)):
                    for signal in range(n_signals):
                        if near != row and series.state[near, signal] & EXAMINED:
                            series.state[near, signal] |= PENDING
        if not again:
            break


@subroutine
def _decide_group(
    series: Series, geometry: Geometry, column: int, row: int, group: Integers, silent_odds: float, tables: Floats
) -> bool:
    """Decide the signals whose steps span the same two epochs. Returns whether their neighbours are affected."""
    size, states, changed = len(group), 0, False
    for signal in group:
        states |= series.state[row, signal]
    n_ticks = series.ticks[row] - series.ticks[series.previous[row, group[0]]]
    cycles, covariance, support = np.empty(size), np.empty((size, size)), 0.0
    if not states & (RESTART | TOO_LONG) and n_ticks <= MAX_TICKS and size <= _MAX_SIGNALS:
        support = estimate(series, geometry, column, row, group, tables, cycles, covariance)
    exact, chance, pass_chance = np.zeros(size), np.zeros(size), 1.0
    if support > 0:
        freedom = 1 / (1 / _FREEDOM + 1 / support + ((n_ticks - 1) / _GAP_TICKS) ** 2)
        exact, chance, pass_chance = _chances(series, row, group, states, cycles, covariance, silent_odds, freedom)

    wary = (states & NOISY != 0 and not states & ANNOUNCED) or (states & STRANDED != 0 and size == 1)
    wary = wary or _breaks_nearby(series, row, group) >= _CLUSTER
    repair_chance = _WARY_CHANCE if wary else _REPAIR_CHANCE
    eventful, whole = states & ANNOUNCED != 0, True
    for k in range(size):
        eventful |= exact[k] != 0 or chance[k] <= pass_chance
        whole &= chance[k] > repair_chance
    needed = (
        pass_chance
        if not eventful
        else repair_chance
        if whole and exact.any() | (states & ANNOUNCED != 0)
        else _WARY_CHANCE
    )
    for k in range(size):
        old = series.state[row, group[k]]
        known = support > 0 and covariance[k, k] < (1 + abs(cycles[k])) ** 2
        # A step that is flagged only for want of proof still shows its neighbours what the noise is like.
        likely_none = not old & ANNOUNCED and (exact[k] == 0 and chance[k] > 0.5 if known else not old & OPEN)
        verdict = 0 if chance[k] > needed else DOUBT if likely_none else DOUBT | OPEN
        value = (cycles[k] if known else np.nan) if verdict & OPEN else 0.0 if verdict else exact[k]
        changed |= verdict & OPEN != old & OPEN or (not verdict & OPEN and value != series.cycles[row, group[k]])
        series.state[row, group[k]] = old & ~(PENDING | OPEN | DOUBT) | EXAMINED | verdict
        series.cycles[row, group[k]], series.confidence[row, group[k]] = value, chance[k]
    return changed


@subroutine
def _chances(
    series: Series,
    row: int,
    group: Integers,
    states: int,
    cycles: Floats,
    covariance: Floats,
    silent_odds: float,
    freedom: float,
) -> tuple[Floats, Floats, float]:
    """Each signal's likeliest exact slip, its probability, and what that must reach for no slip to pass."""
    units, glitches, announced, weak = np.empty(len(group)), np.empty((2, len(group))), 0, False
    for k in range(len(group)):
        state = series.state[row, group[k]]
        announced |= (state & ANNOUNCED != 0) << k
        weak |= covariance[k, k] > _WEAK_CYCLES**2 and (series.holds_integers or states & WEAK != 0)
        units[k] = 0.5 if state & HALVES else 1.0
        glitches[0, k] = series.wavelength_m[group[0]] / series.wavelength_m[group[k]]
        glitches[1, k] = glitches[0, k] * series.ionosphere[group[k]] / series.ionosphere[group[0]]
    free_odds = _FREE_ODDS + _FREE_ODDS_PER_DOUBT * _doubts_nearby(series.state, row, group)
    weak = weak and not announced
    if weak:
        prior = Prior(announced, math.log(_WEAK_ODDS), math.log(free_odds), math.log(free_odds))
        exact, chance = weigh(cycles, covariance, glitches, units, prior, freedom)
        if not exact.any():
            return exact, chance, 1.0 if len(group) == 1 and covariance[0, 0] > _BLIND_CYCLES**2 else _WEAK_PASS_CHANCE
    # With no whole slip in sight, an odd step that nobody announced is as likely as one: the tracking went wrong.
    odds, odd_odds = (_ANNOUNCED_ODDS, free_odds) if announced else (silent_odds, 1.0)
    prior = Prior(announced, math.log(odds), math.log(free_odds), math.log(odd_odds))
    exact, chance = weigh(cycles, covariance, glitches, units, prior, freedom)
    return exact, chance, 1.0 if weak else 1 - _PASS_GROWTH * silent_odds


@leaf
def _doubts_nearby(state: NDArray[np.uint16], row: int, group: Integers) -> int:
    count = 0
    for near in range(max(row - 2 * TAPS, 0), min(row + 2 * TAPS + 1, len(state))):
        doubtful = False
        for signal in group:
            doubtful |= state[near, signal] & (DOUBT | OPEN | GAP) == DOUBT | OPEN
        count += doubtful and near != row
    return count


@leaf
def _breaks_nearby(series: Series, row: int, group: Integers) -> int:
    """The rows nearby at which every signal of the group slips or may slip."""
    count = 0
    for near in range(max(row - TAPS, 0), min(row + TAPS + 1, len(series.state))):
        broken = near != row
        for signal in group:
            broken &= series.state[near, signal] & (ANNOUNCED | OPEN) != 0 or series.cycles[near, signal] != 0
        count += broken
    return count
