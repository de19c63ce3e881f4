"""Diagnose a whole recording."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import numpy as np

from ..core.arrays import Array, Mask
from ..core.subspace import Model
from ..core.trackers import TrackerModel
from .findings import Finding
from .freesubspace import FreeSubspace
from .geometry import Geometry
from .monitor import Corrected, Monitor
from .overview import Overview
from .planewaves import PlaneWaves
from .recordings import Recording, open_recording

_LEAST_SNAPSHOTS = 16
_SHORT_SNAPSHOTS = 256
_LEARNED_LIMITS = "cannot see a wrong gain or phase that is there from the start or creeps in slowly"
_FREE_LIMITS = f"{_LEARNED_LIMITS}, and fills in only noisy and offset elements"


@dataclass(frozen=True)
class Diagnosis:
    """What was found in a recording.

    Attributes:
        notes: Sentences on which model was used, and what it could not see.
        scatter: The rms gain error of the healthy elements, if it could be measured.
        overview: For figures.
        corrected: The snapshots, with the samples marked in ``filled`` replaced by those of ``signal``, which is the
            estimate of the signal without noise. All three are empty if they were handed to a ``sink``.
    """

    findings: list[Finding]
    notes: list[str]
    n_snapshots: int
    n_elements: int
    geometry: Geometry | None
    scatter: float | None
    overview: Overview
    corrected: Array
    filled: Mask
    signal: Array

    @property
    def faults(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.element is not None]

    @property
    def outages(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.element is None]

    @property
    def verdict(self) -> str:
        """The findings in one sentence."""
        n_faults, n_outages = len(self.faults), len(self.outages)
        faults = f"{n_faults or 'No'} faulty element{'s' * (n_faults != 1)} found among {self.n_elements}"
        return f"{faults}, and {n_outages or 'no'} outage{'s' * (n_outages != 1)} in {self.n_snapshots} snapshots."


def diagnose(
    source: Any,
    array: Geometry | int | str | None = None,
    *,
    model: Model | None = None,
    transpose: bool | None = None,
    sink: Callable[[Corrected], None] | None = None,
) -> Diagnosis:
    """Find the faulty elements and the outages of a fully digital receive array, from its snapshots alone.

    Args:
        source: Complex snapshots of shape (snapshot, element), a file, or a run from `simulate`.
        array: A `Geometry`, or ``64`` or ``"8x8"`` at half a wavelength. By default a run's own, or else unknown.
        model: A model of the signal subspace, in place of plane waves or the free subspace.
        transpose: Whether each row of the source is an element. By default only if the array makes that certain.
            The results always have a row for each snapshot.
        sink: Gets the corrected snapshots piece by piece. They are then not kept, so memory does not grow.
    """
    geometry = array if array is None or isinstance(array, Geometry) else Geometry.grid(array)
    recording = source
    if not isinstance(source, Recording):
        recording = _recording(source).oriented(geometry.n_elements if geometry else None, transpose)
    recording = replace(recording, geometry=geometry or recording.geometry)
    geometry, (n_snapshots, n_elements) = recording.geometry, recording.shape
    if n_snapshots < _LEAST_SNAPSHOTS:
        raise ValueError(f"a diagnosis needs at least {_LEAST_SNAPSHOTS} snapshots, got {n_snapshots}")
    monitor = Monitor(geometry or n_elements, model=model, hindsight=True)
    overview, n_missing = Overview(n_snapshots, n_elements), 0
    waiting: Array = np.empty((0, n_elements), np.complex64)
    kept = [Corrected(waiting, np.empty(waiting.shape, np.bool_), waiting)]

    def deliver(piece: Corrected) -> None:
        nonlocal waiting
        received, waiting = np.split(waiting, [len(piece.snapshots)])
        overview.add(received, piece.snapshots, piece.signal)
        (sink or kept.append)(piece)

    for snapshots in recording.pieces():
        waiting, n_missing = np.concatenate([waiting, snapshots]), n_missing + int(np.sum(~np.isfinite(snapshots)))
        deliver(monitor.update(snapshots))
    deliver(monitor.finish())
    if n_missing and n_snapshots - monitor.gapped_snapshots < _LEAST_SNAPSHOTS:
        raise ValueError(
            f"{n_missing / n_snapshots / n_elements:.0%} of the samples are NaN or infinite, and leave too few "
            "elements whole in each block of 8 snapshots: drop the snapshots or elements that hold them"
        )
    notes = _notes(monitor, model, n_missing)
    arrays = Corrected(*(np.concatenate(parts) for parts in zip(*kept, strict=True)))
    return Diagnosis(monitor.findings, notes, n_snapshots, n_elements, geometry, monitor.scatter, overview, *arrays)


def _recording(source: Any) -> Recording:
    if isinstance(source, str | PathLike):
        return open_recording(source)
    if hasattr(source, "data_vars"):
        if "received" not in source:
            raise ValueError("the Dataset has no variable 'received': pass the one that holds the snapshots")
        source = source.transpose("snapshot", "element", ..., missing_dims="ignore")
        return Recording.of(source["received"], Geometry(source["position"]) if "position" in source else None)
    return Recording.of(source)


def _notes(monitor: Monitor, model: Model | None, n_missing: int) -> list[str]:
    def share(count: int) -> str:
        return f"{max(count / monitor.n_snapshots, 0.01):.0%} of the snapshots"

    if isinstance(model, FreeSubspace) or (model is None and monitor.geometry is None):
        notes = [f"The model is a free subspace, which knows nothing of the array's geometry. It {_FREE_LIMITS}."]
    elif model is None or isinstance(model, PlaneWaves):
        notes = ["The model is plane waves."]
    else:
        notes = [f"The model was chosen by hand. One that learns its subspace {_LEARNED_LIMITS}."]
    if isinstance(model, TrackerModel):
        notes.append("A tracker cannot follow an element that is left out, so no faulty element is filled in.")
    if monitor.fallback_snapshots:
        notes.append(
            f"Plane waves did not fit in {share(monitor.fallback_snapshots)}, so a free subspace stood in. It "
            f"{_FREE_LIMITS}. Check the array's shape, spacing, order of elements and calibration."
        )
    if monitor.doubtful_snapshots:
        notes.append(
            f"In {share(monitor.doubtful_snapshots)} the paths were too many to resolve, or fitted only loosely. "
            "A small fault, or a wrong gain or phase that is there from the start, may then go unseen."
        )
    if not monitor.signal_seen:
        notes.append("No signal stood above the noise, so only noisy and stuck elements could be found.")
    if 4 * (len(monitor.flagged) + 1) > monitor.n_elements and monitor.flagged:
        notes.append("A quarter of the elements are flagged. No more are accused, so there may be further faults.")
    if monitor.n_snapshots < _SHORT_SNAPSHOTS:
        notes.append(f"With fewer than {_SHORT_SNAPSHOTS} snapshots, faults may go unseen.")
    if n_missing:
        notes.append(
            f"{n_missing} samples were not finite, and count as missing. Faults may go unseen while over a quarter of "
            "the elements have gaps, and a gap that cannot be predicted is not filled in."
        )
    if monitor.gapped_snapshots:
        notes.append(f"In {share(monitor.gapped_snapshots)} there were too many gaps to judge the array.")
    return [*notes, "The diagnosis holds for fully digital receive arrays, with one stream of samples per element."]
