"""The explorers by name."""

from agents.core.registry import Registry
from agents.explorers.base import Explorer
from agents.guides.base import is_guide

EXPLORERS = Registry(
    "explorer",
    {
        "auto": "agents.explorers.auto:AutoExplorer",
        "directed": "agents.explorers.directed:DirectedExplorer",
        "guide": "agents.explorers.guided:GuideExplorer",
        "neural": "agents.explorers.neural:NeuralExplorer",
        "planner": "agents.explorers.planner:PlannerExplorer",
        "smtw": "agents.smtw.bonus:SmtWBonus",
    },
)


def as_explorer(given: object) -> Explorer:
    explorer = EXPLORERS.make(given)
    if isinstance(explorer, Explorer):
        return explorer
    if is_guide(explorer):
        return EXPLORERS.find("guide")(explorer)
    raise TypeError(
        f"expected an explorer, such as DirectedExplorer(), a guide, or a name, not {explorer!r}"
    )
