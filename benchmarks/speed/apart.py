"""The time and the peak memory of a task, in a new process."""

import sys
import time
from collections.abc import Callable
from pathlib import Path

import psutil
from joblib.externals.loky import ProcessPoolExecutor


def _measured(task: Callable[..., str], *size: int) -> tuple[str, float, float]:
    began = time.perf_counter()
    outcome = task(*size)
    seconds = time.perf_counter() - began
    return outcome, seconds, _peak_bytes() / 2**20


def _peak_bytes() -> int:
    if sys.platform == "win32":
        return int(psutil.Process().memory_info().peak_wset)
    if sys.platform == "linux":  # its ru_maxrss would include the parent's peak
        return 2**10 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def afresh(task: Callable[..., str], *size: int) -> tuple[str, float, float]:
    with ProcessPoolExecutor(1) as pool:
        result: tuple[str, float, float] = pool.submit(_measured, task, *size).result()
    return result
