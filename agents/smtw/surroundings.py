"""A grid in a few numbers: what is beside the agent, and the way to the nearest of each thing.

A network needs hundreds of demonstrations to learn that much from cells.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

_MOST_VALUES = 12  # in a channel that names things, rather than measures something
_MOST_THINGS = 64
_BESIDE = np.array([(0, 0), (0, -1), (0, 1), (-1, 0), (1, 0)])
_PER_THING = len(_BESIDE) + 8

Thing = Sequence[float]  # a channel, and a value in it


def find_things(grids: np.ndarray) -> tuple[list[Thing], int | None] | None:
    """The things in some grids, and which is the agent; None for it, if it is in the middle.

    Returns None where the inputs are no such grids.
    """
    if grids.ndim not in (3, 4):
        return None
    grids = grids.reshape(*grids.shape[:3], -1)
    values = [np.unique(grids[..., channel]) for channel in range(grids.shape[-1])]
    things: list[Thing] = [(c, v) for c, each in enumerate(values) for v in each.tolist() if v != 0]
    if max(map(len, values)) > _MOST_VALUES or not 0 < len(things) <= _MOST_THINGS:
        return None
    places = np.zeros(len(things))  # in how many cells a thing that is always just once has been
    for number, (channel, value) in enumerate(things):
        marks = (grids[..., int(channel)] == value).reshape(len(grids), -1)
        places[number] = (marks.sum(axis=1) == 1).all() * marks.any(axis=0).sum()
    if places.max() > 1:
        return things, int(places.argmax())
    return (things, None) if grids.shape[1] % 2 and grids.shape[2] % 2 else None


def size_of(things: Sequence[Thing]) -> int:
    return len(things) * _PER_THING + len(_BESIDE)


def surroundings(grid: np.ndarray, things: Sequence[Thing], agent: int | None) -> Any:
    channels, values = np.array(things).T
    grid = grid.reshape(*grid.shape[:2], -1)
    marks = grid[..., channels.astype(int)] == values.astype(grid.dtype)
    shape = np.array(marks.shape[:2])
    here = shape // 2 if agent is None else np.array(divmod(marks[..., agent].argmax(), shape[1]))

    cells = here + _BESIDE
    is_inside = ((cells >= 0) & (cells < shape)).all(axis=1)
    beside = marks[*np.clip(cells, 0, shape - 1).T] * is_inside[:, None]

    down, right = np.indices(marks.shape[:2]).reshape(2, -1) - here[:, None]
    distance, marks = abs(down) + abs(right), marks.reshape(-1, len(things))
    distances = np.where(marks & (distance > 0)[:, None], distance[:, None], np.inf)
    least = distances.min(axis=0)
    is_nearest = (distances == least) & np.isfinite(least)
    ways = np.array([right < 0, right > 0, down < 0, down > 0, right == 0, down == 0], np.float32)
    toward = ways @ is_nearest / np.maximum(is_nearest.sum(axis=0), 1)
    parts = beside, toward, 1 / least, marks.any(axis=0), ~is_inside
    return np.concatenate([np.ravel(part) for part in parts], dtype=np.float32)
