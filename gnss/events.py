"""What was found and done, one row per signal."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

from .corrections import Edit, Outcome
from .findings import Cause, ClockJump, Findings
from .observations import Observations, Track
from .options import Options
from .sky import Sky

if TYPE_CHECKING:
    import pandas as pd

ACTIONS = ("repaired", "flagged", "noted")
CAUSES = (*(cause.name.lower() for cause in Cause), "unwritable", "hand_back", "clock_jump")


class Event(NamedTuple):
    """One signal at one epoch. A clock jump concerns all of them, so its `sv` and `signal` are empty.

    Attributes:
        time: In the file's time system.
        cycles: The step found in the input: exact if repaired, otherwise an estimate or NaN.
        action: ``repaired``: the arc goes on. ``flagged``: loss-of-lock bit 0 ends it. ``noted``: for the record.
        confidence: The probability of the likeliest exact step, or NaN.
        elevation_deg: NaN without a navigation file.
        note: For a clock jump, its size and where it shows.
    """

    time: np.datetime64
    sv: str
    signal: str
    cycles: float
    action: str
    cause: str
    confidence: float
    elevation_deg: float
    note: str


class Events(Sequence[Event]):
    """Events in order of time, held as one array per field of `Event`: ``events["cycles"]``.

    An integer picks one event. A slice, a mask or an array of indices picks several.
    """

    def __init__(self, columns: dict[str, NDArray[Any]]) -> None:
        self._columns = columns

    def __len__(self) -> int:
        return len(self._columns["time"])

    @overload
    def __getitem__(self, key: int) -> Event: ...
    @overload
    def __getitem__(self, key: str) -> NDArray[Any]: ...
    @overload
    def __getitem__(self, key: "slice | NDArray[Any]") -> "Events": ...
    def __getitem__(self, key: "int | str | slice | NDArray[Any]") -> "Event | NDArray[Any] | Events":
        if isinstance(key, str):
            return self._columns[key]
        if isinstance(key, int | np.integer):
            return next(iter(self[np.array([key])]))
        return Events({name: column[key] for name, column in self._columns.items()})

    def __iter__(self) -> Iterator[Event]:
        plain = (self._columns[name].tolist() for name in Event._fields[1:])
        return map(Event._make, zip(self._columns["time"], *plain, strict=True))

    def __repr__(self) -> str:
        counts = ", ".join(f"{np.count_nonzero(self['action'] == action)} {action}" for action in ACTIONS)
        return f"<Events: {counts}>"

    def to_pandas(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self._columns)


def iso_times(times: NDArray[np.datetime64]) -> list[str]:
    """ISO 8601, with as few decimals as keep all of the times exact."""
    distinct, inverse = np.unique(times, return_inverse=True)
    unit = next(unit for unit in ("s", "ms", "us", "ns") if (distinct.astype(f"M8[{unit}]") == distinct).all())
    texts: list[str] = distinct.astype(f"M8[{unit}]").astype(str).astype(object)[inverse].tolist()
    return texts


_ROW = np.dtype(
    [
        ("epoch", np.int64),
        ("name", np.int64),
        ("cycles", np.float64),
        ("action", np.uint8),
        ("cause", np.uint8),
        ("confidence", np.float64),
        ("elevation_deg", np.float64),
    ]
)
_ACTION_OF_OUTCOME = np.full(len(Outcome), ACTIONS.index("flagged"))
_ACTION_OF_OUTCOME[[Outcome.REPAIRED, Outcome.KEPT]] = ACTIONS.index("repaired"), ACTIONS.index("noted")


def list_events(
    observations: Observations, findings: Findings, edits: Mapping[str, Edit], options: Options, sky: Sky | None
) -> Events:
    """One event for each edit and each clock jump."""
    names = [("", "", _describe(jump)) for jump in findings.clock_jumps]
    jumps = np.zeros(len(names), _ROW)
    for index, jump in enumerate(findings.clock_jumps):
        action = "repaired" if options.mend_clock and jump.code_ms != jump.phase_ms else "noted"
        jumps[index] = jump.epoch, index, np.nan, ACTIONS.index(action), CAUSES.index("clock_jump"), np.nan, np.nan

    parts = [jumps]
    for track, steps in zip(observations.tracks, findings.steps, strict=True):
        if track.sv in edits:
            parts.append(_track_events(track, steps, edits[track.sv], sky))
            parts[-1]["name"] += len(names)
            names += [(track.sv, signal, "") for signal in track.signals]

    rows = np.concatenate(parts, dtype=_ROW)
    rows = rows.take(np.argsort(rows["epoch"] * len(names) + rows["name"], kind="stable"))
    sv, signal, note = (np.array([name[field] for name in names], str)[rows["name"]] for field in range(3))
    return Events(
        {
            "time": observations.times[rows["epoch"]],
            "sv": sv,
            "signal": signal,
            "cycles": rows["cycles"] + 0.0,  # Turns -0.0 into 0.0.
            "action": np.array(ACTIONS)[rows["action"]],
            "cause": np.array(CAUSES)[rows["cause"]],
            "confidence": rows["confidence"],
            "elevation_deg": rows["elevation_deg"],
            "note": note,
        }
    )


def _track_events(track: Track, steps: NDArray[np.void], edit: Edit, sky: Sky | None) -> NDArray[np.void]:
    acted, handed_back = np.flatnonzero(edit.outcomes), np.flatnonzero(edit.handed_back)
    rows, signals = np.divmod(np.concatenate([acted, handed_back]), len(track.signals))
    events = np.empty(len(rows), _ROW)
    events[:] = 0, 0, np.nan, ACTIONS.index("noted"), CAUSES.index("hand_back"), np.nan, np.nan
    events["epoch"], events["name"] = track.epochs[rows], signals
    if sky is not None and track.sv in sky.lines_of_sight:
        events["elevation_deg"] = np.degrees(np.arcsin(sky.lines_of_sight[track.sv][rows, 2].clip(-1, 1)))

    cells = steps["row"] * len(track.signals) + steps["signal"]
    _, at_event, at_step = np.intersect1d(acted, cells, assume_unique=True, return_indices=True)
    for name in ("cycles", "cause", "confidence"):
        events[name][at_event] = steps[name][at_step]
    outcomes = edit.outcomes.ravel()[acted]
    events["action"][: len(acted)] = _ACTION_OF_OUTCOME[outcomes]
    events["cause"][: len(acted)][outcomes == Outcome.UNWRITABLE.value] = CAUSES.index("unwritable")
    events["cause"][: len(acted)][outcomes == Outcome.UNMENDED.value] = Cause.UNKNOWN_CHANNEL
    return events


def _describe(jump: ClockJump) -> str:
    places = {"time tag": jump.tag_ms, "code": jump.code_ms, "phase": jump.phase_ms}
    return ", ".join(f"{place} {size_ms:+d} ms" for place, size_ms in places.items() if size_ms)
