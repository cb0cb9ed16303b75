"""The latest steps of some envs, in order."""

from typing import Any

import numpy as np

from agents.core.batches import each_part, leaves_of, put, take

MAX_STEPS = 50_000  # over all envs
MAX_BYTES = 2**30


class Memory:
    """Each row is a dict of batches, with an entry for each env. One of them is `ended`."""

    def __init__(self, rows: dict[str, Any] | None = None) -> None:
        self._arrays: dict[str, Any] = {}
        self._added = self._room = 0
        for index in range(len(rows["ended"]) if rows else 0):
            self.add(take(rows, index))

    def add(self, row: dict[str, Any]) -> None:
        if self._arrays and len(row["ended"]) != self._arrays["ended"].shape[1]:
            self._arrays, self._added = {}, 0  # the model was loaded onto another number of envs
        if not self._arrays:
            size = sum(part.nbytes for part in leaves_of(row))
            self._room = max(min(MAX_STEPS // len(row["ended"]), MAX_BYTES // size), 1)
            self._arrays = each_part(lambda p: np.zeros((self._room, *p.shape), p.dtype), row)
        put(self._arrays, self._added % self._room, row)
        self._added += 1

    def rows(self) -> dict[str, Any]:
        """Arrays of shape (steps, envs, ...), oldest first."""
        if self._added <= self._room:
            return dict(take(self._arrays, slice(self._added)))
        return dict(
            take(self._arrays, np.arange(self._added - self._room, self._added) % self._room)
        )

    def end_episodes(self) -> None:
        if self._added:
            self._arrays["ended"][(self._added - 1) % self._room] = True
