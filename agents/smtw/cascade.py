"""The cascade of section 3 of the paper: clone the demonstrator, then regress the bonus."""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from agents.smtw.batches import Dataset, History
from agents.smtw.network import Network
from agents.smtw.recipes import Recipe

Loss = Callable[[Tensor, History], Tensor]  # of each step
Progress = Callable[[str, int, int], None]  # the stage, the epochs done, and their total
_HISTORIES_AT_ONCE = 32  # where no gradient is needed


@dataclass
class Cascade:
    data: Dataset
    parts: Mapping[str, Sequence[int]]  # the histories for training, validation and test
    recipe: Recipe
    device: torch.device
    rng: np.random.Generator
    progress: Progress

    @property
    def training(self) -> Sequence[int]:
        return self.parts["training"]

    def run(self, clone: Network, encoder: nn.Module | None) -> tuple[Network, dict[str, float]]:
        """The bonus network, and figures about its training."""
        recipe = self.recipe
        self._fit("clone", clone, cloning_loss, recipe.clone_rate, recipe.clone_epochs)
        lowest = self._set_targets(clone)
        floor = lowest if recipe.floor is None else recipe.floor

        shape = replace(clone.architecture, output_per_action=recipe.output_per_action)
        bonus = Network(shape, copy.deepcopy(encoder))
        if recipe.warm_start:
            bonus.encoder, bonus.lstm = copy.deepcopy(clone.encoder), copy.deepcopy(clone.lstm)
            if recipe.output_per_action:
                bonus.hidden = copy.deepcopy(clone.hidden)
        self._fit(
            "bonus", bonus, self._regression_loss(floor), recipe.bonus_rate, recipe.bonus_epochs
        )
        with torch.no_grad():
            for parameter in bonus.output.parameters():
                parameter.mul_(recipe.unit)

        figures = {"floor": floor}
        for part, members in self.parts.items():
            for stage, network in (("clone", clone), ("bonus", bonus)) if members else ():
                _, right, steps = measure(network, self.data, members, self.device)
                figures[f"{stage}_{part}_accuracy"] = right / steps
        return bonus, figures

    def _fit(self, stage: str, network: Network, loss: Loss, rate: float, epochs: int) -> None:
        recipe = self.recipe
        optimiser = torch.optim.Adam(network.to(self.device).train().parameters(), rate, fused=True)
        updates = epochs * math.ceil(len(self.training) / recipe.batch_size)
        schedule = (
            torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, updates)
            if recipe.one_cycle
            else None
        )
        for epoch in range(epochs):
            self.progress(stage, epoch, epochs)
            for _, frames, batch in self.data.batches(
                self.training, recipe.batch_size, self.device, self.rng
            ):
                losses = loss(network(frames, batch.frame_of, batch.context), batch)
                optimiser.zero_grad()
                ((losses * batch.is_step).sum() / batch.is_step.sum()).backward()
                if recipe.gradient_clip is not None:
                    nn.utils.clip_grad_norm_(network.parameters(), recipe.gradient_clip)
                optimiser.step()
                if schedule is not None:
                    schedule.step()
        self.progress(stage, epochs, epochs)
        network.eval()

    @torch.no_grad()
    def _set_targets(self, clone: Network) -> float:
        """Give each training step its target, and return the lowest."""
        histories = self.data.histories
        for members, frames, batch in self.data.batches(
            self.training, _HISTORIES_AT_ONCE, self.device
        ):
            targets = bellman_targets(
                clone(frames, batch.frame_of, batch.context), batch, self.recipe
            )
            for member, row in zip(members, targets.cpu(), strict=True):
                histories[member].targets.copy_(row[: len(histories[member].labels)])
        return min(float(histories[member].targets.min()) for member in self.training)

    def _regression_loss(self, floor: float) -> Loss:
        def loss(values: Tensor, batch: History) -> Tensor:
            n_actions, unit = values.shape[-1], self.recipe.unit
            shift = torch.from_numpy(self.rng.integers(1, n_actions, batch.labels.shape))
            other = (batch.labels + shift.to(self.device)) % n_actions
            shown_error = _at(values, batch.labels) - batch.targets / unit
            return shown_error**2 + (_at(values, other) - floor / unit) ** 2

        return loss


@torch.no_grad()
def measure(
    network: Network, data: Dataset, members: Any, device: torch.device, of_step: Loss | None = None
) -> tuple[float, float, float]:
    """Summed over some histories: the loss, the right best actions, and the steps."""
    loss = right = steps = 0.0
    for _, frames, batch in data.batches(list(members), _HISTORIES_AT_ONCE, device):
        values = network(frames, batch.frame_of, batch.context)
        loss += float(((of_step or cloning_loss)(values, batch) * batch.is_step).sum())
        right += float(((values.argmax(-1) == batch.labels) * batch.is_step).sum())
        steps += float(batch.is_step.sum())
    return loss, right, steps


def cloning_loss(logits: Tensor, batch: History) -> Tensor:
    return -_at(logits.log_softmax(-1), batch.labels)


def bellman_targets(q: Tensor, batch: History, recipe: Recipe) -> Tensor:
    """Q(h, a) − γ max Q(h′, ·) − R, with the clone's logits read as Q."""
    if recipe.normalised_targets:
        q = q.log_softmax(-1)
    ahead = nn.functional.pad((q.amax(-1) * batch.is_step)[:, 1:], (0, 1))
    if recipe.normalised_targets:
        return _at(q, batch.labels) - recipe.discount * ahead * ~batch.terminated
    return _at(q, batch.labels) - recipe.discount * ahead - batch.rewards


def _at(values: Tensor, actions: Tensor) -> Tensor:
    return values.gather(-1, actions.unsqueeze(-1)).squeeze(-1)
