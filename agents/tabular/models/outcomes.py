"""Counts of what followed each key, as linked lists whose memory grows with what was seen."""

from typing import NamedTuple

import numpy as np

from agents.core.compiled import helper
from agents.tabular.algorithm import require_range

ENDED = 0  # the outcome of a terminating step; any other outcome is a next state + 1
OUTCOME, COUNT, LINK = range(3)


class Outcomes(NamedTuple):
    head: np.ndarray  # (keys,): the key's newest entry, or 0
    total: np.ndarray  # (keys,)
    entries: np.ndarray  # (room, 3); entry 0 stands for "none", and a link leads to an older one
    used: np.ndarray  # one number

    @staticmethod
    def growing() -> tuple[str, ...]:
        return ("entries",)

    @classmethod
    def empty(cls, keys: int) -> "Outcomes":
        head, total = np.zeros(keys, np.int64), np.zeros(keys, np.int64)
        return cls(head, total, np.zeros((1, 3), np.int64), np.zeros(1, np.int64))

    def with_room(self, more: int) -> "Outcomes":
        needed = int(self.used[0]) + more + 1
        return self if needed <= len(self.entries) else self.resized(2 * needed)

    def resized(self, room: int | None = None) -> "Outcomes":
        kept = int(self.used[0]) + 1
        entries = np.zeros((room or kept, 3), np.int64)
        entries[:kept] = self.entries[:kept]
        return self._replace(entries=entries)

    def check(self, n_states: int | np.ndarray) -> None:
        """`n_states` bounds the next states, for all keys or for each."""
        require_range("the model's size", self.used, 0, len(self.entries))
        require_range("a list of outcomes", self.head, 0, int(self.used[0]) + 1)
        links = self.entries[1 : self.used[0] + 1, LINK]
        reached = np.concatenate([self.head[self.head > 0], links[links > 0]])
        if (links > np.arange(len(links))).any() or len(np.unique(reached)) < len(reached):
            raise ValueError("the model's lists of outcomes are tangled")
        limits = np.broadcast_to(n_states, self.head.shape)
        for key in np.flatnonzero(self.head).tolist():
            entry, seen = self.head[key], set()
            while entry:
                outcome, _, entry = self.entries[entry].tolist()
                if outcome in seen or outcome > limits[key]:
                    raise ValueError("the model lists an outcome twice, or one out of range")
                seen.add(outcome)


@helper
def outcome_of(next_state: int, terminated: bool) -> int:
    return ENDED if terminated else next_state + 1


@helper
def find(outcomes: Outcomes, key: int, outcome: int) -> int:
    """The entry for an outcome, or 0."""
    entry = outcomes.head[key]
    while entry and outcomes.entries[entry, OUTCOME] != outcome:
        entry = outcomes.entries[entry, LINK]
    return entry


@helper
def add(outcomes: Outcomes, key: int, outcome: int, count: int) -> bool:
    """Count an outcome, and say whether it is new to the key."""
    entry = find(outcomes, key, outcome)
    is_new = entry == 0
    if is_new:
        outcomes.used[0] += 1
        entry = outcomes.used[0]
        outcomes.entries[entry, OUTCOME], outcomes.entries[entry, COUNT] = outcome, 0
        outcomes.entries[entry, LINK], outcomes.head[key] = outcomes.head[key], entry
    outcomes.entries[entry, COUNT] += count
    outcomes.total[key] += count
    return is_new


@helper
def clear(outcomes: Outcomes) -> None:
    for key in range(len(outcomes.head)):
        if outcomes.head[key]:
            outcomes.head[key] = outcomes.total[key] = 0
    outcomes.used[0] = 0


@helper
def variety(outcomes: Outcomes, key: int) -> int:
    """How many different outcomes a key has had."""
    entry, count = outcomes.head[key], 0
    while entry:
        entry, count = outcomes.entries[entry, LINK], count + 1
    return count
