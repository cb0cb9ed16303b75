"""Rounds of trials in a folder of their own, then the winners in an ordinary one."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from agents.analysis.recorder import DivergedError
from agents.core import checks
from agents.core.registry import name_of
from benchmarks.build.cells import load_cells
from benchmarks.build.environments import instance_of
from benchmarks.config.cell import Cell
from benchmarks.config.grids import args_at
from benchmarks.config.specs import AgentEntry, Study
from benchmarks.report import scores
from benchmarks.report.studies import CellResults
from benchmarks.run.runner import Sweep, run_cells
from benchmarks.store import results
from benchmarks.tuning.search import DIVERGED, Merit, Search, trials_for


def _mean_return(cell: CellResults) -> np.ndarray:
    """Over training, on the score's scale where there is one, but not cut off."""
    scaled = scores.scaled_returns(cell)
    return scores.over_training(cell, cell.returns if scaled is None else scaled)


def _score(cell: CellResults) -> np.ndarray:
    own = scores.scores_of(cell)
    return _mean_return(cell) if own is None else own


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
    scored = Sweep()
    while True:
        sweeps.append(trials := run(cells, folder / "tuning"))
        # A trial that diverged has lost. Any other failure says nothing of its settings.
        if not all(f"{DivergedError.__name__}: " in failure for failure in trials.failures):
            break
        tuner.hear(cells, folder / "tuning")
        if not tuner.propose():
            if tuner.has_winners:
                scored = run(list(map(tuner.with_record, load(rewrite=tuner.winners))), folder)
            break
        cells = load(rewrite=tuner.trials)
    performed = sum(sweep.performed for sweep in [*sweeps, scored])
    finished = trials.performed + trials.kept + scored.performed + scored.kept
    damaged = [note for sweep in [*sweeps, scored] for note in sweep.damaged]
    return Sweep(performed, finished - performed, damaged, trials.failures + scored.failures)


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
        merits: dict[tuple[str, str, str], list[Merit]] = {}
        for cell in cells:
            title, family = cell.labels["study"], cell.notes["family"]
            words = cell.labels["agent"][len(family) + 2 : -1]
            merit = _merit(cell, folder, self._studies[title][0].tuning.by)
            merits.setdefault((title, family, words), []).append(merit)
        for (title, family, words), each in merits.items():
            self._studies[title][1][family].merits[words] = Merit(*np.mean(each, axis=0).tolist())

    @property
    def has_winners(self) -> bool:
        each = (search for _, searches in self._studies.values() for search in searches.values())
        return all(search.merits[search.best] != DIVERGED for search in each)

    def propose(self) -> bool:
        each = (search for _, searches in self._studies.values() for search in searches.values())
        return sum(search.propose() for search in each) > 0

    def with_record(self, cell: Cell) -> Cell:
        study, searches = self._studies[cell.labels["study"]]
        search, tuning = searches[cell.labels["agent"]], study.tuning
        shown = (lambda value: math.exp(-value)) if tuning.by == "steps_to_solve" else float
        record = {
            "trials": [
                [words, math.nan if merit == DIVERGED else shown(merit.value)]
                for words, merit in search.merits.items()
            ],
            "chosen": search.best,
            "by": tuning.by,
            "seeds": [tuning.first_seed, tuning.first_seed + tuning.seeds],
        }
        return replace(cell, notes=cell.notes | {"tuning": record})


def _merit(cell: Cell, folder: Path, by: str) -> Merit:
    paths = [results.result_path(folder, cell.labels, seed) for seed in cell.seeds]
    if not all(path.exists() for path in paths):
        return DIVERGED
    runs = CellResults(list(map(results.read_result, paths)))
    if by == "steps_to_solve" and not runs.is_judged:
        raise ValueError(f"{cell.labels['env']} has no target_return, so no steps_to_solve")
    return Merit(float(OBJECTIVES[by](runs).mean()), float(np.arcsinh(_mean_return(runs).mean())))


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
