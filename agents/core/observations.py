"""Observations as keys to count by, as batches, and as arrays for a network."""

import hashlib
from collections.abc import Iterator, Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from agents.core.batches import rows_of

_ARRAY_SPACES = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)
_EXACT_IN_FLOAT = 2**53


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
    elif isinstance(value, str | bytes | None) or (type(value) is int and abs(value) >= 2**63):
        yield repr(str(value) if isinstance(value, str) else value).encode()
    else:
        array = np.asarray(value)
        if array.dtype.kind not in "biuf":
            raise TypeError(f"a state must be made of numbers, arrays and text, not {value!r}")
        if array.dtype.kind in "iu" and array.size and _is_beyond_floats(array):
            yield repr(array.tolist()).encode()
        else:  # vector envs change the width of numbers, and adding 0 merges -0.0 with 0.0
            yield (array.astype(np.float64) + 0.0).tobytes()


def _is_beyond_floats(integers: np.ndarray) -> bool:
    return (
        integers.itemsize > 4 and max(int(integers.max()), -int(integers.min())) > _EXACT_IN_FLOAT
    )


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


def as_arrays(space: gym.Space, batch: Any) -> np.ndarray:
    """`as_array` of each observation in a batch."""
    if isinstance(space, spaces.Box) and np.shape(batch)[1:] == space.shape:
        return np.asarray(batch, space.dtype)
    return np.array([as_array(space, one) for one in rows_of(batch)])


def as_vectors(space: gym.Space, batch: Any) -> np.ndarray:
    """Flat, finite network inputs."""
    arrays = as_arrays(space, batch)
    return require_finite(arrays.astype(np.float32).reshape(len(arrays), -1))


def require_finite(inputs: np.ndarray) -> np.ndarray:
    if not np.isfinite(inputs).all():
        raise ValueError(
            "the env's observation holds NaN or infinity, which would ruin a plug-in. Replace "
            "them first, as with gymnasium.wrappers.TransformObservation and np.nan_to_num."
        )
    return inputs


def in_order_of(model: gym.Space, space: gym.Space) -> gym.Space:
    """`space`, with the keys of each Dict in the order of `model`'s, so that both flatten alike."""
    if isinstance(model, spaces.Tuple) and isinstance(space, spaces.Tuple):
        return spaces.Tuple(map(in_order_of, model, space))
    if not (isinstance(model, spaces.Dict) and isinstance(space, spaces.Dict)):
        return space
    if model.keys() != space.keys():
        raise ValueError(f"expected observations with the keys {list(model)}, not {list(space)}")
    return spaces.Dict([(name, in_order_of(part, space[name])) for name, part in model.items()])


def radices(space: gym.Space) -> list[int] | None:
    """The number of values of each digit, if the space is made of nothing else."""
    countable = spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary
    if not all(isinstance(leaf, countable) for leaf in leaves(space)):
        return None
    return [size for leaf in leaves(space) for _, size in _digit_ranges(leaf)]


def digits_of(space: gym.Space, observation: Any) -> Iterator[tuple[Any, int, int]]:
    """Each digit, with its first value and its number of values."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, part in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            yield from digits_of(part, observation[key])
    else:
        for digit, limits in zip(np.ravel(observation).tolist(), _digit_ranges(space), strict=True):
            yield digit, *limits


def _digit_ranges(leaf: Any) -> list[tuple[int, int]]:
    if isinstance(leaf, spaces.MultiBinary):
        return [(0, 2)] * spaces.flatdim(leaf)
    sizes = leaf.nvec if isinstance(leaf, spaces.MultiDiscrete) else leaf.n
    return list(zip(np.ravel(leaf.start).tolist(), np.ravel(sizes).tolist(), strict=True))
