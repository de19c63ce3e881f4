"""Tell which satellite and epoch each record belongs to, and leave out what is not certain."""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...core.arrays import Floats, Integers, Mask
from .epochs import NEW_SITE, POWER_FAILURE, SLIP_RECORDS, EpochLines, find_epochs
from .header import Header, Layout, split_label
from .text import Text
from .times import Times, order_epochs

Indices = NDArray[np.int32]

MAX_LAYOUT_CHANGES = 1000  # A day that is spliced from quarters of an hour may have 96.
_SATELLITES_PER_LINE, _LIST_COLUMN = 12, 32  # In version 2.
_VALUES = re.compile(rb"(?:(?:[ \d+-]{10}\.\d{3}| {14})..)*(?:[ \d+-]{10}\.\d{3}.?)? *")


@dataclass(frozen=True)
class Records:
    """The satellite records, in the order of the file, and the epochs that they belong to.

    Attributes:
        lines: The first line of each record.
        satellites: Of each record, as 100 times the code of the system's letter plus the number.
        epochs: Of each record: the index into ``times``.
        layout_indices: Of each record: the index into ``layouts``.
        unread: The epochs whose records could not be told apart, though other programs may try.
    """

    lines: Indices
    satellites: NDArray[np.int16]
    epochs: Indices
    layout_indices: NDArray[np.uint16]
    layouts: list[Layout]
    times: Times
    elapsed_s: Floats
    restarts: Mask
    unread: Integers


def satellite_name(code: int) -> str:
    return f"{chr(code // 100)}{code % 100:02}"


def find_records(text: Text, header: Header) -> Records:
    """Index the body. Header records in it are absorbed by the header on the way."""
    epochs = find_epochs(text, header)
    walk = _Walk(text, header, epochs)
    walk.run()
    observed = np.flatnonzero(epochs.flags <= POWER_FAILURE)
    if walk.first_unread is not None and not len(observed):
        raise text.error(walk.first_unread, "no epoch line can be read, here or later")
    times, elapsed_s, index = order_epochs(epochs.minutes[observed], epochs.nanoseconds[observed], header.time_system)
    for place in np.flatnonzero(index[1:] <= np.maximum.accumulate(index)[:-1]) + 1:
        text.warn(epochs.lines[observed[place]], "this epoch is repeated or out of order")
    restarts = np.zeros(len(times), bool)
    after_restart = np.searchsorted(observed, np.flatnonzero(walk.restarts))
    restarts[index[after_restart[after_restart < len(observed)]]] = True

    sizes = walk.sizes[observed]
    owners = np.repeat(observed.astype(np.int32), sizes)
    places = np.arange(len(owners), dtype=np.int32) - np.repeat((np.cumsum(sizes) - sizes).astype(np.int32), sizes)
    epoch_lines = epochs.lines.astype(np.int32)[owners]
    layout_indices = walk.layout_indices[owners]
    if header.version < 3:
        heights = np.array([layout.lines_per_record for layout in walk.layouts], np.int32)[layout_indices]
        lines = epoch_lines + _list_lines(epochs.counts).astype(np.int32)[owners] + places * heights
        list_lines, slots = np.divmod(places, _SATELLITES_PER_LINE)
        columns = np.where(list_lines == 0, epochs.list_columns.astype(np.int32)[owners], _LIST_COLUMN) + 3 * slots
        satellites = _satellites(text, epoch_lines + list_lines, columns, header.system)
        for line in (epoch_lines + list_lines)[satellites < 0]:
            text.warn(line, "a satellite's name cannot be read; its record is left as it is")
    else:
        lines = epoch_lines + 1 + places
        satellites = walk.satellites[lines]
    good = satellites >= 0
    return Records(
        lines[good],
        satellites[good],
        np.repeat(index.astype(np.int32), sizes)[good],
        layout_indices[good],
        walk.layouts,
        times,
        elapsed_s,
        restarts,
        index[walk.unread[observed]],
    )


def _list_lines(counts: Integers) -> Integers:
    """Return how many lines version 2 takes for an epoch line with its list of satellites."""
    return np.maximum(1, -(-counts // _SATELLITES_PER_LINE))


def _satellites(text: Text, lines: Indices, columns: Indices | int, blank_system: str) -> NDArray[np.int16]:
    """Read satellites' names into codes, -1 where there is none."""
    letters, tens, units = (text.column(lines, columns + offset) for offset in range(3))
    letters[letters == ord(" ")] = ord(blank_system)
    tens[tens == ord(" ")] = ord("0")
    tens, units = tens - ord("0"), units - ord("0")  # Other bytes wrap around to more than 9.
    named = (letters >= ord("A")) & (letters <= ord("Z")) & (tens <= 9) & (units <= 9)
    return np.where(named, letters.astype(np.int16) * 100 + tens * 10 + units, np.int16(-1))


class _Walk:
    """Visits, in order, the events and the epochs that are not followed by just the lines that they announce.

    Attributes:
        sizes: Per epoch line: how many records follow it. In version 3, that counts the stray lines among them.
        satellites: In version 3, per line of the file: the code of the satellite that it starts with.
    """

    def __init__(self, text: Text, header: Header, epochs: EpochLines) -> None:
        self.text, self.header, self.epochs = text, header, epochs
        self.sizes = epochs.counts.copy()
        self.restarts = (epochs.flags == POWER_FAILURE) | (epochs.flags == NEW_SITE)
        self.unread = np.zeros(len(epochs.lines), bool)
        self.first_unread: int | None = None
        self.layouts = [header.layout]
        self.layout_indices = np.zeros(len(epochs.lines), np.uint16)
        if header.version >= 3:
            blank_system = header.system if list(header.layout.types) == [header.system] else " "
            self.satellites = _satellites(text, np.arange(len(text), dtype=np.int32), 0, blank_system)

    def run(self) -> None:
        epochs = self.epochs
        self._pass_over(range(self.header.n_lines, epochs.lines[0] if len(epochs.lines) else len(self.text)), 0)
        start = 0
        while start < len(epochs.lines):
            layout = self.header.layout
            odd = self._odd(layout)
            odd, start = odd[odd >= start], len(epochs.lines)
            for index in odd.tolist():
                self._visit(index)
                if self.header.layout.lines_per_record != layout.lines_per_record:
                    start = index + 1
                    break

    def _odd(self, layout: Layout) -> Integers:
        epochs = self.epochs
        odd = epochs.flags > POWER_FAILURE
        if layout.version < 3:
            return np.flatnonzero(
                odd
                | (epochs.stops - epochs.lines != _list_lines(epochs.counts) + epochs.counts * layout.lines_per_record)
            )
        nameless = np.flatnonzero(self.satellites < 0)
        odd |= np.searchsorted(nameless, epochs.stops) - np.searchsorted(nameless, epochs.lines) != 1
        return np.flatnonzero(odd | (epochs.stops - epochs.lines != 1 + epochs.counts))

    def _visit(self, index: int) -> None:
        epochs = self.epochs
        line, stop, count = int(epochs.lines[index]), int(epochs.stops[index]), int(epochs.counts[index])
        if epochs.flags[index] == SLIP_RECORDS:
            return
        if epochs.flags[index] > POWER_FAILURE:
            end = min(line + 1 + count, stop)
            self._absorb(range(line + 1, end), index + 1)
        elif self.header.version < 3:
            end = self._delimit_version_2(index, line, stop, count)
        else:
            end = self._delimit_version_3(index, line, stop, count)
        self._pass_over(range(end, stop), index + 1)

    def _delimit_version_2(self, index: int, line: int, stop: int, count: int) -> int:
        """Records have no names here, so one line too few or too many makes all of the epoch's uncertain."""
        text, height = self.text, self.header.layout.lines_per_record
        first = line + int(_list_lines(self.epochs.counts[index]))
        end = first + count * height
        if end > stop == len(text):
            self.sizes[index] = max(0, -(-(stop - first) // height))
            text.warn(stop - 1, "the file ends inside an epoch")
            return stop
        following = next((text[extra] for extra in range(end, stop) if text[extra].strip()), None)
        if end <= stop and (following is None or not _VALUES.fullmatch(following)):
            return end
        self.sizes[index], self.unread[index] = 0, True
        cause = "{count} satellites need {need} lines, but {have} follow; this epoch is left as it is"
        text.warn(line, cause, count=count, need=end - line - 1, have=stop - line - 1)
        self._absorb(range(line + 1, stop), index + 1)
        return stop

    def _delimit_version_3(self, index: int, line: int, stop: int, count: int) -> int:
        """Each record names its satellite, so a wrong count does no harm unless it hides a lost epoch line."""
        text = self.text
        taken: list[int] = []
        seen: set[int] = set()
        end, repeat = stop, None
        for at, satellite in enumerate(self.satellites[line + 1 : stop].tolist(), line + 1):
            if satellite < 0 and not text[at].strip():
                continue
            if satellite < 0 and (len(taken) >= count or text[at].startswith(b">") or split_label(text[at])[1]):
                end = at
                break
            if satellite >= 0 and satellite in seen and repeat is None:
                repeat = len(taken)
            seen.add(satellite)
            taken.append(at)
        if repeat is not None and len(taken) != count:
            end = taken[min(repeat, count)]
        elif len(taken) < count and stop == len(text):
            text.warn(stop - 1, "the file ends inside an epoch")
        elif len(taken) != count:
            text.warn(line, "{count} satellites are announced, and {n} follow", count=count, n=len(taken))
        for at in taken:
            if at < end and self.satellites[at] < 0:
                text.warn(at, "a satellite's name cannot be read; its record is left as it is")
        self.sizes[index] = end - line - 1
        return end

    def _pass_over(self, lines: range, next_index: int) -> None:
        """Deal with lines that no epoch line announced: blank ones, the header of a joined file, or damage."""
        first = next((line for line in lines if self.text[line].strip()), None)
        if first is None:
            return
        marker = self.header.marker
        self._absorb(lines, next_index)
        if self.header.marker != marker and 0 < next_index < len(self.restarts):
            self.restarts[next_index] = True
            earlier, later = self.epochs.minutes[next_index - 1 : next_index + 1]
            if later < earlier and self.epochs.flags[next_index - 1 : next_index + 1].max() <= POWER_FAILURE:
                raise self.text.error(first, "a file of another station starts here; repair the two apart")
        if split_label(self.text[first])[1]:
            self.text.warn(first, "header lines with no event flag before them")
        else:
            self.first_unread = first if self.first_unread is None else self.first_unread
            self.text.warn(
                first, "no readable epoch line; the text up to line {last} is left as it is", last=lines.stop
            )

    def _absorb(self, lines: range, next_index: int) -> None:
        before = self.header.layout
        self.header.absorb(lines)
        if self.header.layout != before:
            if len(self.layouts) > MAX_LAYOUT_CHANGES:
                raise self.text.error(lines.start, f"more than the limit of {MAX_LAYOUT_CHANGES} changes of layout")
            self.layout_indices[next_index:] = len(self.layouts)
            self.layouts.append(self.header.layout)
