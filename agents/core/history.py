"""The one buffer: the latest rows of some arrays, which grow with what is added, up to a limit."""

import numpy as np

from agents.core.batches import Observations, each_part, leaves_of, put, take
from agents.core.saving import Stateful

MAX_BYTES = 2**30


class History(Stateful):
    """Row number n lies at index `n % limit`. A column may be a dict or a tuple of arrays."""

    saved_fields = {"limit": "limit", "added": "added", "columns": "columns"}

    def __init__(self, limit: int, max_bytes: int = MAX_BYTES) -> None:
        self.limit = limit
        self.added = 0
        self._max_bytes = max_bytes
        self._columns: dict[str, Observations] = {}
        self._room = 0

    def __len__(self) -> int:
        return min(self.added, self.limit)

    def __getitem__(self, name: str) -> Observations:
        return take(self._columns[name], slice(len(self)))

    def rows(self, indices: np.ndarray, *names: str) -> dict[str, Observations]:
        """Of the named columns, or of all."""
        return {name: take(self._columns[name], indices) for name in names or self._columns}

    def add(self, **columns: Observations) -> np.ndarray:
        """Add a batch, and return the numbers of its rows."""
        leaves = leaves_of(columns)
        count = len(leaves[0])
        if not self._columns and count:
            self._columns = each_part(lambda part: part[:0], columns)
            row_bytes = sum(leaf.nbytes for leaf in leaves) // count
            self.limit = max(min(self.limit, self._max_bytes // max(row_bytes, 1)), 1)
        if self._room < min(self.added + count, self.limit):
            self._room = min(2 * (self.added + count), self.limit)
            self._columns = each_part(self._enlarged, self._columns)
        numbers = np.arange(self.added, self.added + count)
        put(self._columns, numbers % self.limit, columns)
        self.added += count
        return numbers

    def _enlarged(self, column: np.ndarray) -> np.ndarray:
        # Untouched zeros take no memory yet.
        larger = np.zeros((self._room, *column.shape[1:]), column.dtype)
        larger[: len(self)] = column[: len(self)]
        return larger

    def indices_of(self, numbers: np.ndarray) -> np.ndarray:
        """Where each row lies, or −1 for one that is not held."""
        return np.where(numbers >= self.added - len(self), numbers % self.limit, -1)

    def in_order(self) -> np.ndarray:
        """Where each row lies, from the oldest."""
        return np.arange(self.added - len(self), self.added) % self.limit

    @property
    def columns(self) -> dict[str, Observations]:
        return {name: self[name] for name in self._columns}

    @columns.setter
    def columns(self, columns: dict[str, Observations]) -> None:
        self._columns, self._room = columns, len(self)
        if any(len(column) != len(self) for column in leaves_of(columns)):
            raise ValueError("the history's columns differ in length")
