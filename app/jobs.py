"""The work on one file or on a run of consecutive ones, as any process or cluster worker does it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ..gnss.consecutive import repair_chain
from ..gnss.corrections import Carry
from ..gnss.events import Event, Events, iso_times
from ..gnss.files import check_output
from ..gnss.options import Options
from ..gnss.quality import count_by_system
from ..gnss.recording import load
from ..gnss.repairing import Neighbours, repair_recording
from ..gnss.result import Repair
from ..gnss.rinex import Rinex, default_name, written_by_us
from ..gnss.stations import Span
from .console import BAD_INPUT_ERRORS, describe
from .inputs import Input
from .tables import Row

EVENT_COLUMNS = (*Event._fields, "file")


@dataclass(frozen=True)
class Settings:
    """What holds for every file of a run."""

    options: Options
    nav: tuple[Path, ...]
    force: bool
    wants_events: bool
    dry_run: bool


@dataclass(frozen=True)
class Task:
    """One input and what is to be written for it.

    Attributes:
        output: The repaired file; or its folder, if `reserved` is not None.
        reserved: Names in that folder that belong to other inputs.
    """

    input: Input
    output: Path | None
    reserved: frozenset[str] | None
    report: Path | None


@dataclass(frozen=True)
class Job:
    """Tasks that one worker does in order: a single one, or those of a `chain` from its file `first` on."""

    tasks: tuple[Task, ...]
    chain: tuple[Span, ...] = ()
    first: int = 0
    carry: Carry = field(default_factory=Carry)


@dataclass
class Outcome:
    """What came of a task, in plain values. `systems` has the rows of `count_by_system`."""

    error: str = ""
    skipped: bool = False
    output: str = ""
    n_epochs: int = 0
    period: str = ""
    systems: list[Sequence[Any]] = field(default_factory=list)
    n_clock_jumps: int = 0
    n_handed_back: int = 0
    joined: bool = False
    warnings: list[str] = field(default_factory=list)
    remark: str = ""
    events: list[Row] = field(default_factory=list)
    carry: Carry = field(default_factory=Carry)


def run_job(job: Job, settings: Settings) -> list[Outcome]:
    """An outcome per task, up to and including the first that fails."""
    outcomes: list[Outcome] = []
    try:
        if not job.chain:
            (task,) = job.tasks
            return [deliver(search(task.input.path, task.input.label, settings, job.carry), task, settings)]
        indices = range(job.first, job.first + len(job.tasks))
        results = repair_chain(job.chain, indices, settings.options, job.carry, nav=settings.nav)
        outcomes.extend(deliver(next(results), task, settings) for task in job.tasks)
    except BAD_INPUT_ERRORS as error:
        outcomes.append(Outcome(error=describe(error)))
    return outcomes


def search(
    source: Path | bytes, label: str, settings: Settings, carry: Carry, progress: Callable[[float], None] | None = None
) -> Repair:
    if isinstance(source, Path) and source.is_dir():
        raise ValueError(f"{label}: this folder holds no RINEX observation files")
    return repair_recording(
        load(source, label), settings.options, Neighbours(carry=carry), nav=settings.nav, progress=progress
    )


def deliver(result: Repair, task: Task, settings: Settings) -> Outcome:
    """Write what the task asks for, and sum up."""
    times, causes = result.observations.times, result.events["cause"]
    outcome = Outcome(
        n_epochs=len(times),
        period=" to ".join(iso_times(times[[0, -1]])) if len(times) else "",
        systems=list(count_by_system(result)),
        n_clock_jumps=len(result.findings.clock_jumps),
        n_handed_back=int(np.count_nonzero(causes == "hand_back")),
        joined=result.joined,
        warnings=list(result.warnings),
        events=event_rows(result.events, task.input.label) if settings.wants_events else [],
        carry=result.carry,
    )
    if task.output is not None:
        output, rinex = task.output, result.recording.original
        if task.reserved is not None and isinstance(rinex, Rinex):
            output /= default_name(rinex)
            if output.name != task.input.path.name:
                outcome.remark = "written with gzip: the input's own compression cannot be written, or would lose data"
            if output.name in task.reserved:
                raise FileExistsError(f"{output}: is the output of another input; repair {task.input.label} on its own")
            check_output(output, inputs=(), force=settings.force, ours=written_by_us)
        # In a folder, the ledger has already made sure that the neighbours still join.
        outcome.output = str(result.write(output, force=settings.force or task.reserved is not None))
    if task.report is not None:
        from .report.gnss import write_report

        write_report(result, task.report, dry_run=settings.dry_run)
    return outcome


def event_rows(events: Events, label: str) -> list[Row]:
    """As `EVENT_COLUMNS` says, with whole cycles as integers."""
    cycles = [int(value) if value.is_integer() else value for value in events["cycles"].round(2).tolist()]
    return list(
        zip(
            iso_times(events["time"]),
            events["sv"].tolist(),
            events["signal"].tolist(),
            cycles,
            events["action"].tolist(),
            events["cause"].tolist(),
            events["confidence"].round(6).tolist(),
            events["elevation_deg"].round(1).tolist(),
            events["note"].tolist(),
            [label] * len(events),
            strict=True,
        )
    )
