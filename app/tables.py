"""Results as an aligned table, CSV or JSON, in which users' text stays text."""

import csv
import json
import math
from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum
from pathlib import Path
from typing import TextIO

from ..gnss.errors import printable
from ..gnss.files import check_output, replacing

Cell = str | int | float | None
Row = Sequence[Cell]

_FORMULA_STARTS = ("=", "+", "-", "@")
_PEEK_BYTES = 4096


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


def write_table(stream: TextIO, columns: Sequence[str], rows: Iterable[Row], format: Format) -> None:
    """Write rows of plain Python values. None and numbers that are not finite are blank, or null in JSON."""
    cleaned = ([None if isinstance(cell, float) and not math.isfinite(cell) else cell for cell in row] for row in rows)
    if format is Format.CSV:
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows([_inert(cell) if isinstance(cell, str) else cell for cell in row] for row in cleaned)
    elif format is Format.JSON:
        stream.write("[")
        for index, row in enumerate(cleaned):
            stream.write((",\n" if index else "\n") + json.dumps(dict(zip(columns, row, strict=True))))
        stream.write("\n]\n")
    else:
        stream.writelines(_aligned(columns, list(cleaned)))


def check_table(path: Path, columns: Sequence[str], *, inputs: Iterable[Path], force: bool) -> None:
    """Refuse to replace anything but an earlier table with the same columns."""

    def ours(path: Path) -> bool:
        with path.open("rb") as file:
            start = file.read(_PEEK_BYTES).decode("latin-1")
        if start.startswith("[\n"):
            return start == "[\n]\n" or all(f'"{column}": ' in start.split("\n")[1] for column in columns)
        return start.startswith(",".join(columns) + "\n")

    check_output(path, inputs=inputs, force=force, ours=ours)


def save_table(path: Path, columns: Sequence[str], rows: Iterable[Row]) -> None:
    """Write JSON if the name ends in ``.json``, and otherwise CSV."""
    with replacing(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        write_table(file, columns, rows, Format.JSON if path.suffix.lower() == ".json" else Format.CSV)


def _inert(text: str) -> str:
    """Keep a spreadsheet from running the text as a formula, and a terminal from obeying it."""
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text


def _aligned(columns: Sequence[str], rows: Sequence[Row]) -> Iterator[str]:
    padded = []
    for index, name in enumerate(columns):
        cells = [row[index] for row in rows]
        texts = [name, *("" if cell is None else printable(str(cell)) for cell in cells)]
        pad = str.ljust if any(isinstance(cell, str) for cell in cells) else str.rjust
        width = max(map(len, texts))
        padded.append([pad(text, width) for text in texts])
    return ("  ".join(line).rstrip() + "\n" for line in zip(*padded, strict=True))
