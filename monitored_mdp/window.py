"""The window of the "human" render mode."""

from typing import Any

import gymnasium as gym
import numpy as np


class Window:
    """Opens when the first picture is shown."""

    def __init__(self, frames_per_second: int) -> None:
        self._frames_per_second = frames_per_second
        self._screen: Any = None

    def show(self, picture: np.ndarray) -> None:
        try:
            import pygame
        except ImportError as error:
            raise gym.error.DependencyNotInstalled(
                'render_mode="human" needs the [render] extra: pip install ".[render]"'
            ) from error
        if self._screen is None or not pygame.display.get_init():
            pygame.display.init()
            pygame.display.set_caption("explore-gym")
            self._screen = pygame.display.set_mode(picture.shape[1::-1])
            self._clock, self._quit = pygame.time.Clock(), pygame.display.quit
        self._screen.blit(pygame.surfarray.make_surface(picture.swapaxes(0, 1)), (0, 0))
        pygame.event.pump()
        pygame.display.flip()
        self._clock.tick(self._frames_per_second)

    def close(self) -> None:
        if self._screen is not None:
            self._quit()
            self._screen = None
