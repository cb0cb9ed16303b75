"""An explorer with no agent, to measure how it explores."""

import copy
from typing import Any

import gymnasium as gym

from agents.core.env_spec import EnvSpec
from agents.core.layers import ask_for_states
from agents.explorers.exploration import Exploration
from agents.explorers.registry import as_explorer


class ExplorerAlone:
    """Plays an `explorer`, or random actions without one. It learns no policy."""

    takes_plug_ins = True

    def __init__(self, env: gym.Env, seed: int, budget: int, explorer: Any = None) -> None:
        self._env, self._exploration = env, None
        self._space = copy.deepcopy(env.action_space)
        self._space.seed(seed)
        self._idle = self._space.sample()
        ask_for_states(env)
        observation, info = env.reset(seed=seed)
        if explorer is not None:
            explorer = as_explorer(explorer)
            explorer.seed = seed
            self._exploration = Exploration(explorer, None, EnvSpec.of(env), 1)
            self._exploration.trackers[0].reset(observation, info)

    def learn(self, steps: int) -> "ExplorerAlone":
        exploration = self._exploration
        for _ in range(steps):
            action = exploration.choose()[0] if exploration else None
            action = self._space.sample() if action is None else action
            result = self._env.step(action)
            if exploration:
                exploration.observe(
                    [exploration.trackers[0].step(action, *result)], float(result[1])
                )
            if result[2] or result[3]:
                start = self._env.reset()
                if exploration:
                    exploration.trackers[0].reset(*start)
        return self

    def predict(self, observation: Any, deterministic: bool = True) -> tuple[Any, None]:
        """Always the same action, so that scoring draws nothing."""
        return self._idle, None
