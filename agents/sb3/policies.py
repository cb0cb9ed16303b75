"""One way to read how Stable-Baselines3's and sb3-contrib's policies choose actions."""

import inspect
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.utils import obs_as_tensor
from torch import Tensor

from agents.core.batches import each_part

_SEQUENCE_LENGTH = 16  # over which a recurrent policy is unrolled, from a blank memory


class Head:
    """A batch is a dict of arrays of shape (sequences, steps, ...)."""

    def __init__(self, policy: Any) -> None:
        self._policy = policy
        self._values = getattr(policy, "q_net", getattr(policy, "quantile_net", None))
        self.gives_values = self._values is not None
        self._actor = getattr(policy, "actor", None)  # off-policy, with Box actions
        self._is_recurrent = hasattr(policy, "lstm_actor")
        self._takes_masks = "action_masks" in inspect.signature(policy.forward).parameters

    def parameters(self) -> Iterator[torch.nn.Parameter]:
        return (self._values or self._actor or self._policy).parameters()

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=self._policy.device)

    def batches(
        self, weights: np.ndarray, count: int, size: int, rng: np.random.Generator
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Indices into (steps, envs) arrays, of sequences that end on steps drawn by `weights`."""
        length = _SEQUENCE_LENGTH if self._is_recurrent else 1
        drawn = rng.choice(
            weights.size, (count, size // length), p=weights.reshape(-1) / weights.sum()
        )
        for lasts, envs in zip(*np.unravel_index(drawn, weights.shape), strict=True):
            yield np.maximum(lasts[:, None] + np.arange(1 - length, 1), 0), envs[:, None]

    def action_scores(self, batch: dict[str, Any]) -> Tensor:
        """The log-probability of each action, or its value, as (sequences, steps, actions)."""
        ended = batch["ended"]
        if self._values is not None:
            values = self._values(self._flat(batch["observations"]))
            return (values.mean(1) if values.ndim == 3 else values).reshape(
                *ended.shape, -1
            )  # quantiles
        return self._distribution(batch).distribution.logits.reshape(*ended.shape, -1)

    def action_errors(self, batch: dict[str, Any]) -> Tensor:
        """How far the policy's Box actions are from the advised ones, as shares of their range."""
        policy, space = self._policy, self._policy.action_space
        if self._actor is None:
            chosen = self._distribution(batch).mode()
        else:
            chosen = self._actor._predict(self._flat(batch["observations"]), deterministic=True)
        low, high = (self.tensor(bound.ravel()) for bound in (space.low, space.high))
        advised = self.tensor(batch["advice"]).reshape(chosen.shape).to(chosen.dtype)
        if policy.squash_output:
            chosen = low + (chosen + 1) * (high - low) / 2
        # An action beyond a bound is clipped to it.
        is_right = ((advised >= high) & (chosen > high)) | ((advised <= low) & (chosen < low))
        return (chosen - advised) * ~is_right / (high - low)

    def _distribution(self, batch: dict[str, Any]) -> Any:
        observations, ended = self._flat(batch["observations"]), batch["ended"]
        if self._is_recurrent:
            lstm = self._policy.lstm_actor
            blank = self.tensor(
                np.zeros((lstm.num_layers, len(ended), lstm.hidden_size), np.float32)
            )
            starts = self._flat(np.pad(ended[:, :-1], ((0, 0), (1, 0))).astype(np.float32))
            policy, _ = self._policy.get_distribution(observations, (blank, blank), starts)
        else:
            masks = [self._flat(batch["masks"])] if self._takes_masks else []
            policy = self._policy.get_distribution(observations, *masks)
        return policy

    def _flat(self, batch: Any) -> Any:
        flat = each_part(lambda part: part.reshape(-1, *part.shape[2:]), batch)
        return obs_as_tensor(flat, self._policy.device)
