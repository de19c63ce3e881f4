"""What a run tells the user when it is done."""

import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TextIO

from ..gnss.errors import printable
from ..gnss.quality import SystemCounts
from .console import shown
from .jobs import EVENT_COLUMNS, Outcome, Task
from .tables import Format, Row, write_table

FILE_COLUMNS = (
    "file",
    "status",
    "epochs",
    "satellites",
    "repaired",
    "flagged",
    "clock_jumps",
    "warnings",
    "output",
    "message",
)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def file_rows(tasks: Sequence[Task], outcomes: Sequence[Outcome]) -> list[Row]:
    """As `FILE_COLUMNS` says."""
    rows: list[Row] = []
    for task, outcome in zip(tasks, outcomes, strict=True):
        if outcome.error:
            rows.append((task.input.label, "failed", *[None] * 7, outcome.error))
            continue
        totals = [sum(row[SystemCounts._fields.index(name)] for row in outcome.systems) for name in FILE_COLUMNS[3:6]]
        counts = outcome.n_epochs, *totals, outcome.n_clock_jumps, len(outcome.warnings)
        status = "skipped" if outcome.skipped else "done"
        rows.append((task.input.label, status, *counts, shown(outcome.output), outcome.remark))
    return rows


def print_file(stream: TextIO, task: Task, outcome: Outcome) -> None:
    def line(text: str) -> None:
        print(printable(text), file=stream)

    line(f"{task.input.label}: " + ", ".join(filter(None, [counted(outcome.n_epochs, "epoch"), outcome.period])))
    if outcome.systems:
        write_table(stream, SystemCounts._fields, outcome.systems, Format.TABLE)
    if outcome.n_clock_jumps:
        line(f"Found {counted(outcome.n_clock_jumps, 'jump')} of the receiver's clock. Such a jump is not a slip.")
    if outcome.n_handed_back:
        corrections = counted(outcome.n_handed_back, "correction")
        line(f"Ended {corrections} with a flag, at a long gap or where the next file may follow.")
    if outcome.output:
        verb = "Skipped, as nothing has changed since the run that wrote" if outcome.skipped else "Wrote"
        line(f"{verb} {shown(outcome.output)}" + (f" ({outcome.remark})" if outcome.remark else ""))
    if task.report is not None:
        line(f"Report: {shown(task.report)}")


def print_batch(stream: TextIO, rows: Sequence[Row]) -> None:
    """Print the rows of `file_rows`. An error was said in full before, so it is left out here."""
    rows = [(*row[:-1], None) if row[1] == "failed" else row for row in rows]
    used = [index for index in range(len(FILE_COLUMNS)) if any(row[index] not in (None, "") for row in rows)]
    write_table(stream, [FILE_COLUMNS[i] for i in used], ([row[i] for i in used] for row in rows), Format.TABLE)
    statuses = Counter(row[1] for row in rows)
    counts = ", ".join(f"{statuses[status]:,} {status}" for status in ("done", "skipped", "failed"))
    print(f"{counted(len(rows), 'file')}: {counts}", file=stream)


def print_events(rows: Iterable[Row], format: Format, *, single: bool, elevations: bool) -> None:
    """Programs always get the same columns; people are spared those that say nothing."""
    dropped = {"file": single, "elevation_deg": not elevations} if format is Format.TABLE else {}
    used = [index for index, name in enumerate(EVENT_COLUMNS) if not dropped.get(name)]
    write_table(sys.stdout, [EVENT_COLUMNS[i] for i in used], ([row[i] for i in used] for row in rows), format)
    sys.stdout.flush()
