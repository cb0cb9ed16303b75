"""The one state index: a key for each state that is met, and a dense number for each key."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

from agents.core.batches import Observation, Observations, rows_of
from agents.core.observations import as_vectors, has_arrays_alone, hash_rows, key_of

_FEW = 256  # keys, up to which a Python loop is quicker than sorting
StateFn = Callable[[Observation], object] | None


class Numbering:
    def __init__(self) -> None:
        self._numbers: dict[int, int] = {}

    def __len__(self) -> int:
        return len(self._numbers)

    def numbers(self, keys: np.ndarray) -> np.ndarray:
        """Keys are numbered from 0 as they are met."""
        places: Any = slice(None)
        if len(keys) > _FEW:
            keys, places = np.unique(keys, return_inverse=True)
        known = self._numbers
        return np.array([known.setdefault(key, len(known)) for key in keys.tolist()])[places]

    @property
    def known(self) -> np.ndarray:
        """The keys that have numbers, in order."""
        return np.array(list(self._numbers), np.int64)

    @known.setter
    def known(self, keys: np.ndarray) -> None:
        self._numbers = {key: number for number, key in enumerate(keys.tolist())}
        if len(self._numbers) != len(keys):
            raise ValueError("a state is listed twice")


class StateIndex(Numbering):
    """A state is what `state_fn` gives, or else the env's own index, or else the observation."""

    # Stored tables keep the hash that filled them, which in formats 1 and 2 was another.
    names_keys = True
    hashes_values = False

    def __init__(self, space: gym.Space, state_fn: StateFn = None) -> None:
        super().__init__()
        self._space = space
        self._state_fn = state_fn
        self._has_arrays = has_arrays_alone(space)

    def keys(self, observations: Observations, states: np.ndarray | None = None) -> np.ndarray:
        """A 64-bit key for each of a batch, the same in every process."""
        if self._state_fn is not None:
            names_keys = self.names_keys and not self.hashes_values
            values = map(self._state_fn, rows_of(observations))
            return np.array([key_of(value, names_keys) for value in values], np.int64)
        if states is not None:
            return states
        if self._has_arrays and not self.hashes_values:
            return hash_rows(as_vectors(self._space, observations))
        return np.array([key_of(one) for one in rows_of(observations)], np.int64)
