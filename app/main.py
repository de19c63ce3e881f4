"""The ``noisespace`` command."""

import atexit
import gc
import io
import os
import signal
import sys
from contextlib import suppress
from typing import Annotated

import typer

from . import gnss, mimo

# Importing numba makes some 200,000 objects that stay. At the default of 700, looking for cycles among them takes long.
_ALLOCATIONS_PER_COLLECTION = 100_000

commands = typer.Typer(
    help="Repair GNSS cycle slips and find failed antenna elements.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"noisespace {version('noisespace')}")
        raise typer.Exit


@commands.callback()
def _common(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")] = False,
) -> None:
    """Hold the options that come before a command."""


commands.command(no_args_is_help=True)(gnss.repair)
commands.command(no_args_is_help=True)(gnss.detect)
commands.add_typer(mimo.commands, name="mimo")


def main() -> None:
    os.environ.setdefault(
        "OPENBLAS_NUM_THREADS", "1"
    )  # Our matrices are too small to share out; files go to processes.
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # So that temporary files are removed.
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name that the console cannot spell must not fail a finished run.
        sys.stdout.reconfigure(errors="backslashreplace")
    statuses: list[int] = []
    atexit.register(_leave, statuses)  # Registered first, so it runs after every library's own.
    try:
        commands()
    except SystemExit as leaving:
        statuses += [leaving.code] if isinstance(leaving.code, int) else []
        raise


def _leave(statuses: list[int]) -> None:
    """End the process without taking numba's objects apart one by one, which costs a tenth of a second."""
    for status in statuses:
        with suppress(OSError):
            sys.stdout.flush()
        os._exit(status)
