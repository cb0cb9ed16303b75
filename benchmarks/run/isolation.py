"""Each run is performed in a process apart, so that a crash or a hang costs only that run."""

import multiprocessing
import os
import pickle
import signal
import threading
import time
import warnings
from types import ModuleType
from typing import Any

import cloudpickle
import psutil
from joblib.externals.loky import ProcessPoolExecutor
from joblib.externals.loky.process_executor import BrokenProcessPool

from benchmarks.config.cell import Cell
from benchmarks.config.code import users_code
from benchmarks.run.threads import ONE_THREAD
from benchmarks.run.worker import perform

Answer = dict[str, Any] | str  # a result, or why there is none
_SECONDS_BETWEEN_LOOKS = 0.5
_OF_THIS_THREAD = threading.local()


def pack(cell: Cell, seed: int, with_modules: bool) -> bytes:
    """Bytes that only the run's process opens. `with_modules`, they hold the user's code too."""
    things = (getattr(thing, "entry_point", thing) for thing in cell.attachments.values())
    modules = (
        [unit for unit in users_code(things) if isinstance(unit, ModuleType)]
        if with_modules
        else []
    )
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps((cell, seed)))
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


class Workplace:
    """One process, which is kept from run to run, and replaced if it is lost."""

    def __init__(self) -> None:
        self._pool: Any = None
        self._is_closed = False
        # loky takes the memory of importing torch for a leak, and restarts the process at no loss.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs", module=".*loky")

    def perform(self, packed: bytes, time_limit: float | None) -> Answer:
        try:
            if self._pool is None and not self._is_closed:
                self._pool = ProcessPoolExecutor(
                    1, env=ONE_THREAD, initializer=_leave_with, initargs=(os.getpid(),)
                )
                self._pool.submit(os.getpid).result()  # starting up is not the run's time
            return self._pool.submit(_perform_packed, packed).result(time_limit)
        except BrokenProcessPool:
            cause = "its process died, as from a crash or a lack of memory"
        except TimeoutError:
            cause = f"it was stopped at its time limit of {time_limit:g} s"
        self._end()
        return cause

    def close(self) -> None:
        self._is_closed = True
        self._end()

    def _end(self) -> None:
        pool, self._pool = self._pool, None
        if pool is not None:
            pool.shutdown(kill_workers=True)


def perform_apart(packed: bytes, time_limit: float | None) -> Answer:
    """For a thread of a Dask worker."""
    if not hasattr(_OF_THIS_THREAD, "workplace"):
        multiprocessing.current_process().daemon = False  # a daemon may start no process
        _OF_THIS_THREAD.workplace = Workplace()
    return _OF_THIS_THREAD.workplace.perform(packed, time_limit)


def _perform_packed(packed: bytes) -> Answer:
    return perform(*pickle.loads(packed))


def _leave_with(parent_id: int) -> None:
    """Ctrl-C is the parent's to handle, and a process must not outlive a parent that was killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        try:
            parent = psutil.Process(parent_id)
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(_SECONDS_BETWEEN_LOOKS)
        finally:
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
