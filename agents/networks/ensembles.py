"""An ensemble whose members disagree where there is no data."""

import copy

import torch
from torch import Tensor, nn

from agents.networks.dense import Dense

HIDDEN = 32


class PriorEnsemble(nn.Module):
    """Each member is added to a frozen random function of its own (Osband et al., 2018).

    Training cancels that function where there is data, so the members disagree only elsewhere.
    """

    def __init__(
        self,
        encoder: nn.Module,
        inputs: int,
        members: int,
        outputs: int,
        of_changes: nn.Module | None,
    ) -> None:
        super().__init__()
        self.encoders = nn.ModuleList([encoder, copy.deepcopy(encoder).requires_grad_(False)])
        self.of_changes = of_changes  # an encoder of the next observation less this one
        self.heads = nn.ModuleList(
            Dense(inputs, HIDDEN, outputs, members=members) for _ in self.encoders
        )
        self.heads[1].requires_grad_(False)

    def forward(self, observations: Tensor, extras: Tensor, changes: Tensor | None) -> Tensor:
        shared = [extras] if self.of_changes is None else [extras, self.of_changes(changes)]
        parts = shared, [part.detach() for part in shared]
        trained, prior = (
            heads(torch.cat([_normalised(encoder(observations)), *more], dim=1))
            for encoder, heads, more in zip(self.encoders, self.heads, parts, strict=True)
        )
        return trained + prior


def _normalised(features: Tensor) -> Tensor:
    return (
        nn.functional.layer_norm(features, features.shape[1:])
        if features.shape[1] > HIDDEN
        else features
    )
