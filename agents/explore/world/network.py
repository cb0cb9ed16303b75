"""The small network of which the model, the actors and the critics are made."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from agents.networks.dense import Dense


class Network(Dense):
    """Two hidden layers. Sines in the first fit sharp edges, such as a goal's, in few updates."""

    def __init__(
        self,
        inputs: int,
        width: int,
        outputs: int,
        activation: Callable[[Tensor], Tensor],
        sine: bool,
        members: int | None = None,
    ) -> None:
        super().__init__(inputs, width, width, outputs, members=members)
        self._activations = torch.sin if sine else activation, activation
        self._product = torch.addmm if members is None else torch.baddbmm
        with torch.no_grad():
            self.biases[0].uniform_(-1, 1)
            self.weights[-1].mul_(0.1)
            self.biases[-1].zero_()

    def forward(self, rows: Tensor) -> Tensor:
        """An ensemble takes (members, rows, inputs), so each member may have rows of its own."""
        for (weight, bias), activation in zip(self._layers, self._activations, strict=False):
            rows = activation(self._product(bias, rows, weight))
        weight, bias = self._layers[-1]
        return self._product(bias, rows, weight)

    def inputs_used(self) -> Tensor:
        """A smooth count of the inputs that have any weight, as a penalty."""
        sizes = (self._layers[0][0].square().sum(-1) + 1e-6) ** 0.25
        return sizes.sum(-1).mean()


def normalised_relu(rows: Tensor) -> Tensor:
    return nn.functional.layer_norm(rows, rows.shape[-1:]).relu()
