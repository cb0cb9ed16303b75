"""A time limit that follows the env's size, even where the env is remade from its spec."""

import inspect
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec


class _Spec(EnvSpec):
    """Shows the env's own limit to all but `gym.make`, which would impose it on another size."""

    own_limit: int

    @property
    def max_episode_steps(self) -> int | None:
        imposed, frame = vars(self)["max_episode_steps"], inspect.currentframe()
        reader = frame.f_back.f_code if frame and frame.f_back else None
        is_remaking = reader in (gym.make.__code__, gym.make_vec.__code__)
        return imposed if is_remaking or imposed is not None else vars(self).get("own_limit")

    @max_episode_steps.setter
    def max_episode_steps(self, steps: int | None) -> None:
        vars(self)["max_episode_steps"] = steps


class OwnTimeLimit(gym.wrappers.TimeLimit):
    @property
    def spec(self) -> Any:  # type: ignore[override]
        if self.env.spec is None:
            return None
        spec = object.__new__(_Spec)
        vars(spec).update(vars(self.env.spec), own_limit=self._max_episode_steps)
        return spec
