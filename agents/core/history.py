"""The latest steps, as arrays that grow with what has been seen, up to a limit."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from agents.core.copies import OwnsArrays

MAX_BYTES = 2**30
_FIRST_ROOM = 256


class History(OwnsArrays):
    """Step number n lies in row `n % limit`."""

    def __init__(self, limit: int) -> None:
        self.limit, self.added = limit, 0
        self._columns: dict[str, np.ndarray] = {}

    def __len__(self) -> int:
        return min(self.added, self.limit)

    def __getitem__(self, name: str) -> np.ndarray:
        return self._columns[name][: len(self)]

    def add(self, **step: Any) -> int:
        """Returns the step's number."""
        if not self._columns:
            self._columns = {name: np.array([value]) for name, value in step.items()}
            size = sum(column.nbytes for column in self._columns.values())
            self.limit = max(min(self.limit, MAX_BYTES // size), 1)
        row = self.added % self.limit
        for name, value in step.items():
            if row == len(column := self._columns[name]):
                room = min(max(2 * row, _FIRST_ROOM), self.limit)
                self._columns[name] = column = np.resize(column, (room, *column.shape[1:]))
            column[row] = value
        self.added += 1
        return self.added - 1

    def rows_of(self, numbers: np.ndarray) -> np.ndarray:
        """The row of each step, or −1 for one that is not held."""
        return np.where(numbers >= self.added - len(self), numbers % self.limit, -1)

    def state_dict(self) -> dict[str, Any]:
        columns = {name: self[name] for name in self._columns}
        return {"limit": self.limit, "added": self.added, "columns": columns}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.limit, self.added = int(state["limit"]), int(state["added"])
        self._columns = {name: np.array(column) for name, column in state["columns"].items()}
        if any(len(column) != len(self) for column in self._columns.values()):
            raise ValueError("the history's columns differ in length")
