"""An off-policy algorithm with an explorer: its buffer holds every step, as it was taken."""

from functools import partial
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3 import HerReplayBuffer
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.type_aliases import RolloutReturn
from stable_baselines3.common.vec_env import VecEnv

from agents.core.batches import Observations
from agents.core.run_log import LEARNER
from agents.sb3.buffers import Filling, as_filling, end_episodes
from agents.sb3.exploring import Exploring, Relay


class OffPolicy(Exploring, OffPolicyAlgorithm):
    """With a reward model, the buffer's env rewards are filled in when they are sampled."""

    def _attach(self) -> None:
        if isinstance(self.replay_buffer, Filling):  # its steps were in another env
            self.replay_buffer.fill_all()
            self.replay_buffer.to_fill[:] = False
        if self.explorer_steps:
            end_episodes(self.replay_buffer)
        self.explorer.may_add_bonus = not isinstance(self.replay_buffer, HerReplayBuffer)
        super()._attach()
        self._explored.selects_actions = False
        self._convert_buffer()

    def _convert_buffer(self) -> None:
        if self.reward_model is not None:
            self.replay_buffer = as_filling(self.replay_buffer, self.reward_model, self._as_given)

    def _as_given(
        self, before: Observations, after: Observations, actions: np.ndarray
    ) -> tuple[Observations, Observations, np.ndarray]:
        spec = self.exploration.spec
        if before is not None:
            before, after = (
                _without_index_axes(spec.shown_space, self._explored.preparation.unprepared(one))
                for one in (before, after)
            )
        if spec.actions.is_box:
            actions = self.policy.unscale_action(
                actions.reshape(-1, *spec.action_space.shape or ())
            )
        return before, after, spec.actions.read(actions.astype(spec.action_space.dtype))

    def load_replay_buffer(self, *arguments: Any, **named: Any) -> None:
        super().load_replay_buffer(*arguments, **named)
        if self._last_obs is None:
            end_episodes(self.replay_buffer)
        self._convert_buffer()

    def collect_rollouts(
        self, env: VecEnv, callback: BaseCallback, *rest: Any, **named: Any
    ) -> RolloutReturn:
        relay: Any = Relay(self, callback)
        rollout = super().collect_rollouts(self._explored, relay, *rest, **named)
        self._was_stopped = not rollout.continue_training
        return rollout

    def _take_up_the_last_step(self) -> None:
        self._store_transition(self.replay_buffer, self._stored_actions, *self._explored.result)

    def _sample_action(self, *arguments: Any, **named: Any) -> tuple[np.ndarray, np.ndarray]:
        own, self._stored_actions = super()._sample_action(*arguments, **named)
        if (actions := self.exploration.select_actions(own)) is not own:
            rows, is_box = self.exploration.actors != LEARNER, self.exploration.spec.actions.is_box
            self._stored_actions[rows] = (self.policy.scale_action(actions) if is_box else actions)[
                rows
            ]
        return actions, self._stored_actions

    def _store_transition(self, replay_buffer: Any, *step: Any) -> None:
        if self.reward_model is not None:
            replay_buffer.note(*self._explored.latest)
        super()._store_transition(replay_buffer, *step)

    def train(self, *arguments: Any, **named: Any) -> None:
        joins = self._is_held or self.exploration.teaching.follows_a_model
        self._train_and_teach(partial(super().train, *arguments, **named), joins)


def _without_index_axes(space: spaces.Space, batch: Observations) -> Observations:
    """A replay buffer gives each Discrete observation an axis of length 1."""
    if isinstance(space, spaces.Dict):
        return {name: _without_index_axes(part, batch[name]) for name, part in space.items()}
    return batch.reshape(len(batch), *space.shape or ())
