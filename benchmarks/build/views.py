"""The changes of observation that an experiment can ask for, for one env or a batch alike."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from operator import itemgetter
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

# The new space, and the changes that lead there.
View = tuple[gym.Space, list[Callable[[Any], Any]]]

# MiniGrid's codes for kinds of object, and for the states of a door.
_WALL, _DOOR, _KEY, _BALL, _BOX, _GOAL, _LAVA = 2, 4, 5, 6, 7, 8, 9
_CLOSED, _LOCKED = 1, 2
_KINDS, _STATES = 11, 3
_PLANES = np.array(
    [
        [
            *np.equal(kind, (_WALL, _DOOR, _KEY, _BALL, _BOX, _GOAL, _LAVA)),
            *np.equal(state, (_CLOSED, _LOCKED)),
        ]
        for kind in range(_KINDS)
        for state in range(_STATES)
    ],
    np.uint8,
)


def view_of(env: Mapping[str, Any], space: gym.Space) -> View:
    changes: list[Callable[[Any], Any]] = []
    if env.get("minigrid"):
        if not (isinstance(space, spaces.Dict) and "image" in space.spaces):
            raise ValueError(f"minigrid needs an observation with an image, and this is {space}")
        space = space["image"]
        changes.append(itemgetter("image"))
        changes.append(_all_objects if env["minigrid"] == "objects" else _doors_and_keys)
        space = spaces.Box(0, 1, changes[-1](np.zeros(space.shape or (), np.uint8)).shape, np.uint8)
    if env.get("flatten"):
        changes.append(partial(_flattened, space))
        flat = spaces.flatten_space(space)
        assert isinstance(flat, spaces.Box)
        space = spaces.Box(flat.low.astype(np.float32), flat.high.astype(np.float32))
    return space, changes


def seen_through(changes: list[Callable[[Any], Any]], observation: Any) -> Any:
    for change in changes:
        observation = change(observation)
    return observation


def _doors_and_keys(image: np.ndarray) -> np.ndarray:
    planes = image[..., :1] == (_WALL, _DOOR, _KEY, _GOAL, _LAVA), image[..., 2:] > 0
    return np.concatenate(planes, axis=-1).view(np.uint8)


def _all_objects(image: np.ndarray) -> np.ndarray:
    return _PLANES.take(image[..., 0] * _STATES + image[..., 2], axis=0)


def _flattened(space: gym.Space, observation: Any) -> np.ndarray:
    if isinstance(space, spaces.Dict):
        return np.concatenate([_flattened(part, observation[n]) for n, part in space.items()], -1)
    if not isinstance(space, spaces.Box):
        return np.asarray(spaces.flatten(space, observation), np.float32)
    leading = observation.shape[: observation.ndim - len(space.shape)]
    return observation.reshape(*leading, math.prod(space.shape)).astype(np.float32)
