"""Where jobs run: in this process, in several, or on a Dask cluster."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, ProcessPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from ..gnss.repairing import repair
from ..gnss.rinex.compression import split_name

Result = TypeVar("Result")

_PROCESS_BYTES = 300e6  # Python with numba, and with matplotlib for a report.
_BYTES_PER_TEXT_BYTE = 5  # A file and its arrays, twice over because the next one of a recording is read ahead.
_WRAPPER_RATIO, _HATANAKA_RATIO = 4, 4  # How much larger the text is, generously.
_CONNECT_TIMEOUT_S = 15


class Work(NamedTuple):
    """A call to make on a worker, and who is to `receive` its result or its exception in this process."""

    function: Callable[..., object]
    arguments: tuple[object, ...]
    receive: Callable[[Any], None]


class _Inline(Executor):
    """Does each job at once, in this process."""

    def submit(self, function: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Future[Result]:
        future: Future[Result] = Future()
        try:
            future.set_result(function(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future


def affordable_processes(paths: Sequence[Path]) -> int:
    """One per core that we may use, or as many as can each hold the largest file in the free memory."""
    if len(paths) < 2:
        return 1
    import psutil

    def text_bytes(path: Path) -> int:
        _, compact, wrapper = split_name(path.name)
        size = path.stat().st_size if path.is_file() else 0
        return size * (_HATANAKA_RATIO if compact else 1) * (_WRAPPER_RATIO if wrapper else 1)

    n_cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    each_bytes = _PROCESS_BYTES + _BYTES_PER_TEXT_BYTE * max(map(text_bytes, paths))
    return max(1, min(n_cores, int(psutil.virtual_memory().available / each_bytes)))


class Workers(ExitStack):
    """Does work until none waits, and outlives the death of a process. Use it in a ``with`` block.

    Attributes:
        waiting: Whoever receives a result may add more.
        capacity: How many pieces of work run at a time.
    """

    def __init__(self, n_processes: int, scheduler: str | None) -> None:
        super().__init__()
        self.waiting: deque[Work] = deque()
        self._choice = n_processes, scheduler
        self._executor, self.capacity = self.enter_context(_open_executor(*self._choice))

    def finish(self) -> None:
        while self.waiting:
            # A killed process takes its whole pool down. Alone, each piece that was lost shows if it was the cause.
            for work in self._run(self.waiting, 2 * self.capacity):
                if self._run(deque([work]), 1):
                    work.receive(ChildProcessError("its process was killed, perhaps for lack of memory"))

    def _run(self, waiting: deque[Work], most_in_hand: int) -> list[Work]:
        """Stop when nothing waits or the pool breaks, and return what was lost with it."""
        in_hand: dict[Future[Any], Work] = {}
        lost: list[Work] = []
        while in_hand or (waiting and not lost):
            if waiting and not lost and len(in_hand) < most_in_hand:
                work = waiting.popleft()
                try:
                    in_hand[self._executor.submit(work.function, *work.arguments)] = work
                except BrokenExecutor:
                    lost.append(work)
                done = {future for future in in_hand if future.done()}
            else:
                done = wait(in_hand, return_when=FIRST_COMPLETED).done
            for future in done:
                work = in_hand.pop(future)
                if future.cancelled():
                    raise ConnectionError("the connection to the cluster was lost; a rerun goes on from here")
                if isinstance(future.exception(), BrokenExecutor):
                    lost.append(work)
                else:
                    work.receive(future.exception() or future.result())
        if lost:
            self.close()
            self._executor, self.capacity = self.enter_context(_open_executor(*self._choice))
        return lost


@contextmanager
def _open_executor(n_processes: int, scheduler: str | None) -> Iterator[tuple[Executor, int]]:
    """Yield an executor, and how many jobs it can do at a time."""
    if scheduler is not None:
        try:
            from distributed import Client
        except ImportError:
            raise ValueError("--scheduler needs Dask: install noisespace with its extra [dask]") from None
        with Client(scheduler, timeout=_CONNECT_TIMEOUT_S, set_as_default=False) as client:
            yield client.get_executor(pure=False), max(1, sum(client.nthreads().values()))
    elif n_processes == 1:
        yield _Inline(), 1
    else:
        # Loading the kernels here, or compiling them on a first run, spares every worker from doing so.
        repair(files("noisespace.data").joinpath("sample.rnx.gz").read_bytes())
        others = set(multiprocessing.active_children())
        with ProcessPoolExecutor(n_processes, initializer=_become_worker) as pool:
            try:
                yield pool, n_processes
            except BaseException:  # After Ctrl-C, nobody wants to wait for the jobs in hand.
                for process in set(multiprocessing.active_children()) - others:
                    process.kill()
                raise


def _become_worker() -> None:
    """Leave Ctrl-C to the parent, and do not outlive it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)

    def leave_with(parent: multiprocessing.process.BaseProcess) -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=leave_with, args=[multiprocessing.parent_process()], daemon=True).start()
