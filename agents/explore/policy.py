"""The one protocol for whatever picks actions: an explorer, a plan, a clone or a guide."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from agents.core.batches import Observations


@dataclass
class Situations:
    """Where some envs stand, as arrays with a row for each."""

    slots: np.ndarray
    observations: Observations
    states: np.ndarray | None
    first: np.ndarray  # whether the coming step begins an episode
    allowed: np.ndarray | None = None  # (envs, discretised actions), where the env masks some

    def __len__(self) -> int:
        return len(self.slots)


class Policy(Protocol):
    def act(self, situations: Situations) -> ArrayLike | None:
        """An action for each row, as an index if discrete; or None to leave them to the learner."""


class ModelPolicy(ABC):
    """A policy that was trained in a model of the env, and so also knows states never visited."""

    @abstractmethod
    def act(self, situations: Situations) -> np.ndarray:
        """An action for each row."""

    @abstractmethod
    def imagined_observations(self, count: int) -> Observations:
        """That it meets in the model."""


def best_choice(
    scores: np.ndarray, allowed: np.ndarray | None, rng: np.random.Generator
) -> np.ndarray:
    """Of each row, the best that is allowed, with ties broken at random."""
    if allowed is not None:
        scores = np.where(allowed, scores, -np.inf)
    is_best = scores == scores.max(axis=1, keepdims=True)
    return (is_best + rng.random(scores.shape)).argmax(axis=1)
