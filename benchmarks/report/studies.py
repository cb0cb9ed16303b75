"""Results gathered by study, with each cell's curves reduced to what is drawn."""

import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.store.results import read_cells

Band = tuple[np.ndarray, np.ndarray, np.ndarray]  # the mean, and the quartiles, over seeds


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
        return np.nanmean(rows, axis=0), low, high


@dataclass
class Study:
    title: str
    cells: list[CellResults] = field(default_factory=list)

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

    def where(self, **labels: str) -> list[CellResults]:
        return [c for c in self.cells if all(c.labels[level] == v for level, v in labels.items())]


def read_studies(folder: Path, problems: list[str]) -> list[Study]:
    cells = sorted(map(CellResults, read_cells(folder, problems)), key=lambda c: c.notes["order"])
    studies: dict[tuple[str, str], Study] = {}
    for cell in cells:
        title = cell.labels["study"]
        studies.setdefault((title, cell.task["measure"]), Study(title)).cells.append(cell)
    return list(studies.values())
