"""Making few demonstrations go far: a view from the agent's cell, and the env's symmetries."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from agents.core import checks


@dataclass(frozen=True)
class AgentCentred:
    """A transform that moves a (row, column, channel) grid so that the agent is in the middle.

    The agent's channel then shows which cells are inside the grid. A saved bonus keeps it.

    Args:
        channel: The one in which the agent's cell alone is not 0.
        radius: How many cells the view reaches each way. By default, the whole grid.

    Example:
        >>> grid = np.zeros((4, 5, 2))
        >>> grid[0, 0, 0] = grid[0, 1, 1] = 1  # the agent, and a thing to its right
        >>> agents.AgentCentred(channel=0, radius=1)(grid)[1, :, 1]
        array([0., 0., 1.], dtype=float32)
    """

    channel: int = 0
    radius: int | None = None

    def __post_init__(self) -> None:
        checks.whole("channel", self.channel)
        if self.radius is not None:
            checks.whole("radius", self.radius, 1, 2**10)

    def __call__(self, grid: np.ndarray) -> np.ndarray:
        if grid.ndim != 3 or self.channel >= grid.shape[2]:
            raise ValueError(f"{self} needs a (row, column, channel) grid, not shape {grid.shape}")
        cells = np.argwhere(grid[..., self.channel])
        if len(cells) != 1:
            raise ValueError(f"{self} needs one cell marked in that channel, but has {len(cells)}")
        reach = [self.radius or side - 1 for side in grid.shape[:2]]
        inside = grid.astype(np.float32)
        inside[..., self.channel] = 1
        padded = np.pad(inside, [(reach[0],) * 2, (reach[1],) * 2, (0, 0)])
        row, column = cells[0]
        return padded[row : row + 2 * reach[0] + 1, column : column + 2 * reach[1] + 1]


class Symmetry(NamedTuple):
    """A change of the env under which a good way of exploring stays good.

    Args:
        observation: Maps an observation, as an array, to its counterpart.
        actions: The counterpart of each action.

    Example:
        >>> agents.Symmetry(np.negative, [1, 0]).actions  # CartPole in a mirror
        [1, 0]
    """

    observation: Callable[[np.ndarray], np.ndarray]
    actions: Sequence[int]


def grid_symmetries(
    n_actions: int, *, left: int, right: int, up: int, down: int, square: bool = True
) -> list[Symmetry]:
    """The reflections and rotations of a grid whose first two axes are rows and columns.

    Args:
        n_actions: How many actions the env has. Those that are no move stay as they are.
        left: The action that moves to the previous column.
        right: To the next column.
        up: To the previous row.
        down: To the next row.
        square: Whether rows and columns may be swapped too.

    Example:
        >>> len(agents.grid_symmetries(5, left=0, down=1, right=2, up=3))
        7
    """
    moves = {(0, -1): left, (0, 1): right, (-1, 0): up, (1, 0): down}
    if len({checks.whole("a move", move, 0, n_actions - 1) for move in moves.values()}) < len(
        moves
    ):
        raise ValueError("left, right, up and down must be four different actions")
    symmetries = []
    for rows, columns, swaps in list(product((1, -1), (1, -1), (False, True)[: 1 + square]))[1:]:
        actions = list(range(n_actions))
        for (downward, rightward), action in moves.items():
            step = rows * downward, columns * rightward
            actions[action] = moves[step[::-1] if swaps else step]
        symmetries.append(Symmetry(partial(_reflected, rows, columns, swaps), actions))
    return symmetries


def _reflected(rows: int, columns: int, swaps: bool, grid: np.ndarray) -> Any:
    return grid[::rows, ::columns].swapaxes(0, int(swaps))
