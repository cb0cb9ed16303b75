"""A noisy screen that can be put in any task, with a remote control (Burda et al., 2019)."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

DOTS = 16


class WithNoisyScreen(gym.Wrapper):
    """Adds dots to a flat observation. They show new noise after the last action, else zeros."""

    def __init__(self, env: gym.Env) -> None:
        super().__init__(env)
        seen, actions = env.observation_space, env.action_space
        is_flat = isinstance(seen, spaces.Box) and len(seen.shape) == 1
        if not (is_flat and isinstance(actions, spaces.Discrete)):
            raise ValueError(
                f"the screen needs a flat Box of observations and Discrete actions, not {seen} "
                f"and {actions}"
            )
        self._remote_control = actions.start + actions.n - 1
        self.observation_space = spaces.flatten_space(
            spaces.Tuple([seen, spaces.Box(0, 1, (DOTS,))])
        )
        self._rng = np.random.default_rng()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        if seed is not None:  # a stream of its own, so that the levels stay the clean task's
            self._rng = np.random.default_rng([seed, DOTS])
        observation, info = self.env.reset(seed=seed, options=options)
        return self._shown(observation, False), info

    def step(self, action: Any) -> tuple[np.ndarray, Any, bool, bool, dict[str, Any]]:
        observation, *rest = self.env.step(action)
        return self._shown(observation, action == self._remote_control), *rest  # type: ignore[return-value]

    def _shown(self, observation: np.ndarray, is_on: bool) -> np.ndarray:
        dots = self._rng.random(DOTS) if is_on else np.zeros(DOTS)
        return np.concatenate([observation, dots], dtype=self.observation_space.dtype)
