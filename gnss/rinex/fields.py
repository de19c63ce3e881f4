"""The loops that read and rewrite observation fields: a value as F14.3, a loss-of-lock digit and a strength digit.

They call no helpers, because numba counts references to an array at each call, which would cost a third more.
Unsigned indices spare it the test for negative ones.
"""

import numpy as np
from numpy.typing import NDArray

from ...core.arrays import Floats, Integers, Mask
from ...core.compiled import kernel

Bytes = NDArray[np.uint8]

VALUE_BYTES, POINT_COLUMN = 14, 10
LOWEST, HIGHEST = -999_999_999_999, 9_999_999_999_999  # In thousandths.
DIGIT = 0  # In place of a scale factor: the field is a single digit.
KEEP, CLEAR, SET = 0, 1, 2  # What to do with loss-of-lock bit 0.

_BLANK, _PLUS, _MINUS, _POINT, _ZERO, _NINE, _RETURN = (ord(letter) for letter in " +-.09\r")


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
        first_line, row = lines[record], rows[record]
        for step in range(np.uint64(bounds[plans[record]]), np.uint64(bounds[plans[record] + 1])):
            cell, line = np.uint64(steps[step, 3] + row * steps[step, 4]), first_line + steps[step, 0]
            has_lli, empty = cell < np.uint64(len(lli)), np.isnan(values[cell])
            if not (empty or has_lli) or line + 1 >= len(starts):
                continue
            at, stop = np.int64(starts[np.uint64(line)]) + steps[step, 1], np.int64(starts[np.uint64(line + 1)]) - 1
            if at >= stop:
                continue
            if steps[step, 2] == DIGIT:
                if _ZERO <= codes[at] <= _NINE:
                    values[cell] = codes[at] - _ZERO
                continue

            value, sign, bad = np.int64(0), _PLUS, False
            if at + VALUE_BYTES <= stop and codes[np.uint64(at + POINT_COLUMN)] == _POINT:
                first = at
                while codes[np.uint64(first)] == _BLANK:
                    first += 1
                sign = codes[np.uint64(first)]
                for offset in range(first + ((sign == _MINUS) | (sign == _PLUS)), at + POINT_COLUMN):
                    digit = np.int64(codes[np.uint64(offset)]) - _ZERO
                    value, bad = value * 10 + digit, bad | bool(digit & 255 > 9)
                for column in range(POINT_COLUMN + 1, VALUE_BYTES):
                    digit = np.int64(codes[np.uint64(at + column)]) - _ZERO
                    value, bad = value * 10 + digit, bad | bool(digit & 255 > 9)
            else:  # Zero means missing however it is spelt. Anything else may be a shifted or cut number.
                for offset in range(at, at + VALUE_BYTES if at + VALUE_BYTES < stop else stop):
                    code = codes[np.uint64(offset)]
                    if code != _BLANK:
                        bad |= code != _ZERO and code != _POINT and code != _RETURN
            if at + VALUE_BYTES < stop and not bad:
                code = codes[np.uint64(at + VALUE_BYTES)]
                if _ZERO <= code <= _NINE:
                    if has_lli:
                        lli[cell] |= code - _ZERO
                elif code != _BLANK:
                    for offset in range(at + VALUE_BYTES, stop):  # Nothing but the line's ending may stand there.
                        bad |= codes[offset] != _RETURN
            if bad:
                damaged[record] = True
            elif value != 0 and empty:
                values[cell] = (-value if sign == _MINUS else value) / (1000.0 * steps[step, 2])


@kernel
def patch_fields(
    piece: Bytes,
    offset: int,
    starts: NDArray[np.uint32],
    lines: NDArray[np.int32],
    rows: NDArray[np.int32],
    recorded: Floats,
    steps: Integers,
    addends: Floats,
    marks: Bytes,
    short: Integers,
) -> int:
    """Add to values and change loss-of-lock bit 0, in a copy of a piece of the text.

    Args:
        piece: The copy, which holds all of the records.
        offset: Of the piece in the text.
        starts: Of the text's lines.
        lines: Per record: its first line.
        rows: Per record: its row of ``addends`` and ``marks``.
        recorded: Per record: the values that ``read_fields`` found in it. Where there is none, nothing is changed.
        steps: Each is a field's line, column and scale factor, then its column of the tables.
        addends: The table of what to add.
        marks: The table of ``KEEP``, ``CLEAR`` and ``SET``.
        short: Receives the offsets in the piece where a line ends just before a digit that is to be set.

    Returns:
        How many those are; or, if a value would overflow or become zero, minus its line number counting from 1.
    """
    n_short = 0
    for record in range(len(lines)):
        for step in range(len(steps)):
            row, signal = np.uint64(rows[record]), np.uint64(steps[step, 3])
            addend, mark = addends[row, signal], marks[row, signal]
            if (addend == 0 and mark == KEEP) or np.isnan(recorded[record, signal]):
                continue
            line = int(lines[record] + steps[step, 0])
            at = np.int64(starts[line]) + steps[step, 1] - offset
            after = at + VALUE_BYTES
            if mark != KEEP:
                code = piece[after] if after < len(piece) else _RETURN
                if mark == SET and code < _BLANK:
                    short[n_short] = after
                    n_short += 1
                elif mark == SET:
                    piece[after] = _ZERO | code | 1  # A blank turns into 1 as well.
                elif code > _ZERO and code & 1:
                    piece[after] = _BLANK if code == _ZERO + 1 else code - 1
            if addend == 0:
                continue
            total = np.rint((recorded[record, signal] + addend) * (1000.0 * steps[step, 2]))
            if total == 0 or not LOWEST <= total <= HIGHEST:
                return -(line + 1)
            rest, signed = np.uint64(abs(total)), total > 0
            for column in range(VALUE_BYTES - 1, -1, -1):
                if column == POINT_COLUMN:
                    continue
                if rest > 0 or column >= POINT_COLUMN - 1:
                    piece[np.uint64(at + column)] = np.uint64(_ZERO) + rest % np.uint64(10)
                    rest //= np.uint64(10)
                else:
                    piece[np.uint64(at + column)] = _BLANK if signed else _MINUS
                    signed = True
    return n_short
