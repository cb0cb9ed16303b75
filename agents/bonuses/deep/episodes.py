"""What each env has met in its current episode."""

import hashlib
from collections import Counter
from collections.abc import Container, Iterator, Mapping
from typing import Any

import numpy as np
from torch import nn

from agents.bonuses.deep.base import Batch
from agents.core.copies import OwnsArrays
from agents.core.transitions import Transitions

MOST_EMBEDDINGS = 2_000  # of one episode; older ones are forgotten


class EpisodeCounts:
    """Visits to each exact observation, the episode's first included."""

    def __init__(self) -> None:
        self._tables: dict[int, Counter[bytes]] = {}

    def _each(self, examples: Mapping[str, np.ndarray]) -> Iterator[tuple[Counter[bytes], bytes]]:
        columns = (
            examples[name] for name in ("slots", "first", "observations", "next_observations")
        )
        for slot, first, before, after in zip(*columns, strict=True):
            if first or slot not in self._tables:
                self._tables[int(slot)] = Counter([_key(before)])
            yield self._tables[slot], _key(after)

    def counts(self, examples: Mapping[str, np.ndarray]) -> np.ndarray:
        """Of each observation reached, this visit included."""
        return np.array([table[key] + 1 for table, key in self._each(examples)])

    def add(self, examples: Mapping[str, np.ndarray]) -> None:
        for table, key in self._each(examples):
            table[key] += 1

    def state_dict(self) -> dict[int, Any]:
        return {
            slot: {key.hex(): n for key, n in table.items()} for slot, table in self._tables.items()
        }

    def load_state_dict(self, state: Mapping[int, Any]) -> None:
        self._tables = {
            slot: Counter({bytes.fromhex(key): n for key, n in table.items()})
            for slot, table in state.items()
        }


def _key(observation: np.ndarray) -> bytes:
    return hashlib.blake2b(observation.tobytes(), digest_size=8).digest()


def starts(
    phi: nn.Module, batch: Batch, transitions: Transitions, known: Container[int]
) -> list[tuple[int, np.ndarray]]:
    """The slot and the first embedding of each episode that begins here, or is not yet known."""
    slots, firsts = transitions.slots.tolist(), transitions.first.tolist()
    rows = [row for row, slot in enumerate(slots) if firsts[row] or slot not in known]
    embeddings = phi(batch.observations[rows]).cpu().numpy() if rows else ()
    return [(slots[row], embedding) for row, embedding in zip(rows, embeddings, strict=True)]


class EpisodeMemory(OwnsArrays):
    """The embeddings of each episode so far. Those reached are held back until `keep`."""

    def __init__(self) -> None:
        self._rows: dict[int, np.ndarray] = {}
        self._sizes: dict[int, int] = {}
        self._reached: list[tuple[int, np.ndarray]] = []

    def earlier(
        self, phi: nn.Module, batch: Batch, transitions: Transitions
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each transition, its episode's earlier embeddings, and the one reached."""
        for slot, start in starts(phi, batch, transitions, self._rows):
            self._rows[slot], self._sizes[slot] = np.array([start]), 1
        after = phi(batch.next_observations).cpu().numpy()
        self._reached = list(zip(transitions.slots.tolist(), after, strict=True))
        return [(self._rows[slot][: self._sizes[slot]], reached) for slot, reached in self._reached]

    def keep(self) -> None:
        for slot, reached in self._reached:
            rows, row = self._rows[slot], self._sizes[slot] % MOST_EMBEDDINGS
            if row == len(rows):
                rows = self._rows[slot] = np.resize(
                    rows, (min(2 * row, MOST_EMBEDDINGS), len(reached))
                )
            rows[row], self._sizes[slot] = reached, self._sizes[slot] + 1
        self._reached = []

    def state_dict(self) -> dict[str, Any]:
        return {
            "rows": {slot: rows[: self._sizes[slot]] for slot, rows in self._rows.items()},
            "sizes": self._sizes,
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._rows, self._sizes = dict(state["rows"]), dict(state["sizes"])
