"""Exploration via elliptical episodic bonuses (Henaff, Raileanu, Jiang and Rocktäschel, 2022)."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from torch import Tensor, nn

from agents.bonuses.deep.base import Batch, NetworkBonus
from agents.bonuses.deep.parts import Dynamics
from agents.core import checks
from agents.core.transitions import Transitions


class E3BBonus(NetworkBonus):
    """φ(s′)ᵀ C⁻¹ φ(s′), where C is the covariance of the episode's earlier embeddings, plus λI.

    From Henaff et al., "Exploration via Elliptical Episodic Bonuses" (NeurIPS 2022).

    Args:
        ridge: λ.
        common: The arguments of `NetworkBonus`.

    Example:
        >>> env = agents.BonusWrapper(gym.make("CartPole-v1"), agents.E3BBonus())
        >>> _ = env.reset(seed=0)
        >>> sum(env.step(action)[4]["bonus"] for action in (0, 0, 1)) > 0
        True
    """

    def __init__(self, ridge: float = 0.1, **common: Any) -> None:
        super().__init__(**common)
        self._ridge = checks.number("ridge", ridge, 1e-9)
        self._inverses: dict[int, np.ndarray] = {}

    def build(self) -> dict[str, nn.Module]:
        return {"dynamics": Dynamics(self)}

    def pay(self, batch: Batch, transitions: Transitions) -> Any:
        before, after = (
            part.cpu().numpy().astype(float) for part in self.networks["dynamics"](batch)
        )
        slots = transitions.slots.tolist()
        for slot, first, start in zip(slots, transitions.first, before, strict=True):
            if first or slot not in self._inverses:
                self._inverses[slot] = _with(
                    np.eye(self.features)[None] / self._ridge, start[None]
                )[1][0]
        bonuses, self._updated = _with(np.array([self._inverses[slot] for slot in slots]), after)
        return bonuses

    def follow(self, transitions: Transitions) -> None:
        self._inverses.update(zip(transitions.slots.tolist(), self._updated, strict=True))

    def loss(self, batch: Batch) -> Tensor:
        dynamics: Any = self.networks["dynamics"]
        return dynamics.inverse_loss(*dynamics(batch), batch.actions)

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"inverses": self._inverses}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        self._inverses = dict(state["inverses"])


def _with(inverses: np.ndarray, embeddings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each bonus b, and each C⁻¹ with its embedding added (Sherman and Morrison)."""
    u = inverses @ embeddings[..., None]
    b = embeddings[:, None] @ u
    return b[:, 0, 0], inverses - u * u.swapaxes(1, 2) / (1 + b)
