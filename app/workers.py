"""Where jobs run: in this process, in several, or on a Dask cluster."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeVar

from ..gnss.repairing import repair
from ..gnss.rinex.compression import split_name

Result = TypeVar("Result")

_PROCESS_BYTES = 300e6  # Python with numba, and with matplotlib for a report.
_BYTES_PER_TEXT_BYTE = 4  # A file and its arrays, twice over because the next one of a recording is read ahead.
_WRAPPER_RATIO, _HATANAKA_RATIO = 4, 4  # How much larger the text is, generously.
_CONNECT_TIMEOUT_S = 15


class Inline(Executor):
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


@contextmanager
def open_workers(n_processes: int, scheduler: str | None) -> Iterator[tuple[Executor, int]]:
    """Yield an executor, and how many jobs it can do at a time."""
    if scheduler is not None:
        try:
            from distributed import Client
        except ImportError:
            raise ValueError("--scheduler needs Dask: install noisespace with its extra [dask]") from None
        with Client(scheduler, timeout=_CONNECT_TIMEOUT_S, set_as_default=False) as client:
            yield client.get_executor(pure=False), max(1, sum(client.nthreads().values()))
    elif n_processes == 1:
        yield Inline(), 1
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
