"""Observation spaces as plain values, for files."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces


def space_as_tree(space: gym.Space) -> dict[str, Any]:
    match space:
        case spaces.Box():
            return {"box": [space.low, space.high]}
        case spaces.Discrete():
            return {"discrete": [int(space.n), int(space.start)]}
        case spaces.MultiDiscrete():
            return {"multi-discrete": [space.nvec, space.start]}
        case spaces.MultiBinary():
            return {"multi-binary": space.n}
        case spaces.Tuple():
            return {"tuple": [space_as_tree(part) for part in space]}
        case spaces.Dict():
            return {"dict": [[name, space_as_tree(part)] for name, part in space.items()]}
    raise TypeError(f"cannot store observations of {space}")


def space_from_tree(tree: Mapping[str, Any]) -> gym.Space:
    match tree:
        case {"box": [np.ndarray() as low, np.ndarray() as high]}:
            return spaces.Box(low, high, dtype=low.dtype.type)
        case {"discrete": [int(n), int(start)]} if n > 0:
            return spaces.Discrete(n, start=start)
        case {"multi-discrete": [sizes, start]}:
            return spaces.MultiDiscrete(sizes, start=start)
        case {"multi-binary": shape}:
            return spaces.MultiBinary(shape)
        case {"tuple": parts}:
            return spaces.Tuple(map(space_from_tree, parts))
        case {"dict": parts}:
            return spaces.Dict([(name, space_from_tree(part)) for name, part in parts])
    raise ValueError("the observation space is not understood")
