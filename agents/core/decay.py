"""Decay schedules: a factor on a bonus, as a function of the steps taken so far (from 1)."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from agents.core import checks


@dataclass(frozen=True)
class Decay(ABC):
    @abstractmethod
    def __call__(self, steps: int) -> float: ...

    def as_tree(self) -> dict[str, Any] | None:
        """None for a user's subclass, which is code like any other function."""
        names = [name for name, kind in DECAYS.items() if type(self) is kind]
        return {"name": names[0]} | asdict(self) if names else None

    @staticmethod
    def from_tree(tree: str | Mapping[str, Any]) -> "Decay":
        arguments = {"name": tree} if isinstance(tree, str) else dict(tree)
        checks.one_of("decay", name := arguments.pop("name", None), DECAYS)
        return DECAYS[str(name)](**arguments)


@dataclass(frozen=True)
class InverseSqrtDecay(Decay):
    """1 / √steps, as in Show me the Way (Hussenot et al., 2021).

    Example:
        >>> agents.InverseSqrtDecay()(4)
        0.5
    """

    def __call__(self, steps: int) -> float:
        return float(steps**-0.5)


@dataclass(frozen=True)
class LinearDecay(Decay):
    """Falls in a straight line from 1 to 0.

    Args:
        steps: How many steps the fall takes.

    Example:
        >>> agents.LinearDecay(100)(51)
        0.5
    """

    steps: int

    def __post_init__(self) -> None:
        checks.whole("steps", self.steps, 1)

    def __call__(self, steps: int) -> float:
        return max(1 - (steps - 1) / self.steps, 0.0)


@dataclass(frozen=True)
class ExponentialDecay(Decay):
    """Halves again and again.

    Args:
        half_life: How many steps each halving takes.

    Example:
        >>> agents.ExponentialDecay(100)(201)
        0.25
    """

    half_life: float

    def __post_init__(self) -> None:
        checks.number("half_life", self.half_life, 1)

    def __call__(self, steps: int) -> float:
        return float(0.5 ** ((steps - 1) / self.half_life))


DECAYS: dict[str, type[Decay]] = {
    "inverse-sqrt": InverseSqrtDecay,
    "linear": LinearDecay,
    "exponential": ExponentialDecay,
}
