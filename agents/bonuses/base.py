"""The batched core that every bonus is."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from agents.core.plugin import PlugIn, Transition


class Bonus(PlugIn):
    """An addition to the reward. A subclass defines `compute`, and `update` if it learns.

    `decay` maps the steps so far to a factor on the bonus. While `frozen` is true, the bonus
    neither learns nor decays.
    """

    frozen = False
    steps = 0
    decay: Callable[[int], float] | None = None

    def __init__(self, *, decay: Callable[[int], float] | None = None) -> None:
        if decay is not None and not callable(decay):
            raise TypeError(f"decay must be a schedule, such as InverseSqrtDecay(), not {decay!r}")
        self.decay = decay

    def compute(self, transitions: Sequence[Transition]) -> Sequence[float]:
        """The bonus of each transition, before learning from any of them."""
        raise NotImplementedError(f"{type(self).__name__} must define compute()")

    def update(self, transitions: Sequence[Transition]) -> None:
        """Learn from the transitions. Not called while frozen."""

    def follow(self, transitions: Sequence[Transition]) -> None:
        """Extend each env's history. Called even while frozen."""

    def __call__(self, transitions: Sequence[Transition], frozen: bool = False) -> list[float]:
        bonuses = [float(value) for value in self.compute(transitions)]
        if len(bonuses) != len(transitions) or not math.isfinite(sum(bonuses)):
            raise ValueError(
                f"{type(self).__name__}.compute must return a finite number for each of "
                f"{len(transitions)} transitions, not {bonuses}"
            )
        if self.decay is not None:
            bonuses = [b * self.decay(self.steps + i) for i, b in enumerate(bonuses, start=1)]
        self.follow(transitions)
        if not (frozen or self.frozen):
            self.update(transitions)
            self.steps += len(transitions)
        return bonuses

    def as_tree(self) -> dict[str, Any]:
        return super().as_tree() | {"steps": self.steps}

    def restore(self, path: Any, tree: Mapping[str, Any]) -> None:
        super().restore(path, tree)
        self.steps = max(int(tree["steps"]), 0)


def require_bonus(bonus: Any) -> Bonus:
    if not isinstance(bonus, Bonus):
        raise TypeError(f"bonus must be a Bonus instance, such as CountBonus(), not {bonus!r}")
    return bonus
