"""Rounds of trials in a folder of their own, then the winners in an ordinary one."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from agents.core import checks
from agents.core.registry import name_of
from benchmarks.build.environments import instance_of
from benchmarks.config.experiment import Cell, args_at, load_cells
from benchmarks.config.specs import AgentEntry, Study
from benchmarks.report import scores
from benchmarks.report.studies import CellResults
from benchmarks.run.runner import Sweep, run_cells
from benchmarks.store import results
from benchmarks.tuning.search import Search, trials_for


def _score(cell: CellResults) -> np.ndarray:
    is_scaled = np.isfinite(scores.best_returns(cell)).all()
    return scores.scores_of(cell) if is_scaled else scores.over_training(cell, cell.returns)


# Of each run; more is better.
OBJECTIVES: dict[str, Callable[[CellResults], np.ndarray]] = {
    "score": _score,
    "final_return": lambda cell: cell.column("final_return"),
    "training_reward": lambda cell: cell.column("training_reward"),
    "steps_to_solve": lambda cell: (
        -np.log(cell.column("steps_to_solve").clip(max=2 * cell.task["steps"]))
    ),
}


def tune(
    experiment: str | Path | Mapping[str, Any],
    out: str | Path,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    time_limit: float | None = None,
    allow_imports: Sequence[str] = (),
    progress: bool = True,
) -> Sweep:
    """Choose each agent's settings on tuning seeds, then run the winners on the experiment's own.

    Each agent gets the same number of trials, from its `grid` or its `ranges`. Calling it again
    resumes. `out` is an ordinary results folder, and the trials are another, in `out/tuning`.

    Args:
        experiment: A TOML file, or a dict of the same keys.
        out: The folder.
        jobs: Processes on this machine; by default one per core.
        scheduler: The address of a Dask scheduler to run on instead.
        time_limit: Seconds after which a run is stopped, and counts as failed.
        allow_imports: Modules that a TOML file may name.
        progress: Whether to show a progress bar.

    Example:
        >>> agent = {"name": "optimism", "grid": {"q_init": [-1.0, 1.0]}}
        >>> experiment = {"envs": ["MonMDP/Loop-Full-v0"], "agents": [agent], "steps": 500}
        >>> _ = benchmarks.tune(experiment, "results", jobs=1, progress=False)
        >>> benchmarks.load_results("results")[0]["agent_args"]
        '{"q_init": 1.0}'
    """
    folder, tuner = Path(out), _Tuner()
    load = partial(load_cells, experiment, allow_imports=allow_imports)
    run = partial(
        run_cells, jobs=jobs, scheduler=scheduler, time_limit=time_limit, progress=progress
    )
    cells = load(rewrite=tuner.trials)
    _require_apart(cells, load(rewrite=partial(tuner.winners, is_decided=False)))
    sweeps = []
    while True:
        sweeps.append(run(cells, folder / "tuning"))
        if sweeps[-1].failures:  # a winner among the rest would be a silent choice
            break
        tuner.hear(cells, folder / "tuning")
        if not tuner.propose():
            sweeps.append(run(list(map(tuner.with_record, load(rewrite=tuner.winners))), folder))
            break
        cells = load(rewrite=tuner.trials)
    performed, last = sum(sweep.performed for sweep in sweeps), sweeps[-1]
    total = sum(len(cell.seeds) for cell in cells) + (last.kept + last.performed) * (
        not last.failures
    )
    damaged = [note for sweep in sweeps for note in sweep.damaged]
    return Sweep(performed, max(total - performed - len(last.failures), 0), damaged, last.failures)


class _Tuner:
    def __init__(self) -> None:
        self._studies: dict[str, tuple[Study, dict[str, Search]]] = {}

    def _searches(self, study: Study) -> dict[str, Search]:
        if study.title not in self._studies:
            checks.one_of("value of tuning.by", study.tuning.by, OBJECTIVES)
            trials = study.tuning.trials or trials_for(study.agents)
            searches = {
                entry.label or name_of(entry.name): Search(entry, trials) for entry in study.agents
            }
            if len(searches) < len(study.agents) or study.measure != "learning":
                raise ValueError("tuning needs agents that learn, each with a label of its own")
            for search in searches.values():
                search.propose()
            self._studies[study.title] = study, searches
        elif self._studies[study.title][0] != study:
            raise ValueError(f"two studies have the title {study.title!r}; give each its own")
        return self._studies[study.title][1]

    def trials(self, study: Study) -> Study:
        entries = [
            AgentEntry(
                name=search.entry.name,
                label=label,
                args=search.entry.args,
                grid={k: [v] for k, v in point.items()},
            )
            for label, search in self._searches(study).items()
            for point in search.points.values()
        ]
        seeds = {"seeds": study.tuning.seeds, "first_seed": study.tuning.first_seed}
        return study.model_copy(update={"agents": entries, "reference": ""} | seeds)

    def winners(self, study: Study, is_decided: bool = True) -> Study:
        entries = [
            AgentEntry(
                name=search.entry.name,
                label=label,
                args=args_at(
                    search.entry,
                    search.points[search.best if is_decided else next(iter(search.points))],
                ),
            )
            for label, search in self._searches(study).items()
        ]
        return study.model_copy(update={"agents": entries})

    def hear(self, cells: list[Cell], folder: Path) -> None:
        values: dict[tuple[str, str, str], list[float]] = {}
        for cell in cells:
            title, family = cell.labels["study"], cell.notes["family"]
            runs = [
                results.read_result(results.result_path(folder, cell.labels, seed))
                for seed in cell.seeds
            ]
            value = OBJECTIVES[self._studies[title][0].tuning.by](CellResults(runs)).mean()
            if not math.isfinite(value):
                raise ValueError(
                    f"{cell.labels['agent']} on {cell.labels['env']} has no finite value to tune by"
                )
            values.setdefault(
                (title, family, cell.labels["agent"][len(family) + 2 : -1]), []
            ).append(value)
        for (title, family, words), each in values.items():
            self._studies[title][1][family].values[words] = float(np.mean(each))

    def propose(self) -> bool:
        each = (search for _, searches in self._studies.values() for search in searches.values())
        return sum(search.propose() for search in each) > 0

    def with_record(self, cell: Cell) -> Cell:
        study, searches = self._studies[cell.labels["study"]]
        search, tuning = searches[cell.labels["agent"]], study.tuning
        shown = (lambda value: math.exp(-value)) if tuning.by == "steps_to_solve" else float
        record = {
            "trials": [[words, shown(search.values[words])] for words in search.points],
            "chosen": search.best,
            "by": tuning.by,
            "seeds": [tuning.first_seed, tuning.first_seed + tuning.seeds],
        }
        return replace(cell, notes=cell.notes | {"tuning": record})


def _require_apart(trials: list[Cell], scored: list[Cell]) -> None:
    if shared := _used(trials) & _used(scored):
        raise ValueError(
            f"tuning and scoring would share {min(shared)}. Give the env a first_instance, or move "
            "tuning.first_seed."
        )


def _used(cells: list[Cell]) -> set[str]:
    used = set()
    for cell in {(cell.labels["study"], cell.labels["env"]): cell for cell in cells}.values():
        env = cell.task["env"]
        used |= {f"seed {seed}" for seed in cell.seeds}
        if "first_instance" in env:
            instances: set[Any] = {instance_of(env, seed) for seed in cell.seeds}
        else:  # the seed may not change it
            usual = 0 if "KeysDoors-" in env.get("id", "") else None
            instances = {env.get("args", {}).get("instance", usual)}
        used |= {f"instance {number} of {env.get('id')}" for number in instances - {None}}
    return used
