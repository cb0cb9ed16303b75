"""MiniGrid's observations in a form that a small network can read."""

from typing import Any

import gymnasium as gym
import numpy as np

_KINDS = (2, 4, 5, 8, 9)  # MiniGrid's codes for wall, door, key, goal and lava


class MiniGridView(gym.ObservationWrapper, gym.utils.RecordConstructorArgs):
    """The agent's view as one 0/1 channel per kind of object, and one for shut doors."""

    def __init__(self, env: gym.Env) -> None:
        gym.utils.RecordConstructorArgs.__init__(self)
        gym.ObservationWrapper.__init__(self, env)
        shape = env.observation_space["image"].shape  # type: ignore[index]
        self.observation_space = gym.spaces.Box(0, 1, (*shape[:2], len(_KINDS) + 1), np.uint8)

    def observation(self, observation: Any) -> np.ndarray:
        image = observation["image"]
        return np.dstack([image[..., :1] == _KINDS, image[..., 2] > 0]).astype(np.uint8)
