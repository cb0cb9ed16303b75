"""The batched core that every bonus is."""

import math
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from agents.bonuses.count_table import CountTable
from agents.bonuses.registry import BONUSES
from agents.bonuses.scaling import Scaler
from agents.core import checks
from agents.core.env_spec import EnvSpec
from agents.core.plugin import PlugIn
from agents.core.schedules import Decay
from agents.core.transitions import Transition, Transitions

Schedule = Callable[[int], float] | str | Mapping[str, Any] | None
# The scale at which a bonus of unit size helps PPO toward a rare reward of about 1. Much more
# teaches it to put the reward off, and go on earning the bonus.
SPARSE_SCALE = 0.001


class Bonus(PlugIn):
    """An addition to the reward. A subclass defines `compute`, and `update` or `fit` if it learns.

    While `frozen` is true, the bonus neither learns nor decays. `a + b` and `a * b` are bonuses.
    The attribute `usual_scale` is its factor wherever no `scale` is given.

    Args:
        decay: Maps the steps so far to a factor on the bonus. It may be a schedule's name.
        scaling: "none"; "std" divides by the bonus's running deviation; "return" by that of its
            discounted return; "min-max" maps its recent range to [0, 1].

    Example:
        >>> class Travel(agents.Bonus):
        ...     def compute(self, transitions):
        ...         return transitions.next_states != transitions.states
        >>> env = agents.BonusWrapper(gym.make("MonMDP/Empty-Full-v0"), Travel())
        >>> _ = env.reset()
        >>> [env.step(action)[1] for action in (0, 2)]
        [0.0, 1.0]
    """

    usual_scale = 1.0
    frozen = False
    steps = 0
    decay: Callable[[int], float] | None = None

    _scaler: Scaler | None = None

    def __init__(self, *, decay: Schedule = None, scaling: str = "none") -> None:
        self._scaler = None if scaling == "none" else Scaler(scaling)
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

    def as_table(self) -> CountTable | None:
        """Counts from which an agent's fused loop can pay just what this bonus would, if any."""
        return None

    def __call__(self, transitions: Sequence[Transition], frozen: bool = False) -> np.ndarray:
        batch = Transitions.of(transitions)
        computed = self.compute(batch)
        if hasattr(computed, "detach"):
            computed = computed.detach().cpu().tolist()
        listed = computed if isinstance(computed, np.ndarray) else [float(one) for one in computed]
        bonuses = np.array(listed, float).ravel()
        total = bonuses.item() if len(bonuses) == 1 else bonuses.sum()  # a sum is slow to start
        if len(bonuses) != len(batch) or not math.isfinite(total):
            raise ValueError(
                f"{type(self).__name__}.compute must return a finite number for each of "
                f"{len(batch)} transitions, not {bonuses}"
            )
        if self._scaler is not None:
            bonuses = self._scaler(bonuses, batch, not (frozen or self.frozen))
        if self.decay is not None:
            bonuses *= [self.decay(self.steps + number) for number in range(1, len(batch) + 1)]
        self.follow(batch)
        if not (frozen or self.frozen):
            self.update(batch)
            self.gather(batch)
            self.steps += len(batch)
        return bonuses

    def as_tree(self) -> dict[str, Any]:
        scaler = {} if self._scaler is None else {"scaler": self._scaler.state_dict()}
        return super().as_tree() | {"steps": self.steps, "frozen": bool(self.frozen)} | scaler

    def __add__(self, other: "Bonus") -> "Bonus":
        return _Combined(self, other, "sum") if isinstance(other, Bonus) else NotImplemented

    def __mul__(self, other: "Bonus") -> "Bonus":
        return _Combined(self, other, "product") if isinstance(other, Bonus) else NotImplemented

    def restore(self, path: Any, tree: Mapping[str, Any]) -> None:
        # On a second visit, once an env is attached, `frozen` may since have been set.
        if self._pending is None:
            self.frozen = tree.get("frozen", self.frozen)
        super().restore(path, tree)
        self.steps = max(int(tree["steps"]), 0)
        if self._scaler is not None and "scaler" in tree:
            self._scaler.load_state_dict(tree["scaler"])


class _Combined(Bonus):
    def __init__(self, first: Bonus, second: Bonus, by: str) -> None:
        super().__init__()
        self._parts, self._combine = (first, second), {"sum": np.add, "product": np.multiply}[by]
        self.usual_scale, self._is_frozen_now = min(first.usual_scale, second.usual_scale), False

    def adapt(self, spec: EnvSpec) -> EnvSpec:
        return self._parts[1].adapt(self._parts[0].adapt(spec))

    def setup(self) -> None:
        for part in self._parts:
            if part._slots:
                raise ValueError(f"{part!r} is already in use; combine one that is new or loaded")
            part.attach(self.layout)

    def restart(self, slot: int) -> None:
        for part in self._parts:
            part.restart(slot)

    def __call__(self, transitions: Sequence[Transition], frozen: bool = False) -> np.ndarray:
        self._is_frozen_now = frozen or self.frozen
        return super().__call__(transitions, frozen)

    def compute(self, transitions: Transitions) -> np.ndarray:
        return self._combine(*(part(transitions, self._is_frozen_now) for part in self._parts))

    def state_dict(self) -> dict[str, Any]:
        return {"parts": [part.as_tree() for part in self._parts]}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        for part, tree in zip(self._parts, state["parts"], strict=True):
            part.restore("a combined bonus", tree)


def as_bonus(given: Any) -> Bonus:
    bonus = BONUSES.make(given)
    if not isinstance(bonus, Bonus):
        raise TypeError(f'bonus must be a Bonus, such as CountBonus() or "count", not {bonus!r}')
    return bonus


def scale_of(bonus: Bonus | None, given: float | None, name: str = "scale") -> float:
    usual = 1.0 if bonus is None else bonus.usual_scale
    return checks.number(name, usual if given is None else given)
