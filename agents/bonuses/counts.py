"""Counts of keys, for the bonuses that count."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from agents.core.transitions import Transitions

_FEW = 16  # rows, up to which a Python loop is quicker than sorting


def in_turn(counts: Mapping[Any, int], keys: Iterable[Hashable]) -> np.ndarray:
    """Each key's count with this visit. Envs that meet in one batch count one after another."""
    latest: dict[Hashable, int] = {}
    visits = []
    for key in keys:
        latest[key] = count = (latest.get(key) or counts.get(key, 0)) + 1
        visits.append(count)
    return np.array(visits, float)


def in_turn_from_array(counts: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """`in_turn`, where the keys are indices into a flat array of counts."""
    if len(indices) <= _FEW:
        keys = indices.tolist()
        return in_turn({key: counts.item(key) for key in keys}, keys)
    # NumPy sorts 16-bit integers in linear time.
    order = np.argsort(
        indices.astype(np.uint16) if len(counts) <= 2**16 else indices, kind="stable"
    )
    ordered, places = indices[order], np.arange(len(indices))
    starts = places.copy()
    starts[1:] *= ordered[1:] != ordered[:-1]
    visits = np.empty(len(indices))
    visits[order] = counts[ordered] + (places + 1 - np.maximum.accumulate(starts))
    return visits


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
