"""SUN's goal-conditioned successor values, and how they are learned (Yang et al., 2026)."""

import copy

import torch
from torch import Tensor, nn

from agents.core.saving import Stateful
from agents.networks.encoders import train_mode

DISCOUNT = 0.99
TRACE_DECAY = 0.95
LEARNING_RATE = 1e-3
WIDTH = 64


class SuccessorNetwork(nn.Module):
    """Q(s, g, ·), from the features of the state, those of the goal, and their product."""

    def __init__(self, encoder: nn.Module, features: int, choices: int) -> None:
        super().__init__()
        self.of_state, self.of_goal = (
            nn.Sequential(copy.deepcopy(encoder), nn.Linear(features, WIDTH)) for _ in range(2)
        )
        self.head = nn.Sequential(nn.Linear(3 * WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, choices))

    def forward(self, states: Tensor, goals: Tensor) -> Tensor:
        """Both are already encoded, and are broadcast against each other."""
        states, goals = torch.broadcast_tensors(states, goals)
        return self.head(torch.cat([states, goals, states * goals], dim=-1))

    def along(self, sequences: Tensor, goals: Tensor) -> Tensor:
        """From (steps, sequences, ...) and (goals, sequences, ...), to values on those axes."""
        states = self.of_state(sequences.flatten(0, 1)).unflatten(0, sequences.shape[:2])
        targets = self.of_goal(goals.flatten(0, 1)).unflatten(0, goals.shape[:2])
        return self(states[:, None], targets)


class Learner(Stateful):
    """Double DQN with Watkins's Q(λ)."""

    saved_fields = {"network": "network", "target": "_target", "optimiser": "_optimiser"}

    def __init__(self, network: SuccessorNetwork, polyak: float) -> None:
        self.network = network
        self._target = copy.deepcopy(network)
        self._polyak = polyak
        self._optimiser = torch.optim.AdamW(network.parameters(), LEARNING_RATE, fused=True)

    @torch.no_grad()
    def values(self, states: Tensor, goals: Tensor) -> Tensor:
        return self.network.along(states[None], goals)[0]

    @torch.enable_grad()
    def fit(
        self,
        states: Tensor,
        goals: Tensor,
        choices: Tensor,
        reached: Tensor,
        ended: Tensor,
        is_step: Tensor,
    ) -> None:
        """`states` has one step more than the rest, and `reached` an axis for the goals."""
        train_mode(self.network)
        values = self.network.along(states, goals)
        self.network.eval()
        taken = choices[:, None, :, None].expand(*reached.shape, 1)
        with torch.no_grad():
            greedy = values[1:].argmax(-1, keepdim=True)
            ahead = self._target.along(states[1:], goals).gather(-1, greedy)[..., 0]
            goes_on = (greedy[:-1] == taken[1:])[..., 0] & is_step[1:, None]
            targets = q_lambda_targets(ahead, goes_on, reached, ended[:, None])
        losses = nn.functional.huber_loss(
            values[:-1].gather(-1, taken)[..., 0], targets, reduction="none"
        )
        self._optimiser.zero_grad()
        (losses * is_step[:, None]).mean().backward()
        self._optimiser.step()
        with torch.no_grad():
            for slow, fast in zip(
                self._target.parameters(), self.network.parameters(), strict=True
            ):
                slow.lerp_(fast, self._polyak)
            for old, new in zip(self._target.buffers(), self.network.buffers(), strict=True):
                old.copy_(new)


def q_lambda_targets(ahead: Tensor, goes_on: Tensor, reached: Tensor, ended: Tensor) -> Tensor:
    """The trace is cut wherever the next action was not greedy. Steps are the first axis."""
    targets = torch.empty_like(ahead)
    for step in reversed(range(len(ahead))):
        future = ahead[step]
        if step < len(goes_on):
            future = future.lerp(targets[step + 1], TRACE_DECAY * goes_on[step])
        targets[step] = torch.where(reached[step], 1.0, DISCOUNT * future * ~ended[step]).clamp(
            0, 1
        )
    return targets
