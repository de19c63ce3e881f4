"""One model of the signal subspace, with the evidence that it has gathered on each element."""

import math

import numpy as np

from ..core.arrays import Array, Floats, Mask
from ..core.holdout import HeldOut
from ..core.screening import Screening, screen
from ..core.subspace import Model
from .description import Trace
from .evidence import BLOCK, HISTORY, N_BLOCKS, N_SUMS, OBSERVED, PRECISION, sum_block
from .freesubspace import FreeSubspace
from .geometry import Geometry
from .link import Levels
from .planewaves import PlaneWaves
from .scores import GAIN_ERROR, GAIN_NOISE, SOUND, THRESHOLD, USUAL_SHAPE, score_elements

# Gains known no better than this, in variance, say nothing about a scatter of a few percent.
_VAGUE_GAIN = 0.01
_LEARNED_CAUTION = 1.25
# A long recording gives noise more chances too. The threshold rises so that their sum stays small, but not for ever.
_USUAL_LENGTH, _LATENESS, _MOST_LATENESS = 1024, 1.5, 14.0


class Watch:
    """Screens consecutive blocks, of which the first begins at snapshot ``start``.

    Attributes:
        learned: Whether the model may learn an element's response, and with it a fault. Plane waves cannot.
        levels: Of the latest block.
        informed: Whether most elements took part in that block. A fit to a few passes for good, whatever the model.
    """

    levels: Levels
    informed: bool

    def __init__(self, model: Model, n_elements: int, geometry: Geometry | None, start: int) -> None:
        self.model, self.learned = model, not isinstance(model, PlaneWaves)
        self.n_blocks = 0
        self._start = self._stop = start
        self._neighbours = geometry.neighbours if geometry and not self.learned else np.empty((0, 2), np.int64)
        self._rim = geometry.edge**4 if geometry else np.zeros(n_elements)
        # More elements give noise more chances, and so does a learned basis, which has noise of its own.
        self._threshold = (THRESHOLD + max(math.log(n_elements / 64), 0)) * (_LEARNED_CAUTION if self.learned else 1)
        self._history = np.zeros((HISTORY, 4, n_elements), np.complex128)
        self._sums = np.zeros((N_BLOCKS, N_SUMS, n_elements))
        self._everything = np.ones(n_elements)
        self._usual, self._state = np.ones(USUAL_SHAPE), np.zeros((3, n_elements))

    def screen(self, block: Array, weights: Floats, missing: Mask | None) -> Screening:
        """Fit the next block without its suspects. A ``missing`` sample is 0, and its element has weight 0."""
        whole = self._everything if missing is None else np.where(missing.any(axis=0), 0.0, 1.0)
        # The free subspace also learns the rows of the elements that have weight 0, so it must see their gaps.
        gapped = missing is not None and isinstance(self.model, FreeSubspace)
        sums, history = self._sums[self.n_blocks % N_BLOCKS], self._history[self.n_blocks * BLOCK % HISTORY :]
        self.n_blocks, self._stop = self.n_blocks + 1, self._stop + len(block)

        def score(held: HeldOut, weights: Floats) -> Floats:
            in_use, present = self._if_known(weights[0]), self._if_known(whole)
            self.informed = present is self._everything or 2 * int(np.count_nonzero(present)) > len(present)
            residual = np.nan_to_num(held.residual) if gapped else held.residual
            self.levels = Levels(*sum_block(block, held.fit, residual, held.leverage, present, in_use, sums, history))
            return self.scores(in_use, strict=False)

        shown = np.where(missing, np.nan, block) if gapped and missing is not None else block
        return screen(self.model, shown, weights, score, max_rounds=block.shape[1])

    def drop_unpredicted(self, filled: Mask) -> None:
        """Clear the marks, shape (time, element), of the samples that the latest block's fit cannot stand in for."""
        predicted = self._if_known(self._everything)
        if predicted is not self._everything or not self.informed:
            filled &= self.informed & (predicted > 0)

    def _if_known(self, values: Floats) -> Floats:
        known = self.model.known if isinstance(self.model, FreeSubspace) else None
        return values if known is None else values * known

    def scores(self, in_use: Floats, *, strict: bool) -> Floats:
        scores = score_elements(
            self._sums,
            self.n_blocks,
            self._if_known(in_use),
            self._neighbours,
            self._rim,
            self.learned,
            strict,
            self._usual,
            self._state,
        )
        lateness = min(_LATENESS * math.log(max(self._stop / _USUAL_LENGTH, 1)), _MOST_LATENESS)
        scores *= THRESHOLD / (self._threshold + lateness)
        return scores

    def looks_sound(self, element: int) -> bool:
        """Tell whether a whole long window has shown the element to be healthy."""
        return self.n_blocks >= N_BLOCKS and bool(self._state[SOUND, element])

    def scatter(self, in_use: Mask) -> float | None:
        """Return the rms gain error of these elements in the long window, if it can be measured."""
        error, noise = self._state[GAIN_ERROR, in_use], self._state[GAIN_NOISE, in_use]
        if self.learned or not len(noise) or not 0 < np.median(noise) < _VAGUE_GAIN:
            return None
        weights = 1 / (noise + np.median(error)) ** 2  # An element in a fade tells little.
        return math.sqrt(max(np.average(error - noise, weights=weights), 0))

    def snapshots(self, length: int) -> Array:
        """Return up to ``length`` of the snapshots before the latest block, with NaN for the missing samples."""
        stop = (self.n_blocks - 1) * BLOCK
        past = self._history[np.arange(max(stop - length, 0), stop) % HISTORY]
        return np.where((past[:, OBSERVED] == 0) & (past[:, PRECISION] == 0), np.nan, past[:, OBSERVED])

    def trace(self, element: int) -> Trace:
        stop = self._stop - self._start
        rows = np.arange(max(stop - HISTORY + BLOCK, 0), stop)
        return Trace.of(self._stop - len(rows), self._history[rows % HISTORY, :, element])
