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


class BoxActions:
    """The env's entries, then one in [−1, 1] for each monitor action; the largest chooses."""

    def __init__(self, inner: spaces.Box, monitor_actions: int) -> None:
        self._inner, self.added = inner, monitor_actions * (monitor_actions > 1)
        self.space = inner
        if self.added:
            ones = np.ones(self.added, inner.dtype)
            low, high = np.append(inner.low, -ones), np.append(inner.high, ones)
            self.space = spaces.Box(low, high, dtype=inner.dtype.type)

    def split(self, action: Any) -> tuple[Any, int]:
        entries = np.asarray(action, self.space.dtype)
        if entries.shape != self.space.shape or np.isnan(entries).any():
            raise ValueError(
                f"the action must be numbers of shape {self.space.shape}, not {action!r}"
            )
        if not self.added:
            return entries, 0
        of_env, of_monitor = entries[: -self.added], entries[-self.added :]
        return of_env.reshape(self._inner.shape), int(of_monitor.argmax())

    def for_env(self, action: Any) -> Any:
        return action


def joint_actions(inner: gym.Space, monitor_actions: int) -> DiscreteActions | BoxActions:
    if isinstance(inner, spaces.Discrete):
        return DiscreteActions(inner, monitor_actions)
    if isinstance(inner, spaces.Box) and inner.dtype.kind == "f":
        return BoxActions(inner, monitor_actions)
    raise TypeError(f"a monitor needs Discrete actions or a Box of floats, but the env has {inner}")
