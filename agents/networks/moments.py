"""Running means and spreads, to standardise by."""

from typing import Any

import numpy as np

from agents.core import storage
from agents.core.copies import OwnsArrays

_ROUNDING = 1e-13  # the share of a mean square below which a variance is only rounding error
_CLIP = 5.0  # standard deviations, as in RND


class RunningMoments(OwnsArrays):
    """The mean and spread of all the rows added so far."""

    def __init__(self, size: int) -> None:
        self.sums = np.zeros((3, size))  # of 1, x and x²

    def add(self, rows: np.ndarray) -> None:
        rows = rows.astype(np.float64)
        self.sums[0] += len(rows)
        self.sums[1] += rows.sum(0)
        self.sums[2] += (rows * rows).sum(0)

    @property
    def mean(self) -> np.ndarray:
        return self.sums[1] / max(self.sums[0, 0], 1)

    @property
    def spread(self) -> np.ndarray:
        """The standard deviation; 0 where nothing has varied yet."""
        mean_square = self.sums[2] / max(self.sums[0, 0], 1)
        variance = mean_square - self.mean**2
        return np.sqrt(np.where(variance > _ROUNDING * mean_square, variance, 0.0))

    @property
    def std(self) -> np.ndarray:
        """To divide by, so 1 where nothing has varied yet."""
        spread = self.spread
        return spread + (spread == 0)

    def standardise(self, rows: np.ndarray) -> np.ndarray:
        return np.clip((rows - self.mean) / self.std, -_CLIP, _CLIP).astype(np.float32)

    def load(self, sums: Any) -> None:
        self.sums[:] = storage.same_shape("the running moments", sums, self.sums)
