"""The explorers by name."""

from typing import Any

from agents.core.registry import Registry
from agents.explorers.base import Explorer
from agents.explorers.guided import GuideExplorer
from agents.guides.base import Guide

EXPLORERS = Registry(
    "explorer",
    {
        "directed": "agents.explorers.directed:DirectedExplorer",
        "guide": "agents.explorers.guided:GuideExplorer",
        "neural": "agents.explorers.neural:NeuralExplorer",
        "planner": "agents.explorers.planner:PlannerExplorer",
        "smtw": "agents.smtw.bonus:SmtWBonus",
    },
)


def as_explorer(given: Any) -> Explorer:
    explorer = EXPLORERS.make(given)
    if isinstance(explorer, Explorer):
        return explorer
    if isinstance(explorer, Guide):
        return GuideExplorer(explorer)
    raise TypeError(
        f"expected an explorer, such as DirectedExplorer(), a guide, or a name, not {explorer!r}"
    )
