"""The loss by which each of Stable-Baselines3's and sb3-contrib's policies imitates a teacher."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.distributions import StateDependentNoiseDistribution
from torch import Tensor

from agents.core.actions import ActionCodec
from agents.core.batches import Observations, each_part
from agents.explore import losses
from agents.explore.imitation import Imitation
from agents.explore.settings import ExplorationSettings
from agents.explore.teaching import Lessons

SEQUENCE_LENGTH = 32  # over which a recurrent policy is unrolled, from a blank memory


def q_network_of(policy: Any) -> Any:
    return getattr(policy, "q_net", getattr(policy, "quantile_net", None))


def imitation_for(
    policy: Any,
    codec: ActionCodec,
    prepare: Callable[[Observations], Observations],
    settings: ExplorationSettings,
    seed: int,
) -> Imitation:
    """`prepare` turns a batch of the env's observations into what the policy is now shown."""
    values = q_network_of(policy)
    actor = getattr(policy, "actor", None)
    is_recurrent = hasattr(policy, "lstm_actor")

    def loss(lessons: Lessons) -> Tensor:
        flat = losses.flattened(lessons)
        observations = policy.obs_to_tensor(each_part(_single, prepare(flat["observations"])))[0]
        advised = torch.as_tensor(_single(codec.entries(flat["actions"])), device=policy.device)
        if values is not None:
            q = values(observations)  # perhaps as quantiles
            each = losses.of_values(q.mean(1) if q.ndim == 3 else q, advised, settings)
        elif actor is not None:
            each = (actor._predict(observations, deterministic=True) - advised).square().mean(1)
        else:
            memory = _blank_memory(policy, lessons["first"]) if is_recurrent else ()
            distribution = policy.get_distribution(observations, *memory)
            distribution = distribution[0] if is_recurrent else distribution
            if not codec.is_box:
                each = -distribution.log_prob(
                    advised[:, 0] if codec.is_discrete else advised.float()
                )
            elif policy.squash_output:
                each = (_drawn(distribution) - advised).square().mean(1)
            else:
                each = losses.of_samples(
                    lambda: _drawn(distribution), advised, codec, settings.least_noise
                )
        return (each * losses.tensor_for(policy, flat["weights"])).mean()

    taught = values if values is not None else actor if actor is not None else policy
    return Imitation(taught, loss, settings, seed, SEQUENCE_LENGTH if is_recurrent else 1)


def _drawn(distribution: Any) -> Tensor:
    if not isinstance(distribution, StateDependentNoiseDistribution):
        return distribution.sample()
    drawn = distribution.distribution.rsample()  # gSDE's own noise is fixed for a rollout
    return drawn if distribution.bijector is None else drawn.tanh()


def _single(array: np.ndarray) -> np.ndarray:
    """Some devices, such as Apple's, have no double precision."""
    return array.astype(np.float32) if array.dtype == np.float64 else array


def _blank_memory(policy: Any, first: np.ndarray) -> tuple[tuple[Tensor, Tensor], Tensor]:
    lstm = policy.lstm_actor
    blank = torch.zeros(lstm.num_layers, len(first), lstm.hidden_size, device=policy.device)
    return (blank, blank), torch.as_tensor(first.ravel(), dtype=torch.float32, device=policy.device)
