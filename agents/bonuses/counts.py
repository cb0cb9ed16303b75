"""Counts of keys, for the bonuses that count."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from agents.core.loops import row_loop
from agents.core.transitions import Transitions


def in_turn(counts: Mapping[Any, int], keys: Iterable[Hashable]) -> np.ndarray:
    """Each key's count with this visit. Envs that meet in one batch count one after another."""
    latest: dict[Hashable, int] = {}
    visits = []
    for key in keys:
        latest[key] = count = (latest.get(key) or counts.get(key, 0)) + 1
        visits.append(count)
    return np.array(visits, float)


@row_loop
def pay_in_turn(states: np.ndarray, actions: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """N^(−1/2) of the counts that `in_turn` would give. The table is left as it was."""
    before, bonuses = np.empty(len(states), np.int64), np.empty(len(states))
    for row in range(len(states)):  # an unknown state raises here, before any count has changed
        before[row] = counts[states[row], actions[row]]
    for row in range(len(states)):
        counts[states[row], actions[row]] += 1
        bonuses[row] = 1 / math.sqrt(counts[states[row], actions[row]])
    for row in range(len(states)):
        counts[states[row], actions[row]] = before[row]
    return bonuses


@row_loop
def add_visits(states: np.ndarray, actions: np.ndarray, counts: np.ndarray) -> None:
    for row in range(len(states)):
        counts[states[row], actions[row]] += 1


class EpisodeCounts:
    """Counts within each env's current episode."""

    def __init__(self) -> None:
        self.tables: dict[int, Counter] = {}

    def visit(
        self,
        transitions: Transitions,
        keys: Iterable[Hashable],
        starts: Iterable[Hashable] | None = None,
    ) -> np.ndarray:
        """Count each key, and return its count. A new episode has met its key among `starts`."""
        visits = []
        first_keys = [None] * len(transitions) if starts is None else starts
        each = zip(
            transitions.slots.tolist(), transitions.first.tolist(), keys, first_keys, strict=True
        )
        for slot, is_first, key, start in each:
            if is_first or slot not in self.tables:
                self.tables[slot] = Counter([] if start is None else [start])
            table = self.tables[slot]
            table[key] += 1
            visits.append(table[key])
        return np.array(visits, float)

    def state_dict(self) -> dict[int, np.ndarray]:
        return {slot: as_rows(table) for slot, table in self.tables.items()}

    def load_state_dict(self, state: dict[int, np.ndarray]) -> None:
        self.tables = {slot: from_rows(rows) for slot, rows in state.items()}


def as_rows(counts: Counter) -> np.ndarray:
    """Each row is a key, which may be a pair, and its count."""
    rows = [
        (*key, count) if isinstance(key, tuple) else (key, count) for key, count in counts.items()
    ]
    return np.array(rows, np.int64)


def from_rows(rows: np.ndarray) -> Counter:
    if rows.size and rows[:, -1].min() < 1:
        raise ValueError("a count must be at least 1")
    return Counter({tuple(key) if len(key) > 1 else key[0]: count for *key, count in rows.tolist()})
