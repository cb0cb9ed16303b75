"""A one-hidden-layer network with Adam, in NumPy.

RND and the reward network use it in place of torch, so that they run without the [deep] extra and
never touch torch's global random stream. On a GPU, the same arithmetic runs on torch's tensors.
"""

from itertools import pairwise, starmap

import numpy as np

from agents.core import checks
from agents.core.saving import Stateful
from agents.networks import Device

MAX_WIDTH = 2**16
_BYTES_PER_WEIGHT = 24  # with Adam's two moments, a gradient and a draw in double precision
_BETA_1, _BETA_2, _EPSILON = 0.9, 0.999, 1e-8  # Adam's
_TINY = 1e-20  # keeps idle moments from decaying into slow subnormal numbers


def require_room(weights: int) -> None:
    checks.fits_in_memory(
        "a network", _BYTES_PER_WEIGHT * weights, "Shrink it, or the observation."
    )


class Mlp(Stateful):
    saved_fields = {"arrays": "_stored_arrays", "updates": "_updates"}

    def __init__(
        self,
        inputs: int,
        hidden: int,
        outputs: int,
        rng: np.random.Generator,
        device: Device = "cpu",
    ) -> None:
        require_room(inputs * hidden + hidden * outputs)
        self._device = None if str(device) == "cpu" else device
        first = rng.normal(0, (2 / inputs) ** 0.5, (inputs, hidden))
        second = rng.normal(0, (1 / hidden) ** 0.5, (hidden, outputs))
        layers = first, np.zeros(hidden), second, np.zeros(outputs)
        self.weights = list(map(self._placed, layers))
        # Adam works on all the layers in a row, since its cost is mostly by the call.
        ends = np.cumsum([0, *(layer.size for layer in layers)]).tolist()
        self._spans = list(starmap(slice, pairwise(ends)))
        self._moments = self._placed(np.zeros((2, ends[-1])))
        self._updates = 0

    def _placed(self, array: np.ndarray) -> np.ndarray:
        array = np.asarray(array, np.float32)
        if self._device is None:
            return array
        return checks.import_extra("torch", "deep").tensor(array, device=self._device)

    def _joined(self, arrays: list[np.ndarray]) -> np.ndarray:
        library = np if self._device is None else checks.import_extra("torch", "deep")
        return library.concatenate(arrays)

    def _fetched(self, array: np.ndarray) -> np.ndarray:
        return array if self._device is None else array.cpu().numpy()  # type: ignore[attr-defined]

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        return self._fetched(self._forward(self._placed(inputs))[1])

    def _forward(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        first, first_bias, second, second_bias = self.weights
        hidden = inputs @ first + first_bias
        hidden *= hidden > 0
        return hidden, hidden @ second + second_bias

    def gradients(
        self, inputs: np.ndarray, targets: np.ndarray, mask: np.ndarray | None = None
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """Of half the squared error of the outputs that `mask` keeps, averaged over the batch."""
        inputs = self._placed(inputs)
        hidden, outputs = self._forward(inputs)
        gaps = outputs - self._placed(targets)
        error = (gaps if mask is None else gaps * self._placed(mask)) / len(inputs)
        hidden_gradient = (error @ self.weights[2].T) * (hidden > 0)
        of_first = [inputs.T @ hidden_gradient, hidden_gradient.sum(0)]
        return [*of_first, hidden.T @ error, error.sum(0)], self._fetched(gaps)

    def fit(
        self, inputs: np.ndarray, targets: np.ndarray, rate: float, mask: np.ndarray | None = None
    ) -> np.ndarray:
        """One step of Adam (Kingma and Ba, 2015). Returns the errors before it."""
        self._updates += 1
        rate *= (1 - _BETA_2**self._updates) ** 0.5 / (1 - _BETA_1**self._updates)
        gradients, gaps = self.gradients(inputs, targets, mask)
        gradient = self._joined([one.ravel() for one in gradients])
        mean, square = self._moments[0], self._moments[1]
        mean += (1 - _BETA_1) * (gradient - mean) + _TINY
        square += (1 - _BETA_2) * (gradient * gradient - square) + _TINY
        step = rate * mean / (square**0.5 + _EPSILON)
        for weight, span in zip(self.weights, self._spans, strict=True):
            weight -= step[span].reshape(weight.shape)
        return gaps

    def shrink(self, factor: float) -> None:
        """Scale the weights, but not the biases."""
        for weight in self.weights[::2]:
            weight *= factor

    def _arrays(self) -> list[np.ndarray]:
        """The layers, and then a view of each one's moments."""
        return self.weights + [
            self._moments[:, span].reshape(2, *weight.shape)
            for weight, span in zip(self.weights, self._spans, strict=True)
        ]

    @property
    def _stored_arrays(self) -> list[np.ndarray]:
        return list(map(self._fetched, self._arrays()))

    @_stored_arrays.setter
    def _stored_arrays(self, arrays: list[np.ndarray]) -> None:
        for own, saved in zip(self._arrays(), arrays, strict=True):
            own[:] = self._placed(checks.same_shape("a layer", saved, self._fetched(own)))
