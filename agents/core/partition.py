"""Cutting the observations seen so far into cells."""

import bisect

import numpy as np

from agents.core.saving import Stateful

FEWEST_CELLS = 20
MOST_AXES = 8  # of a grid; more are reduced to their principal components
REPEATING = 0.5  # the share of distinct observations below which each is a cell of its own
_BINS = 2 ** np.arange(0, 10, 1 / 4)  # along each axis, over the range seen


class Partition(Stateful):
    """A cell is the exact value of some features, and a box of a grid over the others."""

    saved_fields = {
        "informative": "_is_informative",
        "exact": "_is_exact",
        "origin": "_origin",
        "axes": "_axes",
    }

    def __init__(self, size: int) -> None:
        rng = np.random.default_rng(0)
        self._codes = rng.integers(2**63, size=size + MOST_AXES)
        self._is_exact, self._is_informative = np.zeros(size, bool), np.ones(size, bool)
        self._origin, self._axes = np.zeros(size), np.zeros((size, MOST_AXES))

    def position(self, features: np.ndarray) -> np.ndarray:
        """In cells from the mean observation, along each axis of the grid."""
        return (features - self._origin) @ self._axes

    def keys(self, features: np.ndarray) -> np.ndarray:
        """A number for the cell of one vector, or of each row."""
        boxes = np.floor(self.position(features)).astype(np.int64)
        keys = boxes.dot(self._codes[:MOST_AXES])
        if not np.count_nonzero(self._is_exact):
            return keys
        exact = (features.astype(np.float32) + 0).view(
            np.int32
        ) * self._is_exact  # −0.0 becomes 0.0
        return keys ^ (exact @ self._codes[MOST_AXES:])

    def main_axes(self) -> np.ndarray:
        """The first two features that are not noise."""
        return np.resize(np.argsort(~self._is_informative, kind="stable"), 2)

    def without_noise(self, features: np.ndarray) -> np.ndarray:
        return features[:, self._is_informative]

    def fit(
        self,
        features: np.ndarray,
        is_informative: np.ndarray,
        is_category: np.ndarray,
        steps_per_cell: float,
    ) -> None:
        self._axes[:] = 0
        self._is_exact[:] = self._is_informative[:] = is_informative
        if is_informative.sum() > MOST_AXES and self._count(features) < REPEATING * len(features):
            return
        is_gridded = is_informative & ~is_category
        self._is_exact &= is_category
        if not is_gridded.any():
            return
        directions = _directions(features[:, is_gridded])
        along = (features[:, is_gridded] - features[0, is_gridded]) @ directions
        spans = np.ptp(along, axis=0)
        directions = directions / np.where(spans > 0, spans, np.inf)
        # With the origin at a typical observation, an edge of the range is no edge of a cell.
        self._origin[:] = features.mean(axis=0, dtype=float)

        def is_too_fine(bins: float) -> bool:
            self._axes[is_gridded, : len(spans)] = directions * bins
            return self._count(features) > FEWEST_CELLS + len(features) / steps_per_cell

        is_too_fine(_BINS[max(bisect.bisect(_BINS, False, key=is_too_fine) - 1, 0)])

    def _count(self, features: np.ndarray) -> int:
        return 1 + int(np.count_nonzero(np.diff(np.sort(self.keys(features)))))


def _directions(features: np.ndarray) -> np.ndarray:
    """As columns: the features themselves, or their principal components."""
    if features.shape[1] <= MOST_AXES:
        return np.eye(features.shape[1])
    spreads = features.std(axis=0, dtype=float)
    spreads[spreads == 0] = 1
    _, vectors = np.linalg.eigh(np.cov(features / spreads, rowvar=False))
    return vectors[:, -MOST_AXES // 2 :] / spreads[:, None]
