"""Replay buffers whose env rewards come from the current reward model when sampled."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from stable_baselines3.common.buffers import DictReplayBuffer, ReplayBuffer
from stable_baselines3.common.type_aliases import ReplayBufferSamples
from stable_baselines3.common.vec_env import VecNormalize

from agents.core.batches import Observations, take
from agents.core.rewards import RewardParts
from agents.core.transitions import Transitions
from agents.io import formats, storage
from agents.rewards.base import RewardModel

# The arrays that a filling buffer adds. A row that is not `to_fill` keeps the reward that it has.
EXTRA_ARRAYS = {
    "known_rewards": np.float32,  # the monitor's reward and any bonus
    "states": np.int64,
    "next_states": np.int64,
    "seen_rewards": np.float64,
    "observed": bool,
    "final": bool,
    "to_fill": bool,
}
_ROWS_AT_ONCE = 4096
# From stored observations, next observations and actions, to those that the env gave and took.
AsGiven = Callable[
    [Observations, Observations, np.ndarray], tuple[Observations, Observations, np.ndarray]
]


class Filling:
    """Mixed into the class of whichever buffer Stable-Baselines3 chose."""

    reward_model: RewardModel
    as_given: AsGiven
    known_rewards: np.ndarray
    states: np.ndarray
    next_states: np.ndarray
    seen_rewards: np.ndarray
    observed: np.ndarray
    final: np.ndarray
    to_fill: np.ndarray
    rewards: np.ndarray
    actions: np.ndarray
    observations: Observations
    next_observations: Observations
    optimize_memory_usage: bool
    pos: int
    full: bool

    def note(self, steps: Transitions, parts: RewardParts) -> None:
        """Call before `add`."""
        row = self.pos
        self.to_fill[row] = True
        self.known_rewards[row] = parts.monitor + parts.bonus
        self.seen_rewards[row] = steps.rewards
        self.observed[row] = steps.observed
        self.final[row] = steps.final
        self.states[row] = 0 if steps.states is None else steps.states
        self.next_states[row] = 0 if steps.next_states is None else steps.next_states

    def _get_samples(
        self, batch_inds: np.ndarray, env: VecNormalize | None = None
    ) -> ReplayBufferSamples:
        # An n-step buffer sums the rows that follow, so those are filled in first.
        following = batch_inds[:, None] + np.arange(getattr(self, "n_steps", 1))
        self._fill(following.reshape(-1) % len(self.rewards))
        return super()._get_samples(batch_inds, env)  # type: ignore[misc]

    def fill_all(self) -> None:
        rows = np.arange(len(self.rewards) if self.full else self.pos)
        for first in range(0, len(rows), _ROWS_AT_ONCE):
            self._fill(rows[first : first + _ROWS_AT_ONCE])

    def _fill(self, rows: np.ndarray) -> None:
        model, (places, envs) = self.reward_model, np.nonzero(self.to_fill[rows])
        at = rows[places], envs
        before = after = None
        if model.reads_observations:
            before = take(self.observations, at)
            following = (at[0] + 1) % len(self.rewards), envs
            after = (
                take(self.observations, following)
                if self.optimize_memory_usage
                else take(self.next_observations, at)
            )
        before, after, actions = self.as_given(before, after, self.actions[at])
        states = (self.states[at], self.next_states[at]) if model.layout.n_states else (None, None)
        steps = Transitions.from_arrays(
            observations=before,
            next_observations=after,
            states=states[0],
            next_states=states[1],
            actions=actions,
            terminated=self.final[at],
            ended_by_monitor=np.zeros(len(envs), bool),
            rewards=self.seen_rewards[at],
            observed=self.observed[at],
        )
        self.rewards[at] = self.known_rewards[at] + model.filled_in(steps)

    def __reduce__(self) -> tuple[Any, ...]:
        """Saved as the plain class, with every reward filled in and the model that filled them."""
        self.fill_all()
        state = {k: v for k, v in vars(self).items() if k not in ("reward_model", "as_given")}
        state["saved_model"] = storage.to_bytes(formats.PLUG_IN, self.reward_model.as_tree())
        return object.__new__, (type(self).__bases__[1],), state


@cache
def _filling_class(plain: type) -> type:
    return type(f"Filling{plain.__name__}", (Filling, plain), {})


def as_filling(buffer: Any, model: RewardModel, as_given: AsGiven) -> Any:
    """Converting the buffer afterwards, rather than passing a class, keeps `n_steps` in force."""
    if type(buffer).sample not in (ReplayBuffer.sample, DictReplayBuffer.sample):
        raise TypeError(
            f"{type(buffer).__name__} samples in its own way, so its rewards cannot be filled in. "
            "Use ExploreWrapper."
        )
    saved = vars(buffer).pop("saved_model", None)
    if saved is not None and not model.has_learned:
        tree = storage.from_bytes(formats.PLUG_IN, saved)
        model.restore("the replay buffer's reward model", tree)
    is_of_first_release = hasattr(buffer, "known_rewards") and not hasattr(buffer, "to_fill")
    if is_of_first_release and not model.has_learned:
        raise ValueError(
            "this replay buffer was saved without its env rewards, and the reward model has seen "
            "none. Pass the trained model to with_explorer, or resume from save_checkpoint's file."
        )
    for name, kind in EXTRA_ARRAYS.items():
        vars(buffer).setdefault(name, np.zeros(buffer.rewards.shape, kind))
    buffer.to_fill[: buffer.size()] |= is_of_first_release
    if not isinstance(buffer, Filling):
        plain, buffer = buffer, object.__new__(_filling_class(buffer.__class__))
        vars(buffer).update(vars(plain))
    buffer.reward_model, buffer.as_given = model, as_given
    return buffer


def end_episodes(buffer: Any) -> None:
    """The envs start afresh, so an n-step sum must not run on into the next episode."""
    if hasattr(buffer, "truncate_last_trajectory"):
        buffer.truncate_last_trajectory()
    elif buffer.size() and buffer.handle_timeout_termination:
        last = buffer.pos - 1
        buffer.timeouts[last] = np.maximum(buffer.timeouts[last], 1 - buffer.dones[last])
        buffer.dones[last] = 1
