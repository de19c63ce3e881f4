"""Hatanaka's compact format, through the programs that the ``hatanaka`` package bundles.

Its Python functions hold the text in memory up to three times, which is too much for a day at 1 Hz.
"""

import io
import re
import subprocess
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib.resources import files
from itertools import zip_longest
from typing import IO, cast

from ..errors import RinexError

Piece = bytes | memoryview

_BLOCK_BYTES = 1 << 20


def expand(pieces: Iterable[Piece], name: str) -> Generator[bytes, None, None]:
    """Turn compact RINEX into RINEX."""
    return _run("crx2rnx", pieces, name, "the Hatanaka data is damaged and cannot be unpacked")


def shrink(pieces: Iterable[Piece], name: str) -> Iterator[bytes]:
    """Turn RINEX into compact RINEX."""
    return _run("rnx2crx", pieces, name, "Hatanaka's format cannot hold this file, so choose a name such as .rnx.gz")


def check_lossless(text: bytes, name: str) -> None:
    """Raise unless the text survives the compact format, which keeps neither blanks nor a zero before the point."""
    for line, (old, new) in enumerate(zip_longest(io.BytesIO(text), _lines(expand(shrink([text], name), name))), 1):
        if old != new and _essence(old or b"") != _essence(new or b""):
            cause = f"Hatanaka's format would lose part of line {line}, so choose a name such as .rnx.gz"
            raise RinexError(name, cause)


def _lines(blocks: Iterable[bytes]) -> Iterator[bytes]:
    rest = b""
    for block in blocks:
        whole, newline, rest = (rest + block).rpartition(b"\n")
        yield from io.BytesIO(whole + newline)


def _essence(line: bytes) -> list[bytes]:
    return re.sub(rb"(?<!\d)0\.", b".", line).replace(b"-.000", b".000").split()


def _run(program: str, pieces: Iterable[Piece], name: str, failure: str) -> Generator[bytes, None, None]:
    """Yield a program's output. Even a warning is a failure: it means skipped data or a corrupt value."""
    command, pipe = [str(files("hatanaka.bin") / program), "-"], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe) as process, ThreadPoolExecutor(2) as threads:
        stdin, stdout, stderr = cast(list[IO[bytes]], [process.stdin, process.stdout, process.stderr])
        fed, messages = threads.submit(_feed, stdin, pieces), threads.submit(stderr.read)
        try:
            while block := stdout.read(_BLOCK_BYTES):
                yield block
            process.wait()
        finally:
            process.kill()  # If the caller gave up early, this frees the threads.
        fed.result()
        if process.returncode:
            message = " ".join(messages.result().decode("ascii", "replace").split()).removeprefix("ERROR : ")
            raise RinexError(name, f"{failure}: {message[:200] or f'{program} ended with status {process.returncode}'}")


def _feed(stdin: IO[bytes], pieces: Iterable[Piece]) -> None:
    with suppress(BrokenPipeError), stdin:  # A program that stops reading says why.
        stdin.writelines(pieces)
