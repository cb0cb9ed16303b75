"""The torch path of `RNDBonus`."""

from typing import Any

from torch import Tensor, nn

from agents.bonuses.deep.base import Batch, NetworkBonus
from agents.bonuses.deep.parts import Distillation
from agents.core.transitions import Transitions


class TorchRND(NetworkBonus):
    def build(self) -> dict[str, nn.Module]:
        return {"gap": Distillation(self)}

    def pay(self, batch: Batch, transitions: Transitions) -> Any:
        return self.networks["gap"](batch.next_observations).square().mean(1)

    def loss(self, batch: Batch) -> Tensor:
        return self.networks["gap"](batch.next_observations).square().mean()
