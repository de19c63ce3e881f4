"""Decide each examined step: no slip, a slip of known size, or a flag."""

import math

import numpy as np

from ...core.arrays import Floats, Integers
from ...core.compiled import kernel, subroutine
from .blocks import MAX_TICKS
from .evidence import estimate
from .geometry import Geometry
from .integers import weigh
from .kriging import TAPS
from .series import Series
from .state import ANNOUNCED, DOUBT, EXAMINED, GAP, HALVES, NOISY, OPEN, PENDING, RESTART, TOO_LONG, WEAK

# A flag costs a user one ambiguity. A wrong repair or a missed slip costs a wrong position, unseen.
_REPAIR_CHANCE = 0.97
_WARY_CHANCE = 0.998  # In noise, and beside a signal that stays in doubt.
_PASS_GROWTH = 30.0  # An unannounced step passes unless the data raise the odds of a slip this many times.

# The odds of any one slip of a single cycle against none, before the data.
_ANNOUNCED_ODDS = 0.3
_WEAK_ODDS = 0.03  # High enough that a step passes only if the data rule a slip out.
_WEAK_PASS_CHANCE = 0.97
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
    size, before, states, announced = len(group), np.int64(series.previous[row, group[0]]), 0, 0
    cycles, covariance, units, glitches = np.empty(size), np.empty((size, size)), np.empty(size), np.empty((2, size))
    for k in range(size):
        state = series.state[row, group[k]]
        states, announced = states | state, announced | (state & ANNOUNCED != 0) << k
        units[k] = 0.5 if state & HALVES else 1.0
        glitches[0, k] = series.wavelength_m[group[0]] / series.wavelength_m[group[k]]
        glitches[1, k] = glitches[0, k] * series.ionosphere[group[k]] / series.ionosphere[group[0]]
    support, n_ticks = 0.0, series.ticks[row] - series.ticks[before]
    if not states & (RESTART | TOO_LONG) and n_ticks <= MAX_TICKS and size <= _MAX_SIGNALS:
        support = estimate(series, geometry, column, row, group, tables, cycles, covariance)
    exact, chance, pass_chance = np.zeros(size), np.zeros(size), 1 - _PASS_GROWTH * silent_odds
    if support > 0:
        free_log_odds = math.log(_FREE_ODDS + _FREE_ODDS_PER_DOUBT * _doubts_nearby(series, row, group))
        freedom, log_odds = (
            1 / (1 / _FREEDOM + 1 / support + ((n_ticks - 1) / _GAP_TICKS) ** 2),
            math.log(_ANNOUNCED_ODDS if announced else silent_odds),
        )
        exact, chance = weigh(cycles, covariance, glitches, units, announced, log_odds, free_log_odds, freedom)
        weak, slipped = False, announced != 0
        for k in range(size):
            weak |= covariance[k, k] > _WEAK_CYCLES**2 and (series.holds_integers or states & WEAK != 0)
            slipped |= exact[k] != 0
        if weak and not slipped:
            rival, chance = weigh(
                cycles, covariance, glitches, units, announced, math.log(_WEAK_ODDS), free_log_odds, freedom
            )
            for k in range(size):
                chance[k] = 1 - chance[k] if rival[k] else chance[k]
            pass_chance = _WEAK_PASS_CHANCE

    repair_chance = _WARY_CHANCE if states & NOISY and not announced else _REPAIR_CHANCE
    eventful, whole, changed = announced != 0, True, False
    for k in range(size):
        eventful |= exact[k] != 0 or chance[k] <= pass_chance
        whole &= chance[k] > repair_chance
    needed = pass_chance if not eventful else repair_chance if whole else _WARY_CHANCE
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
def _doubts_nearby(series: Series, row: int, group: Integers) -> int:
    count = 0
    for near in range(max(row - 2 * TAPS, 0), min(row + 2 * TAPS + 1, len(series.state))):
        doubtful = False
        for signal in group:
            doubtful |= series.state[near, signal] & (DOUBT | GAP) == DOUBT
        count += doubtful and near != row
    return count
