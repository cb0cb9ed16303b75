"""The agent-centred view, in which the same errand looks the same anywhere on the grid."""

import numpy as np

from keysdoors_gym.rules import AGENT


def egocentric_view(picture: np.ndarray) -> np.ndarray:
    """From (N, N, 3) pixels to (2N − 1, 2N − 1, 3): inside the grid, keys and doors.

    Args:
        picture: An observation of KeysDoors.

    Example:
        >>> keysdoors_gym.egocentric_view(gym.make("KeysDoors-5-v0").reset()[0]).shape
        (9, 9, 3)
    """
    size = len(picture)
    if picture.shape != (size, size, 3):
        raise ValueError(f"expected a KeysDoors picture of shape (N, N, 3), not {picture.shape}")
    row, column = divmod(int(picture[:, :, AGENT].argmax()), size)
    view = np.zeros((2 * size - 1, 2 * size - 1, 3), np.float32)
    grid = view[size - 1 - row : 2 * size - 1 - row, size - 1 - column : 2 * size - 1 - column]
    grid[...] = picture
    grid[:, :, AGENT] = 1
    return view
