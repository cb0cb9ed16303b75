"""A finite env stepped from its tables, so that tabular agents run it in their compiled loop."""

from typing import Any

import gymnasium as gym
import numpy as np

from agents.core.layers import time_limit
from agents.tabular.env_tables import find_tables
from monitored_mdp.feedback import ENDED_BY_MONITOR, feedback, no_feedback
from monitored_mdp.tables import draw, tables_of


class FromTables(gym.Env):
    """The same task as `env`, with other random draws."""

    steps_by_tables = True

    def __init__(self, env: gym.Env) -> None:
        tables = tables_of(env) if find_tables(env) else None
        if tables is None or not isinstance(env.observation_space, gym.spaces.Discrete):
            raise ValueError("from_tables needs an env with tables and Discrete observations")
        self.tables, self.state = tables, 0
        self.observation_space, self.action_space = env.observation_space, env.action_space
        for name in ("factors", "success_rule"):
            if env.has_wrapper_attr(name):
                setattr(self, name, env.get_wrapper_attr(name))

    def place(self, state: int) -> None:
        self.state = state

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        starts = np.flatnonzero(self.tables.start)
        self.state = int(starts[draw(self.tables.start[starts].tolist(), self.np_random)])
        return self.state, no_feedback() | {ENDED_BY_MONITOR: False}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        tables, rows = self.tables, self.tables.rows(self.state, action)
        drawn = draw([row.probability for row in rows], self.np_random)
        by_monitor = tables.ended_by_monitor[
            tables.offsets[self.state * tables.n_actions + action] + drawn
        ]
        _, self.state, reward, terminated, cost, observed = rows[drawn]
        if tables.reward_noise_std:
            reward += tables.reward_noise_std * self.np_random.standard_normal()
        info = feedback(reward, cost, reward if observed else None) | {
            ENDED_BY_MONITOR: bool(by_monitor)
        }
        return self.state, cost + info["proxy_reward"], terminated, False, info


def from_tables(env: gym.Env) -> gym.Env:
    limit = time_limit(env)
    return FromTables(env) if limit is None else gym.wrappers.TimeLimit(FromTables(env), limit)
