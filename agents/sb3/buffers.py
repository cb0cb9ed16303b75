"""Replay buffers whose env rewards come from the current reward model when sampled."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from stable_baselines3.common.buffers import DictReplayBuffer, ReplayBuffer

from agents.core.plugin import Transition
from agents.reward_models.base import RewardModel
from agents.sb3.vec_envs import one_of_batch


class Filling:
    """Mixed into the class of whichever buffer Stable-Baselines3 chose."""

    reward_model: RewardModel
    as_given: Callable[[Any], Any]  # from a stored observation to the env's own
    known_rewards: np.ndarray  # the monitor's reward and any bonus
    states: np.ndarray
    rewards: np.ndarray
    actions: np.ndarray
    observations: Any
    pos: int
    full: bool

    def note(self, transitions: Sequence[Transition], known_rewards: Sequence[float]) -> None:
        """Call before `add`."""
        self.known_rewards[self.pos] = known_rewards
        self.states[self.pos] = [step.state or 0 for step in transitions]

    def _get_samples(self, batch_inds: np.ndarray, env: Any = None) -> Any:
        # An n-step buffer sums the rows that follow, so those are filled in first.
        size, n_envs = self.rewards.shape
        rows = (batch_inds[:, None] + np.arange(getattr(self, "n_steps", 1))).reshape(-1) % size
        rows = rows[rows < (size if self.full else self.pos)]
        at = rows.repeat(n_envs), np.tile(np.arange(n_envs), len(rows))
        observations = (
            self.as_given(one_of_batch(self.observations, one)) for one in zip(*at, strict=True)
        )
        actions = self.actions[at][:, 0].astype(np.int64) - self.reward_model.layout.first_action
        estimates = self.reward_model.estimate(observations, self.states[at], actions)
        self.rewards[at] = self.known_rewards[at] + estimates
        return super()._get_samples(batch_inds, env)  # type: ignore[misc]

    def __reduce__(self) -> tuple[Any, ...]:
        # Saved as the plain class with its extra arrays, which `as_filling` takes up again.
        state = {k: v for k, v in vars(self).items() if k not in ("reward_model", "as_given")}
        return object.__new__, (type(self).__bases__[1],), state


@cache
def _filling_class(plain: type) -> type:
    return type(f"Filling{plain.__name__}", (Filling, plain), {})


def as_filling(buffer: Any, model: RewardModel, as_given: Callable[[Any], Any]) -> Any:
    """Converting the buffer afterwards, rather than passing a class, keeps `n_steps` in force."""
    if type(buffer).sample not in (ReplayBuffer.sample, DictReplayBuffer.sample):
        raise TypeError(
            f"{type(buffer).__name__} samples in its own way, so its rewards cannot be filled in. "
            "Use ExploreWrapper."
        )
    if not hasattr(buffer, "known_rewards"):
        if buffer.size():
            raise ValueError("this replay buffer was not filled under with_explorer")
        buffer.known_rewards = np.zeros_like(buffer.rewards)
        buffer.states = np.zeros(buffer.rewards.shape, np.int64)
    if not isinstance(buffer, Filling):
        plain, buffer = buffer, object.__new__(_filling_class(buffer.__class__))
        vars(buffer).update(vars(plain))
    buffer.reward_model, buffer.as_given = model, as_given
    return buffer
