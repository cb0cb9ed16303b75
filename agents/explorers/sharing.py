"""An explorer for spaces that it can never finish with, and so must share with the agent."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from agents.core.env_spec import EnvSpec
from agents.core.tracker import Tracker
from agents.explorers.base import Explorer
from agents.explorers.menu import Menu


class SharingExplorer(Explorer):
    """It picks from a menu, and hands over at a goal only once it has had its share of steps."""

    share = 0.5

    def adapt(self, spec: EnvSpec) -> EnvSpec:
        return spec.with_monitor_apart()

    def setup(self) -> None:
        self._menu = Menu(self.layout, type(self).__name__)
        self._own_steps = self._steps = 0
        self.reseed(self.seed)

    def reseed(self, seed: int) -> None:
        self.seed, self._rng = seed, np.random.default_rng([seed, 5])

    @property
    def _has_had_its_share(self) -> bool:
        return self._own_steps >= self.share * self._steps

    def _best(self, scores: np.ndarray, now: Tracker, epsilon: float) -> int:
        allowed = now.allowed
        if epsilon and self._rng.random() < epsilon:
            scores = np.zeros(len(scores))
        scores = scores if allowed is None else np.where(allowed, scores, -np.inf)
        options = np.flatnonzero(scores == scores.max())
        return int(options[self._rng.integers(len(options)) if len(options) > 1 else 0])

    def state_dict(self) -> dict[str, Any]:
        return {"steps": [self._own_steps, self._steps], "random": self._rng.bit_generator.state}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._own_steps, self._steps = map(int, state["steps"])
        self._rng.bit_generator.state = state["random"]
