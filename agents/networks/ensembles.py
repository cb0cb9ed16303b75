"""Many small networks, computed together."""

import copy

import torch
from torch import Tensor, nn

HIDDEN = 32


class Heads(nn.Module):
    """From (rows, inputs) to (members, rows, outputs), through one hidden layer each."""

    def __init__(self, members: int, inputs: int, outputs: int, hidden: int = HIDDEN) -> None:
        super().__init__()
        self.first = nn.Parameter(torch.randn(members, inputs, hidden) * (2 / inputs) ** 0.5)
        self.second = nn.Parameter(torch.randn(members, hidden, outputs) / hidden**0.5)
        self.first_bias = nn.Parameter(torch.zeros(members, 1, hidden))
        self.second_bias = nn.Parameter(torch.zeros(members, 1, outputs))

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.baddbmm(
            self.second_bias, (inputs @ self.first + self.first_bias).relu(), self.second
        )


class PriorEnsemble(nn.Module):
    """Each member is added to a frozen random function of its own (Osband et al., 2018).

    Training cancels that function where there is data, so the members disagree only elsewhere.
    """

    def __init__(self, encoder: nn.Module, inputs: int, members: int, outputs: int) -> None:
        super().__init__()
        self.encoders = nn.ModuleList([encoder, copy.deepcopy(encoder).requires_grad_(False)])
        self.heads = nn.ModuleList(Heads(members, inputs, outputs) for _ in self.encoders)
        self.heads[1].requires_grad_(False)

    def forward(self, observations: Tensor, extras: Tensor) -> Tensor:
        trained, prior = (
            heads(torch.cat([_normalised(encoder(observations)), extras], dim=1))
            for encoder, heads in zip(self.encoders, self.heads, strict=True)
        )
        return trained + prior


def _normalised(features: Tensor) -> Tensor:
    return (
        nn.functional.layer_norm(features, features.shape[1:])
        if features.shape[1] > HIDDEN
        else features
    )
