"""Never give up (Badia et al., 2020)."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from torch import Tensor, nn

from agents.bonuses.deep.base import Batch, NetworkBonus
from agents.bonuses.deep.episodes import EpisodeMemory
from agents.bonuses.deep.parts import Distillation, Dynamics
from agents.core import checks
from agents.core.transitions import Transitions
from agents.networks.moments import RunningScalar

NEIGHBOURS = 10
EPSILON, CLUSTER, FLOOR = 1e-4, 0.008, 1e-3  # the paper's ε, ξ and c
MOST_SIMILAR, MOST_LIFELONG = 8, 5  # its s_m and L


class NGUBonus(NetworkBonus):
    """An episodic pseudo-count of φ(s′), times a lifelong factor from RND.

    From Badia et al., "Never Give Up" (ICLR 2020): its reward, without its family of policies.

    Args:
        lifelong: False leaves the episodic part alone.
        common: The arguments of `NetworkBonus`.

    Example:
        >>> env = agents.BonusWrapper(gym.make("CartPole-v1"), agents.NGUBonus())
        >>> _ = env.reset(seed=0)
        >>> sum(env.step(action)[4]["bonus"] for action in (0, 1) * 5) > 0
        True
    """

    usual_scaling = "min-max"

    def __init__(self, lifelong: bool = True, **common: Any) -> None:
        super().__init__(**common)
        self._is_lifelong = checks.flag("lifelong", lifelong)
        self._memory = self.memories["episodes"] = EpisodeMemory()
        self._distances, self._errors = RunningScalar(), RunningScalar()

    def build(self) -> dict[str, nn.Module]:
        return {"dynamics": Dynamics(self)} | (
            {"gap": Distillation(self)} if self._is_lifelong else {}
        )

    def pay(self, batch: Batch, transitions: Transitions) -> Any:
        dynamics: Any = self.networks["dynamics"]
        episodes = self._memory.earlier(dynamics.phi, batch, transitions)
        nearest = np.full((len(episodes), NEIGHBOURS), np.inf)
        for row, (earlier, reached) in zip(nearest, episodes, strict=True):
            squares = np.sort(np.square(earlier - reached).sum(axis=1))[:NEIGHBOURS]
            row[: len(squares)] = squares
        self._nearest = nearest[np.isfinite(nearest)]
        usual = self._distances.mean or self._nearest.mean() or 1.0
        kernels = EPSILON / ((nearest / usual - CLUSTER).clip(0) + EPSILON)
        similarity = np.sqrt(kernels.sum(axis=1)) + FLOOR
        episodic = (similarity <= MOST_SIMILAR) / similarity
        if not self._is_lifelong:
            return episodic
        self._latest = self.networks["gap"](batch.next_observations).square().mean(1).cpu().numpy()
        surprise = (self._latest - self._errors.mean) / (self._errors.spread or 1.0)
        return episodic * (1 + surprise).clip(1, MOST_LIFELONG)

    def follow(self, transitions: Transitions) -> None:
        self._memory.keep()

    def update(self, transitions: Transitions) -> None:
        self._distances.add(self._nearest)
        if self._is_lifelong:
            self._errors.add(self._latest)

    def loss(self, batch: Batch) -> Tensor:
        dynamics: Any = self.networks["dynamics"]
        gap = (
            self.networks["gap"](batch.next_observations).square().mean()
            if self._is_lifelong
            else 0
        )
        return dynamics.inverse_loss(*dynamics(batch), batch.actions) + gap

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {
            "distances": self._distances.sums,
            "errors": self._errors.sums,
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        self._distances.load(state["distances"])
        self._errors.load(state["errors"])


def episodic_part(**common: Any) -> NGUBonus:
    return NGUBonus(lifelong=False, **common)
