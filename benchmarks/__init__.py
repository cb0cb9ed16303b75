"""Experiments, their results and their reports. `python -m benchmarks` is `explore-gym`."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from benchmarks.report.page import write_report
    from benchmarks.report.paper import make_figures, make_tables
    from benchmarks.run.runner import run_experiment
    from benchmarks.store.export import load_results
    from benchmarks.tuning.tuner import tune

__all__ = ["load_results", "make_figures", "make_tables", "run_experiment", "tune", "write_report"]

_HOMES = {
    "load_results": "store.export",
    "make_figures": "report.paper",
    "make_tables": "report.paper",
    "tune": "tuning.tuner",
    "run_experiment": "run.runner",
    "write_report": "report.page",
}


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `explore-gym --help` starts fast.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"benchmarks.{_HOMES[name]}"), name)
