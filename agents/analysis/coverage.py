"""How much of an env a run has seen."""

from collections import Counter
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from agents.core.batches import Observation
from agents.core.observations import is_continuous, key_of, leaves

BINS = 50  # along each of two dimensions, as SUN's scores have it
FEWEST_BINS = 4
MOST_DIMENSIONS = 16  # beyond which each distinct observation counts
UNBOUNDED_REACH = 4.0  # in units of asinh, so about ±27
_HUGE = 1e30  # a bound that stands for none
_BINNED_AT_ONCE = 1_024


class Coverage:
    """Counts visits to bins of an observation space. The bins come from its declared bounds."""

    def __init__(self, space: gym.Space) -> None:
        self._space = space
        self._visits = Counter[int | bytes]()
        self._unbinned: list[np.ndarray] = []
        is_flat = all(isinstance(leaf, spaces.Box | spaces.Discrete) for leaf in leaves(space))
        self._is_binned = (
            is_flat and is_continuous(space) and spaces.flatdim(space) <= MOST_DIMENSIONS
        )
        if self._is_binned:
            box: Any = spaces.flatten_space(space)
            self._is_bounded = (np.abs(box.low) < _HUGE) & (np.abs(box.high) < _HUGE)
            self._low = np.where(self._is_bounded, box.low, -UNBOUNDED_REACH)
            span = np.where(self._is_bounded, box.high, UNBOUNDED_REACH) - self._low
            dimensions = sum(
                spaces.flatdim(leaf) for leaf in leaves(space) if isinstance(leaf, spaces.Box)
            )
            self._bins = max(round(BINS ** min(2 / dimensions, 1)), FEWEST_BINS)
            self._scale = self._bins / np.where(span > 0, span, 1)

    def add(self, observation: Observation) -> None:
        if not self._is_binned:
            is_array = isinstance(observation, np.ndarray)  # whose bytes hash far more quickly
            self._visits[hash(observation.tobytes()) if is_array else key_of(observation)] += 1
            return
        is_box = isinstance(self._space, spaces.Box)
        self._unbinned.append(
            np.array(observation if is_box else spaces.flatten(self._space, observation))
        )
        if len(self._unbinned) == _BINNED_AT_ONCE:
            self._bin()

    def _bin(self) -> None:
        flat = np.reshape(self._unbinned, (len(self._unbinned), -1))
        places = (np.where(self._is_bounded, flat, np.arcsinh(flat)) - self._low) * self._scale
        bins = np.fmin(np.fmax(places, 0), self._bins - 1).astype(np.uint8)
        self._visits.update(row.tobytes() for row in bins)
        self._unbinned = []

    @property
    def visits(self) -> np.ndarray:
        if self._unbinned:
            self._bin()
        return np.array(list(self._visits.values()))


def coverage_and_entropy(visits: np.ndarray) -> tuple[int, float]:
    """How many places were visited, and the entropy of the visits in bits."""
    shares = visits[visits > 0] / max(visits.sum(), 1)
    return len(shares), float(-(shares * np.log2(shares)).sum()) + 0.0
