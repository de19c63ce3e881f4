"""Header records, at the top of the file or in its body."""

import re
from dataclasses import dataclass, field, replace

import numpy as np

from ...core.arrays import Floats
from ..errors import RinexError, printable
from .carriers import FREQUENCY_HZ
from .text import Text

MAX_TYPES = 250  # Per system. Receivers write up to about 40.
MAX_HEADER_LINES = 100_000
FIELD_BYTES = 16
FIELDS_PER_LINE = 5  # In version 2.

_LABELS = re.compile(
    rb"(RINEX VERSION / TYPE|PGM / RUN BY / DATE|MARKER NAME|APPROX POSITION XYZ|TIME OF FIRST OBS|END OF HEADER"
    rb"|# / TYPES OF OBSERV|SYS / # / OBS TYPES|SYS / SCALE FACTOR|OBS SCALE FACTOR|WAVELENGTH FACT L1/2"
    rb"|GLONASS SLOT / FRQ #|COMMENT)\s*$"
)
_OWN_TIME = {"R": "GLO", "E": "GAL", "C": "BDT", "J": "QZS", "I": "IRN"}
_OTHER_FILES = {"N": "navigation", "G": "navigation", "H": "navigation", "M": "meteorological", "C": "clock"}
_EVERY = ""  # As a key: every system, type or satellite that has no entry of its own.


@dataclass(frozen=True)
class Layout:
    """How the records are laid out. A header record in the body starts a new one.

    Attributes:
        types: By system.
        scales: By system and type: what the values were multiplied by.
        half_bands: By satellite: the bands whose wavelength factor is 2.
        strength_bytes: The width of a signal strength. Some phone loggers leave out its two digits.
    """

    version: float
    types: dict[str, tuple[str, ...]] = field(default_factory=dict)
    scales: dict[tuple[str, str], int] = field(default_factory=dict)
    half_bands: dict[str, str] = field(default_factory=dict)
    strength_bytes: int = FIELD_BYTES

    @property
    def lines_per_record(self) -> int:
        return -(-len(self.types[_EVERY]) // FIELDS_PER_LINE) if self.version < 3 else 1

    def places(self, system: str) -> dict[str, tuple[int, int, int]]:
        """Return, by type, the line of the record that holds its field, the column, and the scale factor."""
        key = _EVERY if self.version < 3 else system
        places: dict[str, tuple[int, int, int]] = {}
        line, column = 0, 0 if self.version < 3 else 3
        for name in self.types.get(key, ()):
            places.setdefault(name, (line, column, self.scales.get((key, name), self.scales.get((key, _EVERY), 1))))
            column += self.strength_bytes if name[0] == "S" else FIELD_BYTES
            if self.version < 3 and column == FIELDS_PER_LINE * FIELD_BYTES:
                line, column = line + 1, 0
        return places

    def halved(self, sv: str) -> str:
        """Return the digits of the bands on which a satellite's ambiguities are half cycles."""
        return self.half_bands.get(sv, self.half_bands.get(_EVERY, "")) if sv[0] == "G" else ""


def split_label(line: bytes) -> tuple[str, str]:
    """Return a line's content and its label, which is empty unless it matters here.

    Phone loggers misplace labels, and UTF-8 pushes them to the right, so they are found from the end of the line.
    """
    match = _LABELS.search(line) or _LABELS.search(line[:80])
    if match is None:
        return "", ""
    return line[: match.start()].decode(errors="replace").lstrip("\ufeff"), match[1].decode()


def check_first_line(head: bytes, name: str) -> tuple[float, str]:
    """Return the version and the system letter from the start of a file, or say what it is instead."""
    first = head.lstrip(b"\r\n").partition(b"\n")[0]
    content, label = split_label(first)
    if not head.strip():
        raise RinexError(name, "the file is empty")
    if b"RINEX VERSION / TYPE" in first and b"\r" in first.rstrip():
        raise RinexError(name, "lines end in a bare carriage return; convert the endings to LF or CRLF", 1)
    if label != "RINEX VERSION / TYPE":
        if head.lstrip().startswith(b"<"):
            raise RinexError(name, "this is an HTML or XML page, not RINEX; a download may have failed", 1)
        if head.startswith((b"\xff\xfe", b"\xfe\xff")):
            raise RinexError(name, "the text is UTF-16, and RINEX is ASCII; save it as ASCII or UTF-8", 1)
        raise RinexError(name, "not a RINEX file: it does not start with RINEX VERSION / TYPE", 1)
    match = re.match(r"\s*(\d{1,2}(?:\.\d*)?)\s+(\S)", content, re.ASCII)
    if match is None:
        raise RinexError(name, "the RINEX version and file type cannot be read", 1)
    if match[2].upper() != "O":
        kind = _OTHER_FILES.get(match[2].upper(), f"type {match[2]}")
        raise RinexError(name, f"this is a RINEX {kind} file, not an observation file", 1)
    if not 2 <= float(match[1]) < 5:
        raise RinexError(name, f"RINEX version {match[1]} is not supported, only 2, 3 and 4", 1)
    return float(match[1]), content[40:41].upper()


class Header:
    """What the header says, and then what header records in the body change.

    Attributes:
        n_lines: Up to and including END OF HEADER.
        comment_line: Where new comments belong: after the lines that name the program.
        system: That of a satellite whose letter is blank.
    """

    def __init__(self, text: Text) -> None:
        self._text = text
        self.version, system = check_first_line(text.content[:1024], text.name)
        self.system = system if system in FREQUENCY_HZ else "G"
        self.time_system = _OWN_TIME.get(system, "GPS")
        self.layout = Layout(self.version)
        self.marker = ""
        self.position_m: Floats | None = None
        self.glonass_channels: dict[str, int] = {}
        self.by_rtklib = False

        labels: list[str] = []
        for line in range(min(len(text), MAX_HEADER_LINES)):
            labels.append(split_label(text[line])[1])
            if labels[-1] == "END OF HEADER":
                break
        else:
            raise text.error(len(labels) - 1, "no END OF HEADER up to here; the file is cut short or damaged")
        self.n_lines = len(labels)
        self.comment_line = labels.index("RINEX VERSION / TYPE") + 1
        while labels[self.comment_line] == "PGM / RUN BY / DATE":
            self.comment_line += 1
        self.absorb(range(self.n_lines))
        if not self.layout.types:
            raise text.error(self.n_lines - 1, "the header lists no observation types")

    def absorb(self, lines: range) -> None:
        """Take in whichever of these lines are header records. The layout is replaced, never modified."""
        records: list[tuple[int, str, str]] = []
        for line in lines:
            content, label = split_label(self._text[line])
            if label == "COMMENT":
                self._absorb_fact(False, label, content)
            elif not content.strip() and label != "MARKER NAME":
                continue
            elif label.endswith(("TYPES", "OBSERV", "FACTOR")) and not content[:6].strip():
                if not records or records[-1][1] != label:
                    raise self._text.error(line, f"{label} continues a list that has no start")
                records[-1] = (records[-1][0], label, records[-1][2] + content)
            elif label:
                records.append((line, label, content))
        for line, label, content in records:
            try:
                self._absorb_layout(line, label, content)
            except RinexError:
                raise
            except (ValueError, IndexError):
                raise self._text.error(line, f"{label} cannot be read: '{content.strip()[:60]}'") from None
            self._absorb_fact(line < self.n_lines, label, content)

    def _absorb_layout(self, line: int, label: str, content: str) -> None:
        layout = self.layout
        if label == "RINEX VERSION / TYPE" and line >= self.n_lines:
            version = float(content.split()[0])
            if (version < 3) != (self.version < 3):
                raise self._text.error(line, "a file of another RINEX version starts here; repair the two apart")
            self.layout = Layout(self.version, layout.types)
        elif label == ("# / TYPES OF OBSERV" if self.version < 3 else "SYS / # / OBS TYPES"):
            system = _EVERY if self.version < 3 else content[0]
            count, *names = content[len(system) :].split()
            if max(int(count), len(names)) > MAX_TYPES:
                raise self._text.error(line, f"more than the limit of {MAX_TYPES} observation types")
            if int(count) != len(names):
                self._text.warn(line, "{count} observation types are announced, {n} listed", count=count, n=len(names))
            if names or self.version < 3:
                unnamed = ["?"] * (int(count) - len(names))
                self.layout = replace(layout, types=layout.types | {system: (names[0], *names[1:], *unnamed)})
        elif label.endswith("SCALE FACTOR") and label.startswith("OBS") == (self.version < 3):
            system = _EVERY if self.version < 3 else content[0]
            factor, *words = content[len(system) :].split() or ["1"]
            if not 1 <= int(factor) <= 1000:
                raise ValueError(factor)
            names = [word for word in words if not word.isdigit()]
            kept = {key: scale for key, scale in layout.scales.items() if names or key[0] != system}
            self.layout = replace(layout, scales=kept | {(system, name): int(factor) for name in names or [_EVERY]})
        elif label == "WAVELENGTH FACT L1/2" and self.version < 3:
            bands = "1" * (content[:6].strip() == "2") + "2" * (content[6:12].strip() == "2")
            listed = {f"G{int(number):02}": bands for number in re.findall(r"\d+", content[18:], re.ASCII)}
            self.layout = replace(layout, half_bands=layout.half_bands | (listed or {_EVERY: bands}))

    def _absorb_fact(self, at_top: bool, label: str, content: str) -> None:
        if label == "GLONASS SLOT / FRQ #":
            for slot, channel in re.findall(r"R([ \d]\d) +([-+]?\d{1,2})\b", content, re.ASCII):
                if -7 <= int(channel) <= 13:  # Channels above 6 were in use until 2005.
                    self.glonass_channels[f"R{int(slot):02}"] = int(channel)
        elif label == "MARKER NAME":
            self.marker = printable(content.strip())
        elif label in ("PGM / RUN BY / DATE", "COMMENT"):
            self.by_rtklib |= bool(re.search("CONVBIN|RTKCONV|RTKLIB", content.upper()))
        elif label == "TIME OF FIRST OBS" and at_top and (match := re.search("GPS|GLO|GAL|QZS|BDT|IRN|UTC", content)):
            self.time_system = match[0].replace("UTC", "GLO")
        elif label == "APPROX POSITION XYZ" and at_top:
            numbers = re.findall(r"-?\d*\.\d+", content, re.ASCII)
            position_m = np.array(numbers, float)
            self.position_m = position_m if len(numbers) == 3 and position_m.any() else None
