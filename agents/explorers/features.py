"""Any observation as a short vector, in which nearby numbers still describe nearby things."""

import math
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from agents.core.observations import key_of, leaves, require_finite

MOST_PER_PART = 256  # numbers; a larger part is pooled
_BLOCKS_PER_SIDE = 12  # of a pooled picture
_TEXT_CODES = 2**20


class Features:
    def __init__(self, space: gym.Space) -> None:
        self._space = space
        self._pools = [_pool(leaf.shape) for leaf in leaves(space)]
        sizes = [
            math.prod(leaf.shape or ()) if pool is None else int(pool[0].max()) + 1
            for leaf, pool in zip(leaves(space), self._pools, strict=True)
        ]
        self.size = sum(sizes)
        self.is_category = np.repeat(
            [not isinstance(leaf, spaces.Box) for leaf in leaves(space)], sizes
        )

    def __call__(self, observation: Any) -> np.ndarray:
        parts = [
            part if pool is None else np.bincount(pool[0], pool[1] * part)
            for part, pool in zip(_parts(self._space, observation), self._pools, strict=True)
        ]
        vector = np.concatenate(parts, dtype=np.float32)
        if len(vector) != self.size:
            raise ValueError(f"the env's observation does not fit its space, {self._space}")
        return require_finite(vector)


def _parts(space: gym.Space, observation: Any) -> Iterator[np.ndarray]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, part in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            yield from _parts(part, observation[key])
    else:
        yield np.ravel(key_of(observation) % _TEXT_CODES if space.shape is None else observation)


def _pool(shape: tuple[int, ...] | None) -> tuple[np.ndarray, np.ndarray] | None:
    """The block of each number, and its weight. Uneven weights keep different pictures apart."""
    if shape is None or (size := math.prod(shape)) <= MOST_PER_PART:
        return None
    if len(shape) == 1:
        blocks = np.arange(size) * MOST_PER_PART // size
    else:
        places = np.indices(shape)
        rows, columns = (places[a] * _BLOCKS_PER_SIDE // shape[a] for a in np.argsort(shape)[-2:])
        blocks = np.unique(rows * _BLOCKS_PER_SIDE + columns, return_inverse=True)[1]
    return blocks.ravel(), np.random.default_rng(0).uniform(0.5, 1.5, size)
