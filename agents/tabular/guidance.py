"""A bonus used before the step, to choose actions, rather than after it, as a reward."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from agents.core import checks
from agents.core.env_spec import EnvSpec
from agents.core.plugin import Transition


def require_guide(bonus: Any) -> None:
    if not hasattr(bonus, "action_values"):
        raise TypeError(
            f"a guide must rate actions before the step, as SmtWBonus does, and {bonus!r} cannot"
        )


class Guide:
    """One env's guide, which retires after `successes` won episodes."""

    def __init__(self, bonus: Any, spec: EnvSpec, successes: int | None) -> None:
        require_guide(bonus)
        self._bonus, self._slot = bonus, bonus.attach(spec)[0].slot
        self._wanted = successes
        self._successes = 0

    @property
    def is_active(self) -> bool:
        return self._wanted is None or self._successes < self._wanted

    def advise(self, observation: Any) -> np.ndarray:
        values: np.ndarray = self._bonus.action_values(self._slot, observation)
        return values

    def follow(self, step: Transition) -> None:
        self._bonus.follow([step.in_slot(self._slot)])
        self._successes += step.success

    def as_tree(self) -> dict[str, Any]:
        return {**self._bonus.as_tree(), "slot": self._slot, "successes": self._successes}

    def restore(self, tree: Mapping[str, Any]) -> None:
        self._slot = checks.whole("the guide's slot", tree["slot"])
        self._successes = checks.whole("the guide's successes", tree["successes"])
