"""The batched core that every explorer is."""

import math
from abc import abstractmethod
from typing import Any

from numpy.typing import ArrayLike

from agents.bonuses.base import Bonus
from agents.core.run_log import RunLog
from agents.core.transitions import Transitions
from agents.explore.policy import Policy, Situations
from agents.explore.settings import ExplorationSettings
from agents.plugin import PlugIn


class Explorer(PlugIn):
    """Picks actions in place of an agent. A subclass defines `act` and `update`.

    `seed`, and the `ExplorationSettings` in `method`, are set before `setup` by the wrapper or
    algorithm that uses the explorer.

    Example:
        >>> class ThreeToTheRight(agents.Explorer):
        ...     def act(self, situations):
        ...         return np.full(len(situations), 2) if situations.states.max() < 3 else None
        ...     def update(self, transitions):
        ...         pass
        >>> env = agents.ExploreWrapper(gym.make("MonMDP/Empty-Full-v0"), ThreeToTheRight())
        >>> env.reset()[0]
        3
    """

    seed = 0
    bonus: Bonus | None = None  # one that it adds to the learner's rewards
    method = ExplorationSettings()
    reason: str | None = None  # what it has chosen to do and why, for the log
    may_add_bonus = True  # false where the learner works its rewards out again, as with HER
    follows_a_guide = False

    @property
    def wants_to_play(self) -> bool:
        """While false, it is given no episode."""
        return True

    @property
    def teacher(self) -> Policy | None:
        """A policy with no memory that it offers for imitation, beside the one from the run log."""
        return None

    @property
    def has_a_model(self) -> bool:
        """Whether it trains its teacher in a world model, or stands ready to. No clone is made."""
        return False

    @property
    def is_training(self) -> bool:
        """Whether it is training that model now."""
        return False

    def review(self, log: RunLog) -> None:
        """Called now and then with the run log, by which it may judge how the learner is doing."""

    @property
    def beta(self) -> float:
        """How far exploration lags behind, for logs; infinite where there is no such measure."""
        return math.inf

    @abstractmethod
    def act(self, situations: Situations) -> ArrayLike | None:
        """An action for each env that it is acting in, as an index if discrete.

        None leaves the rest of those episodes to the learner.
        `situations` has the arrays `slots`, `observations`, `states`, `first`, which says whether
        the step begins an episode, and `allowed`, which is None unless the env masks some actions.
        """

    @abstractmethod
    def update(self, transitions: Transitions) -> None:
        """Learn from the steps of every env, whoever chose them."""

    def view(self) -> dict[str, Any]:
        """What `agents.plots` can draw of it; see `Algorithm.view`."""
        return {}

    def reseed(self, seed: int) -> None:
        """Called before its first step, where the seed was not known at `setup`."""
        self.seed = seed
