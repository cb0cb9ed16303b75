"""A one-hidden-layer network with Adam, in NumPy.

RND and the reward network use it in place of torch, so that they run without the [deep] extra and
never touch torch's global random stream.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from agents.core import storage
from agents.core.copies import OwnsArrays

MAX_WIDTH = 2**16
_BETA_1, _BETA_2, _EPSILON = 0.9, 0.999, 1e-8  # Adam's
_TINY = 1e-20  # keeps idle moments from decaying into slow subnormal numbers


class Mlp(OwnsArrays):
    def __init__(self, inputs: int, hidden: int, outputs: int, rng: np.random.Generator) -> None:
        first = rng.normal(0, (2 / inputs) ** 0.5, (inputs, hidden))
        second = rng.normal(0, (1 / hidden) ** 0.5, (hidden, outputs))
        layers = first, np.zeros(hidden), second, np.zeros(outputs)
        self.weights = [layer.astype(np.float32) for layer in layers]
        self._moments = [np.zeros((2, *weight.shape), np.float32) for weight in self.weights]
        self._updates = 0

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        return self._forward(inputs)[1]

    def _forward(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        first, first_bias, second, second_bias = self.weights
        hidden = np.maximum(inputs @ first + first_bias, 0)
        return hidden, hidden @ second + second_bias

    def gradients(self, inputs: np.ndarray, targets: np.ndarray, mask: Any = 1) -> list[np.ndarray]:
        """Of half the squared error of the outputs that `mask` keeps, averaged over the batch."""
        hidden, outputs = self._forward(inputs)
        error = ((outputs - targets) * mask / len(inputs)).astype(np.float32)
        hidden_gradient = (error @ self.weights[2].T) * (hidden > 0)
        return [inputs.T @ hidden_gradient, hidden_gradient.sum(0), hidden.T @ error, error.sum(0)]

    def fit(self, inputs: np.ndarray, targets: np.ndarray, rate: float, mask: Any = 1) -> None:
        """One step of Adam (Kingma and Ba, 2015)."""
        self._updates += 1
        rate *= (1 - _BETA_2**self._updates) ** 0.5 / (1 - _BETA_1**self._updates)
        gradients = self.gradients(inputs, targets, mask)
        for weight, (mean, square), gradient in zip(
            self.weights, self._moments, gradients, strict=True
        ):
            mean += (1 - _BETA_1) * (gradient - mean) + _TINY
            square += (1 - _BETA_2) * (gradient * gradient - square) + _TINY
            weight -= rate * mean / (np.sqrt(square) + _EPSILON)

    def state_dict(self) -> dict[str, Any]:
        return {"arrays": self.weights + self._moments, "updates": self._updates}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        for own, saved in zip(self.weights + self._moments, state["arrays"], strict=True):
            own[:] = storage.same_shape("a layer", saved, own)
        self._updates = max(int(state["updates"]), 0)
