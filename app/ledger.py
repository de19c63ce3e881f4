"""What earlier runs finished, kept in a hidden folder beside their outputs."""

import hashlib
import json
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from ..gnss.corrections import Carry
from ..gnss.files import replacing
from ..gnss.stations import Span
from .jobs import Outcome, Settings, Task
from .tables import Row

Record = dict[str, Any]


@dataclass(frozen=True)
class Surroundings:
    """A task among the files of its recording that it depends on, in order of time."""

    task: Task
    before: Sequence[Task] = ()
    after: Sequence[Task] = ()


class Ledger:
    """One record per output. A task is finished while nothing that it was made from, or that it made, has changed.

    Outputs of consecutive files depend on each other, and a later run may be given only some of them. So a record
    also names its neighbours and the corrections that cross to them.
    """

    def __init__(self, folder: Path, settings: Settings) -> None:
        self._folder, self._settings = folder.resolve(), settings
        program = [
            path for part in ("core", "gnss") for path in sorted(Path(__file__).parents[1].glob(f"{part}/**/*.py"))
        ]
        self._basis = _digest([asdict(settings.options), [_stamp(path) for path in (*settings.nav, *program)]])
        self._stamps: dict[Task, list[int] | None] = {}

    def stamp(self, task: Task) -> list[int] | None:
        """Of the input as first seen. That must be before the work, so that a file which grows is done again."""
        if task not in self._stamps:
            self._stamps[task] = _stamp(task.input.path)
        return self._stamps[task]

    def other_source(self, task: Task) -> Path | None:
        """The input whose repair stands where this task would write, if that is another."""
        record = self._standing(_key(task))
        if record and record["source"] != self._relative(task.input.path):
            return self._absolute(record["source"])
        return None

    def span(self, task: Task) -> Span | None:
        stamp, record = self.stamp(task), self._read(_key(task))
        if record and record["span"] and record["stamp"] == stamp:
            return Span(task.input.path, *record["span"])
        return None

    def inherited(self, task: Task) -> Carry:
        """The corrections with which an earlier run ended the file before this one, if that output still stands."""
        record = self._read(_key(task))
        previous = self._standing(record.get("previous"))
        return Carry(**previous["outcome"]["carry"]) if previous and previous["next"] == _key(task) else Carry()

    def dependent(self, task: Task) -> Path | None:
        """The output of an earlier run that starts with the corrections which this task's output ends with."""
        record = self._read(_key(task))
        following = self._standing(record.get("next"))
        if following and _key(task) in following["context"] and following["carry"] == record["outcome"]["carry"]:
            return self._absolute(following["outcome"]["output"]) if following["carry"]["arcs"] else None
        return None

    def finished(self, surroundings: Surroundings, carry: Carry | None) -> Outcome | None:
        """The earlier outcome, if it still holds. A `carry` of None is not compared."""
        task, context = surroundings.task, self._context(surroundings)
        stamp, record = self.stamp(task), self._read(_key(task))
        if not record or stamp is None or (record["basis"], record["stamp"]) != (self._basis, stamp):
            return None
        if carry is not None and _digest(record["carry"]) != _digest(asdict(carry)):
            return None
        # A neighbour that this run was not given still counts, as long as its output stands.
        absent = record["context"].keys() - context.keys()
        if not context.items() <= record["context"].items() or not all(map(self._standing, absent)):
            return None
        if record["next"] in absent and record["outcome"]["carry"] != self._read(record["next"])["carry"]:
            return None
        wanted = [task.report, self._path(_key(task), "events") if self._settings.wants_events else None]
        if not all(self._relative(path) in record["written"] for path in wanted if path is not None):
            return None
        if any(_stamp(self._absolute(name)) != then for name, then in record["written"].items()):
            return None
        outcome = Outcome(**record["outcome"])
        output = outcome.output and str(self._absolute(outcome.output))
        return replace(outcome, skipped=True, output=output, carry=Carry(**record["outcome"]["carry"]))

    def save(self, surroundings: Surroundings, carry: Carry, span: Span | None, outcome: Outcome) -> None:
        task, key = surroundings.task, _key(surroundings.task)
        written = [path for path in (outcome.output and Path(outcome.output), task.report) if path]
        if self._settings.wants_events:
            written.append(self._path(key, "events"))
            _write(written[-1], [row[:-1] for row in outcome.events])
        output = outcome.output and self._relative(Path(outcome.output))
        record = {
            "source": self._relative(task.input.path),
            "stamp": self.stamp(task),
            "span": span and [span.first_ns, span.last_ns, span.interval_s, span.time_system],
            "basis": self._basis,
            "context": self._context(surroundings),
            "previous": _key(surroundings.before[-1]) if surroundings.before else self._read(key).get("previous"),
            "next": _key(surroundings.after[0]) if surroundings.after else None,
            "carry": asdict(carry),
            "written": {self._relative(path): _stamp(path) for path in written},
            "outcome": asdict(replace(outcome, events=[], output=output)),
        }
        _write(self._path(key, "record"), record)

    def events(self, task: Task) -> list[Row]:
        """Of a finished task. They wait on disk, so that memory does not grow with the number of files."""
        return [[*row, task.input.label] for row in json.loads(self._path(_key(task), "events").read_bytes())]

    def _context(self, surroundings: Surroundings) -> dict[str, list[int] | None]:
        return {_key(other): self.stamp(other) for other in (*surroundings.before, *surroundings.after)}

    def _standing(self, key: str | None) -> Record:
        """A record if its repaired file is still there, and otherwise nothing."""
        record = self._read(key) if key else {}
        output = record and record["outcome"]["output"]
        return record if output and self._absolute(output).is_file() else {}

    def _read(self, key: str) -> Record:
        try:
            return dict(json.loads(self._path(key, "record").read_bytes()))
        except (FileNotFoundError, ValueError):  # Never made, or cut short by a power failure.
            return {}

    def _path(self, key: str, kind: str) -> Path:
        return self._folder / f"{key}.{kind}.json"

    def _relative(self, path: Path) -> str:
        return os.path.relpath(path.resolve(), self._folder)

    def _absolute(self, relative: str) -> Path:
        return Path(os.path.normpath(self._folder / relative))


def _key(task: Task) -> str:
    return _digest(str(task.input.place))


def _stamp(path: Path) -> list[int] | None:
    """Size and time of the last change, as make and rsync judge a file. None unless it is a regular one."""
    if not path.is_file():
        return None
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def _write(path: Path, content: object) -> None:
    with replacing(path) as temporary:
        temporary.write_text(json.dumps(content))
