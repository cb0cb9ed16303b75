"""Drawing numbers and actions on an env's grid."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from matplotlib.colors import LinearSegmentedColormap, Normalize, SymLogNorm

_MARKS = {
    "left": ("<", -1, 0),
    "down": ("v", 0, 1),
    "right": (">", 1, 0),
    "up": ("^", 0, -1),
    "stay": ("o", 0, 0),
}
_OFFSET = 0.24  # of a mark from the middle of its cell
_MOST_MARKED = 2_500  # cells
_TOY_TEXT = {
    "FrozenLakeEnv": ("left", "down", "right", "up"),
    "CliffWalkingEnv": ("up", "right", "down", "left"),
}


class Grid(NamedTuple):
    rows: Sequence[str]  # "#" is a wall, and any letter but S is written in its cell
    action_names: Sequence[str]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.rows[0])


def grid_of(env: gym.Env, shape: tuple[int, int] | None = None) -> Grid:
    base: Any = env.unwrapped
    names = getattr(base, "action_names", _TOY_TEXT.get(type(base).__name__, ()))
    if shape is None and type(base).__name__ == "FrozenLakeEnv":
        return Grid([b"".join(row).decode().replace("F", ".") for row in base.desc], names)
    if shape is None and hasattr(base, "grid_rows"):
        return Grid(base.grid_rows, names)
    if (shape := shape or (base.shape if type(base).__name__ in _TOY_TEXT else None)) is None:
        raise ValueError(
            f"{base} does not say how its states lie on a grid; pass shape=(rows, columns)"
        )
    return Grid(["." * shape[1]] * shape[0], names)


def visits_norm(most: float) -> Normalize:
    return SymLogNorm(1, vmin=0, vmax=max(most, 1))


def draw_grid(
    panel: Any,
    grid: Grid,
    numbers: np.ndarray,
    chosen: np.ndarray | None = None,
    norm: Normalize | None = None,
) -> Any:
    """`numbers` has one for each cell, and `chosen` a flag for each cell and action."""
    things = np.array([list(row) for row in grid.rows])
    is_wall = things == "#"
    colours = LinearSegmentedColormap.from_list(
        "", ["#ffffff", "#cfe3f3", "#3b8bc8"], N=256
    ).with_extremes(bad="0.85")
    image = panel.imshow(numbers.reshape(grid.shape), cmap=colours, norm=norm, interpolation="none")
    panel.imshow(
        np.ma.masked_where(~is_wall, is_wall), cmap="gray", vmin=0, vmax=4, interpolation="none"
    )
    panel.set_axis_on()
    panel.set(xticks=[], yticks=[])
    panel.spines[:].set(visible=True, color="0.7")
    if things.size > _MOST_MARKED:
        return image
    for action, is_taken in enumerate(() if chosen is None else chosen.T):
        name = grid.action_names[action] if action < len(grid.action_names) else str(action)
        marker, right, down = _MARKS.get(name, (None, 0, 0))
        rows, columns = np.nonzero(is_taken.reshape(grid.shape) & ~is_wall)
        if marker:
            panel.plot(
                columns + _OFFSET * right,
                rows + _OFFSET * down,
                marker,
                color="black",
                markersize=3,
            )
        for row, column in () if marker else zip(rows, columns, strict=True):
            panel.text(column, row, name, ha="center", va="center", size=6)
    for (row, column), thing in np.ndenumerate(things):
        if thing not in ".#S":
            panel.text(
                column - 0.45, row - 0.45, thing, va="top", size=6, weight="bold", color="#8a3000"
            )
    return image
