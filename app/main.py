"""The ``noisespace`` command."""

import os
import signal
import sys

import typer

from . import gnss

commands = typer.Typer(
    help="Repair GNSS cycle slips and find failed antenna elements.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
commands.command(no_args_is_help=True)(gnss.repair)
commands.command(no_args_is_help=True)(gnss.detect)


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # So that temporary files are removed.
    commands()
