"""A time limit that follows the env's size."""

from dataclasses import replace

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from keysdoors_gym import rules
from keysdoors_gym.instance import checked


def episode_steps(size: int, time_limit: int | None, limit_of_spec: int | None = None) -> int:
    steps = rules.time_limit(size) if time_limit is None else checked("time_limit", time_limit, 1)
    if limit_of_spec not in (None, steps):
        raise ValueError(
            f"Gymnasium would impose this spec's time limit of {limit_of_spec:,} steps, where the "
            f"env now needs {steps:,}. To change size or time_limit, make the env from its id."
        )
    return steps


class OwnTimeLimit(gym.wrappers.TimeLimit):
    @property
    def spec(self) -> EnvSpec | None:  # type: ignore[override]
        if (spec := self.env.spec) is None:
            return None
        steps = self._max_episode_steps
        return replace(spec, max_episode_steps=steps, kwargs=spec.kwargs | {"limit_of_spec": steps})
