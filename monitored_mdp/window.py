"""The "human" render mode, by Gymnasium's own window."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym


class Window(gym.Env):
    """Each `show` draws whatever `picture` then returns."""

    render_mode = "rgb_array"

    def __init__(self, picture: Callable[[], Any], frames_per_second: int) -> None:
        self.metadata = {"render_modes": ["rgb_array"], "render_fps": frames_per_second}
        self.render = picture  # type: ignore[method-assign]
        self._shown: gym.Wrapper | None = None

    def show(self) -> None:
        self._shown = self._shown or gym.wrappers.HumanRendering(self)
        self._shown.reset()

    def close(self) -> None:
        shown, self._shown = self._shown, None
        if shown is not None:
            shown.close()
