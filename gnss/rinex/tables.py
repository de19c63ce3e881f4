"""Gather the fields of many records into tables, one set per satellite."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np

from ...core.arrays import Floats, Integers, Mask
from .fields import Bytes, read_fields
from .header import Layout
from .records import Indices, Records, satellite_name
from .text import Text

Places = dict[str, tuple[int, int, int]]
Step = tuple[int, int, int, int, int]


@dataclass(frozen=True)
class Group:
    """The records of one satellite that share a layout, in the order of the file.

    Attributes:
        places: By observation type: the line, column and scale factor of its field.
        lines: The first line of each record.
        epochs: The satellite's distinct epochs, in all of its groups.
        rows: Of each record: the index into ``epochs``.
    """

    sv: str
    layout: Layout
    places: Places
    lines: Indices
    epochs: Integers
    rows: Indices


class Index:
    """The records of a file, grouped by satellite and layout.

    Attributes:
        groups: Sorted by satellite.
        by_satellite: The same groups.
        plans: Of each record: the index of its group.
        rows: Of each record: its row in the satellite's tables.
    """

    def __init__(self, text: Text, records: Records) -> None:
        self.text, self.records = text, records
        self.groups: list[Group] = []
        self.by_satellite: dict[str, list[Group]] = {}
        self.plans = np.empty(len(records.lines), np.int32)
        self.rows = np.empty(len(records.lines), np.int32)
        places: dict[tuple[int, str], Places] = {}
        order = np.argsort(records.satellites, kind="stable")
        for members in np.split(order, np.flatnonzero(np.diff(records.satellites[order])) + 1) if len(order) else ():
            sv = satellite_name(int(records.satellites[members[0]]))
            epochs = records.epochs[members].astype(np.int64)
            rows = np.arange(len(members), dtype=np.int32)
            if (epochs[1:] <= epochs[:-1]).any():
                epochs, rows[:] = np.unique(epochs, return_inverse=True)
            self.rows[members] = rows
            indices = records.layout_indices[members]
            for start, stop in pairwise([0, *np.flatnonzero(np.diff(indices)) + 1, len(members)]):
                index, own = int(indices[start]), members[start:stop]
                layout = records.layouts[index]
                if (index, sv[0]) not in places:
                    places[index, sv[0]] = layout.places(sv[0])
                self.plans[own] = len(self.groups)
                self.groups.append(
                    Group(sv, layout, places[index, sv[0]], records.lines[own], epochs, rows[start:stop])
                )
                self.by_satellite.setdefault(sv, []).append(self.groups[-1])

    def gather(
        self, plan: Callable[[Group], Iterable[Step]], n_cells: int, n_lli: int = 0, rows: Indices | None = None
    ) -> tuple[Floats, Bytes, Mask]:
        """Read fields into one flat array, as ``read_fields`` describes.

        Args:
            plan: Gives the steps for a group's records.
            n_cells: The size of the array.
            n_lli: How many of its first cells need their loss-of-lock digits.
            rows: Of each record, if not its row in the satellite's tables.

        Returns:
            The values, those digits, and which records have a field that cannot be read.
        """
        steps = [list(plan(group)) for group in self.groups]
        return self._read(self.records.lines, self.plans, self.rows if rows is None else rows, steps, n_cells, n_lli)

    def reread(self, group: Group, names: tuple[str, ...]) -> Floats:
        """Return the values of these phase types in each of a group's records, with repeated records apart."""
        n_records = len(group.lines)
        steps = [(*group.places[name], cell, len(names)) for cell, name in enumerate(names) if name in group.places]
        plans, rows = np.zeros(n_records, np.int32), np.arange(n_records, dtype=np.int32)
        n_cells = n_records * len(names)
        return self._read(group.lines, plans, rows, [steps], n_cells, n_cells)[0].reshape(n_records, -1)

    def survey(self, kinds: str) -> tuple[dict[str, tuple[str, ...]], Mask]:
        """Return, by satellite, the types of these kinds that have a value; and records found damaged on the way."""
        cells: dict[tuple[str, str], int] = {}

        def plan(group: Group) -> Iterable[Step]:
            for name, place in group.places.items():
                if name[0] in kinds:
                    yield *place, cells.setdefault((group.sv, name), len(cells)), 0

        values, _, damaged = self.gather(plan, sum(len(group.places) for group in self.groups))
        found: dict[str, tuple[str, ...]] = {}
        for (sv, name), missing in zip(cells, np.isnan(values).tolist(), strict=False):
            if not missing:
                found[sv] = (*found.get(sv, ()), name)
        return found, damaged

    def _read(
        self, lines: Indices, plans: Indices, rows: Indices, steps: list[list[Step]], n_cells: int, n_lli: int
    ) -> tuple[Floats, Bytes, Mask]:
        bounds = np.cumsum([0, *map(len, steps)], dtype=np.int64)
        table = np.fromiter(chain.from_iterable(chain.from_iterable(steps)), np.int64).reshape(-1, 5)
        found = np.full(n_cells, np.nan), np.zeros(n_lli, np.uint8), np.zeros(len(lines), bool)
        read_fields(self.text.codes, self.text.starts, lines, plans, rows, bounds, table, *found)
        return found
