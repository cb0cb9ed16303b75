"""Where runs are performed: joblib's processes on this machine, or a Dask cluster."""

import itertools
import os
import pickle
import queue
import signal
import sys
import sysconfig
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import closing
from typing import Any

import joblib
from joblib.externals.loky import ProcessPoolExecutor
from joblib.externals.loky.process_executor import BrokenProcessPool

from agents.core import checks
from benchmarks.config.experiment import Cell
from benchmarks.run.worker import perform

Run = tuple[Cell, int]
Answer = tuple[Run, dict[str, Any] | str]
_ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"
)


def _as_completed(
    submit: Callable[[Run], Any], runs: Iterator[Run], window: Callable[[], int]
) -> Iterator[tuple[Run, Any]]:
    """Keep only a window of runs in flight, so that memory does not grow with the sweep."""
    finished: queue.SimpleQueue[tuple[Run, Any]] = queue.SimpleQueue()
    in_flight: dict[int, Any] = {}
    while True:
        for run in itertools.islice(runs, max(window() - len(in_flight), 0)):
            in_flight[id(run)] = future = submit(run)
            future.add_done_callback(lambda done, run=run: finished.put((run, done)))
        if not in_flight:
            return
        run, future = finished.get()
        del in_flight[id(run)]
        yield run, future


def on_this_machine(runs: Iterable[Run], jobs: int | None) -> Iterator[Answer]:
    """A run that kills its process takes the pool down, so those then in flight are tried alone."""
    jobs = joblib.cpu_count() if jobs in (None, -1) else checks.whole("jobs", jobs, 1, 4096)
    remaining = iter(runs)
    while suspects := (yield from _until_a_crash(remaining, jobs)):
        for suspect in suspects:
            if (yield from _until_a_crash(iter([suspect]), 1)):
                yield suspect, "its process died, as from a crash or a lack of memory"


def _until_a_crash(runs: Iterator[Run], jobs: int) -> Any:
    pool = ProcessPoolExecutor(
        jobs, env=_ONE_THREAD, initializer=_leave_with, initargs=(os.getpid(),)
    )
    suspects: list[Run] = []

    def submit(run: Run) -> Any:
        try:
            return pool.submit(perform, *run)
        except BrokenProcessPool as error:
            failed: Future[Any] = Future()
            failed.set_exception(error)
            return failed

    try:
        for run, future in _as_completed(submit, runs, lambda: 0 if suspects else 3 * jobs):
            if isinstance(future.exception(), BrokenProcessPool):
                suspects.append(run)
            else:
                yield run, _answer(future)
    finally:
        pool.shutdown(kill_workers=True)
    return suspects


def on_dask(runs: Iterable[Run], address: str) -> Iterator[Answer]:
    distributed = checks.import_extra("distributed", "cluster")
    try:
        client = distributed.Client(address, timeout=15, set_as_default=False)
    except OSError as error:
        raise ConnectionError(f"no Dask scheduler answers at {address}") from error

    def submit(run: Run) -> Any:
        return client.submit(_perform_packed, _pack(run), pure=False)

    with closing(client):
        for run, future in _as_completed(
            submit, iter(runs), lambda: 4 + 3 * sum(client.nthreads().values())
        ):
            yield run, _answer(future)


def _answer(future: Any) -> dict[str, Any] | str:
    try:
        answer: dict[str, Any] | str = future.result()
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return answer


def _pack(run: Run) -> bytes:
    """Bytes that only a worker opens. A user's module goes in them, unless it is installed."""
    import cloudpickle

    agent = run[0].attachments.get("class")
    module = agent and sys.modules.get(agent.__module__.partition(".")[0])
    is_installed = str(getattr(module, "__file__", "")).startswith(sysconfig.get_path("purelib"))
    if module and not is_installed:
        cloudpickle.register_pickle_by_value(module)
    return bytes(cloudpickle.dumps(run))


def _perform_packed(packed: bytes) -> dict[str, Any] | str:
    return perform(*pickle.loads(packed))


def _leave_with(parent: int) -> None:
    """Ctrl-C is the parent's to handle, and a worker must not outlive a parent that was killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        while os.getppid() == first_parent:
            time.sleep(0.5)
        os._exit(1)

    # On Windows, a launcher stands between the two.
    first_parent = os.getppid() if sys.platform == "win32" else parent
    threading.Thread(target=watch, daemon=True).start()
