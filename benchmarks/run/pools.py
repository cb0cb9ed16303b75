"""Where runs are performed: joblib's processes on this machine, or a Dask cluster."""

import itertools
import queue
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from typing import Any

import joblib

from agents.core import checks
from benchmarks.config.cell import Cell
from benchmarks.run.isolation import Answer, Workplace, pack, perform_apart

Run = tuple[Cell, int]
Waiting = Callable[[Run, float], None]  # told of the oldest run under way, and its seconds so far
_SECONDS_BETWEEN_REPORTS = 1.0
_SECONDS_TO_CONNECT = 15
_QUEUED_PER_THREAD = 2
_MAX_JOBS = 4096


def _as_completed(
    submit: Callable[[Run], Any], runs: Iterator[Run], window: Callable[[], int], waiting: Waiting
) -> Iterator[tuple[Run, Answer]]:
    """Keep only a window of runs in flight, so that memory does not grow with the sweep."""
    finished: queue.SimpleQueue[int] = queue.SimpleQueue()
    in_flight: dict[int, tuple[Run, Any, float]] = {}
    while True:
        for run in itertools.islice(runs, max(window() - len(in_flight), 0)):
            in_flight[id(run)] = run, (future := submit(run)), time.monotonic()
            future.add_done_callback(lambda _, run=run: finished.put(id(run)))
        if not in_flight:
            return
        oldest, _, began = next(iter(in_flight.values()))
        waiting(oldest, time.monotonic() - began)
        with suppress(queue.Empty):
            run, future, _ = in_flight.pop(finished.get(timeout=_SECONDS_BETWEEN_REPORTS))
            yield run, _answer(future)


def on_this_machine(
    runs: Iterable[Run], jobs: int | None, time_limit: float | None, waiting: Waiting
) -> Iterator[tuple[Run, Answer]]:
    jobs = joblib.cpu_count() if jobs in (None, -1) else checks.whole("jobs", jobs, 1, _MAX_JOBS)
    workplaces, idle = [Workplace() for _ in range(jobs)], queue.LifoQueue[Workplace]()
    for workplace in workplaces:
        idle.put(workplace)

    def perform(run: Run) -> Answer:
        workplace = idle.get()
        try:
            return workplace.perform(pack(*run, with_modules=False), time_limit)
        finally:
            idle.put(workplace)

    threads = ThreadPoolExecutor(jobs)
    try:
        window = _QUEUED_PER_THREAD * jobs
        yield from _as_completed(
            lambda run: threads.submit(perform, run), iter(runs), lambda: window, waiting
        )
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        for workplace in workplaces:
            workplace.close()


def on_dask(
    runs: Iterable[Run], address: str, time_limit: float | None, waiting: Waiting
) -> Iterator[tuple[Run, Answer]]:
    distributed = checks.import_extra("distributed", "cluster")
    try:
        client = distributed.Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except OSError as error:
        raise ConnectionError(f"no Dask scheduler answers at {address}") from error

    def submit(run: Run) -> Any:
        return client.submit(perform_apart, pack(*run, with_modules=True), time_limit, pure=False)

    def window() -> int:
        return _QUEUED_PER_THREAD * (1 + sum(client.nthreads().values()))

    with closing(client):
        yield from _as_completed(submit, iter(runs), window, waiting)


def _answer(future: Any) -> Answer:
    try:
        return future.result()
    except Exception as error:
        return f"{type(error).__name__}: {error}"
