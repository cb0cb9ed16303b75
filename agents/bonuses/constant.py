"""The control that any learned bonus must beat."""

from collections.abc import Callable, Sequence

from agents.bonuses.base import Bonus
from agents.core import checks
from agents.core.plugin import Transition


class ConstantBonus(Bonus):
    """The same `value` on every step. A negative one makes untried actions look better."""

    def __init__(self, value: float = 1.0, *, decay: Callable[[int], float] | None = None) -> None:
        super().__init__(decay=decay)
        self.value = checks.number("value", value)

    def compute(self, transitions: Sequence[Transition]) -> list[float]:
        return [self.value] * len(transitions)
