"""The nearest of some stored steps, with each feature in units of its spread."""

import numpy as np
import scipy


class Nearest:
    def __init__(self, features: np.ndarray) -> None:
        spreads = features.std(axis=0, dtype=float)
        self._units = np.where(np.ptp(features, axis=0) > 0, spreads, np.inf)
        self._tree = scipy.spatial.KDTree(features / self._units)

    def __call__(self, features: np.ndarray, ranks: int | range = 1) -> tuple[np.ndarray, ...]:
        """For each of a batch, the distance and the row of the nearest, or of each rank from 1."""
        return self._tree.query(features / self._units, k=ranks)
