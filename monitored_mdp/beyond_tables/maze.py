"""A point in a maze, with `Box` actions."""

from typing import Any

import numpy as np
from gymnasium import spaces

from monitored_mdp import rendering
from monitored_mdp.beyond_tables.drawn import DrawnEnv
from monitored_mdp.worlds import COINS

ROWS = (
    "S....",
    "c###.",
    "#....",
    "#.###",
    "#...C",
)
BUTTON = (0, 2)  # the row and column of its cell
STRIDE = 0.4  # in cells, along each axis at full action
START_SPREAD = 0.2  # in cells, either way from the middle
_CELL_PIXELS = 48


class Maze(DrawnEnv):
    """A small coin lies beside the start, and a large one at the far end of a winding corridor.

    Observation: the point's (row, column) position, from −1 to 1.
    Action: its velocity along each axis, from −1 to 1. A wall stops the movement into it.
    Reward: 1 or 0.1 on entering the cell of a coin, which ends the episode.

    Args:
        render_mode: "rgb_array" or "human".
    """

    def __init__(self, render_mode: str | None = None) -> None:
        super().__init__(render_mode)
        self.observation_space = spaces.Box(-1, 1, (2,))
        self.action_space = spaces.Box(-1, 1, (2,))
        self._position = [0.5, 0.5]

    def arguments_of(self, monitor: str) -> dict[str, Any]:
        # Its episodes are several times as long as a grid's, so a step costs that much less.
        costs = {"cost": 0.02} if monitor in ("Ask", "Button", "Experts", "LevelUp") else {}
        button = {"button_state": is_on_button, "starts_on": False}
        return costs | button if monitor == "Button" else costs

    def start(self) -> None:
        self._position = (0.5 + self.np_random.uniform(-START_SPREAD, START_SPREAD, 2)).tolist()

    def move(self, action: Any) -> tuple[float, bool]:
        velocity = np.asarray(action, float)
        if velocity.shape != (2,) or np.isnan(velocity).any():
            raise ValueError(f"the action must be two numbers, not {action!r}")
        for axis, speed in enumerate(velocity.tolist()):
            target = list(self._position)
            target[axis] += STRIDE * min(max(speed, -1), 1)
            if self._cell(*target) != "#":
                self._position = target
        reward = COINS.get(self._cell(*self._position), 0.0)
        return reward, reward > 0

    def _cell(self, row: float, column: float) -> str:
        is_inside = 0 <= row < len(ROWS) and 0 <= column < len(ROWS)
        return ROWS[int(row)][int(column)] if is_inside else "#"

    def observation(self) -> np.ndarray:
        return np.array(self._position, np.float32) * np.float32(2 / len(ROWS)) - 1

    def picture(self) -> np.ndarray:
        picture = rendering.grid_picture(ROWS, _CELL_PIXELS)
        if getattr(self.monitor, "button_state", None) is is_on_button:
            tile = rendering.tile_of(picture, *BUTTON, _CELL_PIXELS)
            rendering.draw_button(tile, self.monitor.monitor_state == 1)
        rows, columns = np.ogrid[: len(picture), : len(picture)]
        row, column = np.array(self._position) * _CELL_PIXELS
        picture[np.hypot(rows - row, columns - column) < _CELL_PIXELS / 7] = rendering.BLUE
        return picture


def is_on_button(observation: np.ndarray) -> bool:
    return tuple(int((entry + 1) * len(ROWS) / 2) for entry in observation.tolist()) == BUTTON
