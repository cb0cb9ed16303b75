"""Decay schedules: a factor on a bonus, as a function of the steps taken so far (from 1)."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from agents.core import checks


@dataclass(frozen=True)
class Decay:
    def __call__(self, steps: int) -> float:
        raise NotImplementedError

    def as_tree(self) -> dict[str, Any]:
        return {"name": next(n for n, kind in DECAYS.items() if type(self) is kind)} | asdict(self)

    @staticmethod
    def from_tree(tree: Mapping[str, Any]) -> "Decay":
        arguments = dict(tree)
        checks.one_of("decay", name := arguments.pop("name", None), DECAYS)
        return DECAYS[name](**arguments)


@dataclass(frozen=True)
class InverseSqrtDecay(Decay):
    """1 / √steps, as in Show me the Way."""

    def __call__(self, steps: int) -> float:
        return float(steps**-0.5)


@dataclass(frozen=True)
class LinearDecay(Decay):
    """From 1 to 0 over `steps`."""

    steps: int

    def __post_init__(self) -> None:
        checks.whole("steps", self.steps, 1)

    def __call__(self, steps: int) -> float:
        return max(1 - (steps - 1) / self.steps, 0.0)


@dataclass(frozen=True)
class ExponentialDecay(Decay):
    """Halves every `half_life` steps."""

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
