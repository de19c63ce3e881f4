"""Messages, errors and progress on standard error."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import typer

from ..gnss.errors import printable

STANDARD_STREAM = "-"
BAD_INPUT = 1
INTERRUPTED = 130  # As a shell reports Ctrl-C.
BAD_INPUT_ERRORS = (OSError, ValueError, MemoryError)
_PATIENCE_S = 1.0  # Shorter work needs no bar, and is spared the import.


def say(message: str) -> None:
    """Print one line for the user."""
    print(printable(message), file=sys.stderr, flush=True)


def shown(path: str | Path) -> str:
    """A path as short as it can be given from here without going up."""
    return str(path).removeprefix(os.path.join(Path.cwd(), ""))  # noqa: PTH118


def describe(error: BaseException) -> str:
    """The one line that tells a user what went wrong."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror if error.filename is None else f"{shown(error.filename)}: {error.strerror}"
    return "not enough memory" if isinstance(error, MemoryError) else str(error)


@contextmanager
def exit_on_error() -> Iterator[None]:
    """Turn bad input and Ctrl-C into one line and an exit status. Also works as a decorator."""
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise typer.Exit(BAD_INPUT) from None
    except BAD_INPUT_ERRORS as error:
        say(f"error: {describe(error)}")
        raise typer.Exit(BAD_INPUT) from None
    except KeyboardInterrupt:
        say("interrupted")
        raise typer.Exit(INTERRUPTED) from None


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes the share done. The bar appears on a terminal, once the work proves long."""
    start_s = time.monotonic()
    bar = None

    def advance(share: float) -> None:
        nonlocal bar
        if bar is None:
            if not sys.stderr.isatty() or time.monotonic() - start_s < _PATIENCE_S:
                return
            from rich.console import Console
            from rich.progress import Progress

            bar = stack.enter_context(Progress(console=Console(stderr=True), transient=True, redirect_stdout=False))
            bar.add_task(description, total=1)
        bar.update(bar.task_ids[0], completed=share)

    with ExitStack() as stack:
        yield advance


@contextmanager
def announcing_compilation() -> Iterator[None]:
    """Explain the wait if numba has to compile."""
    from numba.core import event

    class Announcer(event.Listener):
        announced = False

        def on_start(self, event: object) -> None:
            if not self.announced:
                self.announced = True
                say("Compiling for this machine. This takes up to a minute, and only on the first run.")

        def on_end(self, event: object) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        yield
