"""An explorer with no learner, to measure how it explores."""

import copy
from dataclasses import replace

import gymnasium as gym
import numpy as np

from agents.core.batches import Action, Observation, rows_of
from agents.core.env_spec import EnvSpec
from agents.core.layers import ask_for_states
from agents.explore.driver import Driver
from agents.explore.explorers.base import Explorer
from agents.explore.explorers.registry import as_explorer
from agents.explore.settings import GivenSettings, as_settings


class ExplorerAlone:
    """An `explorer` takes every step that it wants, and the rest are random."""

    takes_plug_ins = True

    def __init__(
        self,
        env: gym.Env,
        seed: int,
        budget: int,
        explorer: Explorer | str | None = None,
        exploration_settings: GivenSettings = None,
    ) -> None:
        self._env = env
        self._driver = None
        self._space = copy.deepcopy(env.action_space)
        self._space.seed(seed)
        self._idle = self._space.sample()
        ask_for_states(env)
        start = env.reset(seed=seed)
        if explorer is not None:
            explorer = as_explorer(explorer)
            explorer.seed = seed
            settings = replace(as_settings(exploration_settings), least_share=1.0, most_share=1.0)
            self._driver = Driver(explorer, None, EnvSpec.of(env), 1, settings, taught=None)
            self._driver.reader.reset_one(*start)
            self._driver.begin()

    def learn(self, steps: int) -> "ExplorerAlone":
        driver = self._driver
        for _ in range(steps):
            action = self._space.sample()
            if driver:
                (action,) = rows_of(driver.select_actions(np.array([action])))
            result = self._env.step(action)
            if driver:
                driver.observe(*driver.reader.step_one(action, result))
            if result[2] or result[3]:
                start = self._env.reset()
                if driver:
                    driver.reader.reset_one(*start)
        return self

    def predict(self, observation: Observation, deterministic: bool = True) -> tuple[Action, None]:
        """Always the same action, so that scoring draws nothing."""
        return self._idle, None
