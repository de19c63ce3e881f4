"""Many files: which go together, which are finished already, and what to do when one fails."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import ExitStack
from dataclasses import dataclass, field, replace

from ..gnss.consecutive import context
from ..gnss.corrections import Carry
from ..gnss.stations import Span, find_chains, possible_neighbours, survey
from .console import describe, shown
from .jobs import Job, Outcome, Settings, Task, run_job
from .ledger import Ledger, Surroundings
from .workers import open_workers

_FILES_PER_JOB = 16  # Of one recording. More spares reading the neighbours twice; fewer loses less in a crash.


@dataclass(frozen=True)
class _Remainder:
    """What is left to do of a single file, which has no `chain`, or of consecutive ones."""

    tasks: Sequence[Task]
    chain: Sequence[Span] = ()
    first: int = 0
    carry: Carry = field(default_factory=Carry)

    def part(self, files: slice) -> "_Remainder":
        return _Remainder(self.tasks[files], self.chain[files])


class Batch:
    """Runs tasks on workers. Only this process touches the ledger."""

    def __init__(self, settings: Settings, ledger: Ledger, progress: Callable[[float], None]) -> None:
        self._settings, self._ledger, self._progress = settings, ledger, progress
        self._outcomes: dict[Task, Outcome] = {}
        self._spans: dict[Task, Span] = {}
        self._waiting: deque[_Remainder] = deque()
        self._n_tasks = 0

    def run(self, tasks: Sequence[Task], n_processes: int, scheduler: str | None) -> dict[Task, Outcome]:
        """The outcome of each task, without its events, which are in the ledger."""
        self._n_tasks, n_processes = len(tasks), max(1, min(n_processes, len(tasks)))
        suspects: list[_Remainder] = []
        with ExitStack() as stack:
            executor, capacity = stack.enter_context(open_workers(n_processes, scheduler))
            try:
                self._plan(tasks, executor)
            except BrokenExecutor:
                raise OSError("a worker process was killed, perhaps for lack of memory; try fewer --jobs") from None
            while lost := self._drain(executor, 2 * capacity):
                suspects += lost
                executor, _ = stack.enter_context(open_workers(n_processes, scheduler))
        # A killed process takes its whole pool down. Alone, each job that was lost shows whether it was the cause.
        self._waiting.extend(suspects)
        while self._waiting:
            with open_workers(n_processes, scheduler) as (executor, _):
                for remainder in self._drain(executor, 1):
                    label = remainder.tasks[remainder.first].input.label
                    self._absorb(
                        remainder, [Outcome(error=f"{label}: its process was killed, perhaps for lack of memory")]
                    )
        return self._outcomes

    def _plan(self, tasks: Sequence[Task], executor: Executor) -> None:
        for task in tasks:
            self._ledger.stamp(task)
        alone = {task.input.path: task for task in tasks}
        groups = possible_neighbours(alone) if len(tasks) > 1 else []
        spans = {path: self._ledger.span(alone[path]) for group in groups for path in group}
        unknown = [path for path, span in spans.items() if span is None]
        for path, span in zip(unknown, executor.map(survey, unknown), strict=True):
            spans[path] = span
            self._progress(0.0)
        self._spans = {alone[path]: span for path, span in spans.items() if span is not None}
        for group in groups:
            for chain in find_chains(filter(None, map(spans.get, group)), self._settings.options):
                self._waiting.append(_Remainder([alone.pop(span.path) for span in chain], chain))
        self._waiting.extend(_Remainder([task]) for task in alone.values())

    def _drain(self, executor: Executor, most_in_hand: int) -> list[_Remainder]:
        """Work until nothing waits or the executor breaks, and return the jobs that were lost with it."""
        in_hand: dict[Future[list[Outcome]], _Remainder] = {}
        lost: list[_Remainder] = []
        waiting = self._waiting
        while in_hand or (waiting and not lost):
            if waiting and not lost and len(in_hand) < most_in_hand:
                remainder = self._skip_ahead(waiting.popleft())
                if remainder.first < len(remainder.tasks):
                    try:
                        in_hand[executor.submit(run_job, self._job(remainder), self._settings)] = remainder
                    except BrokenExecutor:
                        lost.append(remainder)
                done = {future for future in in_hand if future.done()}
            else:
                done = wait(in_hand, return_when=FIRST_COMPLETED).done
            for future in done:
                remainder = in_hand.pop(future)
                if future.cancelled():
                    raise ConnectionError("the connection to the cluster was lost; a rerun goes on from here")
                if isinstance(error := future.exception(), BrokenExecutor):
                    lost.append(remainder)
                elif error is not None:
                    label = remainder.tasks[remainder.first].input.label
                    self._absorb(remainder, [Outcome(error=f"{label}: {type(error).__name__}: {error}")])
                else:
                    self._absorb(remainder, future.result())
        return lost

    def _surroundings(self, remainder: _Remainder, index: int) -> Surroundings:
        near = context(remainder.chain, index, self._settings.options) if remainder.chain else range(1)
        tasks = remainder.tasks
        return Surroundings(tasks[index], tasks[near.start : index], tasks[index + 1 : near.stop])

    def _finished(self, remainder: _Remainder, index: int, carry: Carry | None) -> Outcome | None:
        return None if self._settings.force else self._ledger.finished(self._surroundings(remainder, index), carry)

    def _skip_ahead(self, remainder: _Remainder) -> _Remainder:
        """Pass the files that are finished, or all if doing them would leave a step before an earlier output."""
        starting = remainder.first == 0
        if starting:
            remainder = replace(remainder, carry=self._ledger.inherited(remainder.tasks[0]))
        while remainder.first < len(remainder.tasks):
            if (outcome := self._finished(remainder, remainder.first, remainder.carry)) is None:
                break
            remainder = self._advance(remainder, outcome)
        if starting and not self._settings.force and (dependent := self._ledger.dependent(remainder.tasks[-1])):
            for task in remainder.tasks[remainder.first :]:
                cause = f"its corrections run on into {shown(dependent)}; give that file's input too, or --force"
                remainder = self._advance(remainder, Outcome(error=f"{task.input.label}: {cause}"))
        return remainder

    def _job(self, remainder: _Remainder) -> Job:
        """The next files that need doing, with as much of the chain as they depend on."""
        first, chain, options = remainder.first, remainder.chain, self._settings.options
        carry = remainder.carry if first else remainder.carry.severed()
        if not chain:
            return Job(tuple(remainder.tasks), carry=carry)
        stop = first + 1
        while stop < min(first + _FILES_PER_JOB, len(chain)) and self._finished(remainder, stop, None) is None:
            stop += 1
        needed = [other for index in range(first, stop) for other in context(chain, index, options)]
        nearby = tuple(chain[min(needed) : max(needed) + 1])
        return Job(tuple(remainder.tasks[first:stop]), nearby, first - min(needed), carry)

    def _absorb(self, remainder: _Remainder, outcomes: list[Outcome]) -> None:
        for outcome in outcomes:
            index, task = remainder.first, remainder.tasks[remainder.first]
            if not outcome.error:
                try:
                    self._ledger.save(
                        self._surroundings(remainder, index), remainder.carry, self._spans.get(task), outcome
                    )
                except OSError as error:
                    outcome = Outcome(error=describe(error))
            if outcome.error:
                # The recording falls in two here, so the file before must hand its corrections back after all.
                self._advance(remainder, outcome)
                parts = remainder.part(slice(index)), remainder.part(slice(index + 1, None))
                self._waiting.extendleft(part for part in parts if part.tasks)
                return
            remainder = self._advance(remainder, outcome)
        if remainder.first < len(remainder.tasks):
            self._waiting.appendleft(remainder)

    def _advance(self, remainder: _Remainder, outcome: Outcome) -> _Remainder:
        task = remainder.tasks[remainder.first]
        if not (outcome.skipped and task in self._outcomes):
            self._outcomes[task] = replace(outcome, events=[], carry=Carry())
        self._progress(len(self._outcomes) / self._n_tasks)
        return replace(remainder, first=remainder.first + 1, carry=outcome.carry)
