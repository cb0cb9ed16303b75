"""Results as tidy rows. They hold no timings, so equal results give equal files."""

import csv
import io
import itertools
import json
import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from agents.analysis.watching import TensorBoardLog
from agents.io import storage
from benchmarks.config.labels import matches
from benchmarks.store.results import read_cells, read_failures, result_path


def _rows(folder: Path, per_checkpoint: bool, problems: list[str]) -> Iterator[dict[str, Any]]:
    for runs in read_cells(folder, problems):
        for run in runs:
            key = run["labels"] | {"seed": run["seed"]}
            if not per_checkpoint:
                yield key | run["summary"] | {"agent_args": json.dumps(run["agent"]["args"])}
            elif "curves" in run:
                columns = {name: curve.tolist() for name, curve in run["curves"].items()}
                for values in zip(*columns.values(), strict=True):
                    yield key | dict(zip(columns, values, strict=True))


def load_results(folder: str | Path, per_checkpoint: bool = False) -> list[dict[str, Any]]:
    """Tidy rows, ready for `pandas.DataFrame`. Each damaged, failed or missing run warns.

    Args:
        folder: One that `run_experiment` filled.
        per_checkpoint: A row per checkpoint, rather than per run.

    Example:
        >>> experiment = {"envs": ["MonMDP/Loop-Ask-v0"], "agents": ["optimism"], "seeds": 2}
        >>> _ = benchmarks.run_experiment(experiment, "results", steps=100, jobs=1, progress=False)
        >>> [row["seed"] for row in benchmarks.load_results("results")]
        [0, 1]
    """
    problems: list[str] = []
    rows = list(_rows(Path(folder), per_checkpoint, problems))
    for problem in problems:
        warnings.warn(f"left out: {problem}", stacklevel=2)
    return rows


def write_csv(
    folder: Path,
    path: Path,
    per_checkpoint: bool = False,
    agents: Sequence[str] = (),
    envs: Sequence[str] = (),
) -> None:
    """A failed run has one row, which gives the cause."""

    def rows() -> Iterator[dict[str, Any]]:
        failed = (f.labels | {"seed": f.seed, "failure": f.cause} for f in read_failures(folder))
        for row in itertools.chain(_rows(folder, per_checkpoint, []), failed):
            if matches(row["agent"], agents or None) and matches(row["env"], envs or None):
                yield row

    columns = dict.fromkeys(name for row in rows() for name in row)
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    for row in rows():
        writer.writerow(_field(row.get(name)) for name in columns)
    storage.write_atomically(path, text.getvalue().encode())


def _field(value: Any) -> Any:
    if isinstance(value, str) and value.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r")):
        return f"'{value}"  # a spreadsheet would run it as a formula
    return "" if isinstance(value, float) and math.isnan(value) else value


def write_tensorboard(
    folder: Path, logs: Path, agents: Sequence[str] = (), envs: Sequence[str] = ()
) -> None:
    """A log of each run's curves, unless there is one already."""
    for runs in read_cells(folder, []):
        for run in runs:
            target = result_path(logs, run["labels"], run["seed"]).with_suffix("")
            labels = run["labels"]
            is_chosen = matches(labels["agent"], agents or None) and matches(
                labels["env"], envs or None
            )
            if is_chosen and "curves" in run and not target.exists():
                with closing(TensorBoardLog(target)) as log:
                    curves = dict(run["curves"])
                    for row, steps in enumerate(curves.pop("steps")):
                        log.add(steps, {name: curve[row] for name, curve in curves.items()})
