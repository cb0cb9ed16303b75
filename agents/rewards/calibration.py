"""How well a model has predicted new rewards, before it learned from them."""

import numpy as np

from agents.core.saving import Stateful

FORGETTING = 0.999  # for each reward
LEAST_T = 2.5  # the t-statistic from which predictions count as better than chance


class Calibration(Stateful):
    """A regression of rewards on their predictions, both less the mean reward (Copas, 1983)."""

    saved_fields = {"sums": "_sums"}

    def __init__(self) -> None:
        self._sums = np.zeros(4)  # of prediction × reward, prediction², reward² and 1
        self.after_loading()

    def add(self, predicted: np.ndarray, rewards: np.ndarray) -> None:
        self._sums *= FORGETTING ** len(rewards)
        self._sums += predicted @ rewards, predicted @ predicted, rewards @ rewards, len(rewards)
        self.after_loading()

    def after_loading(self) -> None:
        """With nothing to go by, predictions are taken as they are."""
        products, squares, total, count = self._sums.tolist()
        self.slope, self.unexplained = 1.0, 0.0
        if squares * total:
            explained = max(products, 0) ** 2 / (squares * total)
            self.unexplained = 1 - explained
            is_significant = count * explained > LEAST_T**2 * self.unexplained
            self.slope = min(products / squares, 1) if is_significant else 0.0
