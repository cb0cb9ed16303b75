"""What the envs without tables share: rendering, and going behind a monitor."""

from abc import ABC, abstractmethod
from typing import Any

import gymnasium as gym
import numpy as np

from monitored_mdp import checks
from monitored_mdp.window import Window
from monitored_mdp.worlds import MOVES


def moved(place: tuple[int, int], action: int, side: int) -> tuple[int, int]:
    """Where a move leads in an open, square room."""
    row, column = (
        min(max(at + by, 0), side - 1) for at, by in zip(place, MOVES[action], strict=True)
    )
    return row, column


class DrawnEnv(gym.Env, ABC):
    metadata = {"render_modes": ["rgb_array", "human"], "render_fps": 10}
    monitor: Any = None  # the one that its id puts on it, for drawing
    success_rule = "rewarded-ending"

    def __init__(self, render_mode: str | None) -> None:
        checks.one_of("render_mode", render_mode, [None, *self.metadata["render_modes"]])
        self.render_mode, self._has_reset = render_mode, False
        self._window = Window(self.picture, self.metadata["render_fps"])

    @abstractmethod
    def start(self) -> None:
        """Begin an episode."""

    @abstractmethod
    def move(self, action: Any) -> tuple[float, bool]:
        """Take a step, and return its reward and whether it ended the episode."""

    @abstractmethod
    def observation(self) -> np.ndarray: ...

    @abstractmethod
    def picture(self) -> np.ndarray: ...

    def info(self) -> dict[str, Any]:
        return {}

    def arguments_of(self, monitor: str) -> dict[str, Any]:
        """The defaults that suit this env, for the monitor of that name."""
        return {}

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self.start()
        self._has_reset = True
        return self._shown(), self.info()

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if not self._has_reset:
            raise gym.error.ResetNeeded("call reset() before step()")
        reward, terminated = self.move(action)
        return self._shown(), reward, terminated, False, self.info()

    def _shown(self) -> np.ndarray:
        if self.render_mode == "human":
            self.render()
        return self.observation()

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        if not self._has_reset:
            raise gym.error.ResetNeeded("call reset() before render()")
        return self._window.show() if self.render_mode == "human" else self.picture()

    def close(self) -> None:
        self._window.close()
