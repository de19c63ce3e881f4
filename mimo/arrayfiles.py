"""Read an array's positions and its calibration from small tables."""

import re
from pathlib import Path

import numpy as np

from ..core.arrays import Array

_MAX_BYTES = 2**20


def read_positions(path: Path) -> Array:
    """Read a .npy file, or text with a row for each element and the columns x, y and z, of which x is enough."""
    positions = _read(path, ("x", "y", "z"))
    if positions.dtype.kind not in "iuf" or not positions.ndim or not np.isfinite(positions).all():
        raise ValueError(f"{path}: positions must be finite real numbers, a row for each element")
    if len(np.unique(positions, axis=0)) < len(positions):
        raise ValueError(f"{path}: two elements have the same position: is a column missing?")
    return positions


def read_calibration(path: Path) -> Array:
    """Read complex gains from a .npy file, or from text with the columns real and imag."""
    gains = _read(path, ("real", "imag"))
    if gains.dtype.kind in "iuf" and gains.shape[1:] == (2,):
        return np.asarray(gains[:, 0] + 1j * gains[:, 1])
    if gains.dtype.kind not in "iufc" or gains.ndim != 1:
        raise ValueError(f"{path}: a calibration is one complex gain for each element, or the columns real and imag")
    return gains


def _read(path: Path, names: tuple[str, ...]) -> Array:
    if path.stat().st_size > _MAX_BYTES:
        raise ValueError(f"{path}: over 1 MiB, too large for a table of elements")
    try:
        if path.suffix.lower() == ".npy":
            with path.open("rb") as file:
                return np.lib.format.read_array(file)
        # A comment starts with "# ", so that a spreadsheet's #N/A is an error and not a row that vanishes.
        lines = [
            re.sub(r"#(\s.*|$)", "", line).strip().rstrip(",;") for line in path.read_text("utf-8-sig").splitlines()
        ]
        rows = [re.split(r"\s*[,;]\s*|\s+", line.replace('"', "")) for line in lines if line]
        if any(re.search(r"\d,\d", line) and re.search(r"[;\t]", line) for line in lines):
            raise ValueError("write decimals with a point, not a comma")
        if not rows or not rows[0][0][:1].isalpha():
            return _numbers(rows)
        header = [name.lower() for name in rows[0]]
        if names[0] not in header:
            raise ValueError(f"the header must name the columns {', '.join(names)}, got {', '.join(rows[0])}")
        if any(len(row) != len(header) for row in rows):
            raise ValueError("every row needs as many values as the header has names")
        return _numbers([[row[header.index(name)] for name in names if name in header] for row in rows[1:]])
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _numbers(rows: list[list[str]]) -> Array:
    if len({len(row) for row in rows}) != 1:
        raise ValueError("needs a row for each element, all with the same number of values")
    return np.array(rows, np.float64)
