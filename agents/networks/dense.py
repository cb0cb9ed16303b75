"""The one small torch network."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from agents.networks.mlp import require_room


class Dense(nn.Module):
    """Linear layers of the given sizes, with a ReLU between each two.

    With `members`, it is that many networks computed together, and gives (members, rows, outputs).
    On a few rows, a Sequential of Linears takes three times as long: it calls a module for each
    layer, and holds its weights the way round that BLAS is slow to multiply by.
    """

    def __init__(self, *sizes: int, members: int | None = None) -> None:
        super().__init__()
        shapes = list(pairwise(sizes))
        require_room((members or 1) * sum(inputs * outputs for inputs, outputs in shapes))
        if members is None:
            layers = [nn.Linear(*shape) for shape in shapes]
            weights = [layer.weight.detach().T.contiguous() for layer in layers]
            biases = [layer.bias for layer in layers]
        else:  # wider draws, so that the members disagree
            gains = [2] * (len(shapes) - 1) + [1]
            weights = [
                torch.randn(members, *s) * (g / s[0]) ** 0.5
                for s, g in zip(shapes, gains, strict=True)
            ]
            biases = [nn.Parameter(torch.zeros(members, 1, outputs)) for _, outputs in shapes]
        self.weights = nn.ParameterList(weights)
        self.biases = nn.ParameterList(biases)
        self._layers = list(zip(self.weights, self.biases, strict=True))  # quicker to read
        self._members = members

    def forward(self, rows: Tensor) -> Tensor:
        if self._members is None:
            rows, product = rows.flatten(1), torch.addmm
        else:
            rows, product = rows.expand(self._members, -1, -1), torch.baddbmm  # type: ignore[assignment]
        for number, (weight, bias) in enumerate(self._layers):
            rows = product(bias, rows.relu_() if number else rows, weight)
        return rows
