"""How far a torch policy is from advice. Each loss is 0 once the advice is followed reliably."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import Distribution, Independent, Normal

from agents.core.actions import ActionCodec
from agents.core.batches import Observations, each_part

CHANCE = 0.9  # that a policy must give the advised action; it may explore with the rest
MARGIN = 0.1  # of an advised action's value, as a share of the spread of values, as in DQfD
WIDEST = 0.6  # a Gaussian policy's deviation, as a share of half the range of actions

# From arrays of shape (sequences, steps, ...) to one number.
Loss = Callable[[dict[str, Observations]], Tensor]


def flattened(lessons: dict[str, Observations]) -> dict[str, Observations]:
    return each_part(lambda part: part.reshape(-1, *part.shape[2:]), lessons)


def of_values(values: Tensor, advised: Tensor) -> Tensor:
    margin = MARGIN * values.detach().std() + 1e-9
    rivals = (values + margin).scatter(1, advised, -torch.inf).amax(1)
    return (rivals - values.gather(1, advised)[:, 0]).relu() / margin


def of_log_chances(log_chances: Tensor) -> Tensor:
    return (math.log(CHANCE) - log_chances).relu()


def of_gaussian(normal: Normal, advised: Tensor, codec: ActionCodec) -> Tensor:
    """`advised` is from −1 to 1, and the distribution is over actions that the env will clip."""
    middle, reach = (advised.new_tensor(one) for one in codec.range)
    reach = reach.clamp(min=1e-9)
    means = (normal.mean.flatten(1) - middle) / reach
    deviations = normal.stddev.flatten(1) / reach
    # An action at a bound is taken reliably only by a mean beyond it.
    is_at_bound = advised.abs() > 0.999
    gaps = means - advised * (1 + is_at_bound * deviations.detach().clamp(max=1))
    gaps = torch.where(is_at_bound & (gaps * advised > 0), 0, gaps)
    return (gaps.square() + 0.1 * (deviations / WIDEST).log().relu()).mean(1)


def loss_of_distribution(
    distribution_of: Callable[[Tensor], Distribution], codec: ActionCodec, policy: nn.Module
) -> Loss:
    def tensor(array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, dtype=torch.float32, device=next(policy.parameters()).device)

    def loss(lessons: dict[str, Observations]) -> Tensor:
        flat = flattened(lessons)
        distribution = distribution_of(each_part(tensor, flat["observations"]))
        distribution = (
            distribution.base_dist if isinstance(distribution, Independent) else distribution
        )
        advised = tensor(codec.entries(flat["actions"]))
        if isinstance(distribution, Normal):
            losses = of_gaussian(distribution, advised, codec)
        elif codec.is_box:
            raise TypeError(
                f"for Box actions, teach needs a Normal distribution, not {distribution}"
            )
        else:
            log_chances = distribution.log_prob(advised.reshape(distribution.batch_shape))
            losses = of_log_chances(log_chances.reshape(len(advised), -1).sum(1))
        return (losses * tensor(flat["weights"])).mean()

    return loss
