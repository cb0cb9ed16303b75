"""A policy from a few episodes: act as at the best of the nearest steps.

After episodic control (Blundell et al., 2016). It needs no training, and one episode is enough.
"""

import numpy as np
import scipy

NEIGHBOURS = 5


class NearestSteps:
    """Each row of `features` has its action, and a `merit` such as the return from there on."""

    def __init__(
        self, features: np.ndarray, actions: np.ndarray, merits: np.ndarray, count: int = NEIGHBOURS
    ) -> None:
        self._ranks = list(range(1, min(count, len(actions)) + 1))
        self.features = features
        self.actions = actions
        self.merits = merits
        spreads = features.std(axis=0, dtype=float)
        self._units = np.where(np.ptp(features, axis=0) > 0, spreads, np.inf)
        self._tree = scipy.spatial.KDTree(features / self._units)

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return self.actions[self.rows(features)]

    def rows(self, features: np.ndarray) -> np.ndarray:
        """The step to act as, for each of a batch."""
        distances, nearest = self._tree.query(features / self._units, k=self._ranks)
        # Where a state recurs exactly, the steps around it say nothing about it.
        is_close = distances <= 3 * distances[:, :1]
        merits = np.where(is_close, self.merits[nearest], -np.inf)
        return nearest[np.arange(len(nearest)), merits.argmax(axis=1)]
