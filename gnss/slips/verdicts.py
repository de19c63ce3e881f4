"""Decide each examined step: no slip, a slip of known size, or open."""

import math

import numpy as np

from ...core.arrays import Floats, Integers
from ...core.compiled import kernel
from .evidence import estimate
from .geometry import MAX_TICKS, Geometry
from .integers import weigh
from .series import EXAMINE, GAP, HALVES, MARKED, NOISY, OPEN, RESTART, STRANDED, Series

# A flag costs a user one ambiguity. A wrong repair or a missed slip costs a wrong position, unseen.
_REPAIR_CHANCE = 0.98
_PARTIAL_CHANCE = 0.998  # Beside a signal that stays in doubt.
_PASS_GROWTH = 30.0  # An unannounced step passes unless the data raise the odds of a slip this many times.

# The odds of any one slip of a single cycle against none, before the data.
_ANNOUNCED_ODDS = 0.3
_STRANDED_ODDS = 0.03  # High enough that a step passes only if the data rule a slip out.

_FREEDOM = 40.0  # Of the t distribution, where the noise is well measured.
_MAX_SIGNALS = 10  # The search is exponential in their number.


@kernel
def decide(series: Series, geometry: Geometry, column: int, silent_odds: float, tables: Floats) -> int:
    """Give a verdict on each of a satellite's examined steps, in place. Returns how many verdicts changed."""
    n_signals, changes = len(series.wavelength_m), 0
    group = np.empty(n_signals, np.int64)
    for row in range(len(series.places)):
        states = 0
        for signal in range(n_signals):
            states |= series.state[row, signal]
        before = row
        while states & EXAMINE:  # Signals that return from a gap come after those that can vouch for them.
            later, before = before, -1
            for signal in range(n_signals):
                if before < series.previous[row, signal] < later:
                    before = series.previous[row, signal]
            if before < 0:
                break
            size, group_states = 0, 0
            for signal in range(n_signals):
                if series.previous[row, signal] == before:
                    group[size], size, group_states = signal, size + 1, group_states | series.state[row, signal]
            if group_states & EXAMINE:
                changes += _decide_group(series, geometry, column, before, row, group[:size], group_states, silent_odds, tables)
    return changes


@kernel
def _decide_group(
    series: Series, geometry: Geometry, column: int, before: int, row: int, group: Integers, states: int, silent_odds: float, tables: Floats
) -> int:
    size, announced, changes = len(group), 0, 0
    cycles, covariance, units = np.empty(size), np.empty((size, size)), np.empty(size)
    for k in range(size):
        state = series.state[row, group[k]]
        announced |= (state & (MARKED | GAP) != 0) << k
        units[k] = 0.5 if state & HALVES else 1.0
    support = 0.0
    if not states & RESTART and series.ticks[row] - series.ticks[before] <= MAX_TICKS and size <= _MAX_SIGNALS:
        support = estimate(series, geometry, column, before, row, group, tables, cycles, covariance)
    exact, chance = np.zeros(size), np.zeros(size)
    if support > 0:
        odds = _ANNOUNCED_ODDS if announced else _STRANDED_ODDS if states & (STRANDED | NOISY) else silent_odds
        exact, chance = weigh(cycles, covariance, units, announced, math.log(odds), 1 / (1 / _FREEDOM + 1 / support))
    pass_chance = 1 - _PASS_GROWTH * (1e-3 if states & (STRANDED | NOISY) else silent_odds)
    eventful, whole = announced != 0, True
    for k in range(size):
        eventful |= exact[k] != 0 or chance[k] <= pass_chance
        whole &= chance[k] > _REPAIR_CHANCE
    needed = pass_chance if not eventful else _REPAIR_CHANCE if whole else _PARTIAL_CHANCE
    for k in range(size):
        signal, was_open = group[k], series.state[row, group[k]] & OPEN != 0
        settled = chance[k] > needed
        changes += settled == was_open or (settled and exact[k] != series.cycles[row, signal])
        series.state[row, signal] = series.state[row, signal] & ~OPEN | (EXAMINE if settled else EXAMINE | OPEN)
        known = support > 0 and covariance[k, k] < (1 + abs(cycles[k])) ** 2
        series.cycles[row, signal] = exact[k] if settled else cycles[k] if known else np.nan
        series.confidence[row, signal] = chance[k]
    return changes
