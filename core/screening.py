"""The noise-subspace test: fit, score the held-out residuals, flag the worst, and fit again without it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .arrays import Array, Floats, Mask
from .holdout import HeldOut, held_out
from .subspace import Model, Subspace

Score = Callable[[HeldOut, Floats], Floats]
"""Maps held-out residuals and the current weights to scores, of which any above 1 is a fault.

Shape (channel,) accuses whole channels; shape (time, channel) accuses single entries.
"""


@dataclass(frozen=True)
class Screening:
    """The last fit, which no flagged entry took part in.

    Attributes:
        flagged: What this call flagged, in the shape of the scores.
        weights: The given weights, with 0 at what was flagged.
    """

    subspace: Subspace
    held: HeldOut
    flagged: Mask
    weights: Floats


def screen(model: Model, block: Array, weights: Floats, score: Score, *, max_rounds: int = 64) -> Screening:
    """Flag the faults in a block of shape (time, channel), worst first.

    A loud fault spreads into the residuals of its neighbours, so each round flags only the worst channel or, for
    scores per entry, the worst entry of each snapshot.
    """
    subspace, given = model.fit(block, weights), weights
    for rounds_left in range(max_rounds, -1, -1):
        held = held_out(block, subspace, weights)
        scores = score(held, weights)
        scores = np.where(_in_use(weights, scores.ndim), scores, 0.0)
        if rounds_left == 0 or not scores.max(initial=0) > 1:
            break
        weights = np.where(_worst(scores), 0.0, weights)
        subspace = model.refit(weights)
    return Screening(subspace, held, _in_use(given, scores.ndim) & ~_in_use(weights, scores.ndim), weights)


def _in_use(weights: Floats, ndim: int) -> Mask:
    in_use: Mask = weights > 0 if ndim == 2 else weights.max(axis=0) > 0
    return in_use


def _worst(scores: Floats) -> Mask:
    worst: Mask = (scores > 1) & (scores == scores.max(axis=-1, keepdims=True))
    return worst
