"""Observations as keys to count by, as batches, and as arrays for a network."""

import hashlib
import math
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from agents.core.batches import Observation, Observations, batch_of_one

_ARRAY_SPACES = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)
_EXACT_IN_FLOAT = 2**53


def key_of(value: Any, names_keys: bool = False) -> int:
    """A 64-bit hash of a value, the same in every process.

    An observation's dict always has the same keys, so they count only with `names_keys`.
    """
    if isinstance(value, int | np.integer) and abs(int(value)) < 2**62:
        return int(value)
    digest = hashlib.blake2b(b"|".join(_bytes_of(value, names_keys)), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)


def hash_rows(rows: np.ndarray) -> np.ndarray:
    """A 64-bit hash of each row of numbers, the same in every process."""
    rows = np.ascontiguousarray(rows + 0)  # adding 0 merges -0.0 with 0.0
    pieces: Any = rows.view(np.uint16 if rows.itemsize > 1 else np.uint8)
    return np.einsum("ij,j->i", pieces, _multipliers(pieces.shape[1]))  # `@` would copy them all


@cache
def _multipliers(size: int) -> np.ndarray:
    return np.random.default_rng(0).integers(-(2**63), 2**63, size)


def _bytes_of(value: Any, names_keys: bool) -> Iterator[bytes]:
    if isinstance(value, Mapping):
        for name in sorted(value, key=str):
            if names_keys:
                yield repr(name).encode()
            yield from _bytes_of(value[name], names_keys)
    elif isinstance(value, tuple | list):
        yield b"%d(" % len(value)
        for part in value:
            yield from _bytes_of(part, names_keys)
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


def parts_of(space: spaces.Dict | spaces.Tuple) -> Iterable[tuple[str | int, gym.Space]]:
    return space.items() if isinstance(space, spaces.Dict) else enumerate(space)


def leaves(space: gym.Space) -> Iterator[gym.Space]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for _, part in parts_of(space):
            yield from leaves(part)
    else:
        yield space


def is_continuous(space: gym.Space) -> bool:
    return any(
        isinstance(leaf, spaces.Box) and np.issubdtype(leaf.dtype, np.floating)
        for leaf in leaves(space)
    )


def has_arrays_alone(space: gym.Space) -> bool:
    return all(isinstance(leaf, _ARRAY_SPACES) for leaf in leaves(space))


def require_arrays(space: gym.Space, user: str) -> None:
    for leaf in leaves(space):
        if not isinstance(leaf, _ARRAY_SPACES):
            raise TypeError(
                f"{user} needs observations made of numbers, but the env's include "
                f"{type(leaf).__name__}. Drop that part, as with Gymnasium's FilterObservation."
            )


def array_shape(space: gym.Space) -> tuple[int, ...]:
    return (space.shape or (1,)) if isinstance(space, spaces.Box) else (spaces.flatdim(space),)


def as_arrays(space: gym.Space, batch: Observations) -> np.ndarray:
    """A Box's observations as they are; any others flattened, with their categories one-hot."""
    if isinstance(space, spaces.Box):
        arrays = np.asarray(batch, space.dtype)
        if arrays.shape[1:] != space.shape:
            raise ValueError(
                f"the env's observation has shape {arrays.shape[1:]}, but its space {space.shape}"
            )
        return arrays.reshape(len(arrays), *array_shape(space))
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts = [as_arrays(part, batch[key]) for key, part in parts_of(space)]
        return np.hstack([part.reshape(len(part), math.prod(part.shape[1:])) for part in parts])
    if isinstance(space, spaces.MultiBinary):
        return np.asarray(batch, np.uint8).reshape(len(batch), spaces.flatdim(space))
    digits = digits_of(space, np.asarray(batch))
    return np.hstack(
        [(one - first)[:, None] == np.arange(size) for one, first, size in digits]
    ).view(np.uint8)


def as_array(space: gym.Space, observation: Observation) -> np.ndarray:
    """`as_arrays` of one observation. Any but a Box's is in single precision."""
    array = as_arrays(space, batch_of_one(space, observation))[0]
    return array if isinstance(space, spaces.Box) else array.astype(np.float32)


def as_vectors(space: gym.Space, batch: Observations) -> np.ndarray:
    """Flat and finite, and still bytes if they were."""
    arrays = as_arrays(space, batch)
    return require_finite(arrays.reshape(len(arrays), math.prod(arrays.shape[1:])))


def from_vectors(space: gym.Space, vectors: np.ndarray) -> Observations:
    """The observations that lie nearest to some vectors: the inverse of `as_vectors`."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        keys, parts = zip(*parts_of(space), strict=True)
        pieces = np.split(vectors, np.cumsum([spaces.flatdim(one) for one in parts])[:-1], axis=1)
        values = tuple(map(from_vectors, parts, pieces))
        return dict(zip(keys, values, strict=True)) if isinstance(space, spaces.Dict) else values
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        firsts, sizes = zip(*_digit_ranges(space), strict=True)
        flags = np.split(vectors, np.cumsum(sizes)[:-1], axis=1)
        vectors = np.column_stack([one.argmax(axis=1) for one in flags]) + firsts
    elif not is_continuous(space):
        vectors = vectors.round()
    return vectors.reshape(len(vectors), *space.shape or ()).astype(space.dtype)


def require_finite(inputs: np.ndarray) -> np.ndarray:
    if inputs.dtype.kind == "f" and not np.isfinite(inputs).all():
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


def digits_of(space: gym.Space, batch: Observations) -> Iterator[tuple[np.ndarray, int, int]]:
    """Each digit of a batch, with its first value and its number of values."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, part in parts_of(space):
            yield from digits_of(part, batch[key])
    else:
        ranges = _digit_ranges(space)
        for digits, limits in zip(batch.reshape(len(batch), len(ranges)).T, ranges, strict=True):
            yield digits, *limits


def _digit_ranges(leaf: Any) -> list[tuple[int, int]]:
    if isinstance(leaf, spaces.MultiBinary):
        return [(0, 2)] * spaces.flatdim(leaf)
    sizes = leaf.nvec if isinstance(leaf, spaces.MultiDiscrete) else leaf.n
    return list(zip(np.ravel(leaf.start).tolist(), np.ravel(sizes).tolist(), strict=True))
