"""Running whatever part of an experiment a folder does not yet hold."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from agents.core import checks
from agents.io import storage
from benchmarks.build.cells import load_cells
from benchmarks.config.cell import Cell
from benchmarks.run import pools
from benchmarks.run.progress import SweepProgress, name_of_run
from benchmarks.store import results


@dataclass
class Sweep:
    """What `run_experiment` did."""

    performed: int = 0
    kept: int = 0  # already in the folder
    damaged: list[str] = field(default_factory=list)  # set aside, and run again
    failures: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # envs whose packages are not installed


def run_experiment(
    experiment: str | Path | Mapping[str, Any] | None,
    out: str | Path,
    *,
    seeds: int | None = None,
    steps: int | None = None,
    first_seed: int | None = None,
    agents: Sequence[Any] = (),
    envs: Sequence[Any] = (),
    only_agents: Sequence[str] = (),
    only_envs: Sequence[str] = (),
    jobs: int | None = None,
    scheduler: str | None = None,
    time_limit: float | None = None,
    allow_imports: Sequence[str] = (),
    progress: bool = True,
) -> Sweep:
    """Run an experiment into a folder, keeping the runs that are already there.

    Args:
        experiment: A built-in name, a TOML file, a dict of the same keys, or None. In a dict, a
            class or an object may stand wherever a name does.
        out: The folder. It is locked until the sweep ends.
        seeds: Overrides the experiment's own.
        steps: Likewise.
        first_seed: Likewise.
        agents: Join those of the experiment.
        envs: Likewise.
        only_agents: The labels of those to run, in which `*` matches anything. By default, all.
        only_envs: Likewise.
        jobs: Processes on this machine; by default one per core.
        scheduler: The address of a Dask scheduler to run on instead.
        time_limit: Seconds after which a run is stopped, and counts as failed.
        allow_imports: Modules that a TOML file may name.
        progress: Whether to show a progress bar.

    Example:
        >>> experiment = {"envs": ["MonMDP/Loop-Ask-v0"], "agents": ["optimism"], "seeds": 2}
        >>> benchmarks.run_experiment(experiment, "results", steps=100, progress=False).performed
        2
    """
    left_out: list[str] = []
    cells = load_cells(
        experiment,
        seeds=seeds,
        steps=steps,
        agents=agents,
        envs=envs,
        allow_imports=allow_imports,
        left_out=left_out,
        first_seed=first_seed,
        only_agents=only_agents,
        only_envs=only_envs,
    )
    if progress:
        print(*(f"left out: {line}\n" for line in left_out), sep="", end="", file=sys.stderr)
    return replace(
        run_cells(cells, Path(out), jobs, scheduler, time_limit, progress), left_out=left_out
    )


def run_cells(
    cells: list[Cell],
    folder: Path,
    jobs: int | None,
    scheduler: str | None,
    time_limit: float | None,
    progress: bool,
) -> Sweep:
    sweep = Sweep()
    time_limit = None if time_limit is None else checks.number("time_limit", time_limit, 0)
    with results.locked(folder):
        for cell in cells:
            results.refuse_conflicts(folder, cell)
        paths = (results.result_path(folder, c.labels, seed) for c in cells for seed in c.seeds)
        absent, runs = sum(not path.exists() for path in paths), _missing(folder, cells, sweep)
        shown = SweepProgress(absent, progress)
        if scheduler:
            answers = pools.on_dask(runs, scheduler, time_limit, shown.waiting)
        else:
            answers = pools.on_this_machine(runs, jobs, time_limit, shown.waiting)
        with shown, closing(answers):  # type: ignore[type-var]
            for run, answer in answers:
                failure = results.write(
                    results.result_path(folder, run[0].labels, run[1]), name_of_run(run), answer
                )
                sweep.performed += failure is None
                sweep.failures += [failure] if failure else []
                shown.advance(total=absent + len(sweep.damaged))
    return sweep


def _missing(folder: Path, cells: list[Cell], sweep: Sweep) -> Iterator[pools.Run]:
    for cell in cells:
        for seed in cell.seeds:
            path = results.result_path(folder, cell.labels, seed)
            try:
                if path.exists() and _is_sound(path, cell, sweep):
                    sweep.kept += 1
                else:
                    yield cell, seed
            except (results.ConflictError, storage.NewerFormatError, OSError) as error:
                sweep.failures.append(str(error))


def _is_sound(path: Path, cell: Cell, sweep: Sweep) -> bool:
    try:
        results.require_same(path, results.read_result(path), cell, ("task", "agent"))
    except storage.NewerFormatError:
        raise
    except storage.FileFormatError as error:
        sweep.damaged.append(str(error))
        path.replace(path.with_suffix(".damaged"))
        return False
    return True
