"""The networks and losses that several bonuses share."""

from typing import Any

import torch
from torch import Tensor, nn

from agents.bonuses.deep.base import Batch, NetworkBonus


class Dynamics(nn.Module):
    """An embedding φ, and a model that tells the action from φ(s) and φ(s′)."""

    def __init__(self, bonus: NetworkBonus) -> None:
        super().__init__()
        self.phi, self.inverse = bonus.embedding(), bonus.mlp(2 * bonus.features, bonus.action_size)
        self._is_discrete = bool(bonus.layout.n_actions)

    def forward(self, batch: Batch) -> Any:
        """φ(s) and φ(s′)."""
        return self.phi(torch.cat([batch.observations, batch.next_observations])).chunk(2)

    def inverse_loss(self, before: Tensor, after: Tensor, actions: Tensor) -> Tensor:
        told = self.inverse(torch.cat([before, after], dim=1))
        return (nn.functional.cross_entropy if self._is_discrete else nn.functional.mse_loss)(
            told, actions
        )


class Distillation(nn.Module):
    """The gap between a trained network and a frozen random one."""

    def __init__(self, bonus: NetworkBonus) -> None:
        super().__init__()
        self.predictor, self.target = bonus.embedding(), bonus.embedding().requires_grad_(False)

    def forward(self, observations: Tensor) -> Tensor:
        return self.predictor(observations) - self.target(observations)
