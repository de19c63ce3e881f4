"""One run of ``repair`` or ``detect``: check where everything will be written, do the work, and deliver the results."""

import io
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..gnss.corrections import Carry
from ..gnss.files import check_output, remove_partials
from ..gnss.result import check_unjoined
from ..gnss.rinex import written_by_us
from ..gnss.rinex.text import MAX_BYTES
from .console import BAD_INPUT_ERRORS, STANDARD_STREAM, announcing_compilation, describe, progress_bar, say
from .inputs import LEDGER_FOLDER, Input, find_inputs, names_one_file, planned_name
from .jobs import EVENT_COLUMNS, Outcome, Settings, Task, deliver, search
from .summary import FILE_COLUMNS, file_rows, print_batch, print_events, print_file
from .tables import Format, Row, check_table, save_table

_STANDARD_INPUT = Input("standard input", Path("/dev/stdin"), Path("stdin.rnx"))
_BLOCK_BYTES = 1 << 20


@dataclass(frozen=True)
class Request:
    """What the command line asked for. With no `folder`, `output` or `to_standard_output`, it is a dry run.

    Attributes:
        format: In which to print the events, if they are to be printed.
    """

    arguments: Sequence[str]
    settings: Settings
    folder: Path | None = None
    output: Path | None = None
    to_standard_output: bool = False
    format: Format | None = None
    events: Path | None = None
    report: Path | None = None
    summary: Path | None = None
    n_processes: int | None = None
    scheduler: str | None = None


def run(request: Request) -> bool:
    """Return whether every file succeeded."""
    single = names_one_file(request.arguments)
    piped = request.arguments[0] == STANDARD_STREAM
    inputs = [_STANDARD_INPUT] if piped else find_inputs(request.arguments, request.folder)
    tasks = _assign_outputs(inputs, request, single)
    refused = _check_outputs(tasks, request, single)
    direct = piped or (single and (request.to_standard_output or (request.folder is None and not request.scheduler)))
    with _run_directly(tasks[0], request) if direct else _run_batch(tasks, refused, request) as (outcomes, events):
        if single and outcomes[0].error:
            raise ValueError(outcomes[0].error)
        for task, outcome in zip(tasks, outcomes, strict=True):
            for warning in outcome.warnings:
                say(f"warning: {task.input.label}{', ' if warning.startswith('line ') else ': '}{warning}")
            if outcome.error:
                say(f"error: {outcome.error}")
        if request.events is not None:
            save_table(request.events, EVENT_COLUMNS, events)
        rows = file_rows(tasks, outcomes)
        if request.summary is not None:
            save_table(request.summary, FILE_COLUMNS, rows)
        if request.report is not None and not single:
            from .report.gnss import write_index

            write_index(tasks, outcomes, request.report)
        if request.format is not None:
            print_events(events, request.format, single=single, elevations=bool(request.settings.nav))
    stream = sys.stderr if request.format is not None or request.to_standard_output else sys.stdout
    if single:
        print_file(stream, tasks[0], outcomes[0])
    else:
        print_batch(stream, rows)
    return not any(outcome.error for outcome in outcomes)


def _assign_outputs(inputs: Sequence[Input], request: Request, single: bool) -> list[Task]:
    kin = defaultdict(set)  # A name may change in its ending once the file is read, but not onto one of these.
    for source in inputs:
        kin[source.place.parent, source.place.name.partition(".")[0]].add(planned_name(source.place))
    tasks = []
    for source in inputs:
        report = request.report and request.report.absolute()
        if report is not None and not single:
            report = report.with_name(f"{report.stem}_files") / f"{source.place}.html"
        if request.folder is None:
            tasks.append(Task(source, request.output and request.output.absolute(), None, report))
        else:
            reserved = kin[source.place.parent, source.place.name.partition(".")[0]] - {planned_name(source.place)}
            tasks.append(Task(source, request.folder.absolute() / source.place.parent, frozenset(reserved), report))
    return tasks


def _planned_output(task: Task) -> Path | None:
    if task.output is None or task.reserved is None:
        return task.output
    return task.output / planned_name(task.input.place)


def _check_outputs(tasks: Sequence[Task], request: Request, single: bool) -> dict[Task, Outcome]:
    """Before any work, raise if the run as a whole may not write, and return the tasks that may not."""
    force, nav = request.settings.force, request.settings.nav
    for path in nav:
        path.open("rb").close()
    if request.folder is not None and request.folder.exists() and not request.folder.is_dir():
        raise NotADirectoryError(f"{request.folder}: is a file, but the outputs need a folder; choose one with -o")
    shared = [path for path in (request.events, request.summary, request.report) if path is not None]
    taken = {path.resolve() for path in map(_planned_output, tasks) if path is not None}
    for path in shared:
        if path.resolve() in taken:
            raise ValueError(f"{path}: is named for two different outputs")
        taken.add(path.resolve())

    by_inode = defaultdict(list)  # Comparing every output with every input would be slow for thousands.
    for path in (*nav, *(task.input.path for task in tasks)):
        by_inode[_inode(path)].append(path)
    for table, columns in ((request.events, EVENT_COLUMNS), (request.summary, FILE_COLUMNS)):
        if table is not None:
            check_table(table, columns, inputs=by_inode[_inode(table)], force=force)
    if request.report is not None:
        from .report.page import check_page

        check_page(request.report, inputs=by_inode[_inode(request.report)], force=force)
    refused = {}
    for task in tasks:
        try:
            if (output := _planned_output(task)) is not None and not task.input.path.is_dir():
                check_output(output, inputs=by_inode[_inode(output)], force=force, ours=written_by_us)
                if request.folder is None and not force:
                    check_unjoined(output)
            if task.report is not None:
                check_page(task.report, inputs=by_inode[_inode(task.report)], force=force)
        except BAD_INPUT_ERRORS as error:
            if single:
                raise
            refused[task] = Outcome(error=describe(error))
    return refused


def _inode(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except OSError:
        return None


@contextmanager
def _run_directly(task: Task, request: Request) -> Iterator[tuple[list[Outcome], Iterable[Row]]]:
    source = _read_standard_input() if task.input is _STANDARD_INPUT else task.input.path
    with announcing_compilation(), progress_bar("Searching") as progress:
        result = search(source, task.input.label, request.settings, Carry(), progress)
        outcome = deliver(result, task, request.settings)
        if request.to_standard_output:
            sys.stdout.buffer.writelines(result.pieces())
    yield [outcome], outcome.events


def _read_standard_input() -> bytes:
    content = io.BytesIO()
    while content.tell() <= MAX_BYTES and (block := sys.stdin.buffer.read(_BLOCK_BYTES)):
        content.write(block)
    return content.getvalue()


@contextmanager
def _run_batch(
    tasks: Sequence[Task], refused: dict[Task, Outcome], request: Request
) -> Iterator[tuple[list[Outcome], Iterable[Row]]]:
    from .batch import Batch
    from .ledger import Ledger
    from .workers import Workers, affordable_processes

    with tempfile.TemporaryDirectory() as scratch:
        ledger = Ledger(Path(scratch) if request.folder is None else request.folder / LEDGER_FOLDER, request.settings)
        for task in tasks:
            if not request.settings.force and (other := ledger.other_source(task)):
                refused[task] = Outcome(
                    error=f"{_planned_output(task)}: holds the repair of {other}; --force replaces it"
                )
        due = [task for task in tasks if task not in refused]
        n_processes = request.n_processes or affordable_processes([task.input.path for task in due])
        try:
            with (
                announcing_compilation(),
                Workers(max(1, min(n_processes, len(due))), request.scheduler) as workers,
                progress_bar("Searching") as progress,
            ):
                done = refused | Batch(request.settings, ledger, workers, progress).run(due)
        finally:
            remove_partials(path for task in due for path in (_planned_output(task), task.report) if path)
        events = (row for task in tasks if not done[task].error for row in ledger.events(task))
        yield [done[task] for task in tasks], events
