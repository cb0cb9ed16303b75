"""How far a torch policy is from a teacher."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import Distribution

from agents.core.actions import ActionCodec
from agents.core.batches import Observations, each_part
from agents.explore.settings import ExplorationSettings
from agents.explore.teaching import Lessons

Loss = Callable[[Lessons], Tensor]


def flattened(lessons: Lessons) -> dict[str, Observations]:
    return each_part(lambda part: part.reshape(-1, *part.shape[2:]), lessons)


def tensor_for(policy: nn.Module, array: np.ndarray) -> Tensor:
    """In the precision of its weights, as some devices have no other."""
    weight = next(policy.parameters())
    return torch.as_tensor(array, dtype=weight.dtype, device=weight.device)


def of_values(values: Tensor, taught: Tensor, settings: ExplorationSettings) -> Tensor:
    """The large-margin loss of DQfD (Hester et al., 2018), in units of the values' spread."""
    margin = settings.margin * values.detach().std() + 1e-9
    rivals = (values + margin).scatter(1, taught, -torch.inf).amax(1)
    return (rivals - values.gather(1, taught)[:, 0]).relu() / margin


def of_samples(
    draw: Callable[[], Tensor], taught: Tensor, codec: ActionCodec, least_noise: float
) -> Tensor:
    """The squared error of the action that the env would get, with `taught` from −1 to 1.

    The policy's noise counts, since a teacher may lead only by having none. But a policy that has
    lost all noise cannot learn by itself, so it counts only while it is above `least_noise`.
    """
    space: Any = codec.space
    drawn = torch.stack([draw(), draw()]).reshape(2, len(taught), -1)
    low, high, middle, reach = map(drawn.new_tensor, (space.low, space.high, *codec.range))
    is_noisy = drawn.detach().diff(dim=0)[0].square().mean(0) / 2 > (least_noise * reach) ** 2
    # The gradient passes through the clipping, to bring back an action from the wrong bound.
    clipped = drawn + (drawn.clamp(low.ravel(), high.ravel()) - drawn).detach()
    one, other = (clipped - middle) / torch.where(reach > 0, reach, 1) - taught
    # The noise of two draws is independent, so it drops out of their product.
    return (one * torch.where(is_noisy, one, other)).mean(1)


def loss_of_distribution(
    distribution_of: Callable[[Tensor], Distribution],
    codec: ActionCodec,
    policy: nn.Module,
    settings: ExplorationSettings,
) -> Loss:
    def loss(lessons: Lessons) -> Tensor:
        flat = flattened(lessons)
        observations = each_part(lambda part: tensor_for(policy, part), flat["observations"])
        distribution = distribution_of(observations)
        if not isinstance(distribution, Distribution):
            raise TypeError(f"teach needs a torch Distribution, not {type(distribution).__name__}")
        taught = tensor_for(policy, codec.entries(flat["actions"]))
        if not codec.is_box:
            shape = distribution.batch_shape + distribution.event_shape
            losses = -distribution.log_prob(taught.reshape(shape)).reshape(len(taught), -1).sum(1)
        else:
            draw = distribution.rsample if distribution.has_rsample else lambda: distribution.mean
            losses = of_samples(draw, taught, codec, settings.least_noise)
        return (losses * tensor_for(policy, flat["weights"])).mean()

    return loss
