"""One action for both the env and the monitor."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from monitored_mdp import checks


class DiscreteActions:
    """`env action * monitor actions + monitor action`."""

    def __init__(self, inner: spaces.Discrete, monitor_actions: int) -> None:
        self._first, self._each = int(inner.start), monitor_actions
        self.space = spaces.Discrete(int(inner.n) * monitor_actions)

    def split(self, action: Any) -> tuple[Any, int]:
        """The env's action, from 0, and the monitor's."""
        return divmod(checks.whole("the action", action, 0, int(self.space.n) - 1), self._each)

    def for_env(self, action: int) -> int:
        return action + self._first


class ArrayActions:
    """The env's entries, flattened, and then the monitor's.

    After a Box come as many entries as the monitor has actions, of which the largest chooses. After
    a MultiDiscrete or MultiBinary space comes one more category. A single action adds nothing.
    """

    def __init__(self, inner: gym.Space, monitor_actions: int) -> None:
        self.is_box = isinstance(inner, spaces.Box)
        self.added = (monitor_actions if self.is_box else 1) * (monitor_actions > 1)
        self.space: gym.Space = inner
        self._inner = inner
        if self.added and isinstance(inner, spaces.Box):
            ones = np.ones(self.added, inner.dtype)
            lowest = -ones if inner.dtype.kind in "if" else np.zeros_like(ones)
            self.space = spaces.Box(
                np.append(inner.low, lowest), np.append(inner.high, ones), dtype=inner.dtype.type
            )
        elif self.added:
            sizes = getattr(inner, "nvec", np.full(inner.shape or (), 2))
            starts = getattr(inner, "start", 0 * sizes)
            self.space = spaces.MultiDiscrete(
                np.append(sizes, monitor_actions), start=np.append(starts, 0)
            )

    def split(self, action: Any) -> tuple[Any, int]:
        entries = np.asarray(action, self.space.dtype)
        # SB3 hands over a MultiBinary action as floats, and a Box's beyond its bounds is the env's
        # affair.
        is_valid = not np.isnan(entries).any() if self.is_box else entries in self.space
        if entries.shape != self.space.shape or not is_valid:
            raise ValueError(
                f"the action must be numbers of shape {self.space.shape}, in {self.space}, not "
                f"{action!r}"
            )
        if not self.added:
            return entries, 0
        of_env = entries[: -self.added].reshape(self._inner.shape).astype(self._inner.dtype)
        return of_env, int(entries[-self.added :].argmax() if self.is_box else entries[-1])

    def for_env(self, action: Any) -> Any:
        return action


def joint_actions(inner: gym.Space, monitor_actions: int) -> DiscreteActions | ArrayActions:
    if isinstance(inner, spaces.Discrete):
        return DiscreteActions(inner, monitor_actions)
    if isinstance(inner, spaces.Box | spaces.MultiDiscrete | spaces.MultiBinary):
        return ArrayActions(inner, monitor_actions)
    raise TypeError(
        f"a monitor needs Discrete, Box, MultiDiscrete or MultiBinary actions, but the env has "
        f"{inner}"
    )
