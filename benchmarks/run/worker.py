"""What a worker does with one run. It touches no result file, so it needs no shared disk."""

import platform
import time
import traceback
from functools import cache
from importlib import metadata
from typing import Any

from benchmarks.config.cell import Cell
from benchmarks.run.learning import measure_learning
from benchmarks.run.trajectories import measure_bonuses

_PACKAGES = ("explore-gym", "gymnasium", "numpy", "numba", "torch", "stable-baselines3")


def perform(cell: Cell, seed: int) -> dict[str, Any] | str:
    """The result, or the traceback of its failure."""
    measure = measure_bonuses if cell.task["measure"] == "bonuses" else measure_learning
    began = time.process_time()
    try:
        measured = measure(cell.task, cell.agent, seed, cell.attachments)
    except (Exception, SystemExit):
        return traceback.format_exc()
    settings = {
        "labels": cell.labels,
        "task": cell.task,
        "agent": cell.agent,
        "seed": seed,
        "code": cell.code,
    }
    record = {"notes": cell.notes, "versions": _versions(), "seconds": time.process_time() - began}
    return settings | record | measured


@cache
def _versions() -> dict[str, str]:
    found = {name: [d.version for d in metadata.distributions(name=name)] for name in _PACKAGES}
    return {"python": platform.python_version()} | {n: v[0] for n, v in found.items() if v}
