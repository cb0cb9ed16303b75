"""The noisy television of Burda et al. (2019), which a seeker of surprise never leaves."""

from typing import Any

import numpy as np
from gymnasium import spaces

from monitored_mdp import checks, rendering
from monitored_mdp.beyond_tables.drawn import DrawnEnv, moved
from monitored_mdp.worlds import MOVES, STAY

SIDE = 7
START, SCREEN = (3, 3), (3, 5)
DOTS = 4  # along each side of the screen
_CELL_PIXELS = 32


class NoisyScreen(DrawnEnv):
    """An empty room. In one cell the agent sees a screen, which shows new noise on every step.

    Observation: its row and its column, each one-hot, and the screen's 16 dots, or else zeros.
    Action: left, down, right, up, stay.
    Reward: none. `info["events"]` counts the steps at the screen, and the cells new to the episode.

    Args:
        render_mode: "rgb_array" or "human".
    """

    def __init__(self, render_mode: str | None = None) -> None:
        super().__init__(render_mode)
        self.observation_space = spaces.Box(0, 1, (2 * SIDE + DOTS**2,))
        self.action_space = spaces.Discrete(len(MOVES))
        self.start()

    def start(self) -> None:
        self._place, self._dots = START, np.zeros(DOTS**2)
        self._visited, self._is_new = {START}, False

    def move(self, action: Any) -> tuple[float, bool]:
        self._place = moved(self._place, checks.whole("the action", action, 0, STAY), SIDE)
        self._is_new = self._place not in self._visited
        self._visited.add(self._place)
        self._dots = self.np_random.random(DOTS**2) if self._place == SCREEN else np.zeros(DOTS**2)
        return 0.0, False

    def info(self) -> dict[str, Any]:
        return {"events": {"watched": float(self._place == SCREEN), "cells": float(self._is_new)}}

    def observation(self) -> np.ndarray:
        return np.concatenate([*np.eye(SIDE)[list(self._place)], self._dots], dtype=np.float32)

    def picture(self) -> np.ndarray:
        picture = rendering.grid_picture(["." * SIDE] * SIDE, _CELL_PIXELS)
        dots = np.kron(self._dots.reshape(DOTS, DOTS), np.ones((_CELL_PIXELS // DOTS,) * 2))
        rendering.tile_of(picture, *SCREEN, _CELL_PIXELS)[:] = 255 * dots[..., None]
        rendering.draw_agent(rendering.tile_of(picture, *self._place, _CELL_PIXELS))
        return picture
