"""The intrinsic curiosity module (Pathak, Agrawal, Efros and Darrell, 2017)."""

from typing import Any

import torch
from torch import Tensor, nn

from agents.bonuses.deep.base import Batch, NetworkBonus
from agents.bonuses.deep.parts import Dynamics
from agents.core import checks
from agents.core.transitions import Transitions


class ICMBonus(NetworkBonus):
    """A forward model's squared error on φ(s′), where φ learns to tell the action.

    From Pathak et al., "Curiosity-driven Exploration by Self-supervised Prediction" (ICML 2017).

    Args:
        forward_weight: β, the forward loss's share of the whole.
        common: The arguments of `NetworkBonus`.

    Example:
        >>> env = agents.BonusWrapper(gym.make("CartPole-v1"), agents.ICMBonus())
        >>> _ = env.reset(seed=0)
        >>> sum(env.step(action)[4]["bonus"] for action in (0, 0, 1)) > 0
        True
    """

    def __init__(self, forward_weight: float = 0.2, **common: Any) -> None:
        super().__init__(**common)
        self._forward_weight = checks.number("forward_weight", forward_weight, 0, 1)

    def build(self) -> dict[str, nn.Module]:
        return {
            "dynamics": Dynamics(self),
            "ahead": self.mlp(self.features + self.action_size, self.features),
        }

    def errors(self, before: Tensor, after: Tensor, actions: Tensor) -> Tensor:
        return (
            (self.networks["ahead"](torch.cat([before, actions], dim=1)) - after).square().mean(1)
        )

    def pay(self, batch: Batch, transitions: Transitions) -> Any:
        return self.errors(*self.networks["dynamics"](batch), batch.actions)  # type: ignore[call-arg]

    def loss(self, batch: Batch) -> Tensor:
        dynamics: Any = self.networks["dynamics"]
        before, after = dynamics(batch)
        forward, inverse = (
            self.errors(before, after, batch.actions).mean(),
            dynamics.inverse_loss(before, after, batch.actions),
        )
        return self._forward_weight * forward + (1 - self._forward_weight) * inverse
