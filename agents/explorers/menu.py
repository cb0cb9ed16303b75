"""The few actions among which an explorer chooses, whatever the action space."""

import itertools
import math
from typing import Any, cast

import numpy as np
from gymnasium import spaces

from agents.core.env_spec import EnvSpec
from agents.core.indices import env_part, join, monitor_part

_MOST_COMBINED_ENTRIES = 2  # with more, the menu moves one entry at a time


class Menu:
    """Discrete actions as they are; and of a Box, its lows, middles and highs.

    An item is `env item * monitor_items + monitor item`, as with discrete actions.
    """

    def __init__(self, spec: EnvSpec, user: str) -> None:
        spec.require_discrete_or_box_actions(user)
        self._space = cast(spaces.Box, spec.action_space)  # unless it is discrete
        self._is_discrete = bool(spec.n_actions)
        self._monitors = (
            spec.action_parts[1:] if sum(spec.action_parts) == math.prod(self._space.shape) else ()
        )
        self.env_items, self.monitor_items = spec.factors[2:]
        if not self._is_discrete:
            low, high = self._space.low.ravel(), self._space.high.ravel()
            low = np.where(np.isfinite(low), low, np.minimum(high, 1) - 2)
            high = np.where(np.isfinite(high), high, np.maximum(low, -1) + 2)
            self._middle, self._reach = (high + low) / 2, (high - low) / 2
            self._moves = _moves(len(low) - sum(self._monitors))
            self.env_items, self.monitor_items = len(self._moves), math.prod(self._monitors)
        self.size = self.env_items * self.monitor_items

    def action(self, item: int) -> Any:
        if self._is_discrete:
            return item
        picks = np.unravel_index(monitor_part(item, self.monitor_items), self._monitors)
        marks = [
            np.where(np.arange(n) == pick, 1, -1)
            for n, pick in zip(self._monitors, picks, strict=True)
        ]
        signs = np.concatenate([self._moves[env_part(item, self.monitor_items)], *marks])
        action = (self._middle + signs * self._reach).reshape(self._space.shape)
        return action.astype(self._space.dtype).clip(self._space.low, self._space.high)

    def nearest(self, action: Any) -> int:
        if self._is_discrete:
            return int(action)
        signs = (np.ravel(action) - self._middle) / np.where(self._reach > 0, self._reach, 1)
        first = self._moves.shape[1]
        item = int(np.square(self._moves - signs[:first]).sum(axis=1).argmin())
        for size in self._monitors:
            item, first = join(item, int(signs[first : first + size].argmax()), size), first + size
        return item


def _moves(entries: int) -> np.ndarray:
    if entries <= _MOST_COMBINED_ENTRIES:
        return np.array(list(itertools.product((-1, 0, 1), repeat=entries)))
    return np.vstack([np.zeros(entries), np.eye(entries), -np.eye(entries)])
