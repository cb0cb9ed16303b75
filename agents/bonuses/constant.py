"""The control that any learned bonus must beat."""

import numpy as np

from agents.bonuses.base import Bonus, Schedule
from agents.core import checks
from agents.core.transitions import Transitions


class ConstantBonus(Bonus):
    """The same on every step.

    Args:
        value: The bonus. A negative value makes untried actions look better.
        decay: A schedule, as for `Bonus`.

    Example:
        >>> env = agents.BonusWrapper(gym.make("MonMDP/Empty-Full-v0"), agents.ConstantBonus(-8))
        >>> _ = env.reset()
        >>> env.step(0)[1]
        -8.0
    """

    usual_scale = 1.0  # its value is the number that the user gave

    def __init__(self, value: float = 1.0, *, decay: Schedule = None) -> None:
        super().__init__(decay=decay)
        self.value = checks.number("value", value)

    def compute(self, transitions: Transitions) -> np.ndarray:
        return np.full(len(transitions), self.value)
