"""An on-policy algorithm with an explorer: the others' rows of a rollout carry no gradient."""

from typing import Any

import numpy as np
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.vec_env import VecEnv

from agents.sb3.exploring import Exploring, Relay


class OnPolicy(Exploring, OnPolicyAlgorithm):
    _has_own_rows = True

    def _attach(self) -> None:
        super()._attach()
        self.exploration.log.rollout = self.n_steps * self.n_envs

    def collect_rollouts(
        self,
        env: VecEnv,
        callback: BaseCallback,
        rollout_buffer: RolloutBuffer,
        *rest: Any,
        **named: Any,
    ) -> bool:
        explored, sampled, others = self._explored, [], []

        def show_what_ran(names: dict[str, Any]) -> None:
            sampled.append(names["actions"].copy())
            others.append(rows := explored.by_explorer)
            if np.count_nonzero(rows):
                ran = explored.actions[rows]
                names.get("clipped_actions", names["actions"])[rows] = ran
                is_squashed = self.exploration.spec.actions.is_box and self.policy.squash_output
                names["actions"][rows] = self.policy.scale_action(ran) if is_squashed else ran

        relay: Any = Relay(self, callback, show_what_ran)
        goes_on = super().collect_rollouts(explored, relay, rollout_buffer, *rest, **named)
        self._was_stopped, self._has_own_rows = not goes_on, True
        if goes_on and len(others) != rollout_buffer.buffer_size:
            raise TypeError(
                f"{type(self).__name__}.collect_rollouts must call callback.update_locals after "
                "each step, as SB3's own do, or the explorer's steps cannot be told from its own"
            )
        if goes_on and (by_others := np.array(others)).any():
            self._has_own_rows = int(np.count_nonzero(~by_others)) > 1
            centres = getattr(self, "normalize_advantage", False)
            neutralise(rollout_buffer, by_others, np.array(sampled), centres)
        return goes_on

    def _take_up_the_last_step(self) -> None:
        self._last_obs, _, self._last_episode_starts, _ = self._explored.result  # type: ignore[assignment]

    def train(self) -> None:
        joins = self.n_steps * self.n_envs < self.exploration_settings.short_rollout
        self._train_and_teach(self._train_on_own_rows, joins)

    def _train_on_own_rows(self) -> None:
        if self._has_own_rows:
            super().train()
        else:  # an adaptive optimiser would make whole steps out of the entropy term or of rounding
            self._update_learning_rate(self.policy.optimizer)


def neutralise(
    buffer: RolloutBuffer, others: np.ndarray, sampled: np.ndarray, centres: bool
) -> None:
    """Give the others' rows the learner's own action, a baseline advantage and no value error.

    Their policy gradient is then 0 in expectation. `centres` says whether the algorithm subtracts
    the mean advantage. The other arrays are (steps, envs, ...).
    """

    def by_step(array: np.ndarray) -> np.ndarray:
        if not buffer.generator_ready:
            return array
        # A callback has drawn batches from the buffer, which flattens it env by env.
        steps_last = array.reshape(*others.shape[::-1], -1).swapaxes(0, 1)
        return steps_last if array is buffer.actions else steps_last[..., 0]

    actions, values = by_step(buffer.actions), by_step(buffer.values)
    advantages, returns = by_step(buffer.advantages), by_step(buffer.returns)
    starts = buffer.episode_starts
    goes_on = (starts if starts.shape == others.shape else by_step(starts))[1:] == 0
    if (goes_on & others[1:] & ~others[:-1]).any():
        # Another took over in mid-episode, so the learner's estimate must stop at that state.
        leak = np.zeros(others.shape)
        for step in reversed(range(len(goes_on))):
            later = np.where(others[step + 1], advantages[step + 1], leak[step + 1])
            leak[step] = buffer.gamma * buffer.gae_lambda * goes_on[step] * later
        advantages -= leak
        returns -= leak
    actions[others] = sampled.reshape(actions.shape)[others]
    advantages[others] = advantages[~others].mean() if centres and not others.all() else 0
    returns[others] = values[others]
