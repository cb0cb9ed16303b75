"""The batched core that every explorer is."""

import math
from abc import abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from agents.bonuses.base import Bonus
from agents.core.reader import Situations
from agents.core.transitions import Transitions
from agents.plugin import PlugIn


class Explorer(PlugIn):
    """Picks actions in place of an agent. A subclass defines `act` and `update`.

    `seed` is set before `setup`, by the wrapper or algorithm that uses the explorer.

    Example:
        >>> class ThreeToTheRight(agents.Explorer):
        ...     def act(self, situations):
        ...         return np.full(len(situations), 2) if situations.states.max() < 3 else None
        ...     def update(self, transitions):
        ...         return np.zeros(len(transitions), bool)
        >>> env = agents.ExploreWrapper(gym.make("MonMDP/Empty-Full-v0"), ThreeToTheRight())
        >>> env.reset()[0]
        3
    """

    seed = 0
    bonus: Bonus | None = None  # one that it adds to the learner's rewards

    @property
    def wants_to_play(self) -> bool:
        """While false, it is given no turn."""
        return True

    @property
    def has_untried_pairs(self) -> bool:
        """Whether it knows of a state and action, in a finite table, that was never tried."""
        return False

    @property
    def wants_bonus(self) -> bool:
        """Whether its `bonus` is to be paid now."""
        return self.bonus is not None

    @property
    def beta(self) -> float:
        """How far exploration lags behind, for logs; infinite where there is no such measure."""
        return math.inf

    @abstractmethod
    def act(self, situations: Situations) -> ArrayLike | None:
        """An array with an action for each env, as an index if discrete; or None to end its turn.

        `situations` has the arrays `slots`, `observations`, `states`, `first`, which says whether
        the step begins an episode, and `allowed`, which is None unless the env masks some actions.
        """

    @abstractmethod
    def update(self, transitions: Transitions) -> ArrayLike:
        """Learn from steps, whoever chose them, and say of each whether it reached a goal."""

    def view(self) -> dict[str, Any]:
        """What `agents.plots` can draw of it; see `Algorithm.view`."""
        return {}

    def reseed(self, seed: int) -> None:
        """Called before its first step, where the seed was not known at `setup`."""
        self.seed = seed


def best_choice(
    scores: np.ndarray, allowed: np.ndarray | None, rng: np.random.Generator
) -> np.ndarray:
    """Of each row, the best that is allowed, with ties broken at random."""
    if allowed is not None:
        scores = np.where(allowed, scores, -np.inf)
    is_best = scores == scores.max(axis=1, keepdims=True)
    return (is_best + rng.random(scores.shape)).argmax(axis=1)
