"""A file's bytes as numbered lines, the limits on them, and the warnings that name them."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from ..errors import RinexError, printable

# A day of every system at 1 Hz takes 1 to 2 GB, in up to 25 million lines. Offsets must fit 32 bits.
MAX_BYTES = 4_000_000_000
MAX_LINES = 60_000_000
MAX_LINE_BYTES = 8192  # Twice what the longest allowed list of observation types needs.
WARNINGS_PER_CAUSE = 5
TOO_MANY_LINES = f"more than the limit of {MAX_LINES:,} lines"
TOO_LONG = f"longer than the limit of {MAX_LINE_BYTES:,} bytes"

_BLOCK_BYTES = 1 << 18  # The search for line ends stays in the processor's cache.


class Text:
    """The lines of a file, counted from 0; messages count from 1.

    Attributes:
        codes: The bytes as an array.
        starts: The offset of each line, and then where one more would start. A missing last newline is imagined.
    """

    def __init__(self, content: bytes, name: str) -> None:
        self.content = content
        self.name = name
        self.codes = np.frombuffer(content, np.uint8)
        self.starts = self._find_starts()
        self._counts: Counter[str] = Counter()
        self._warnings: list[tuple[int, str, str]] = []

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, line: int) -> bytes:
        """Return a line without its ending."""
        return self.content[self.starts[line] : self.starts[line + 1] - 1].rstrip(b"\r")

    def column(self, lines: NDArray[np.integer], column: int | NDArray[np.integer]) -> NDArray[np.uint8]:
        """Return one byte of each of the lines, a blank where the line is shorter."""
        offsets = self.starts[lines] + np.asarray(column, np.uint32)
        codes: NDArray[np.uint8] = self.codes.take(offsets, mode="clip")
        codes[(offsets + 1 >= self.starts[1:][lines]) | (codes == ord("\r"))] = ord(" ")
        return codes

    def error(self, line: int, cause: str) -> RinexError:
        return RinexError(self.name, cause, int(line) + 1)

    def warn(self, line: int, cause: str, **details: object) -> None:
        """Note something odd. The details are filled into the cause, as by ``str.format``."""
        self._counts[cause] += 1
        if self._counts[cause] <= WARNINGS_PER_CAUSE:
            self._warnings.append((int(line) + 1, cause, cause.format(**details)))

    def refusal(self, cause: str) -> RinexError:
        """Turn the first warning into an error, for a file in which the damage leaves nothing to work on."""
        line, _, message = min(self._warnings)
        return RinexError(self.name, f"{cause}: {message.partition(';')[0]}", line)

    def warnings(self) -> tuple[str, ...]:
        """Return the first few warnings of each cause, in the order of their lines."""
        shown: Counter[str] = Counter()
        messages = []
        for line, cause, message in sorted(self._warnings):
            shown[cause] += 1
            more = self._counts[cause] - WARNINGS_PER_CAUSE if shown[cause] == WARNINGS_PER_CAUSE else 0
            messages.append(printable(f"line {line}: {message}" + (f" (and {more} more like it)" if more else "")))
        return tuple(messages)

    def _find_starts(self) -> NDArray[np.uint32]:
        blocks, n_lines = [np.zeros(1, np.uint32)], 0
        for offset in range(0, len(self.codes), _BLOCK_BYTES):
            ends = (self.codes[offset : offset + _BLOCK_BYTES] == ord("\n")).nonzero()[0]
            blocks.append((ends + (offset + 1)).astype(np.uint32))
            n_lines += len(ends)
            if n_lines > MAX_LINES:
                raise RinexError(self.name, TOO_MANY_LINES)
        if not self.content.endswith(b"\n"):
            blocks.append(np.array([len(self.codes) + 1], np.uint32))
        starts = np.concatenate(blocks)
        for line in np.flatnonzero(np.diff(starts) > MAX_LINE_BYTES).tolist():
            # After a power cut, file systems fill the lost blocks with zeros. That is damage, and the rest is good.
            start, stop = starts[line : line + 2]
            if stop - start - self.content.count(0, start, stop) > MAX_LINE_BYTES:
                raise self.error(line, TOO_LONG)
        return starts
