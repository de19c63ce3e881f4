"""Many files: which go together, which are finished already, and what to do when one fails."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from pathlib import Path

from ..gnss.consecutive import context
from ..gnss.corrections import Carry
from ..gnss.recording import load
from ..gnss.stations import NS_PER_S, Span, find_chains, possible_neighbours, survey
from .console import BAD_INPUT_ERRORS, describe, shown
from .jobs import Job, Outcome, Settings, Task, run_job
from .ledger import Ledger, Surroundings
from .workers import Work, Workers

_FILES_PER_JOB = 16  # Of one recording. More spares reading the neighbours twice; fewer loses less in a crash.
_LEAST_STRETCH_S = 3 * 86400  # Corrections die out within about a day, and that much of a stretch is done twice.


@dataclass(frozen=True)
class _Remainder:
    """What is left to do of a single file, which has no `chain`, or of consecutive ones.

    Attributes:
        first: The next file to do, which takes on `carry`.
        trial_stop: Where to stop, if this is only a trial of one stretch of the chain.
    """

    tasks: Sequence[Task]
    chain: Sequence[Span] = ()
    first: int = 0
    carry: Carry = field(default_factory=Carry)
    trial_stop: int | None = None

    @property
    def due(self) -> range:
        return range(self.first, self.trial_stop or len(self.tasks))


class Batch:
    """Runs tasks on workers. Only this process touches the ledger."""

    def __init__(self, settings: Settings, ledger: Ledger, workers: Workers, progress: Callable[[float], None]) -> None:
        self._settings, self._ledger, self._workers, self._progress = settings, ledger, workers, progress
        self._outcomes: dict[Task, Outcome] = {}
        self._spans: dict[Task, Span] = {}
        self._orphans: dict[Task, Path] = {}  # Earlier outputs that a forced task no longer joins.
        self._n_tasks = 0

    def run(self, tasks: Sequence[Task]) -> dict[Task, Outcome]:
        """The outcome of each task, without its events, which are in the ledger."""
        self._n_tasks = len(tasks)
        remainders = [self._begin(*group) for group in self._group(tasks)]
        n_due = sum(len(remainder.due) for remainder in remainders)
        tried = []
        for remainder in remainders:
            stretches = self._stretches(remainder, round(self._workers.capacity * len(remainder.due) / max(n_due, 1)))
            tried += [remainder] if stretches else []
            for part in stretches or [remainder]:
                self._queue(part)
        self._workers.finish()
        for remainder in tried:
            self._queue(remainder)
        self._workers.finish()
        for task, orphan in self._orphans.items():
            if not self._outcomes[task].error:
                self._outcomes[task].warnings.append(
                    f"{shown(orphan)} now follows it with unmarked steps; repair both inputs in one run"
                )
        return self._outcomes

    def _group(self, tasks: Sequence[Task]) -> list[tuple[Sequence[Task], Sequence[Span]]]:
        """The chains of consecutive files, and then the single ones."""

        def note(task: Task, span: object) -> None:
            if isinstance(span, Span):
                self._spans[task] = span
            self._progress(0.0)

        for task in tasks:
            self._ledger.stamp(task)
        alone = {task.input.path: task for task in tasks}
        stations = [[alone[path] for path in paths] for paths in possible_neighbours(alone)]
        for task in (task for station in stations for task in station):
            if span := self._ledger.span(task):
                self._spans[task] = span
            else:
                self._workers.waiting.append(Work(survey, (task.input.path,), partial(note, task)))
        self._workers.finish()

        groups: list[tuple[Sequence[Task], Sequence[Span]]] = []
        for station in stations:
            for chain in find_chains(filter(None, map(self._spans.get, station)), self._settings.options):
                groups.append(([alone.pop(span.path) for span in chain], chain))
        return [*groups, *(([task], ()) for task in alone.values())]

    def _begin(self, tasks: Sequence[Task], chain: Sequence[Span]) -> _Remainder:
        """Pass the files that are finished, or all if doing them would leave a step before an earlier output."""
        remainder = self._skip_finished(_Remainder(tasks, chain, 0, self._ledger.inherited(tasks[0])))
        dependent = self._ledger.dependent(tasks[-1]) if remainder.due else None
        if dependent and self._settings.force:
            self._orphans[tasks[-1]] = dependent
        elif dependent:
            cause = f"its corrections run on into {shown(dependent)}; give that file's input too, or --force"
            own_fault = "" if chain else _reading_error(tasks[0])  # That may be why it is in no chain any more.
            for index in remainder.due:
                error = own_fault or f"{tasks[index].input.label}: {cause}"
                remainder = self._advance(remainder, Outcome(error=error))
        return remainder

    def _stretches(self, remainder: _Remainder, n_workers: int) -> list[_Remainder]:
        """Parts of a long recording to try in parallel, each as if no correction ran into it.

        A pass in order follows. It finds the files whose carry was wrong, and does only those again.
        """
        if n_workers < 2 or self._settings.options.mend_clock:  # A mend of the clock never dies out.
            return []
        due = [index for index in remainder.due if remainder.chain and not self._finished(remainder, index, None)]
        duration_s = sum(remainder.chain[index].last_ns - remainder.chain[index].first_ns for index in due) / NS_PER_S
        count = min(n_workers, len(due), int(duration_s / _LEAST_STRETCH_S))
        if count < 2:
            return []
        bounds = [remainder.first, *(due[len(due) * number // count] for number in range(1, count)), due[-1] + 1]
        return [
            replace(remainder, first=first, trial_stop=stop, carry=Carry() if first > bounds[0] else remainder.carry)
            for first, stop in pairwise(bounds)
        ]

    def _queue(self, remainder: _Remainder) -> None:
        remainder = self._skip_finished(remainder)
        if remainder.due:
            work = Work(run_job, (self._job(remainder), self._settings), partial(self._absorb, remainder))
            if remainder.chain:  # A chain takes longest, so it must not wait behind the single files.
                self._workers.waiting.appendleft(work)
            else:
                self._workers.waiting.append(work)

    def _job(self, remainder: _Remainder) -> Job:
        """The next files that need doing, with as much of the chain as they depend on."""
        first, chain, options = remainder.first, remainder.chain, self._settings.options
        carry = remainder.carry if first else remainder.carry.severed()
        if not chain:
            return Job(tuple(remainder.tasks), carry=carry)
        stop = first + 1
        while stop in remainder.due[:_FILES_PER_JOB] and not self._finished(remainder, stop, None):
            stop += 1
        needed = [other for index in range(first, stop) for other in context(chain, index, options)]
        nearby = tuple(chain[min(needed) : max(needed) + 1])
        return Job(tuple(remainder.tasks[first:stop]), nearby, first - min(needed), carry)

    def _absorb(self, remainder: _Remainder, outcomes: list[Outcome] | BaseException) -> None:
        if isinstance(outcomes, BaseException):
            label = remainder.tasks[remainder.first].input.label
            outcomes = [Outcome(error=f"{label}: {type(outcomes).__name__}: {outcomes}")]
        for outcome in outcomes:
            if not outcome.error:
                span = self._spans.get(remainder.tasks[remainder.first])
                try:
                    self._ledger.save(self._surroundings(remainder, remainder.first), remainder.carry, span, outcome)
                except OSError as error:
                    outcome = Outcome(error=describe(error))
            if outcome.error:
                if remainder.trial_stop is None:
                    self._fail(remainder, outcome)
                return
            remainder = self._advance(remainder, outcome)
        self._queue(remainder)

    def _fail(self, remainder: _Remainder, outcome: Outcome) -> None:
        """The recording falls in two, so the file before must hand its corrections back after all."""
        self._advance(remainder, outcome)
        for files in (slice(remainder.first), slice(remainder.first + 1, None)):
            if remainder.tasks[files]:
                self._queue(self._begin(remainder.tasks[files], remainder.chain[files]))

    def _skip_finished(self, remainder: _Remainder) -> _Remainder:
        while remainder.due and (outcome := self._finished(remainder, remainder.first, remainder.carry)):
            remainder = self._advance(remainder, outcome)
        return remainder

    def _finished(self, remainder: _Remainder, index: int, carry: Carry | None) -> Outcome | None:
        if self._settings.force and remainder.tasks[index] not in self._outcomes:
            return None
        return self._ledger.finished(self._surroundings(remainder, index), carry)

    def _surroundings(self, remainder: _Remainder, index: int) -> Surroundings:
        near = context(remainder.chain, index, self._settings.options) if remainder.chain else range(1)
        tasks = remainder.tasks
        return Surroundings(tasks[index], tasks[near.start : index], tasks[index + 1 : near.stop])

    def _advance(self, remainder: _Remainder, outcome: Outcome) -> _Remainder:
        task = remainder.tasks[remainder.first]
        if not (outcome.skipped and task in self._outcomes):
            self._outcomes[task] = replace(outcome, events=[], carry=Carry())
        self._progress(len(self._outcomes) / self._n_tasks)
        return replace(remainder, first=remainder.first + 1, carry=outcome.carry)


def _reading_error(task: Task) -> str:
    try:
        load(task.input.path, task.input.label)
    except BAD_INPUT_ERRORS as error:
        return describe(error)
    return ""
