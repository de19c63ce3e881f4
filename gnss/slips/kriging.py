"""Predict one step of a stream from the steps around it, by the models of its noise that predict those best."""

import functools

import numpy as np

from ...core.arrays import Floats
from ...core.cholesky import factor, solve
from ...core.compiled import subroutine
from .blocks import MAX_TICKS

TAPS = 6  # Neighbours on each side of a step that predict it.
REACH = 24  # Neighbours on each side that show how well that works.
WINDOW = 2 * REACH  # The neighbours before the step, then those after it.
_ALL_TAPS = (1 << 2 * TAPS) - 1
_SIDE = (1 << TAPS) - 1
_SPAN = 16  # Of a filter: a step and its neighbours, padded so that it vectorises.
# Noise changes within minutes, so near neighbours count more.
NEARNESS = 1 / (np.abs(np.arange(WINDOW) - REACH + 0.5) + 3)
_MEMORY = 40.0  # Of a wandering rate, in steps.

# Each model is a mix of variances. Only their ratios matter.
_MODELS = np.array(
    [  # White in the level, white in the steps, a constant rate, a rate that wanders, one that curves.
        [1.0, 0.03, 0.0, 0.0, 0.0],  # Thermal noise.
        [1.0, 0.6, 0.0, 0.0, 0.0],  # Multipath.
        [0.1, 1.0, 1e4, 0.002, 0.0],  # A satellite's clock.
        [1.0, 0.1, 1e4, 0.005, 0.0],  # A quiet ionosphere, under noise.
        [1.0, 1.0, 1e4, 0.1, 0.0],
        [0.2, 1.0, 1e4, 0.4, 0.0],
        [0.05, 0.1, 1e4, 1.0, 0.0],  # An active one.
        [1.0, 0.5, 1e4, 0.5, 3.0],  # One that is crossed quickly.
    ]
)
N_MODELS = len(_MODELS)
_FIRST_WITH_RATE = 2
_HANDICAP = 1.08  # Range is mostly clock noise, so another model must beat that one by more than chance.
_EVIDENCE = 24  # A model's likelihood falls by this power of its mean error: about the neighbours that count.
_PLAUSIBLE = 1.2


def _covariances() -> Floats:
    """Of two steps, by model and by the lag between them."""
    lags = np.arange(MAX_TICKS + 2 * TAPS)
    wander = np.exp(-lags / _MEMORY)
    curve = _MEMORY**3 / 4 * (1 + lags / _MEMORY) * wander
    parts = np.array([2 * (lags == 0) - (lags == 1), lags == 0, lags >= 0, _MEMORY / 2 * wander, curve])
    covariances: Floats = _MODELS @ parts
    return covariances


_COVARIANCES = _covariances()


@functools.cache
def filter_tables() -> Floats:
    """Room for a filter per pattern of present neighbours and model, whose output is a standardised error."""
    return np.zeros((_ALL_TAPS + 1, N_MODELS, _SPAN))


@subroutine
def _solve_weights(model: int, pattern: int, n_ticks: int, weights: Floats) -> float:
    """Fill in the best weights for the sum of ``n_ticks`` steps, and return the variance of its error."""
    by_lag, gram = _COVARIANCES[model], np.zeros((2 * TAPS, 2 * TAPS))
    for i in range(2 * TAPS):
        gram[i, i], weights[i] = by_lag[0], 0.0
        if pattern >> i & 1:
            at = i + (n_ticks if i >= TAPS else 0)
            for j in range(i):
                gram[i, j] = by_lag[at - j - (n_ticks if j >= TAPS else 0)] * (pattern >> j & 1)
            for tick in range(n_ticks):
                weights[i] += by_lag[abs(at - TAPS - tick)]
    variance = n_ticks * by_lag[0]
    for lag in range(1, n_ticks):
        variance += 2 * (n_ticks - lag) * by_lag[lag]
    factor(gram, len(weights))
    return float(variance - solve(gram, weights, len(weights)))


@subroutine
def _fill_table(tables: Floats, pattern: int) -> None:
    weights = np.empty(2 * TAPS)
    for model in range(N_MODELS - 1, -1, -1):  # The first marks the pattern as filled, also to other threads.
        variance = _solve_weights(model, pattern, 1, weights)
        for tap in range(2 * TAPS):
            tables[pattern, model, tap + (tap >= TAPS)] = -weights[tap] / np.sqrt(variance)
        tables[pattern, model, TAPS] = 1 / np.sqrt(variance)


@subroutine
def krige(values: Floats, n_ticks: int, has_rate: bool, tables: Floats, errors: Floats) -> tuple[float, float]:
    """Predict the sum of the ``n_ticks`` steps in the middle of a window of neighbours.

    Args:
        values: Shape (WINDOW,), NaN where missing.
        n_ticks: The length of the step, at most ``MAX_TICKS``.
        has_rate: Whether to allow only the models that take a constant rate from the neighbours.
        tables: From ``filter_tables``; filled as patterns turn up.
        errors: Receives the error of the same prediction for each neighbour, scaled as if none were missing.

    Returns:
        The prediction, NaN if it has too little to go on, and its variance in units of that of ``errors``.
    """
    hole = min(n_ticks, TAPS)
    padded, present = np.zeros(WINDOW + TAPS + _SPAN), 0  # With the step's own place empty, and room at both ends.
    for slot in range(WINDOW):
        if not np.isnan(values[slot]):
            at = TAPS + slot + hole * (slot >= REACH)
            padded[at], present = values[slot], present | 1 << at
    trials, costs, known, total = np.empty((WINDOW, N_MODELS)), np.zeros(N_MODELS), 0, 0.0
    for slot in range(WINDOW):
        at = TAPS + slot + hole * (slot >= REACH)
        pattern = (present >> at - TAPS & _SIDE) | (present >> at + 1 & _SIDE) << TAPS
        if present >> at & 1 and pattern & pattern - 1:  # Two neighbours at least.
            if tables[pattern, 0, TAPS] == 0:
                _fill_table(tables, pattern)
            known, total = known | 1 << slot, total + NEARNESS[slot]
            start, row = np.uint64(at - TAPS), np.uint64(pattern)  # Unsigned indices need no check for wrapping.
            for model in range(N_MODELS):
                error = 0.0
                for tap in range(tables.shape[2]):
                    error += tables[row, model, tap] * padded[start + np.uint64(tap)]
                trials[slot, model] = error
                costs[model] += NEARNESS[slot] * abs(error)

    pattern = (present >> REACH & _SIDE) | (present >> REACH + TAPS + hole & _SIDE) << TAPS
    for needed in (pattern, _ALL_TAPS):
        if tables[needed, 0, TAPS] == 0:
            _fill_table(tables, needed)
    best = _FIRST_WITH_RATE
    for model in range(N_MODELS):
        costs[model] = (costs[model] + 1e-9) / tables[_ALL_TAPS, model, TAPS]
        if has_rate:
            costs[model] *= np.inf if model < _FIRST_WITH_RATE else 1.0 if model == _FIRST_WITH_RATE else _HANDICAP
    for model in range(N_MODELS):
        best = model if costs[model] < costs[best] else best
    for slot in range(WINDOW):
        errors[slot] = trials[slot, best] / tables[_ALL_TAPS, best, TAPS] if known >> slot & 1 else np.nan
    if not known or not pattern & pattern - 1:
        return np.nan, np.nan

    # Models that do about as well on the neighbours may part ways on the step, above all across a gap.
    weights, beliefs, mean, square, growth = np.empty(2 * TAPS), 0.0, 0.0, 0.0, 0.0
    for model in range(N_MODELS):
        if costs[model] < _PLAUSIBLE * costs[best]:
            for tap in range(2 * TAPS):
                weights[tap] = -tables[pattern, model, tap + (tap >= TAPS)] / tables[pattern, model, TAPS]
            variance, prediction = tables[pattern, model, TAPS] ** -2, 0.0
            if n_ticks > 1:
                variance = _solve_weights(model, pattern, n_ticks, weights)
            for tap in range(2 * TAPS):
                prediction += weights[tap] * padded[REACH + tap + hole * (tap >= TAPS)]
            belief = (costs[best] / costs[model]) ** _EVIDENCE
            beliefs, mean, square = beliefs + belief, mean + belief * prediction, square + belief * prediction**2
            growth += belief * variance * tables[_ALL_TAPS, model, TAPS] ** 2
    mean, sigma = mean / beliefs, 1.25 * costs[best] / total
    return mean, growth / beliefs + max(square / beliefs - mean * mean, 0.0) / sigma**2
