"""The ``noisespace`` command."""

import typer

from . import mimo

commands = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None)
commands.add_typer(mimo.commands, name="mimo")


def main() -> None:
    commands()
