"""Gradient steps that teach a torch policy a teacher's actions, between its own updates."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from agents.core.batches import blank_batch, each_part, take
from agents.core.env_spec import EnvSpec
from agents.explore.driver import Driver
from agents.explore.losses import Loss
from agents.explore.settings import ExplorationSettings
from agents.explore.teaching import Lessons

_FEWEST_UPDATES = 8  # of a round, since each round has a fixed cost
_USUAL_WIDTH = 64
_MODEL_BATCHES = 3  # of one update, for a world model's teacher
_FEWEST_SEQUENCES = 8  # of a batch


class Imitation:
    """`length` is how many steps in a row the policy must see: 1, unless it has a memory."""

    def __init__(
        self,
        policy: nn.Module,
        loss: Loss,
        settings: ExplorationSettings,
        seed: int,
        length: int = 1,
    ) -> None:
        self.updates = 0
        self.policy = policy
        self._loss, self._settings, self._length = loss, settings, length
        self._rng = np.random.default_rng([seed, 6])
        self._optimiser: torch.optim.Optimizer | None = None
        self._taught_at = -settings.most_updates * settings.steps_per_update  # steps

    def try_out(self, spec: EnvSpec) -> None:
        """So that a policy that cannot be taught is refused now, and not in the middle of a run."""
        actions = spec.actions.sample(self._rng, 2)
        lessons = {"observations": blank_batch(spec.observation_space, 2), "actions": actions}
        lessons |= {"weights": np.ones(2), "first": np.ones(2, bool)}
        with borrowed(self.policy):
            try:
                is_taught = self._loss(each_part(lambda part: part[:, None], lessons)).requires_grad
            except (NotImplementedError, RuntimeError, AttributeError) as error:
                raise TypeError(
                    f"this policy cannot be taught {spec.action_space}: {error!r}"
                ) from error
        if not is_taught:
            raise TypeError("this policy cannot be taught: its distribution carries no gradient")

    def teach(self, driver: Driver) -> None:
        """Steps earn updates, also while there is nothing to imitate."""
        settings = self._settings
        earned = (driver.steps - self._taught_at) // settings.steps_per_update
        if earned < _FEWEST_UPDATES:
            return
        if (lessons := driver.teaching.lessons(self._length, self._rng)) is not None:
            self._taught_at = driver.steps
            updates = int(min(earned, settings.most_updates))
            if driver.teaching.follows_a_model:  # whose fine control needs a close copy
                updates *= settings.model_effort
                first = settings.model_learning_rate * self._narrowness()
                rates = np.linspace(first, 0, updates, endpoint=False)
                self.fit(lessons, rates.tolist(), _MODEL_BATCHES)
            else:
                self.fit(lessons, [settings.learning_rate] * updates)

    def _narrowness(self) -> float:
        """Adam moves a layer's output in proportion to its inputs, so a wide one gets less."""
        widths = (weight[0].numel() for weight in self.policy.parameters() if weight.ndim > 1)
        return _USUAL_WIDTH / max(_USUAL_WIDTH, *widths, 0)

    @contextmanager
    def joining(self, optimiser: torch.optim.Optimizer, driver: Driver) -> Iterator[None]:
        """Within this, each step of the learner's own optimiser has imitation's gradient too."""
        if (lessons := driver.teaching.lessons(self._length, self._rng)) is None:
            yield
            return

        weight = self._settings.model_effort if driver.teaching.follows_a_model else 1

        def add_gradient(*_: object) -> None:
            (weight * self._loss_of_a_batch(lessons)).backward()
            self.updates += 1

        with optimiser.register_step_pre_hook(add_gradient):
            yield

    def _loss_of_a_batch(self, lessons: Lessons, batches: int = 1) -> Tensor:
        count = batches * max(self._settings.batch_size // self._length, _FEWEST_SEQUENCES)
        return self._loss(take(lessons, self._rng.integers(len(lessons["actions"]), size=count)))

    def fit(self, lessons: Lessons, learning_rates: list[float], batches: int = 1) -> None:
        """One update at each of the rates, on so many batches at once."""
        settings = self._settings
        with borrowed(self.policy):
            if self._optimiser is None:
                weights = self.policy.parameters()
                self._optimiser = torch.optim.Adam(weights, settings.learning_rate, fused=True)
            inputs = _FirstLayers()
            if settings.standardise:
                inputs.measure(self.policy, lambda: self._loss_of_a_batch(lessons, 8))
            for rate in learning_rates:
                self._optimiser.param_groups[0]["lr"] = rate
                self._optimiser.zero_grad()
                self._loss_of_a_batch(lessons, batches).backward()
                inputs.step(self._optimiser)
        self.updates += len(learning_rates)


@contextmanager
def borrowed(policy: nn.Module) -> Iterator[None]:
    """Use the learner's network, and leave its modes, gradients and batch statistics as found."""
    modes = [(module, module.training) for module in policy.modules()]
    gradients = [(weight, weight.grad) for weight in policy.parameters()]
    uses_cudnn = torch.backends.cudnn.enabled
    policy.eval()
    # cuDNN cannot differentiate a recurrent layer in evaluation mode.
    torch.backends.cudnn.enabled &= not any(isinstance(one, nn.RNNBase) for one, _ in modes)
    try:
        with torch.inference_mode(False), torch.enable_grad():
            yield
    finally:
        torch.backends.cudnn.enabled = uses_cudnn
        for module, was_training in modes:
            module.training = was_training
        for weight, gradient in gradients:
            weight.grad = gradient


class _FirstLayers:
    """Steps the layers that read observations as if those were standardised.

    Otherwise a number of small range, such as MountainCar's speed, needs a weight that would take
    thousands of updates to grow.
    """

    def __init__(self) -> None:
        self._layers: dict[nn.Linear, tuple[Tensor, Tensor]] = {}

    def measure(self, policy: nn.Module, run: Callable[[], object]) -> None:
        """Note the range of each such layer's inputs, while `run` calls the policy."""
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
    def step(self, optimiser: torch.optim.Optimizer) -> None:
        before = {}
        for layer, (mean, factor) in self._layers.items():
            if layer.weight.grad is not None and layer.bias.grad is not None:
                layer.weight.grad.sub_(torch.outer(layer.bias.grad, mean)).mul_(factor)
                before[layer] = layer.weight.clone()
        optimiser.step()
        for layer, weight in before.items():
            mean, factor = self._layers[layer]
            change = (layer.weight - weight) * factor
            layer.weight.copy_(weight + change)
            layer.bias.sub_(change @ mean)
