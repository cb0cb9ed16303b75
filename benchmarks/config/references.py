"""Reference figures to set beside ours. The results pages say how each was obtained."""

import csv
import math
from pathlib import Path
from typing import NamedTuple

NAMES = {
    "neurips-agents": "an independent implementation of the NeurIPS 2024 protocol, 10 seeds",
    "mon-mbie-eb": "the ICML 2025 authors' own agent, 5 seeds",
    "control-returns": "the mean returns in results/baseline of github.com/dojeon-ai/SimbaV2",
}


class Reference(NamedTuple):
    share_solved: float
    median_steps: float


def _rows(name: str, column: str) -> list[dict[str, str]]:
    """Those that have the column. There are none for a name that this release does not know."""
    if name not in NAMES:
        return []
    with (Path(__file__).parents[1] / "reference" / f"{name}.csv").open(newline="") as file:
        return [row for row in csv.DictReader(file) if column in row]


def read_reference(name: str) -> dict[tuple[str, str], Reference]:
    """By env label and agent."""
    return {
        (f"{row['world']}-{row['monitor']}", row.get("agent", name)): Reference(
            int(row["solved"]) / int(row["seeds"]), float(row["median_steps_to_solve"] or math.inf)
        )
        for row in _rows(name, "solved")
    }


def published_returns(name: str, env: str) -> list[tuple[str, int, float]]:
    """Each method's name, steps and return, on the env with this label."""
    rows = (row for row in _rows(name, "return") if row["env"] == env)
    return [(row["method"], int(row["steps"]), float(row["return"])) for row in rows]
