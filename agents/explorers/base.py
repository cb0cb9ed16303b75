"""The batched core that every explorer is."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from agents.core.plugin import PlugIn
from agents.core.tracker import Tracker
from agents.core.transitions import Transitions


class Explorer(PlugIn):
    """Picks actions in place of an agent. A subclass defines `act` and `update`.

    `seed` is set before `setup`, by the wrapper or algorithm that uses the explorer.

    Example:
        >>> class ThreeToTheRight(agents.Explorer):
        ...     def act(self, situations):
        ...         return [2 if now.state < 3 else None for now in situations]
        ...     def update(self, transitions):
        ...         return [False] * len(transitions)
        >>> env = agents.ExploreWrapper(gym.make("MonMDP/Empty-Full-v0"), ThreeToTheRight())
        >>> env.reset()[0]
        3
    """

    seed = 0
    is_searching = False  # while true, an on-policy algorithm waits for it, beyond its usual share
    share = 1.0  # the most that it takes of an off-policy algorithm's steps
    gives_advice = False
    advice_weight = 0.0  # how much an agent should now heed `advise`, from 0 to 1
    win_reward = 0.0  # what following that advice earns, to give it a unit

    @property
    def beta(self) -> float:
        """How far exploration lags behind, for logs; infinite where there is no such measure."""
        return math.inf

    @abstractmethod
    def act(self, situations: Sequence[Tracker]) -> Sequence[Any]:
        """An action for each env, as an index if discrete; or None to leave it to the agent.

        A situation has the `slot`, the `observation`, the `state`, whether the step is the `first`
        of its episode, and the actions `allowed`, which is None unless the env masks some.
        """

    @abstractmethod
    def update(self, transitions: Transitions) -> Sequence[bool]:
        """Learn from steps, whoever chose them, and say of each whether it reached a goal."""

    def advise(self, situation: Tracker) -> np.ndarray | None:
        """How far each action falls short of the one it would teach, from 0 to 1; or None."""
        return None

    def view(self) -> dict[str, Any]:
        """What `agents.plots` can draw of it; see `Algorithm.view`."""
        return {}

    def reseed(self, seed: int) -> None:
        """Called before its first step, where the seed was not known at `setup`."""
        self.seed = seed
