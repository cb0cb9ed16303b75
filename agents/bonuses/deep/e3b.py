"""Exploration via elliptical episodic bonuses (Henaff, Raileanu, Jiang and Rocktäschel, 2022)."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.linalg.blas import ddot, dsymv, dsyr
from torch import Tensor, nn

from agents.bonuses.base import SPARSE_SCALE
from agents.bonuses.deep.base import Batch, NetworkBonus
from agents.bonuses.deep.episodes import starts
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

    usual_scale = 5 * SPARSE_SCALE  # an episode's first few steps make up most of its deviation

    def __init__(self, ridge: float = 0.1, **common: Any) -> None:
        super().__init__(**common)
        self._ridge = checks.number("ridge", ridge, 1e-9)
        # Each env's C⁻¹. BLAS keeps only the upper triangle, in place if it lies in columns.
        self._inverses: dict[int, np.ndarray] = {}

    def build(self) -> dict[str, nn.Module]:
        return {"dynamics": Dynamics(self)}

    def pay(self, batch: Batch, transitions: Transitions) -> Any:
        dynamics: Any = self.networks["dynamics"]
        for slot, start in starts(dynamics.phi, batch, transitions, self._inverses):
            self._inverses[slot] = np.eye(self.features, order="F") / self._ridge
            self._add(slot, start)
        after = dynamics.phi(batch.next_observations).cpu().numpy().astype(float)
        self._reached = list(zip(transitions.slots.tolist(), after, strict=True))
        return [ddot(phi, dsymv(1, self._inverses[slot], phi)) for slot, phi in self._reached]

    def follow(self, transitions: Transitions) -> None:
        for slot, phi in self._reached:
            self._add(slot, phi)

    def _add(self, slot: int, phi: np.ndarray) -> None:
        """Sherman and Morrison's update of C⁻¹."""
        inverse = self._inverses[slot]
        u = dsymv(1, inverse, phi)
        self._inverses[slot] = dsyr(-1 / (1 + ddot(phi, u)), u, a=inverse, overwrite_a=True)

    def loss(self, batch: Batch) -> Tensor:
        dynamics: Any = self.networks["dynamics"]
        return dynamics.inverse_loss(*dynamics(batch), batch.actions)

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"inverses": self._inverses}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        self._inverses = {slot: np.array(one, order="F") for slot, one in state["inverses"].items()}
