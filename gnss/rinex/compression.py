"""Unpack a file by its content, and pack one by its name."""

import bz2
import gzip
import io
import lzma
import re
import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import IO

import numpy as np

from ..errors import RinexError
from .compact import Piece, expand, shrink
from .text import MAX_BYTES, MAX_LINE_BYTES, MAX_LINES, TOO_LONG, TOO_MANY_LINES

_WRAPPERS = {b"\x1f\x8b": "gz", b"BZ": "bz2", b"\x1f\x9d": "Z", b"PK": "zip"}
_UNPACKING_ERRORS = (OSError, EOFError, ValueError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
_HEAD_BYTES = 1024
_COMPACT = b"COMPACT RINEX"
_GZIP_LEVEL = 4


class _EnoughError(Exception):
    """Ends unpacking early."""


class _Sink(io.BytesIO):
    """Collects unpacked bytes, up to a limit."""

    def __init__(self, limit: int) -> None:
        super().__init__()
        self._limit = limit

    def write(self, block: bytes) -> int:  # type: ignore[override]
        if self.tell() + super().write(block) > self._limit:
            raise _EnoughError
        return len(block)


class _TextSink(_Sink):
    """A small archive may hold gigabytes of anything, so this checks the text as it comes."""

    def __init__(self, name: str, check_head: Callable[[bytes], object]) -> None:
        super().__init__(MAX_BYTES)
        self._name, self._check_head, self._n_lines = name, check_head, 0

    def write(self, block: bytes) -> int:  # type: ignore[override]
        before = self.tell()
        super().write(block)
        if before < _HEAD_BYTES <= self.tell():
            self._check_head(self.getvalue()[:_HEAD_BYTES])
        n_lines = int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
        self._n_lines += n_lines
        if self._n_lines > MAX_LINES:
            raise RinexError(self._name, TOO_MANY_LINES)
        if not n_lines and len(block) - block.count(0) > MAX_LINE_BYTES:
            raise RinexError(self._name, TOO_LONG, self._n_lines + 1)
        return len(block)


def unpack(source: Path | bytes, name: str, check_head: Callable[[bytes, str], object]) -> tuple[bytes, str]:
    """Return a file's text and the kind of its compression.

    Args:
        source: The path, or the file's content.
        name: For messages.
        check_head: Is given the start of the text and the name, and raises if the rest is not worth unpacking.
    """

    def check(head: bytes) -> None:
        if _COMPACT not in head[:80]:
            check_head(head, name)

    try:
        text, wrapper = _unwrapped(source, name, check)
        check(text[:_HEAD_BYTES])
        if _COMPACT not in text[:80]:
            return text, wrapper
        sink = _TextSink(name, check)
        with closing(expand([text], name)) as blocks:
            for block in blocks:
                sink.write(block)
        return sink.getvalue(), f"crx.{wrapper}".rstrip(".")
    except _EnoughError:
        raise RinexError(name, f"more than the limit of {MAX_BYTES / 1e9:g} GB of text") from None


def _unwrapped(source: Path | bytes, name: str, check: Callable[[bytes], None]) -> tuple[bytes, str]:
    if isinstance(source, Path) and not source.is_file():
        with source.open("rb") as pipe:  # It cannot be read twice.
            sink = _Sink(MAX_BYTES)
            shutil.copyfileobj(pipe, sink)
        source = sink.getvalue()
    with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb", buffering=0) as file:
        head = file.read(_HEAD_BYTES)
        if file.seek(0, io.SEEK_END) > MAX_BYTES:
            raise _EnoughError
        file.seek(0)
        if not (wrapper := _WRAPPERS.get(head[:2], "")):
            check(head)
            return file.read(), wrapper
        sink = _TextSink(name, check)
        try:
            _unwrap(file, wrapper, sink)
        except RinexError:
            raise
        except _UNPACKING_ERRORS as error:
            raise RinexError(name, f"the {wrapper} data is damaged and cannot be unpacked: {error}") from None
        return sink.getvalue(), wrapper


def read_head(path: Path, n_bytes: int) -> bytes:
    """Return about so many bytes of a file's text, or as many as can be had. Hatanaka leaves the header readable."""
    sink = _Sink(n_bytes)
    try:
        if path.is_file():  # Reading a pipe would use it up.
            with path.open("rb") as file:
                _unwrap(file, _WRAPPERS.get(file.peek(2)[:2], ""), sink)
    except (_EnoughError, *_UNPACKING_ERRORS):
        pass
    return sink.getvalue()


def _unwrap(file: IO[bytes], wrapper: str, sink: _Sink) -> None:
    if wrapper == "Z":
        import ncompress

        ncompress.decompress(file, sink)
    elif wrapper == "zip":
        with zipfile.ZipFile(file) as archive:
            # The archiver of macOS adds a folder of its own.
            members = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX/" not in name]
            if len(members) != 1:
                raise ValueError(f"it holds {len(members)} files, not one")
            shutil.copyfileobj(archive.open(members[0]), sink)
    else:
        shutil.copyfileobj(gzip.open(file) if wrapper == "gz" else bz2.open(file) if wrapper else file, sink)  # noqa: SIM115


def split_name(name: str) -> tuple[str, bool, str]:
    """Return a file name without its wrapper's ending, whether that names Hatanaka's format, and the wrapper."""
    stem, dot, ending = name.rpartition(".")
    wrapper = {known.lower(): known for known in _WRAPPERS.values()}.get(ending.lower(), "") if dot else ""
    stem = stem if wrapper else name
    return stem, bool(re.search(r"\.(crx|\d\dd)$", stem, re.IGNORECASE)), wrapper


def writable_name(name: str) -> str:
    """Return the file name with gzip in place of zip, which cannot be written."""
    stem, _, wrapper = split_name(name)
    return f"{stem}.gz" if wrapper == "zip" else name


def compress(pieces: Iterable[Piece], name: str) -> Iterator[Piece]:
    """Compress text as a file name says. All but .Z work piece by piece."""
    _, compact, wrapper = split_name(name)
    if compact:
        pieces = shrink(pieces, name)
    if wrapper == "Z":
        import ncompress

        yield ncompress.compress(_join(pieces))
    elif wrapper:
        packer = zlib.compressobj(_GZIP_LEVEL, wbits=16 + zlib.MAX_WBITS) if wrapper == "gz" else bz2.BZ2Compressor()
        yield from map(packer.compress, pieces)
        yield packer.flush()
    else:
        yield from pieces


def _join(pieces: Iterable[Piece]) -> bytes:
    whole = io.BytesIO()  # Unlike bytes.join, this lets go of each piece.
    whole.writelines(pieces)
    return whole.getvalue()
