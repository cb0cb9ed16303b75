"""How far a torch policy is from a teacher."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import Distribution, Independent, TransformedDistribution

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


def of_means(means: Tensor, taught: Tensor, codec: ActionCodec) -> Tensor:
    """`means` are actions as the env takes them, and `taught` is from −1 to 1."""
    middle, reach = (means.new_tensor(one) for one in codec.range)
    scaled = (means.reshape(len(means), -1) - middle) / torch.where(reach > 0, reach, 1)
    return (scaled - taught).square().mean(1)


def _centre(distribution: Distribution) -> Tensor:
    """The mean, or for a transformed distribution its base's mean, transformed."""
    if isinstance(distribution, Independent):
        return _centre(distribution.base_dist)
    if not isinstance(distribution, TransformedDistribution):
        return distribution.mean
    centre = _centre(distribution.base_dist)
    for transform in distribution.transforms:
        centre = transform(centre)
    return centre


def loss_of_distribution(
    distribution_of: Callable[[Tensor], Distribution], codec: ActionCodec, policy: nn.Module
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
            losses = of_means(_centre(distribution), taught, codec)
        return (losses * tensor_for(policy, flat["weights"])).mean()

    return loss
