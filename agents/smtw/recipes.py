"""The two ways to train: the paper's, and ours. docs/smtw.md gives the reasons."""

from dataclasses import dataclass, fields, replace
from typing import Any

from agents.core import checks


@dataclass(frozen=True)
class Recipe:
    memory: int = 64
    hidden: int = 512
    context: bool = True  # the previous action and a just-won flag join the LSTM's input
    output_per_action: bool = True  # otherwise the bonus has one output, and the action as input
    batch_size: int = 8
    one_cycle: bool = True
    gradient_clip: float | None = 1.0
    clone_rate: float = 5e-3
    clone_epochs: int = 14
    bonus_rate: float = 2e-3
    bonus_epochs: int = 4
    warm_start: bool = True
    discount: float = 0.99
    normalised_targets: bool = True  # log-softmax, no reward term, no bootstrap on termination
    floor: float | None = -10.0  # B_min; None for the lowest target
    unit: float = 10.0  # targets are divided by this while fitting

    def __post_init__(self) -> None:
        for name in ("memory", "hidden", "batch_size", "clone_epochs", "bonus_epochs"):
            checks.whole(name, getattr(self, name), 1, 2**13)
        for name in ("clone_rate", "bonus_rate", "unit"):
            checks.number(name, getattr(self, name), 1e-12)
        checks.number("discount", self.discount, 0, 1)


# The settings that apply where only the clone is trained.
FOR_A_CLONE = "memory", "hidden", "context", "batch_size", "gradient_clip", "clone_rate", "floor"
RECIPES = {
    "default": Recipe(),
    "paper": Recipe(
        context=False,
        clone_epochs=10,
        output_per_action=False,
        batch_size=1,
        one_cycle=False,
        gradient_clip=None,
        clone_rate=1e-3,
        bonus_rate=1e-4,
        warm_start=False,
        normalised_targets=False,
        floor=None,
        unit=1.0,
    ),
}


def find_recipe(name: str, changes: dict[str, Any]) -> Recipe:
    checks.one_of("recipe", name, RECIPES)
    for setting in changes:
        checks.one_of("recipe setting", setting, (field.name for field in fields(Recipe)))
    return replace(RECIPES[name], **changes)
