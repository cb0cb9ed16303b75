"""Batches of observations or actions: an array, or a dict or tuple with an array for each part."""

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces


def each_part(change: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, dict):
        return {name: each_part(change, part) for name, part in value.items()}
    if isinstance(value, tuple):
        return tuple(each_part(change, part) for part in value)
    return None if value is None else change(value)


def leaves_of(value: Any) -> list[Any]:
    found: list[Any] = []
    each_part(found.append, value)
    return found


def snapshot(value: Any) -> Any:
    """A copy, since some envs write each observation over the last."""
    if isinstance(value, int | np.generic):
        return value
    return each_part(lambda part: part.copy() if hasattr(part, "copy") else part, value)


def take(batch: Any, index: Any) -> Any:
    return each_part(itemgetter(index), batch)


def put(batch: Any, index: Any, values: Any) -> None:
    if isinstance(batch, dict | tuple):
        for key in batch if isinstance(batch, dict) else range(len(batch)):
            put(batch[key], index, values[key])
    elif batch is not None:
        batch[index] = values


def stack(rows: Sequence[Any]) -> Any:
    if rows and isinstance(rows[0], dict):
        return {name: stack([row[name] for row in rows]) for name in rows[0]}
    if rows and isinstance(rows[0], tuple):
        return tuple(map(stack, zip(*rows, strict=True)))
    return np.array(rows, object if rows and isinstance(rows[0], str) else None)


def rows_of(batch: Any, size: int = 0) -> list[Any]:
    """What `stack` was given. A batch of None has `size` rows."""
    if isinstance(batch, dict):
        return [dict(zip(batch, row, strict=True)) for row in rows_of(tuple(batch.values()))]
    if isinstance(batch, tuple):
        return list(zip(*map(rows_of, batch), strict=True))
    if batch is None:
        return [None] * size
    return batch.tolist() if batch.ndim == 1 else list(batch)


def own_batch(space: gym.Space, batch: Any) -> Any:
    """A copy of a vector env's batch, in which text and the like come as tuples."""
    if isinstance(batch, np.ndarray):
        return batch.copy()
    if isinstance(space, spaces.Dict):
        return {name: own_batch(part, batch[name]) for name, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(map(own_batch, space, batch))
    return np.fromiter(batch, object) if space.shape is None else np.array(batch)
