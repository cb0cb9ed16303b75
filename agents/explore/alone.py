"""An explorer with no agent, to measure how it explores."""

import copy

import gymnasium as gym

from agents.core.batches import Action, Observation, rows_of
from agents.core.env_spec import EnvSpec
from agents.core.layers import ask_for_states
from agents.explore.exploration import Exploration
from agents.explore.explorers.base import Explorer
from agents.explore.explorers.registry import as_explorer


class ExplorerAlone:
    """Plays an `explorer`, or random actions without one. It learns no policy."""

    takes_plug_ins = True

    def __init__(
        self, env: gym.Env, seed: int, budget: int, explorer: Explorer | str | None = None
    ) -> None:
        self._env = env
        self._exploration = None
        self._space = copy.deepcopy(env.action_space)
        self._space.seed(seed)
        self._idle = self._space.sample()
        ask_for_states(env)
        observation, info = env.reset(seed=seed)
        if explorer is not None:
            explorer = as_explorer(explorer)
            explorer.seed = seed
            self._exploration = Exploration(explorer, None, EnvSpec.of(env), 1, imitation=False)
            self._exploration.player = "explorer"
            self._exploration.reader.reset_one(observation, info)

    def learn(self, steps: int) -> "ExplorerAlone":
        exploration = self._exploration
        for _ in range(steps):
            chosen = exploration.choose() if exploration else None
            action = self._space.sample() if chosen is None else rows_of(chosen)[0]
            result = self._env.step(action)
            if exploration:
                exploration.observe(*exploration.reader.step_one(action, result))
            if result[2] or result[3]:
                start = self._env.reset()
                if exploration:
                    exploration.reader.reset_one(*start)
        return self

    def predict(self, observation: Observation, deterministic: bool = True) -> tuple[Action, None]:
        """Always the same action, so that scoring draws nothing."""
        return self._idle, None
