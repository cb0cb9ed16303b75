"""Observations as keys to count by, and as arrays for a network."""

import hashlib
from collections.abc import Iterator, Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

_ARRAY_SPACES = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)


def key_of(value: Any) -> int:
    """A 64-bit name for a value, the same in every process."""
    if isinstance(value, int | np.integer) and abs(int(value)) < 2**62:
        return int(value)
    digest = hashlib.blake2b(b"|".join(_bytes_of(value)), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)


def _bytes_of(value: Any) -> Iterator[bytes]:
    if isinstance(value, Mapping):
        for name in sorted(value):
            yield from _bytes_of(value[name])
    elif isinstance(value, tuple | list):
        yield b"%d(" % len(value)
        for part in value:
            yield from _bytes_of(part)
    elif isinstance(value, str | bytes | None):
        yield repr(value).encode()
    else:
        array = np.asarray(value)
        if array.dtype.kind not in "biuf":
            raise TypeError(f"a state must be made of numbers, arrays and text, not {value!r}")
        # Vector envs change the width of numbers, and adding 0 merges -0.0 with 0.0.
        yield (array.astype(np.float64) + 0.0).tobytes()


def leaves(space: gym.Space) -> Iterator[gym.Space]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for part in space.values() if isinstance(space, spaces.Dict) else space:
            yield from leaves(part)
    else:
        yield space


def is_continuous(space: gym.Space) -> bool:
    return any(
        isinstance(leaf, spaces.Box) and np.issubdtype(leaf.dtype, np.floating)
        for leaf in leaves(space)
    )


def require_arrays(space: gym.Space, user: str) -> None:
    for leaf in leaves(space):
        if not isinstance(leaf, _ARRAY_SPACES):
            raise TypeError(
                f"{user} needs observations made of numbers, but the env's include "
                f"{type(leaf).__name__}. Drop that part, as with Gymnasium's FilterObservation."
            )


def as_array(space: gym.Space, observation: Any) -> np.ndarray:
    """A Box observation as it is; any other flattened, with its discrete parts one-hot."""
    if not isinstance(space, spaces.Box):
        return np.asarray(spaces.flatten(space, observation), np.float32)
    array = np.asarray(observation, space.dtype)
    if array.shape != space.shape:
        raise ValueError(
            f"the env's observation has shape {array.shape}, but its space {space.shape}"
        )
    return array


def array_shape(space: gym.Space) -> tuple[int, ...]:
    return space.shape if isinstance(space, spaces.Box) else (spaces.flatdim(space),)


def as_vector(space: gym.Space, observation: Any) -> np.ndarray:
    """A flat, finite network input."""
    vector = as_array(space, observation).astype(np.float32).reshape(-1)
    if not np.isfinite(vector).all():
        raise ValueError(
            "the env's observation holds NaN or infinity, which would ruin a network. Replace "
            "them first, as with gymnasium.wrappers.TransformObservation and np.nan_to_num."
        )
    return vector
