"""Running whatever part of an experiment a folder does not yet hold."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rich import progress as bars
from rich.console import Console

from agents.core import storage
from benchmarks.config.experiment import Cell, load_cells
from benchmarks.run import pools
from benchmarks.store import results


@dataclass
class Sweep:
    """What `run_experiment` did."""

    performed: int = 0
    kept: int = 0  # already in the folder
    damaged: list[str] = field(default_factory=list)  # set aside, and run again
    failures: list[str] = field(default_factory=list)


def run_experiment(
    experiment: str | Path | Mapping[str, Any] | None,
    out: str | Path,
    *,
    seeds: int | None = None,
    steps: int | None = None,
    agents: Sequence[Any] = (),
    envs: Sequence[Any] = (),
    jobs: int | None = None,
    scheduler: str | None = None,
    allow_imports: Sequence[str] = (),
    progress: bool = True,
) -> Sweep:
    """Run an experiment into the folder `out`, keeping the runs that are already there.

    Args:
        experiment: A built-in name, a TOML file, a dict of the same keys, or None.
        seeds, steps: Override the experiment's own.
        agents, envs: Join those of the experiment. An agent may be a class.
        jobs: Processes on this machine; by default one per core.
        scheduler: The address of a Dask scheduler to run on instead.
        allow_imports: Modules that a TOML file may name.
    """
    folder, sweep = Path(out), Sweep()
    cells = load_cells(
        experiment, seeds=seeds, steps=steps, agents=agents, envs=envs, allow_imports=allow_imports
    )
    for cell in cells:
        results.refuse_conflicts(folder, cell)
    (folder / "runs").mkdir(parents=True, exist_ok=True)

    console = Console(stderr=True)
    columns = bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeElapsedColumn()
    bar = bars.Progress(
        "Runs",
        *columns,
        "remaining",
        bars.TimeRemainingColumn(),
        console=console,
        disable=not progress,
        speed_estimate_period=600,
    )
    paths = (
        results.result_path(folder, cell.labels, seed) for cell in cells for seed in cell.seeds
    )
    absent = sum(not path.exists() for path in paths)
    task = bar.add_task("", total=absent)
    runs = _missing(folder, cells, sweep)
    answers = pools.on_dask(runs, scheduler) if scheduler else pools.on_this_machine(runs, jobs)
    with bar, closing(answers):  # type: ignore[type-var]
        for (cell, seed), answer in answers:
            try:
                if isinstance(answer, str):
                    raise RuntimeError(answer)
                storage.write(results.result_path(folder, cell.labels, seed), "result", answer)
                sweep.performed += 1
            except (RuntimeError, OSError) as error:
                sweep.failures.append(f"{' / '.join(cell.labels.values())}, seed {seed}: {error}")
            bar.update(task, advance=1, total=absent + len(sweep.damaged))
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
