"""An explorer as the behaviour policy of an off-policy algorithm."""

from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.preprocessing import is_image_space

from agents.core.batches import take
from agents.sb3.buffers import Filling, as_filling, end_episodes
from agents.sb3.exploring import LONGEST_TURN, Exploring


class OffPolicyExploring(Exploring, OffPolicyAlgorithm):
    """The buffer holds the actions really taken, and its env rewards are filled in when sampled."""

    def _attach(self) -> None:
        if isinstance(self.replay_buffer, Filling):  # its steps were in another env
            self.replay_buffer.fill_all()
            self.replay_buffer.to_fill[:] = False
        end_episodes(self.replay_buffer)
        super()._attach()
        self._may_lead = np.ones(self.n_envs, bool)
        self._convert_buffer()

    def _convert_buffer(self) -> None:
        if self.reward_model is not None:
            self.replay_buffer = as_filling(self.replay_buffer, self.reward_model, self._as_given)

    def _as_given(self, observations: Any, actions: np.ndarray) -> tuple[Any, np.ndarray]:
        assert self._tapped is not None
        tapped, spec = self._tapped, self._tapped.exploration.spec
        if observations is not None:
            observations = _in_space(
                tapped.tap.observation_space, observations, tapped.is_transposed
            )
        if spec.n_actions:
            return observations, actions[:, 0].astype(np.int64) - spec.first_action
        return observations, self.policy.unscale_action(
            actions.reshape(-1, *spec.action_space.shape or ())
        )

    def load_replay_buffer(self, *arguments: Any, **named: Any) -> None:
        super().load_replay_buffer(*arguments, **named)
        if self._last_obs is None:
            end_episodes(self.replay_buffer)
        self._convert_buffer()

    def collect_rollouts(self, env: Any, *arguments: Any, **named: Any) -> Any:
        assert self._tapped is not None
        rollout = super().collect_rollouts(self._tapped, *arguments, **named)
        if not rollout.continue_training:  # SB3 drops that step, and would go on from before it
            self._store_transition(self.replay_buffer, self._buffer_actions, *self._tapped.result)
        return rollout

    def _sample_action(
        self, learning_starts: int, action_noise: Any = None, n_envs: int = 1
    ) -> Any:
        assert self._tapped is not None
        exploration, space = self._tapped.exploration, self.action_space
        for env, now in enumerate(exploration.trackers):
            if now.first or self.num_timesteps % LONGEST_TURN < n_envs:
                self._may_lead[env] = (
                    self._timesteps_led <= self.explorer.share * self.num_timesteps
                )
        chosen = exploration.choose(self._may_lead)
        if any(action is None for action in chosen):
            actions, stored = map(
                np.array, super()._sample_action(learning_starts, action_noise, n_envs)
            )
        else:
            actions, stored = np.zeros((2, n_envs, *(space.shape or ())), space.dtype)
        for env, action in enumerate(chosen):
            if action is not None:
                is_scaled = isinstance(space, gym.spaces.Box)
                actions[env] = action
                stored[env] = self.policy.scale_action(actions[env]) if is_scaled else action
                self.explorer_steps += 1
        self._buffer_actions = stored
        return actions, stored

    def _store_transition(self, replay_buffer: Any, buffer_action: Any, *result: Any) -> None:
        if self.reward_model is not None:
            assert self._tapped is not None
            tap, normaliser = self._tapped.tap, self._vec_normalize_env
            if not np.array_equal(normaliser.old_reward if normaliser else result[1], tap.rewards):
                raise ValueError(
                    "a VecEnv wrapper outside VecTransposeImage changes the reward, which would be "
                    "lost when rewards are filled in. Put that wrapper inside."
                )
            replay_buffer.note(tap.latest)
        super()._store_transition(replay_buffer, buffer_action, *result)


def _in_space(space: gym.Space, batch: Any, was_transposed: bool) -> Any:
    """Observations from a replay buffer as they were before SB3 prepared them."""
    if isinstance(space, gym.spaces.Dict):
        return {name: _in_space(part, batch[name], was_transposed) for name, part in space.items()}
    if isinstance(space, gym.spaces.Discrete):
        return take(batch, (slice(None), 0))
    batch = batch.transpose(0, 2, 3, 1) if was_transposed and is_image_space(space) else batch
    if batch.shape[1:] != space.shape:
        raise ValueError(
            "the reward model sees observations from inside VecNormalize and VecTransposeImage, "
            "but a wrapper outside those changes them. Put that wrapper inside."
        )
    return batch
