"""The rewards seen at the ends of episodes, looked up by the nearest one."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from agents.core.copies import OwnsArrays

MAX_ENDINGS = 1_000  # beyond it, each new one is merged with its nearest


class Endings(OwnsArrays):
    def __init__(self, size: int) -> None:
        self._inputs = np.zeros((0, size), np.float32)
        self._actions = np.zeros(0, np.int64)
        self._sums = np.zeros((0, 2))  # of the rewards, and of 1

    def add(self, vector: np.ndarray, action: int, reward: float) -> None:
        row = self._nearest_row(vector, action)
        if row is not None and (
            len(self._sums) >= MAX_ENDINGS or (self._inputs[row] == vector).all()
        ):
            self._sums[row] += reward, 1
        else:
            self._inputs = np.vstack([self._inputs, vector])
            self._actions = np.append(self._actions, action)
            self._sums = np.vstack([self._sums, (reward, 1)])

    def nearest(self, vector: np.ndarray, action: int, otherwise: float) -> float:
        row = self._nearest_row(vector, action)
        return otherwise if row is None else float(self._sums[row, 0] / self._sums[row, 1])

    def _nearest_row(self, vector: np.ndarray, action: int) -> int | None:
        rows = np.flatnonzero(self._actions == action)
        if not len(rows):
            return None
        inputs, spans = self._inputs[rows], np.ptp(self._inputs, axis=0)
        gaps = (inputs - vector) / np.where(spans > 0, spans, 1)
        return int(rows[np.square(gaps).sum(axis=1).argmin()])

    def state_dict(self) -> dict[str, Any]:
        return {"inputs": self._inputs, "actions": self._actions, "sums": self._sums}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        rows = len(state["actions"])
        self._inputs = np.array(state["inputs"]).reshape(rows, self._inputs.shape[1])
        self._actions, self._sums = (
            np.array(state["actions"]),
            np.array(state["sums"]).reshape(rows, 2),
        )
