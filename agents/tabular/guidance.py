"""A guide beside a tabular agent."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from agents.core import checks
from agents.core.env_spec import EnvSpec
from agents.core.transitions import Transition, Transitions
from agents.guides.base import advice
from agents.guides.trust import Trust


class Guidance:
    """One env's guide. It rests after a lapse, and retires after `successes` won episodes."""

    def __init__(self, guide: Any, spec: EnvSpec, successes: int | None) -> None:
        self._guide, self._slot = guide, guide.attach(spec)[0].slot
        self._wanted, self._successes = successes, 0
        self._trust = Trust(guide)

    @property
    def is_active(self) -> bool:
        return self._wanted is None or self._successes < self._wanted

    def advise(self, observation: Any) -> np.ndarray | float:
        return advice(self._guide, self._slot, observation) if self._trust.leads else 0.0

    def follow(self, step: Transition, pair: int, is_new: bool) -> None:
        self._guide.follow(Transitions([step.in_slot(self._slot)]))
        self._trust.observe(self._slot, pair, is_new, self._trust.leads, step.success)
        self._successes += step.success

    def as_tree(self) -> dict[str, Any]:
        own = {"slot": self._slot, "successes": self._successes, "trust": self._trust.state_dict()}
        return {**self._guide.as_tree(), **own}

    def restore(self, tree: Mapping[str, Any]) -> None:
        self._slot = checks.whole("the guide's slot", tree["slot"])
        self._successes = checks.whole("the guide's successes", tree["successes"])
        if "trust" in tree:  # a file of version 1 has none
            self._trust.load_state_dict(tree["trust"])
