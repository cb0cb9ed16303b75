"""The batched core that every bonus is."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from agents.bonuses.registry import BONUSES
from agents.core.plugin import PlugIn
from agents.core.schedules import Decay
from agents.core.transitions import Transition, Transitions

Schedule = Callable[[int], float] | str | Mapping[str, Any] | None


class Bonus(PlugIn):
    """An addition to the reward. A subclass defines `compute`, and `update` or `fit` if it learns.

    While `frozen` is true, the bonus neither learns nor decays.

    Args:
        decay: Maps the steps so far to a factor on the bonus. It may be a schedule's name.

    Example:
        >>> class Travel(agents.Bonus):
        ...     def compute(self, transitions):
        ...         return transitions.next_states != transitions.states
        >>> env = agents.BonusWrapper(gym.make("MonMDP/Empty-Full-v0"), Travel())
        >>> _ = env.reset()
        >>> [env.step(action)[1] for action in (0, 2)]
        [0.0, 1.0]
    """

    frozen = False
    steps = 0
    decay: Callable[[int], float] | None = None

    def __init__(self, *, decay: Schedule = None) -> None:
        if isinstance(decay, str | Mapping):
            decay = Decay.from_tree(decay)
        if decay is not None and not callable(decay):
            raise TypeError(f"decay must be a schedule, such as InverseSqrtDecay(), not {decay!r}")
        self.decay = decay

    @abstractmethod
    def compute(self, transitions: Transitions) -> Any:
        """The bonus of each transition, before learning from any of them."""

    def update(self, transitions: Transitions) -> None:
        """Learn from the transitions. Not called while frozen."""

    def follow(self, transitions: Transitions) -> None:
        """Extend each env's history. Called even while frozen."""

    def __call__(self, transitions: Sequence[Transition], frozen: bool = False) -> np.ndarray:
        batch = Transitions.of(transitions)
        computed = self.compute(batch)
        if hasattr(computed, "detach"):
            computed = computed.detach().cpu().tolist()
        listed = computed if isinstance(computed, np.ndarray) else [float(one) for one in computed]
        bonuses = np.array(listed, float).reshape(-1)
        if len(bonuses) != len(batch) or not np.isfinite(bonuses.sum()):
            raise ValueError(
                f"{type(self).__name__}.compute must return a finite number for each of "
                f"{len(batch)} transitions, not {bonuses}"
            )
        if self.decay is not None:
            bonuses *= [self.decay(self.steps + number) for number in range(1, len(batch) + 1)]
        self.follow(batch)
        if not (frozen or self.frozen):
            self.update(batch)
            self.gather(batch)
            self.steps += len(batch)
        return bonuses

    def as_tree(self) -> dict[str, Any]:
        return super().as_tree() | {"steps": self.steps, "frozen": bool(self.frozen)}

    def restore(self, path: Any, tree: Mapping[str, Any]) -> None:
        if (
            self._pending is None
        ):  # else this is a second visit, and `frozen` may since have been set
            self.frozen = tree.get("frozen", self.frozen)
        super().restore(path, tree)
        self.steps = max(int(tree["steps"]), 0)


def as_bonus(given: Any) -> Bonus:
    bonus = BONUSES.make(given)
    if not isinstance(bonus, Bonus):
        raise TypeError(f'bonus must be a Bonus, such as CountBonus() or "count", not {bonus!r}')
    return bonus
