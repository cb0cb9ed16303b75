"""What each env has met in its current episode."""

from collections.abc import Container

import numpy as np
from torch import nn

from agents.bonuses.counts import EpisodeCounts
from agents.bonuses.deep.base import Batch
from agents.core.env_spec import EnvSpec
from agents.core.observations import as_vectors, hash_rows
from agents.core.saving import Stateful
from agents.core.transitions import Transitions

MOST_EMBEDDINGS = 2_000  # of one episode; older ones are forgotten


def count_visits(counts: EpisodeCounts, spec: EnvSpec, transitions: Transitions) -> np.ndarray:
    """Count each state reached, or its exact observation where the env gives no states."""
    if transitions.states is not None and transitions.next_states is not None:
        return counts.visit(
            transitions, transitions.next_states.tolist(), transitions.states.tolist()
        )
    reached = hash_rows(as_vectors(spec.observation_space, transitions.next_observations)).tolist()
    if not np.count_nonzero(transitions.first):
        return counts.visit(transitions, reached)
    starts = hash_rows(as_vectors(spec.observation_space, transitions.observations)).tolist()
    return counts.visit(transitions, reached, starts)


def starts(
    phi: nn.Module, batch: Batch, transitions: Transitions, known: Container[int]
) -> list[tuple[int, np.ndarray]]:
    """The slot and the first embedding of each episode that begins here, or is not yet known."""
    slots, firsts = transitions.slots.tolist(), transitions.first.tolist()
    rows = [row for row, slot in enumerate(slots) if firsts[row] or slot not in known]
    embeddings = phi(batch.observations[rows]).cpu().numpy() if rows else ()
    return [(slots[row], embedding) for row, embedding in zip(rows, embeddings, strict=True)]


class EpisodeMemory(Stateful):
    """The embeddings of each episode so far."""

    saved_fields = {"rows": "_rows", "sizes": "_sizes"}

    def __init__(self) -> None:
        self._rows: dict[int, np.ndarray] = {}
        self._sizes: dict[int, int] = {}

    def begin(self, phi: nn.Module, batch: Batch, transitions: Transitions) -> None:
        for slot, start in starts(phi, batch, transitions, self._rows):
            self._rows[slot] = np.array([start])
            self._sizes[slot] = 1

    def gaps(self, slot: int, reached: np.ndarray) -> np.ndarray:
        """The episode's earlier embeddings, less the one reached, which then joins them."""
        rows, size = self._rows[slot], self._sizes[slot]
        gaps = rows[:size] - reached
        if size == len(rows) < MOST_EMBEDDINGS:
            rows = self._rows[slot] = np.resize(
                rows, (min(2 * size, MOST_EMBEDDINGS), len(reached))
            )
        rows[size % MOST_EMBEDDINGS] = reached
        self._sizes[slot] = size + 1
        return gaps
