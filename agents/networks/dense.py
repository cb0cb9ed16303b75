"""Dense layers for the few rows of one step."""

from itertools import pairwise

import torch
from torch import Tensor, nn


class Dense(nn.Module):
    """Linear layers of the given sizes over the flattened input, with a ReLU between each two.

    On a few rows, a Sequential of Linears takes three times as long: it calls a module for each
    layer, and holds its weights the way round that BLAS is slow to multiply by.
    """

    def __init__(self, *sizes: int) -> None:
        super().__init__()
        usual = [nn.Linear(inputs, outputs) for inputs, outputs in pairwise(sizes)]
        self.weights = nn.ParameterList(one.weight.detach().T.contiguous() for one in usual)
        self.biases = nn.ParameterList(one.bias for one in usual)
        self._layers = list(zip(self.weights, self.biases, strict=True))  # quicker to read

    def forward(self, rows: Tensor) -> Tensor:
        rows = rows.flatten(1)
        for number, (weight, bias) in enumerate(self._layers):
            rows = torch.addmm(bias, rows.relu_() if number else rows, weight)
        return rows
