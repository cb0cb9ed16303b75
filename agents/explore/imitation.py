"""Gradient steps that teach a torch policy an adviser's actions, between its own updates."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from agents.core.batches import Observations, stack
from agents.explore.losses import Loss
from agents.explore.teaching import Lessons, Teacher

ROUND = 256  # the fewest of the learner's steps between rounds
STEPS_PER_UPDATE = 32
FIRST_UPDATES = 400  # at most, when an adviser has just passed its trial
BATCH_SIZE = 128
LEARNING_RATE = 1e-3
GRADIENT_CLIP = 0.5
LEARNED = 0.02  # the loss below which there is nothing left to teach
PATIENCE = 5  # updates in a row at that loss, after which a round ends


class Imitation:
    """`length` is how many steps in a row the policy must see: 1, unless it has a memory."""

    def __init__(self, policy: nn.Module, loss: Loss, seed: int, length: int = 1) -> None:
        self.updates = 0
        self.loss = np.nan  # the latest
        self.policy = policy
        self._loss = loss
        self._length = length
        self._rng = np.random.default_rng([seed, 6])
        self._lessons: object = None
        self._taught_at = 0

    def teach(self, teacher: Teacher, learner_steps: int) -> None:
        is_new = teacher.lessons is not self._lessons
        if not (teacher.is_teaching or teacher.is_rehearsing):
            self._taught_at = learner_steps
            return
        if learner_steps - self._taught_at < ROUND and not is_new:
            return
        updates = FIRST_UPDATES if is_new else (learner_steps - self._taught_at) // STEPS_PER_UPDATE
        self._lessons, self._taught_at = teacher.lessons, learner_steps
        self.fit(teacher.lessons, updates, is_new)

    def fit(self, sources: Sequence[Lessons], updates: int, is_new: bool) -> None:
        """At most so many updates. New lessons get a new optimiser."""
        sources = [lessons for lessons in sources if len(lessons.history)]
        was_training = self.policy.training
        self.policy.eval()  # batch statistics must stay those of the learner's own data
        with torch.enable_grad():
            if is_new:
                self._optimiser = torch.optim.Adam(
                    self.policy.parameters(), LEARNING_RATE, fused=True
                )
                self._inputs = _FirstLayers(
                    self.policy, lambda: self._loss(self._sample(sources, 8))
                )
            self._update(sources, updates)
        self.policy.zero_grad()
        self.policy.train(was_training)

    def _sample(self, sources: Sequence[Lessons], batches: int = 1) -> dict[str, Observations]:
        count = batches * max(BATCH_SIZE // self._length, 8) // len(sources)
        return stack(
            [one.sample(count, self._length, self._rng) for one in sources], np.concatenate
        )

    def _update(self, sources: Sequence[Lessons], updates: int) -> None:
        learned = 0
        for _ in range(updates):
            # cuDNN cannot differentiate an LSTM in evaluation mode.
            with torch.backends.cudnn.flags(enabled=self._length == 1):
                loss = self._loss(self._sample(sources))
            self.loss = loss.item()
            learned = learned + 1 if self.loss < LEARNED else 0
            if learned == PATIENCE:
                return
            self._optimiser.zero_grad()
            loss.backward()
            self._inputs.step(self._optimiser, self.policy)
            self.updates += 1


class _FirstLayers:
    """Steps the layers that read observations as if those were standardised.

    Otherwise a number of small range, such as MountainCar's speed, needs a weight that would take
    thousands of updates to grow.
    """

    def __init__(self, policy: nn.Module, run: Callable[[], object]) -> None:
        self._layers: dict[nn.Linear, tuple[Tensor, Tensor]] = {}
        layers = [
            part
            for part in policy.modules()
            if isinstance(part, nn.Linear) and part.bias is not None
        ]
        hooks = [layer.register_forward_pre_hook(self._note) for layer in layers]
        try:
            run()
        finally:
            for hook in hooks:
                hook.remove()

    def _note(self, layer: nn.Linear, arguments: tuple[Tensor, ...]) -> None:
        if not arguments[0].requires_grad:
            inputs = arguments[0].flatten(0, -2)
            reach = (inputs.amax(0) - inputs.amin(0)) / 4
            self._layers[layer] = inputs.mean(0), torch.where(reach > 0, 1 / reach, 0)

    @torch.no_grad()
    def step(self, optimiser: torch.optim.Optimizer, policy: nn.Module) -> None:
        before = {}
        for layer, (mean, factor) in self._layers.items():
            if layer.weight.grad is not None and layer.bias.grad is not None:
                layer.weight.grad.sub_(torch.outer(layer.bias.grad, mean)).mul_(factor)
                before[layer] = layer.weight.clone()
        nn.utils.clip_grad_norm_(policy.parameters(), GRADIENT_CLIP)
        optimiser.step()
        for layer, weight in before.items():
            mean, factor = self._layers[layer]
            change = (layer.weight - weight) * factor
            layer.weight.copy_(weight + change)
            layer.bias.sub_(change @ mean)
