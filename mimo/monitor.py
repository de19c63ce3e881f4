"""Diagnose a stream of snapshots as it arrives, in bounded memory."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..core.arrays import Array, Floats, Mask
from ..core.screening import Screening
from ..core.subspace import Model
from ..core.trackers import TrackerModel
from .evidence import BLOCK, HISTORY, N_BLOCKS
from .findings import Finding
from .flags import Flags
from .freesubspace import WINDOW, FreeSubspace
from .geometry import MAX_ELEMENTS, Geometry
from .lagging import Lagging
from .link import FitVerdict, Outages
from .planewaves import PlaneWaves
from .scores import REVIEW_BLOCKS
from .watch import Watch

MIN_ELEMENTS = 4
_RETRY_BLOCKS = 8  # How often plane waves are tried while they do not fit.
# The free subspace learns what a faulty element delivers, so all that it can take away is what the fault adds.
_ADDITIVE_KINDS = ("noisy", "offset")
# What a few waves miss of a continuum of paths gathers beside faults, and above all at the rim of the array.
_DOUBT, _EDGE_DOUBT = 1.25, 10.0
# With gaps in more of the elements, doubtful plane waves match the others whatever the array, and predict nothing.
_MOST_GAPPED = 0.25
_LARGEST_SAMPLE = 1e30  # No receiver gives more, but bytes that are read as the wrong type do.


class Corrected(NamedTuple):
    """Arrays of shape (snapshot, element).

    Attributes:
        snapshots: As they came, but for the filled samples.
        filled: Where a flagged element's sample, or a missing one, was replaced by ``signal``.
        signal: The model's estimate of the signal without noise.
    """

    snapshots: Array
    filled: Mask
    signal: Array


class Monitor:
    """Find faulty elements and outages in the snapshots of a fully digital receive array.

    Args:
        array: A `Geometry`, for the plane-wave model; or the number of elements, for the free subspace.
        model: Any other model of the signal subspace. It is used throughout, with no fallback.
        hindsight: Hold the output back by 512 snapshots, so that a fault is filled from its onset to its end,
            and not from when it was flagged to when it was cleared.

    Attributes:
        n_snapshots: How many have been diagnosed.
        doubtful_snapshots: In how many plane waves fitted loosely or were many, so that the free subspace watched too.
        fallback_snapshots: In how many plane waves did not fit, so that the free subspace stood in.
        gapped_snapshots: In how many half the elements or more had gaps, so that they could not be judged.
    """

    def __init__(self, array: Geometry | int, *, model: Model | None = None, hindsight: bool = False) -> None:
        if not isinstance(array, Geometry | int | np.integer):
            raise ValueError(f"array must be a count, or a Geometry such as Geometry.grid('8x8'), got {array!r}")
        if model is not None and not hasattr(model, "refit"):
            raise ValueError(f"model must be a model of core, such as TrackerModel(Past(64, 4)), got {model!r}")
        self.geometry = array if isinstance(array, Geometry) else None
        self.n_elements = n_elements = array.n_elements if isinstance(array, Geometry) else array
        if not MIN_ELEMENTS <= n_elements <= MAX_ELEMENTS:
            raise ValueError(f"a diagnosis needs {MIN_ELEMENTS} to {MAX_ELEMENTS} elements, got {n_elements}")
        self.n_snapshots = self.doubtful_snapshots = self.fallback_snapshots = self.gapped_snapshots = 0
        self._plane_waves = PlaneWaves(self.geometry) if model is None and self.geometry else None
        model = Lagging(model) if isinstance(model, TrackerModel) else model
        self._main = self._watch(model or self._plane_waves or FreeSubspace(n_elements))
        self._beside: Watch | None = None
        self._flags, self._verdict, self._outages = Flags(), FitVerdict(n_elements), Outages(n_elements)
        self._weights = np.ones((BLOCK, n_elements))
        self._waiting: Array = np.empty((0, n_elements), np.complex64)
        # Not yet returned, and not yet filled: its first snapshot has the number self._n_returned.
        self._held = Corrected(self._waiting, np.empty((0, n_elements), np.bool_), self._waiting)
        self._lag, self._n_returned = HISTORY if hindsight else 0, 0
        self._finished = False

    def update(self, snapshots: ArrayLike) -> Corrected:
        """Take any number of snapshots, shape (snapshot, element), and return those that complete blocks of 8.

        A sample that is not finite counts as missing.
        """
        if self._finished:
            raise ValueError("this monitor has finished: make a new one")
        arrived = np.atleast_2d(np.asarray(snapshots))
        if arrived.ndim != 2 or arrived.shape[1] != self.n_elements:
            raise ValueError(f"snapshots must have shape (snapshots, {self.n_elements}), got {arrived.shape}")
        if arrived.dtype.kind != "c":
            raise ValueError(f"snapshots must be complex (I + jQ), got {arrived.dtype}")
        arrived = np.concatenate([self._waiting, arrived]) if len(self._waiting) else arrived
        whole = len(arrived) // BLOCK * BLOCK
        self._diagnose(arrived[:whole])
        self._waiting = arrived[whole:].copy()
        return self._release(self._lag)

    def finish(self) -> Corrected:
        """End the stream, and return the snapshots that were still held."""
        self._diagnose(self._waiting)
        self._waiting, self._finished = self._waiting[:0], True
        return self._release(0)

    @property
    def flagged(self) -> list[int]:
        """The elements that are taken to be faulty now."""
        return sorted(self._flags.raised)

    @property
    def findings(self) -> list[Finding]:
        """One finding for each element that has been faulty and one for each outage, in order of onset."""
        findings = self._flags.findings(self._main) + self._outages.findings
        return sorted(findings, key=lambda finding: (finding.snapshot, finding.element or 0))

    @property
    def signal_seen(self) -> bool:
        return self._outages.signal_seen

    @property
    def scatter(self) -> float | None:
        """The rms gain error of the unflagged elements of late, or None if it cannot be measured."""
        return self._main.scatter(self._weights[0] > 0)

    def _watch(self, model: Model) -> Watch:
        return Watch(model, self.n_elements, self.geometry, self.n_snapshots)

    def _diagnose(self, snapshots: Array) -> None:
        calibration = self.geometry.calibration if self.geometry else None
        missing = ~np.isfinite(snapshots)
        has_gaps = bool(missing.any())
        blocks = np.ascontiguousarray(np.where(missing, 0, snapshots) if has_gaps else snapshots, np.complex128)
        if np.abs(blocks.view(np.float64)).max(initial=0) > _LARGEST_SAMPLE:
            raise ValueError(f"a sample exceeds {_LARGEST_SAMPLE:g}: the data are damaged, or of another type")
        blocks = blocks if calibration is None else blocks / calibration
        first, added = len(self._held.snapshots), (snapshots, missing, snapshots)
        self._held = Corrected(*(np.concatenate(pair) for pair in zip(self._held, added, strict=True)))
        filled, signal = self._held.filled[first:], self._held.signal[first:]
        for start in range(0, len(blocks), BLOCK):
            rows = slice(start, start + BLOCK)
            gaps = missing[rows] if has_gaps and missing[rows].any() else None
            signal[rows] = self._step(blocks[rows], gaps).held.fit
            for element in self._flags.raised:
                if self._restores(element):
                    filled[rows, element] = True
            self._main.drop_unpredicted(filled[rows])
            if self._beside and gaps is not None and gaps.any(axis=0).mean() > _MOST_GAPPED:
                filled[rows] = False
        if calibration is not None:
            signal *= calibration

    def _release(self, keep: int) -> Corrected:
        count = max(len(self._held.snapshots) - keep, 0)
        snapshots, filled, signal = (part[:count] for part in self._held)
        self._held = Corrected(*(part[count:].copy() for part in self._held))
        self._n_returned += count
        return Corrected(np.where(filled, signal, snapshots), filled, signal)

    def _restores(self, element: int) -> bool:
        if isinstance(self._main.model, Lagging):  # A tracker's row goes stale once its element is left out.
            return False
        free = isinstance(self._main.model, FreeSubspace)
        return not free or self._flags.raised[element].finding.kind in _ADDITIVE_KINDS

    def _amend(self, element: int, start: int, *, filled: bool) -> None:
        if self._lag:
            rows = slice(max(start - self._n_returned, 0), self.n_snapshots - self._n_returned)
            marks = self._held.filled[rows, element]
            marks[np.isfinite(self._held.snapshots[rows, element])] = filled

    def _step(self, block: Array, missing: Mask | None) -> Screening:
        start = self.n_snapshots
        weights = self._weights if len(block) == BLOCK else self._weights[: len(block)]
        weights = weights if missing is None else weights * ~missing.any(axis=0)
        result = self._screen(block, weights, missing)
        beside = self._beside and self._beside.screen(block, weights, missing)
        self.n_snapshots += len(block)
        if self._main.informed:  # Lost data say nothing about the link.
            self._outages.update(start, self.n_snapshots, self._main.levels, result.subspace.rank)
        else:
            self.gapped_snapshots += len(block)
        self._judge(self._main, block, result, weights)
        if self._beside and beside:
            self._judge(self._beside, block, beside, weights)
            self.doubtful_snapshots += len(block)
        elif self._plane_waves and self._main.learned:
            self.fallback_snapshots += len(block)
        return result

    def _screen(self, block: Array, weights: Floats, missing: Mask | None) -> Screening:
        """Screen with the main model, changing over between plane waves and the free subspace as their fit demands."""
        if self._plane_waves and self._main.learned and self._main.n_blocks % _RETRY_BLOCKS == 0:
            trial = self._watch(self._plane_waves)
            result = trial.screen(block, weights, missing)
            self._verdict.update(trial.levels, result.subspace.rank)
            if self._verdict.fits and self._main.n_blocks >= N_BLOCKS:
                self._flags.settle(self._main)
                self._main, self._beside = trial, self._main
                return result
        result = self._main.screen(block, weights, missing)
        if self._main.model is not self._plane_waves:
            return result
        self._verdict.update(self._main.levels, result.subspace.rank)
        if self._verdict.fits and not self._verdict.doubtful:
            self._beside = None
            return result
        self._beside = self._beside or self._watch(FreeSubspace(self.n_elements, self._main.snapshots(WINDOW)))
        if self._verdict.fits:
            return result
        self._flags.settle(self._main)
        self._main, self._beside = self._beside, None
        return self._main.screen(block, weights, missing)

    def _judge(self, watch: Watch, block: Array, result: Screening, weights: Floats) -> None:
        """Flag the suspects that stand up to a strict test, and clear the elements that have recovered."""
        if result.weights is weights and watch.n_blocks % REVIEW_BLOCKS:
            return
        scores = watch.scores(result.weights[0], strict=True)
        if watch is self._main:
            for element, end in self._flags.review(scores, self.n_snapshots, watch):
                self._weights[:, element] = 1
                self._amend(element, end, filled=False)
        if self.geometry and self._verdict.doubtful and not watch.learned:
            scores /= _DOUBT + _EDGE_DOUBT * self.geometry.edge
        for element in np.flatnonzero(result.flagged & (scores > 1)).tolist():
            # In an outage a filled element is 0, so a silent one is judged when the signal is back.
            if element not in self._flags.raised and (block[:, element].any() or not self._outages.quiet):
                flag = self._flags.add(element, float(scores[element]), self.n_snapshots, watch)
                self._weights[:, element] = 0
                self._amend(element, flag.onset, filled=self._restores(element))
