"""The loops that read and rewrite observation fields: a value as F14.3, a loss-of-lock digit and a strength digit."""

import numpy as np
from numpy.typing import NDArray

from ...core.arrays import Floats, Integers, Mask
from ...core.compiled import kernel

Bytes = NDArray[np.uint8]

VALUE_BYTES = 14
LOWEST, HIGHEST = -999_999_999_999, 9_999_999_999_999  # In thousandths.
DIGIT = 0  # In place of a scale factor: the field is a single digit.
KEEP, CLEAR, SET = 0, 1, 2  # What to do with loss-of-lock bit 0.

_BLANK, _PLUS, _MINUS, _POINT, _ZERO, _RETURN = (ord(letter) for letter in " +-.0\r")
_POINT_COLUMN = 10
_DAMAGED = 1 << 62


@kernel
def _thousandths(codes: Bytes, at: int, stop: int) -> int:
    """Read the value at an offset, in a line that stops at another. Return 0 if it is missing, or ``_DAMAGED``."""
    if at + VALUE_BYTES <= stop and codes[np.uint64(at + _POINT_COLUMN)] == _POINT:
        value, sign, begun, bad = 0, 1, False, False
        for column in range(_POINT_COLUMN):
            code = np.int64(codes[np.uint64(at + column)])
            if _ZERO <= code <= _ZERO + 9:
                value = value * 10 + (code - _ZERO)
                begun = True
            elif code == _BLANK:
                bad |= begun
            else:
                bad |= begun or (code != _MINUS and code != _PLUS)
                sign = -1 if code == _MINUS else 1
                begun = True
        for column in range(_POINT_COLUMN + 1, VALUE_BYTES):
            code = np.int64(codes[np.uint64(at + column)])
            bad |= not _ZERO <= code <= _ZERO + 9
            value = value * 10 + (code - _ZERO)
        return _DAMAGED if bad else sign * value
    # Zero means missing however it is spelt. Anything else out of place may be a shifted or cut number.
    for offset in range(at, at + VALUE_BYTES if at + VALUE_BYTES < stop else stop):
        code = np.int64(codes[np.uint64(offset)])
        if code != _BLANK and code != _ZERO and code != _POINT and code != _RETURN:
            return _DAMAGED
    return 0


@kernel
def read_fields(
    codes: Bytes,
    starts: NDArray[np.uint32],
    lines: NDArray[np.int32],
    plans: NDArray[np.int32],
    rows: NDArray[np.int32],
    bounds: Integers,
    steps: Integers,
    values: Floats,
    lli: Bytes,
    damaged: Mask,
) -> None:
    """Copy fields into flat tables, in one pass through the file. The first value to reach a cell stays.

    Args:
        codes: The text.
        starts: Of its lines.
        lines: Per record: its first line.
        plans: Per record: which plan to follow. Plan ``p`` is ``steps[bounds[p]:bounds[p + 1]]``.
        rows: Per record: its row of the tables.
        steps: Each is a field's line, column and scale factor, then its cell in row 0 and the cells per row.
        values: NaN at first.
        lli: The loss-of-lock digits of the first cells of ``values``, combined over repeated records.
        damaged: Per record: set if it has a field that cannot be read.
    """
    for record in range(len(lines)):
        for step in range(bounds[plans[record]], bounds[plans[record] + 1]):
            cell = np.uint64(steps[step, 3] + rows[record] * steps[step, 4])
            has_lli, empty = cell < np.uint64(len(lli)), np.isnan(values[cell])
            line = lines[record] + steps[step, 0]
            if not (empty or has_lli) or line + 1 >= len(starts):
                continue
            at, stop = np.int64(starts[np.uint64(line)]) + steps[step, 1], np.int64(starts[np.uint64(line + 1)]) - 1
            if steps[step, 2] == DIGIT:
                if at < stop and _ZERO <= codes[at] <= _ZERO + 9:
                    values[cell] = codes[at] - _ZERO
                continue
            value = _thousandths(codes, at, stop)
            if has_lli and at + VALUE_BYTES < stop and value != _DAMAGED:
                code = np.int64(codes[np.uint64(at + VALUE_BYTES)])
                if _ZERO <= code <= _ZERO + 9:
                    lli[cell] |= code - _ZERO
                elif code != _BLANK and code != _RETURN:
                    value = _DAMAGED
            if value == _DAMAGED:
                damaged[record] = True
            elif value != 0 and empty:
                values[cell] = value / (1000.0 * steps[step, 2])


@kernel
def patch_fields(
    codes: Bytes,
    starts: NDArray[np.uint32],
    lines: NDArray[np.int32],
    rows: NDArray[np.int32],
    steps: Integers,
    addends: Floats,
    marks: Bytes,
    piece: Bytes,
    offset: int,
    short: Integers,
) -> int:
    """Add to values and change loss-of-lock bit 0, in a copy of a piece of the text. Missing values are left alone.

    Args:
        codes: The text.
        starts: Of its lines.
        lines: Per record: its first line.
        rows: Per record: its row of the tables.
        steps: Each is a field's line, column and scale factor, then its column of the tables.
        addends: The table of what to add.
        marks: The table of ``KEEP``, ``CLEAR`` and ``SET``.
        piece: The copy, which holds all of the records.
        offset: Of the piece in the text.
        short: Receives the offsets in the piece where a line ends just before a digit that is to be set.

    Returns:
        How many those are; or, if a value would overflow or become zero, minus its line number counting from 1.
    """
    n_short = 0
    for record in range(len(lines)):
        for step in range(len(steps)):
            addend, mark = addends[rows[record], steps[step, 3]], marks[rows[record], steps[step, 3]]
            line = lines[record] + steps[step, 0]
            if (addend == 0 and mark == KEEP) or line + 1 >= len(starts):
                continue
            at, stop = np.int64(starts[line]) + steps[step, 1], np.int64(starts[line + 1]) - 1
            value = _thousandths(codes, at, stop)
            ends = at + VALUE_BYTES >= stop or codes[at + VALUE_BYTES] == _RETURN
            digit = 0 if ends or codes[at + VALUE_BYTES] == _BLANK else np.int64(codes[at + VALUE_BYTES]) - _ZERO
            if value == 0 or value == _DAMAGED or not 0 <= digit <= 9:
                continue
            at -= offset
            if mark == SET and ends:
                short[n_short] = at + VALUE_BYTES
                n_short += 1
            elif mark == SET:
                piece[at + VALUE_BYTES] = _ZERO + (digit | 1)
            elif mark == CLEAR and digit & 1:
                piece[at + VALUE_BYTES] = _BLANK if digit == 1 else _ZERO + digit - 1
            if addend == 0:
                continue
            total = value + np.rint(addend * 1000.0 * steps[step, 2])
            if total == 0 or not LOWEST <= total <= HIGHEST:
                return -(line + 1)
            rest, signed = np.uint64(abs(total)), total > 0
            for column in range(VALUE_BYTES - 1, -1, -1):
                if column == _POINT_COLUMN:
                    continue
                if rest > 0 or column >= _POINT_COLUMN - 1:
                    piece[np.uint64(at + column)] = np.uint64(_ZERO) + rest % np.uint64(10)
                    rest //= np.uint64(10)
                else:
                    piece[np.uint64(at + column)] = _BLANK if signed else _MINUS
                    signed = True
    return n_short
