"""Counts of what followed each key, as linked lists whose memory grows with what was seen."""

from typing import NamedTuple

import numpy as np

from agents.io.tables_of_version_1 import rows_of_lists
from agents.tabular.algorithm import require_range
from agents.tabular.compiling.kernels import helper
from agents.tabular.compiling.references import by_reference

ENDED = 0  # the outcome of a terminating step; any other outcome is a next state + 1
OUTCOME, COUNT, LINK = range(3)


@by_reference
class Outcomes(NamedTuple):
    head: np.ndarray  # (keys,): the key's newest entry, or 0
    total: np.ndarray  # (keys,)
    entries: np.ndarray  # (room, 3); entry 0 stands for "none", and a link leads to an older one
    used: np.ndarray  # one number

    @classmethod
    def empty(cls, keys: int) -> "Outcomes":
        head, total = np.zeros(keys, np.int64), np.zeros(keys, np.int64)
        return cls(head, total, np.zeros((1, 3), np.int64), np.zeros(1, np.int64))

    @classmethod
    def from_rows(cls, keys: int, rows: np.ndarray) -> "Outcomes":
        """From what `as_rows` returned."""
        if rows.shape[1:] != (3,) or rows.dtype != np.int64:
            raise ValueError("the model's outcomes are not rows of three integers")
        require_range("a key of the model", rows[:, 0], 0, keys)
        require_range("a count of the model", rows[:, 2], 1, 2**62)
        if len(np.unique(rows[:, :2], axis=0)) < len(rows):
            raise ValueError("the model lists an outcome twice")
        outcomes = cls.empty(keys).with_room(len(rows))
        by_key = np.argsort(rows[:, 0], kind="stable")
        follows = rows[by_key[1:], 0] == rows[by_key[:-1], 0]
        outcomes.entries[1 : len(rows) + 1, :LINK] = rows[:, 1:]
        outcomes.entries[by_key[1:][follows] + 1, LINK] = by_key[:-1][follows] + 1
        np.maximum.at(outcomes.head, rows[:, 0], np.arange(len(rows)) + 1)
        np.add.at(outcomes.total, rows[:, 0], rows[:, 2])
        outcomes.used[0] = len(rows)
        return outcomes

    def as_rows(self) -> np.ndarray:
        """(key, outcome, count), oldest first."""
        return rows_of_lists(self.head, self.entries)

    def with_room(self, more: int) -> "Outcomes":
        kept = int(self.used[0]) + 1
        if kept + more <= len(self.entries):
            return self
        entries = np.zeros((2 * (kept + more), 3), np.int64)
        entries[:kept] = self.entries[:kept]
        return self._replace(entries=entries)

    def check(self, n_states: int | np.ndarray) -> None:
        """`n_states` bounds the next states, for all keys or for each."""
        keys, outcomes, _ = self.as_rows().T
        if ((outcomes < 0) | (outcomes > np.broadcast_to(n_states, self.head.shape)[keys])).any():
            raise ValueError("the model lists an outcome that is out of range")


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
