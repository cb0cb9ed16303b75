"""State entropy with random encoders (Seo et al., 2021)."""

from typing import Any

import torch
from torch import nn

from agents.bonuses.deep.base import Batch, NetworkBonus
from agents.core import checks
from agents.core.history import History
from agents.core.transitions import Transitions


class RE3Bonus(NetworkBonus):
    """log(1 + the distance to the k-th nearest stored embedding), with a frozen random φ.

    From Seo et al., "State Entropy Maximization with Random Encoders" (ICML 2021).

    Args:
        k: Which neighbour.
        memory: How many of the latest embeddings are stored.
        common: The arguments of `NetworkBonus`.

    Example:
        >>> env = agents.BonusWrapper(gym.make("CartPole-v1"), agents.RE3Bonus())
        >>> _ = env.reset(seed=0)
        >>> sum(env.step(action)[4]["bonus"] for action in (0, 0, 1)) > 0
        True
    """

    def __init__(self, k: int = 3, memory: int = 4_096, **common: Any) -> None:
        super().__init__(**common)
        self._k = checks.whole("k", k, 1)
        self._stored_ones = self.memories["embeddings"] = History(checks.whole("memory", memory, k))

    def build(self) -> dict[str, nn.Module]:
        return {"phi": self.embedding().requires_grad_(False)}

    def pay(self, batch: Batch, transitions: Transitions) -> Any:
        self._reached, stored = self.networks["phi"](batch.next_observations), self._stored_ones
        others = (
            torch.from_numpy(stored["embedding"]).to(self.device)
            if len(stored)
            else self.networks["phi"](batch.observations)
        )
        nearest = torch.cdist(self._reached, others).topk(min(self._k, len(others)), largest=False)
        return nearest.values[:, -1].log1p()

    def update(self, transitions: Transitions) -> None:
        for embedding in self._reached.cpu().numpy():
            self._stored_ones.add(embedding=embedding)
