"""The returns of the episodes that some envs have played."""

from collections import deque
from collections.abc import Mapping
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from agents.core.batches import largest
from agents.core.copies import OwnsArrays

LONGEST = 2_000  # steps; a longer episode counts as several, so that an endless env gives some
_KEPT = 2_000  # episodes


class Finished(NamedTuple):
    slot: int
    value: float  # the return
    length: int
    steps: int  # that the log had seen by then, over all envs


class EpisodeLog(OwnsArrays):
    def __init__(self, discount: float = 1.0) -> None:
        self.steps = 0
        self.episodes = 0
        self.finished: deque[Finished] = deque(maxlen=_KEPT)
        self._discount = discount
        self._returns = np.zeros(0)
        self._lengths = np.zeros(0, np.int64)

    def add(
        self, slots: np.ndarray, rewards: np.ndarray, first: np.ndarray, ended: np.ndarray
    ) -> list[Finished]:
        """One step of each env. Returns the episodes that it finished."""
        if (more := int(largest(slots)) + 1 - len(self._returns)) > 0:
            self._returns = np.pad(self._returns, (0, more))
            self._lengths = np.pad(self._lengths, (0, more))
        self.steps += len(slots)
        if np.count_nonzero(first):
            begun = slots[first]
            self._returns[begun] = self._lengths[begun] = 0
        # The same sums serve for one env's plain numbers, which are quicker than arrays.
        rows, rewards = (slots.item(), rewards.item()) if len(slots) == 1 else (slots, rewards)
        if self._discount != 1:
            rewards = rewards * self._discount ** self._lengths[rows]
        self._returns[rows] += rewards
        self._lengths[rows] += 1
        if largest(self._lengths) == LONGEST:
            ended = ended | (self._lengths[slots] == LONGEST)
        if not np.count_nonzero(ended):
            return []
        done = slots[ended]
        each = done.tolist(), self._returns[done].tolist(), self._lengths[done].tolist()
        finished = list(map(Finished, *each, repeat(self.steps)))
        self._returns[done] = self._lengths[done] = 0
        self.finished.extend(finished)
        self.episodes += len(finished)
        return finished

    def returns(self, since: int = 0) -> np.ndarray:
        """Of the episodes that were finished after so many steps."""
        return np.array([episode.value for episode in self.finished if episode.steps > since])

    def state_dict(self) -> dict[str, Any]:
        finished = np.array(self.finished, float).reshape(-1, len(Finished._fields))
        running = {"returns": self._returns, "lengths": self._lengths}
        return {"steps": self.steps, "episodes": self.episodes, "finished": finished} | running

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.steps = int(state["steps"])
        self.episodes = int(state["episodes"])
        self._returns = np.array(state["returns"])
        self._lengths = np.array(state["lengths"])
        self.finished.clear()
        for slot, value, length, steps in state["finished"].tolist():
            self.finished.append(Finished(int(slot), value, int(length), int(steps)))
