"""What earlier runs finished, kept in a hidden folder beside their outputs."""

import hashlib
import json
import os
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from ..gnss.corrections import Carry
from ..gnss.files import replacing
from ..gnss.stations import Span
from .jobs import Outcome, Settings, Task
from .tables import Row

FOLDER_NAME = ".noisespace"


def stamp(path: Path) -> list[int] | None:
    """Changes whenever a file does. None unless it is a regular file."""
    if not path.is_file():
        return None
    status = path.stat()
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


class Ledger:
    """One record per output. A task is finished while nothing that it was made from, or that it made, has changed."""

    def __init__(self, folder: Path, settings: Settings) -> None:
        self._folder, self._settings = folder.resolve(), settings
        program = sorted(Path(__file__).parents[1].glob("gnss/**/*.py")) + sorted(
            Path(__file__).parents[1].glob("core/**/*.py")
        )
        self._basis = _digest([asdict(settings.options), [stamp(path) for path in (*settings.nav, *program)]])
        self._stamps: dict[Path, list[int] | None] = {}

    def fingerprint(self, task: Task, context: Sequence[Span]) -> str:
        """Of everything but the carry that decides a task's result."""
        return _digest(
            [self._basis, [self._input_stamp(path) for path in (task.input.path, *(s.path for s in context))]]
        )

    def other_source(self, task: Task) -> Path | None:
        """The input whose repair stands where this task would write, if that is another."""
        record = self._read(task)
        if record and record["source"] != self._relative(task.input.path) and self._written_is_intact(record):
            return (self._folder / record["source"]).resolve()
        return None

    def span(self, task: Task) -> Span | None:
        record = self._read(task)
        if record and record["span"] and record["stamp"] == self._input_stamp(task.input.path):
            return Span(task.input.path, *record["span"])
        return None

    def finished(self, task: Task, fingerprint: str, carry: Carry | None) -> Outcome | None:
        """The earlier outcome, if it still holds. A `carry` of None is not compared."""
        record = self._read(task)
        if not record or record["fingerprint"] != fingerprint or record["stamp"] is None:
            return None
        wanted = [task.report, self._path(task, "events") if self._settings.wants_events else None]
        if not all(self._relative(path) in record["written"] for path in wanted if path is not None):
            return None
        if not self._written_is_intact(record) or (carry is not None and record["carry"] != _digest(asdict(carry))):
            return None
        outcome = Outcome(**record["outcome"])
        output = outcome.output and str((self._folder / outcome.output).resolve())
        return replace(outcome, skipped=True, output=output, carry=Carry(**record["outcome"]["carry"]))

    def save(self, task: Task, fingerprint: str, carry: Carry, span: Span | None, outcome: Outcome) -> None:
        written = [path for path in (outcome.output and Path(outcome.output), task.report) if path]
        if self._settings.wants_events:
            written.append(self._path(task, "events"))
            self._write(written[-1], [row[:-1] for row in outcome.events])
        output = outcome.output and self._relative(Path(outcome.output))
        record = {
            "source": self._relative(task.input.path),
            "stamp": self._input_stamp(task.input.path),
            "span": span and [span.first_ns, span.last_ns, span.interval_s, span.time_system],
            "fingerprint": fingerprint,
            "carry": _digest(asdict(carry)),
            "written": {self._relative(path): stamp(path) for path in written},
            "outcome": asdict(replace(outcome, events=[], output=output)),
        }
        self._write(self._path(task, "record"), record)

    def events(self, task: Task) -> list[Row]:
        """Of a finished task. They wait on disk, so that memory does not grow with the number of files."""
        return [[*row, task.input.label] for row in json.loads(self._path(task, "events").read_bytes())]

    def _input_stamp(self, path: Path) -> list[int] | None:
        if path not in self._stamps:  # Taken before the work, so that a file which grows meanwhile is done again.
            self._stamps[path] = stamp(path)
        return self._stamps[path]

    def _written_is_intact(self, record: dict[str, Any]) -> bool:
        return all(stamp((self._folder / name).resolve()) == then for name, then in record["written"].items())

    def _relative(self, path: Path) -> str:
        return os.path.relpath(path.resolve(), self._folder)

    def _path(self, task: Task, kind: str) -> Path:
        return self._folder / f"{_digest(str(task.input.place))}.{kind}.json"

    def _read(self, task: Task) -> dict[str, Any]:
        try:
            return dict(json.loads(self._path(task, "record").read_bytes()))
        except (FileNotFoundError, ValueError):  # Never made, or cut short by a power failure.
            return {}

    def _write(self, path: Path, content: object) -> None:
        with replacing(path) as temporary:
            temporary.write_text(json.dumps(content))
