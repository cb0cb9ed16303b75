"""Running means and spreads, to standardise by."""

import operator
from typing import Any

import numpy as np

from agents.core import storage
from agents.core.copies import OwnsArrays

_ROUNDING = 1e-13  # the share of a mean square below which a variance is only rounding error
_CLIP = 5.0  # standard deviations, as in RND


def _spread(count: Any, total: Any, squares: Any) -> Any:
    mean_square = squares / count
    variance = mean_square - (total / count) ** 2
    return abs(variance * (variance > _ROUNDING * mean_square)) ** 0.5


class RunningMoments(OwnsArrays):
    """The mean and spread of all the rows added so far."""

    def __init__(self, size: int) -> None:
        self.sums = np.zeros((3, size))  # of 1, x and x²
        self._summarise()

    def _summarise(self) -> None:
        count = max(self.sums[0, 0], 1)
        self.mean: Any = self.sums[1] / count
        self.spread = _spread(count, *self.sums[1:])  # 0 where nothing has varied yet
        self.std = self.spread + (self.spread == 0)  # to divide by

    def add(self, rows: np.ndarray) -> None:
        rows = rows.astype(np.float64)
        self.sums[0] += len(rows)
        self.sums[1] += rows.sum(0)
        self.sums[2] += (rows * rows).sum(0)
        self._summarise()

    def standardise(self, rows: np.ndarray) -> np.ndarray:
        return ((rows - self.mean) / self.std).astype(np.float32).clip(-_CLIP, _CLIP)

    def load(self, sums: Any) -> None:
        self.sums[:] = storage.same_shape("the running moments", sums, self.sums)
        self._summarise()


class RunningScalar:
    """`RunningMoments` of one number, in plain floats, which are ten times as quick to add to."""

    def __init__(self) -> None:
        self.count = self.total = self.squares = 0.0

    def add(self, values: np.ndarray) -> None:
        listed = values.tolist()
        self.count += len(listed)
        self.total += sum(listed)
        self.squares += sum(map(operator.mul, listed, listed))

    @property
    def mean(self) -> float:
        return self.total / max(self.count, 1)

    @property
    def spread(self) -> float:
        return _spread(max(self.count, 1), self.total, self.squares)

    @property
    def sums(self) -> np.ndarray:
        return np.array([[self.count], [self.total], [self.squares]])

    def load(self, sums: Any) -> None:
        stored = storage.same_shape("the running moments", sums, self.sums)
        self.count, self.total, self.squares = map(float, stored.ravel())
