"""The whole path: read, search, plan the edits, and list the events."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..core.subspace import Model
from .corrections import Carry, Sequel, plan_edits
from .events import list_events
from .findings import STEP, Findings
from .observations import Observations
from .options import DEFAULT_MAX_GAP_S, Options
from .recording import Recording, load
from .result import Repair
from .seal import is_sealed
from .sky import Sky
from .slips.search import find_steps
from .splicing import join, narrow

if TYPE_CHECKING:
    import xarray as xr

PathLike = str | os.PathLike[str]

MIN_EPOCHS = 5  # Four increments are the fewest in which a trend, its noise and a step can be told apart.


@dataclass(frozen=True)
class Neighbours:
    """What the files before and after contribute, where a file is part of a longer recording."""

    before: Sequence[Observations] = ()
    after: Sequence[Observations] = ()
    carry: Carry = field(default_factory=Carry)
    sequel: Sequel = field(default_factory=Sequel)


def repair(
    source: "PathLike | bytes | xr.Dataset",
    *,
    nav: PathLike | Sequence[PathLike] = (),
    flag_only: bool = False,
    keep_lli: bool = False,
    standalone: bool = False,
    systems: str | None = None,
    max_gap_s: float = DEFAULT_MAX_GAP_S,
    mend_clock: bool = False,
    model: Callable[[int], Model] | None = None,
    progress: Callable[[float], None] | None = None,
) -> Repair:
    """Find the cycle slips in a recording, repair those that are certain, and flag the rest.

    Args:
        source: A RINEX observation file, plain or compressed, as its path or its content; or a Dataset from
            ``georinex.load``. Never modified.
        nav: Broadcast or SP3 orbit files. They add GLONASS channels, elevations and lines of sight.
        flag_only: Change no value and clear no bit.
        keep_lli: Leave alone every break that the receiver marked.
        standalone: No other file will follow this one, so correct each arc's last value too.
        systems: Edit only these, such as ``GE``. All of them still serve as evidence.
        max_gap_s: The longest time between two values of a signal that may be bridged.
        mend_clock: Where the receiver clock jumps in code alone or in phase alone, make the phase follow the code.
        model: Makes, from the number of satellites, a model to use in place of the weighted low-rank one.
        progress: Is told the share of the search that is done.

    Raises:
        RinexError: A file cannot be used. The message names it, the line and the cause.
        OSError: A file cannot be opened.
    """
    options = Options(flag_only, keep_lli, standalone, systems, max_gap_s, mend_clock)
    return repair_recording(load(source), options, Neighbours(), nav=nav, model=model, progress=progress)


def repair_recording(
    recording: Recording,
    options: Options,
    neighbours: Neighbours,
    *,
    nav: PathLike | Sequence[PathLike] = (),
    model: Callable[[int], Model] | None = None,
    progress: Callable[[float], None] | None = None,
) -> Repair:
    """Search a recording together with the near ends of its neighbours, and edit the recording alone."""
    own = recording.observations
    whole = join([*neighbours.before, own, *neighbours.after])
    sky = None
    obstacle = _obstacle(own, whole, options)
    if not obstacle and model is None and not neighbours.carry.searched and is_sealed(recording, options, bool(nav)):
        obstacle = "it is already repaired, with the same options"
    if obstacle:
        findings = _nothing_found(own)
    else:
        sky = _read_sky([nav] if isinstance(nav, str | os.PathLike) else nav, whole, recording)
        findings = find_steps(whole, max_gap_s=options.max_gap_s, sky=sky, model=model, progress=progress)
        if whole is not own:
            findings, sky = narrow(findings, sky, whole, own, sum(len(part.times) for part in neighbours.before))
    warnings = list(recording.warnings)
    if obstacle:
        warnings.append(f"{obstacle}, so its data is left as it is")
    elif sky is not None and not sky.lines_of_sight:
        warnings.append("the navigation data gives no line of sight to any of its satellites")

    edits, carry = plan_edits(own, findings, options, recording.unwritable, neighbours.carry, neighbours.sequel)
    carry = replace(carry, searched=not obstacle)
    events = list_events(own, findings, edits, options, sky)
    joined = bool(neighbours.before or neighbours.sequel.duration_s) and bool(edits or not obstacle)
    return Repair(recording, options, findings, sky, edits, events, not obstacle, tuple(warnings), carry, joined)


def _obstacle(own: Observations, whole: Observations, options: Options) -> str:
    """Why there is nothing to search, if so."""
    if not own.tracks:
        return "it holds no carrier phase"
    if not any(options.selects(track.sv) for track in own.tracks):
        return f"it holds no carrier phase of the systems {options.systems}"
    if len(whole.times) < MIN_EPOCHS:
        return f"it is too short to judge, with fewer than {MIN_EPOCHS} epochs"
    return ""


def _nothing_found(observations: Observations) -> Findings:
    blanks = tuple(np.full(len(track.epochs), np.nan) for track in observations.tracks)
    steps = tuple(np.zeros(0, STEP) for _ in observations.tracks)
    return Findings(steps, blanks, blanks, np.zeros(len(observations.times), np.int64), (), {})


def _read_sky(paths: Sequence[PathLike], observations: Observations, recording: Recording) -> Sky | None:
    if not paths:
        return None
    from .navigation import read_sky

    return read_sky([Path(path) for path in paths], observations, recording.position_m, recording.time_system)
