"""One way to read the networks of Stable-Baselines3's and sb3-contrib's policies."""

import inspect
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.utils import obs_as_tensor
from torch import Tensor

from agents.core.batches import each_part, take

_SEQUENCE_LENGTH = 16  # over which a recurrent policy is unrolled, from a blank memory
_ROWS_AT_ONCE = 2048


class Heads:
    """A batch is a dict of arrays of shape (sequences, steps, ...), and so are the results."""

    def __init__(self, policy: Any) -> None:
        self._policy = policy
        self._values_of_actions = getattr(policy, "q_net", getattr(policy, "quantile_net", None))
        self._is_recurrent = hasattr(policy, "lstm_actor")
        self._length = _SEQUENCE_LENGTH if self._is_recurrent else 1
        self.takes_masks = "action_masks" in inspect.signature(policy.forward).parameters

    def parameters(self) -> Iterator[torch.nn.Parameter]:
        return (self._values_of_actions or self._policy).parameters()

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=self._policy.device)

    def batches(
        self, weights: np.ndarray, count: int, size: int, rng: np.random.Generator
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Indices into (steps, envs) arrays, of sequences that end on steps drawn by `weights`."""
        shape = count, size // self._length
        drawn = rng.choice(weights.size, shape, p=weights.reshape(-1) / weights.sum())
        for lasts, envs in zip(*np.unravel_index(drawn, weights.shape), strict=True):
            yield np.maximum(lasts[:, None] + np.arange(1 - self._length, 1), 0), envs[:, None]

    def action_scores(self, batch: dict[str, Any]) -> Tensor:
        """The log-probability of each action, or its value."""
        observations, shape = self._flat(batch["observations"]), batch["ended"].shape
        if self._values_of_actions is not None:
            values = self._values_of_actions(observations)
            return (values.mean(1) if values.ndim == 3 else values).reshape(*shape, -1)  # quantiles
        more = self._more(batch)
        if self._is_recurrent:
            policy, _ = self._policy.get_distribution(observations, more[0].pi, more[1])
        else:
            policy = self._policy.get_distribution(observations, *more)
        return policy.distribution.logits.reshape(*shape, -1)

    def evaluate(self, batch: dict[str, Any]) -> tuple[Tensor, Tensor]:
        """The critic's values, and the log-probabilities of the actions taken."""
        inputs = self._flat(batch["observations"]), self._flat(batch["actions"]), *self._more(batch)
        values, log_probabilities, _ = self._policy.evaluate_actions(*inputs)
        return values.reshape(batch["ended"].shape), log_probabilities.reshape(batch["ended"].shape)

    @torch.no_grad()
    def values(self, observations: Any, ended: np.ndarray) -> np.ndarray:
        """The critic's values of (steps, envs) observations."""
        self._policy.set_training_mode(False)
        values, (n_steps, n_envs) = np.zeros(ended.shape), ended.shape
        firsts = np.arange(0, n_steps, self._length)
        for part in np.array_split(firsts, -(-ended.size // _ROWS_AT_ONCE)):
            steps = np.minimum(part.repeat(n_envs)[:, None] + np.arange(self._length), n_steps - 1)
            at = steps, np.tile(np.arange(n_envs), len(part))[:, None]
            more = self._more({"ended": ended[at]}) if self._is_recurrent else ()
            more = (more[0].vf, more[1]) if more else ()
            predicted = self._policy.predict_values(self._flat(take(observations, at)), *more)
            values[at] = predicted.reshape(steps.shape).cpu().numpy()
        return values

    def _flat(self, batch: Any) -> Any:
        flat = each_part(lambda part: part.reshape(-1, *part.shape[2:]), batch)
        return obs_as_tensor(flat, self._policy.device)

    def _more(self, batch: dict[str, Any]) -> tuple[Any, ...]:
        """The arguments that only some policies take."""
        if self.takes_masks:
            return (self._flat(batch["masks"]),)
        if not self._is_recurrent:
            return ()
        from sb3_contrib.common.recurrent.type_aliases import RNNStates

        ended, lstm = batch["ended"], self._policy.lstm_actor
        blank = self.tensor(np.zeros((lstm.num_layers, len(ended), lstm.hidden_size), np.float32))
        starts = np.pad(ended[:, :-1], ((0, 0), (1, 0))).astype(np.float32)
        return RNNStates((blank, blank), (blank, blank)), self._flat(starts)
