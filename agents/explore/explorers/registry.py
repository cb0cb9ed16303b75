"""The explorers by name."""

from agents.bonuses.guides import is_guide
from agents.core.registry import Registry
from agents.explore.explorers.base import Explorer

EXPLORERS = Registry(
    "explorer",
    {
        "auto": "agents.explore.explorers.auto:AutoExplorer",
        "directed": "agents.explore.explorers.directed:DirectedExplorer",
        "guide": "agents.explore.explorers.guided:GuideExplorer",
        "model": "agents.explore.explorers.model:ModelExplorer",
        "neural": "agents.explore.explorers.neural:NeuralExplorer",
        "planner": "agents.explore.explorers.planner:PlannerExplorer",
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
