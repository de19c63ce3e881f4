"""The commands ``repair`` and ``detect``. Nothing heavy is imported until the arguments have proved usable."""

import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from ..gnss.options import DEFAULT_MAX_GAP_S, Options
from .console import BAD_INPUT, STANDARD_STREAM, exit_on_error
from .tables import Format

DEFAULT_FOLDER = Path("repaired")

Files = Annotated[
    list[str],
    typer.Argument(metavar="OBS", help="RINEX observation files, folders or patterns; - for standard input."),
]
FlagOnly = Annotated[bool, typer.Option("--flag-only", help="Only set loss-of-lock flags: change no value.")]
KeepLli = Annotated[bool, typer.Option("--keep-lli", help="Leave alone every break that the receiver marked.")]
Standalone = Annotated[bool, typer.Option("--standalone", help="No file will follow: correct the last epoch too.")]
Systems = Annotated[str | None, typer.Option(metavar="LETTERS", help="Edit only these of GRECJIS, such as GE.")]
MaxGap = Annotated[float, typer.Option(metavar="SECONDS", help="The longest gap to bridge.")]
MendClock = Annotated[bool, typer.Option("--mend-clock", help="Mend clock jumps in code alone or phase alone.")]
Nav = Annotated[list[Path] | None, typer.Option(metavar="FILE", help="Broadcast or SP3 orbits. May be repeated.")]
Report = Annotated[Path | None, typer.Option(metavar="FILE.html", help="Write a report.")]
Summary = Annotated[Path | None, typer.Option(metavar="FILE", help="Write a row per input, as CSV or .json.")]
Force = Annotated[bool, typer.Option("--force", help="Replace files that are not our outputs; redo finished ones.")]
Jobs = Annotated[
    int | None,
    typer.Option("--jobs", "-j", min=1, metavar="N", help="Processes. By default, the cores that memory allows."),
]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on the Dask cluster at this address.")]


def repair(
    files: Files,
    output: Annotated[
        str | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE_OR_FOLDER",
            help="A file, compressed as its name says; a folder; or - for standard output. By default, repaired/.",
        ),
    ] = None,
    flag_only: FlagOnly = False,
    keep_lli: KeepLli = False,
    standalone: Standalone = False,
    systems: Systems = None,
    max_gap: MaxGap = DEFAULT_MAX_GAP_S,
    mend_clock: MendClock = False,
    nav: Nav = None,
    events: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the events, as CSV or .json.")] = None,
    report: Report = None,
    summary: Summary = None,
    force: Force = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Repair the cycle slips that are certain, and flag the rest."""
    options = _options(flag_only, keep_lli, standalone, systems, max_gap, mend_clock)
    _run(
        files,
        options,
        nav,
        force,
        **_destination(files, output),
        events=events,
        report=report,
        summary=summary,
        n_processes=jobs,
        scheduler=scheduler,
    )


def detect(
    files: Files,
    format: Annotated[Format, typer.Option(help="How to print the events.")] = Format.TABLE,
    flag_only: FlagOnly = False,
    keep_lli: KeepLli = False,
    standalone: Standalone = False,
    systems: Systems = None,
    max_gap: MaxGap = DEFAULT_MAX_GAP_S,
    mend_clock: MendClock = False,
    nav: Nav = None,
    report: Report = None,
    summary: Summary = None,
    force: Force = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """List what repair would do, without writing RINEX."""
    options = _options(flag_only, keep_lli, standalone, systems, max_gap, mend_clock)
    _run(
        files, options, nav, force, format=format, report=report, summary=summary, n_processes=jobs, scheduler=scheduler
    )


def _options(
    flag_only: bool, keep_lli: bool, standalone: bool, systems: str | None, max_gap_s: float, mend: bool
) -> Options:
    letters = systems and "".join(systems.upper().replace(",", " ").split())
    try:
        return Options(flag_only, keep_lli, standalone, letters, max_gap_s, mend)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


def _destination(files: list[str], output: str | None) -> dict[str, Any]:
    """Whether ``-o`` means a file, a folder or standard output."""
    from .inputs import is_observation_name, names_one_file

    piped, single = files == [STANDARD_STREAM], names_one_file(files)
    if output == STANDARD_STREAM or (output is None and piped):
        if not single or sys.stdout.isatty():
            raise typer.BadParameter("standard output takes one file, and must be redirected", param_hint="-o")
        return {"to_standard_output": True}
    if output == "":
        raise typer.BadParameter("the name is empty", param_hint="-o")
    if output is None:
        return {"folder": DEFAULT_FOLDER}
    if Path(output).is_dir() or output.endswith(("/", os.sep)):
        return {"output": Path(output, "stdin.rnx")} if piped else {"folder": Path(output)}
    if not single and is_observation_name(output):
        raise typer.BadParameter("several inputs need a folder, not the name of a file", param_hint="-o")
    return {"output" if single else "folder": Path(output)}


def _run(files: list[str], options: Options, nav: list[Path] | None, force: bool, **wishes: Any) -> None:
    if "" in files:  # An unset shell variable must not stand for the whole current folder.
        raise typer.BadParameter("a file name is empty")
    if STANDARD_STREAM in files and len(files) > 1:
        raise typer.BadParameter("standard input cannot be combined with other files")
    for name in ("events", "summary", "report"):
        if wishes.get(name) == Path(STANDARD_STREAM):
            raise typer.BadParameter("needs a file; `detect` prints the events", param_hint=f"--{name}")
    with exit_on_error():
        from .jobs import Settings
        from .runs import Request, run

        dry_run = "format" in wishes
        wants_events = dry_run or wishes["events"] is not None
        settings = Settings(options, tuple(path.absolute() for path in nav or ()), force, wants_events, dry_run)
        succeeded = run(Request(files, settings, **wishes))
    if not succeeded:
        raise typer.Exit(BAD_INPUT)
