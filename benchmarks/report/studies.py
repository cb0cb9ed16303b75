"""Results gathered by study, with each cell's curves reduced to what is drawn."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.config.labels import matches, require_matches
from benchmarks.store.results import read_cells

Band = tuple[np.ndarray, np.ndarray, np.ndarray]  # the median, and the quartiles, over seeds


class CellResults:
    def __init__(self, runs: list[dict[str, Any]]) -> None:
        first = runs[0]
        self.labels, self.notes, self.task = first["labels"], first["notes"], first["task"]
        self.seed: int = first["seed"]
        self.maps: dict[str, Any] = first.get("maps") or {}
        self.settings = first.get("agent_settings") or first["agent"]["args"]
        self.name: str = first["agent"]["name"]
        self.summaries = [run["summary"] for run in runs]
        self.seconds = sum(run["seconds"] for run in runs)
        self.versions = {pair for run in runs for pair in run["versions"].items()}
        self.steps = first.get("curves", {}).get("steps")
        self.curves = {
            name: _band(np.array([run["curves"][name] for run in runs], float))
            for name in first.get("curves", ())
        }
        self.seeds = [run["seed"] for run in runs]
        self.returns = np.array([run["curves"]["return"] for run in runs if "curves" in run], float)
        self.bonuses = {
            label: np.concatenate([run["bonuses"][label] for run in runs])
            for label in first.get("bonuses", ())
        }
        if self.maps:
            self.maps["visits"] = np.mean([run["maps"]["visits"] for run in runs], axis=0)

    def column(self, name: str) -> np.ndarray:
        """A summary figure of each run; infinite where it never happened."""
        return np.array(
            [np.inf if row.get(name) is None else row[name] for row in self.summaries], float
        )


def _band(rows: np.ndarray) -> Band:
    ordered = np.sort(rows, axis=0)  # NaN, for a stretch in which no episode ended, sorts last
    last = np.maximum((~np.isnan(rows)).sum(axis=0) - 1, 0)
    low, high = (
        ordered[np.rint(q * last).astype(int), np.arange(rows.shape[1])] for q in (0.25, 0.75)
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        return np.nanmedian(rows, axis=0), low, high


@dataclass
class Study:
    title: str
    cells: list[CellResults] = field(default_factory=list)
    all_agents: list[str] = field(default_factory=list)
    highest_returns: dict[str, float] = field(default_factory=dict)  # of any run, by env

    @property
    def first(self) -> CellResults:
        return self.cells[0]

    @property
    def is_about_bonuses(self) -> bool:
        return bool(self.first.task["measure"] == "bonuses")

    @property
    def envs(self) -> list[str]:
        return self._labels("env", 1)

    @property
    def agents(self) -> list[str]:
        return self._labels("agent", 2)

    def _labels(self, level: str, place: int) -> list[str]:
        ordered = sorted(self.cells, key=lambda cell: cell.notes["order"][place])
        return list(dict.fromkeys(cell.labels[level] for cell in ordered))

    @property
    def numbers(self) -> dict[str, int]:
        """Each agent's place in the whole study, which fixes its colour whichever are chosen."""
        return {agent: number for number, agent in enumerate(self.all_agents or self.agents)}

    def where(self, **labels: str) -> list[CellResults]:
        return [c for c in self.cells if all(c.labels[level] == v for level, v in labels.items())]


def read_studies(
    folder: Path, problems: list[str], agents: Sequence[str] = (), envs: Sequence[str] = ()
) -> list[Study]:
    """With `agents` or `envs`, just those whose labels match one; `*` matches anything."""
    cells = sorted(map(CellResults, read_cells(folder, problems)), key=lambda c: c.notes["order"])
    studies: dict[tuple[str, str], Study] = {}
    for cell in cells:
        title = cell.labels["study"]
        studies.setdefault((title, cell.task["measure"]), Study(title)).cells.append(cell)
    for study in studies.values():
        study.all_agents = study.agents
        study.highest_returns = {
            env: max(cell.returns.max(initial=-np.inf) for cell in study.where(env=env))
            for env in study.envs
        }
    for level, patterns in (("agent", agents), ("env", envs)):
        patterns = [patterns] if isinstance(patterns, str) else patterns
        require_matches(level, patterns, list(dict.fromkeys(cell.labels[level] for cell in cells)))
        for study in studies.values():
            study.cells = [c for c in study.cells if matches(c.labels[level], patterns or None)]
    return [study for study in studies.values() if study.cells]
