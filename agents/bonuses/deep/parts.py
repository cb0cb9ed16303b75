"""The networks and losses that several bonuses share."""

import torch
from torch import Tensor, nn

from agents.bonuses.deep.base import Batch, NetworkBonus
from agents.networks.encoders import redraw


class Dynamics(nn.Module):
    """An embedding φ, and a model that tells the action from φ(s) and φ(s′)."""

    def __init__(self, bonus: NetworkBonus) -> None:
        super().__init__()
        self.phi = bonus.embedding()
        self.inverse = bonus.mlp(2 * bonus.features, bonus.action_size)
        self._groups = bonus.layout.actions.groups

    def forward(self, batch: Batch) -> tuple[Tensor, ...]:
        """φ(s) and φ(s′)."""
        return self.phi(torch.cat([batch.observations, batch.next_observations])).chunk(2)

    def inverse_loss(self, before: Tensor, after: Tensor, actions: Tensor) -> Tensor:
        told = self.inverse(torch.cat([before, after], dim=1))
        if not self._groups:
            return nn.functional.mse_loss(told, actions)
        pairs = told.split(self._groups, dim=1), actions.split(self._groups, dim=1)
        return torch.stack(list(map(nn.functional.cross_entropy, *pairs))).mean()


class Distillation(nn.Module):
    """The gap between a trained network and a frozen random one."""

    def __init__(self, bonus: NetworkBonus) -> None:
        super().__init__()
        self.predictor = bonus.embedding()
        self.target = bonus.embedding()
        redraw(self.target)
        self.target.requires_grad_(False)

    def forward(self, observations: Tensor) -> Tensor:
        return self.predictor(observations) - self.target(observations)
