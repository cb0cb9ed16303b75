"""What an algorithm must provide, and how its arrays are saved and checked."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from agents.core import checks, storage
from agents.core.env_spec import Factors
from agents.tabular.core import Core, new_core


class Kernels(NamedTuple):
    act: Callable[..., int]
    update: Callable[..., None]
    run: Callable[..., None]  # the fused loop over those two


@dataclass(frozen=True, kw_only=True)
class Algorithm:
    """An algorithm's settings, and its kernels over a named tuple of arrays with a `core`."""

    name: ClassVar[str]
    kernels: ClassVar[Kernels]
    bytes_per_pair: ClassVar[int] = 64

    discount: float = 0.99
    guide_weight: float = 10.0
    guide_successes: int | None = 1  # won episodes after which a guide retires; None for never

    def __post_init__(self) -> None:
        checks.number("discount", self.discount, 0, 0.99999)
        checks.number("guide_weight", self.guide_weight, 0)
        if self.guide_successes is not None:
            checks.whole("guide_successes", self.guide_successes, 1)

    @classmethod
    def with_settings(cls, settings: Mapping[str, Any]) -> Self:
        for name in settings:
            checks.one_of(f"setting of {cls.name}", name, (field.name for field in fields(cls)))
        return cls(**settings)

    def start(self, factors: Factors, seed: int, budget: int) -> Any:
        """The arrays of an agent that has learned nothing."""
        pairs = np.prod(factors, dtype=float)
        checks.fits_in_memory(
            f"tables for {pairs:,.0f} state-action pairs",
            pairs * self.bytes_per_pair,
            "Use a Stable-Baselines3 agent with a bonus.",
        )
        return self.build(new_core(factors, self.discount, seed), budget)

    def build(self, core: Core, budget: int) -> Any:
        raise NotImplementedError

    def q_values(self, arrays: Any) -> np.ndarray:
        """The values of the learned policy. Asking for them must not change the run."""
        return arrays.core.q

    def make_room(self, arrays: Any, steps: int) -> Any:
        """Arrays that can take in `steps` more steps."""
        return arrays

    def compact(self, arrays: Any) -> Any:
        """Arrays without the room that `make_room` left, for saving."""
        return arrays

    def check(self, arrays: Any) -> None:
        """Raise if loaded arrays could lead a kernel out of bounds."""

    def load(self, fresh: Any, saved: Mapping[str, np.ndarray]) -> Any:
        """`fresh` with its arrays replaced by those that `named_arrays` listed."""
        loaded = _fill(fresh, saved, "")
        self.check(loaded)
        return loaded


def named_arrays(arrays: Any, prefix: str = "") -> Iterator[tuple[str, np.ndarray]]:
    for name, part in arrays._asdict().items():
        if isinstance(part, np.ndarray):
            yield prefix + name, part
        elif hasattr(part, "_asdict"):
            yield from named_arrays(part, f"{prefix}{name}.")


def _fill(fresh: Any, saved: Mapping[str, np.ndarray], prefix: str) -> Any:
    parts = fresh._asdict()
    for name, part in parts.items():
        if isinstance(part, np.ndarray):
            array = saved[prefix + name]
            if name in getattr(fresh, "growing", lambda: ())():
                part = np.empty((len(array), *part.shape[1:]), part.dtype)
            parts[name] = np.array(storage.same_shape(prefix + name, array, part))
            if part.dtype.kind == "i":
                require_range(prefix + name, array, 0, 2**62)
        elif hasattr(part, "_asdict"):
            parts[name] = _fill(part, saved, f"{prefix}{name}.")
    return type(fresh)(**parts)


def require_range(name: str, array: np.ndarray, low: int, high: int) -> None:
    if array.size and (array.min() < low or array.max() >= high):
        raise ValueError(f"{name} holds a value that is out of range")
