"""What a guide is."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np

from agents.bonuses.base import Bonus
from agents.bonuses.registry import BONUSES
from agents.core.transitions import Transition


@runtime_checkable
class Guide(Protocol):
    """Anything that rates actions before the step.

    One that keeps a history is also a `Bonus`, whose `follow` and `restart` tell it of each env.

    Example:
        >>> class GoRight:
        ...     def action_values(self, slot, observation):
        ...         return np.array([0, 0, 1, 0, 0])
        >>> env = gym.make("MonMDP/Corridor-Full-v0")
        >>> int(agents.make_agent("r-max", env, guide=GoRight()).learn(9).visits[:, 2].sum())
        9
    """

    @abstractmethod
    def action_values(self, slot: int, observation: Any) -> np.ndarray:
        """A value for each action, of which the largest is advised.

        Args:
            slot: Which env is asking.
            observation: What that env now shows.
        """


class GuideBonus(Bonus):
    """A guide that keeps no history, as a plug-in. As a bonus, it pays the action's value."""

    def __init__(self, guide: Guide) -> None:
        super().__init__()
        self._guide = guide

    def action_values(self, slot: int, observation: Any) -> np.ndarray:
        return self._guide.action_values(slot, observation)

    def compute(self, transitions: Sequence[Transition]) -> list[float]:
        return [advice(self, step.slot, step.observation)[step.action] for step in transitions]


def as_guide(given: Any) -> Any:
    """A `Bonus` that is a `Guide`, from a name or from any guide."""
    guide = BONUSES.make(given)
    if not isinstance(guide, Guide):
        raise TypeError(
            f"a guide must rate actions before the step, as SmtWBonus does, and {guide!r} cannot"
        )
    return guide if isinstance(guide, Bonus) else GuideBonus(guide)


def advice(guide: Any, slot: int, observation: Any) -> np.ndarray:
    values, n_actions = np.asarray(guide.action_values(slot, observation)), guide.layout.n_actions
    if values.shape != (n_actions,) or not np.isfinite(values).all():
        raise ValueError(
            f"a guide's action_values must be {n_actions} finite numbers, not {values!r}"
        )
    return values
