"""Find and read the epoch lines. They are known by their looks, so that damage never spreads past the next one."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...core.arrays import Integers
from ...core.compiled import kernel
from .header import Header
from .text import Text
from .times import Times

MAX_LINES_BETWEEN_EPOCHS = 1_000_000
POWER_FAILURE, NEW_SITE, SLIP_RECORDS = 1, 3, 6  # Epoch flags. Observations follow 0 and 1.

_BLANK, _POINT, _ZERO, _NINE = (ord(letter) for letter in " .09")
_SECONDS, _FLAG, _COUNT, _END = 5, 6, 7, 8  # Year, month, day, hour and minute come first.
_LAST_COLUMN = 41  # The clock offset may start here.
_EVENT_FLAG_COLUMNS = (27, 31)  # Where a flag may stand if the time is blank: version 2's less one, to version 3's.


@dataclass(frozen=True)
class EpochLines:
    """The epoch lines in the order of the file, events included.

    Attributes:
        lines: Their numbers.
        stops: The number of the next one, or of lines in the file.
        minutes: The time tag, up to the minute.
        nanoseconds: The rest of it.
        counts: Of the satellites or lines that are said to follow.
        list_columns: Where version 2's list of satellites starts.
    """

    lines: Integers
    stops: Integers
    minutes: Times
    nanoseconds: Integers
    flags: Integers
    counts: Integers
    list_columns: Integers


def find_epochs(text: Text, header: Header) -> EpochLines:
    """Return every line of the body that reads as an epoch line with a possible date, or as an event."""
    lines = np.arange(header.n_lines, len(text), dtype=np.int32)
    starts = text.starts[header.n_lines : -1]
    if header.version < 3:
        lines = lines[text.codes.take(starts + 10, mode="clip") != _POINT]  # That of a first value.
    else:
        lines = lines[text.codes[starts] == ord(">")]
    numbers = np.zeros((len(lines), _END + 1), np.int64)
    _read_numbers(text.codes, text.starts, lines, int(header.version >= 3), numbers)
    found = np.flatnonzero(numbers[:, _END])
    found = found[text.column(lines[found], 61) != ord("O")]  # A COMMENT may quote an epoch line.
    lines, numbers = lines[found], numbers[found]
    year, month, day, hour, minute, nanoseconds, flags, counts, ends = numbers.T

    year = np.where(year < 80, year + 2000, np.where(year < 100, year + 1900, year))
    months = ((year.clip(1970, 2200) - 1970) * 12 + month.clip(1, 12) - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day.clip(0, 99) - 1).astype("timedelta64[D]")
    possible = (year >= 1980) & (year < 2200) & (month >= 1) & (month <= 12) & (days.astype(months.dtype) == months)
    possible &= (hour * 60 + minute <= 24 * 60) & (minute <= 60) & (nanoseconds < 61 * 10**9)
    keep = np.where(flags <= POWER_FAILURE, possible, flags <= SLIP_RECORDS)
    minutes = days[keep].astype("datetime64[ns]") + (hour * 60 + minute)[keep].astype("timedelta64[m]")
    bounds = np.append(lines[keep], len(text)).astype(np.int64)
    after = np.append(header.n_lines, bounds[:-1])
    for line in after[bounds - after > MAX_LINES_BETWEEN_EPOCHS].tolist():
        raise text.error(line, f"more than the limit of {MAX_LINES_BETWEEN_EPOCHS:,} lines follow with no epoch line")
    return EpochLines(bounds[:-1], bounds[1:], minutes, nanoseconds[keep], flags[keep], counts[keep], ends[keep])


@kernel
def _read_numbers(
    codes: NDArray[np.uint8], starts: NDArray[np.uint32], lines: NDArray[np.int32], skip: int, numbers: Integers
) -> None:
    """Read each line's time, flag and count, and the column after them, which stays 0 if it is no epoch line.

    They are read as words, not by column, because some converters put them a column early or late.
    """
    for index in range(len(lines)):
        start, stop = int(np.int64(starts[lines[index]])), int(np.int64(starts[lines[index] + 1])) - 1
        stop = stop if stop < start + _LAST_COLUMN else start + _LAST_COLUMN
        at, word = start + skip, 0
        while word <= _COUNT:
            while at < stop and codes[at] == _BLANK:
                at += 1
            if word == 0 and _EVENT_FLAG_COLUMNS[0] <= at - start <= _EVENT_FLAG_COLUMNS[1] - 3 * (1 - skip):
                word = _FLAG
            first, value = at, 0
            width = 1 if word == _FLAG else 3 if word == _COUNT else 4
            while at < stop and at < first + width and _ZERO <= codes[at] <= _NINE:
                value = value * 10 + int(codes[at]) - _ZERO
                at += 1
            if word == _SECONDS:
                value *= 10**9
                if at < stop and codes[at] == _POINT:
                    at, weight = at + 1, 10**8
                    while at < stop and _ZERO <= codes[at] <= _NINE:
                        value += weight * (int(codes[at]) - _ZERO)
                        at, weight = at + 1, weight // 10
                else:
                    break
            blank_count = word == _COUNT and (at == stop or codes[at] < _BLANK)
            if (at == first and not blank_count) or (word < _FLAG and (at == stop or codes[at] != _BLANK)):
                break
            numbers[index, word] = value
            word += 1
        if word > _COUNT:
            numbers[index, _END] = at - start
