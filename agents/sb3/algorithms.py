"""Any Stable-Baselines3 algorithm with an explorer: how each kind makes room for its turns."""

from typing import Any, TypeVar

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.type_aliases import RolloutReturn
from stable_baselines3.common.vec_env import VecEnv

from agents.bonuses.guides import Guide
from agents.core.batches import Observations
from agents.explore.explorers.base import Explorer
from agents.explore.explorers.registry import as_explorer
from agents.explore.schedule import checked_share
from agents.rewards.base import RewardModel
from agents.sb3.buffers import Filling, as_filling, end_episodes
from agents.sb3.exploring import Exploring, Supply

A = TypeVar("A")


class _OnPolicy(Exploring, OnPolicyAlgorithm):
    """Turns come between rollouts, which so hold the learner's own steps alone."""

    def collect_rollouts(
        self, env: VecEnv, callback: BaseCallback, *rest: Any, **named: Any
    ) -> bool:
        exploration = self.exploration
        while exploration.player != "learner" or exploration.begin_turn():
            if not self._play_turn(callback):
                return False
        self._teach()
        goes_on = super().collect_rollouts(self._explored, callback, *rest, **named)
        if not goes_on:  # SB3 would go on from before the step on which it was stopped
            self._restart_episodes()
            self._last_obs = self._explored.prepared(exploration.reader.observations)
            self._last_episode_starts = np.ones(self.n_envs, bool)
        return goes_on

    def _play_turn(self, callback: BaseCallback) -> bool:
        if not self.exploration.turn_steps:
            self._restart_episodes()
        while (actions := self.exploration.act()) is not None:
            new_obs, rewards, dones, infos = self._explored.step(actions)
            self._last_obs = new_obs  # type: ignore[assignment]
            self._last_episode_starts = dones
            self.num_timesteps += self.n_envs
            self.explorer_steps = self.exploration.explorer_steps
            callback.update_locals(locals())
            # The turn goes on in any further call to `learn`.
            if not callback.on_step() or self.num_timesteps >= self._total_timesteps:
                return False
        self._restart_episodes()
        return True

    def train(self) -> None:
        super().train()
        if self.num_timesteps >= self._total_timesteps:  # no further rollout will do it
            self._teach()


class _OffPolicy(Exploring, OffPolicyAlgorithm):
    """The buffer holds the actions really taken, and its env rewards are filled in when sampled."""

    def _attach(self) -> None:
        if isinstance(self.replay_buffer, Filling):  # its steps were in another env
            self.replay_buffer.fill_all()
            self.replay_buffer.to_fill[:] = False
        end_episodes(self.replay_buffer)
        super()._attach()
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
                _without_index_axes(spec.shown_space, self._explored.unprepared(one, False))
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

    def collect_rollouts(self, env: VecEnv, *arguments: Any, **named: Any) -> RolloutReturn:
        rollout = super().collect_rollouts(self._explored, *arguments, **named)
        if not rollout.continue_training:  # SB3 drops that step, and would go on from before it
            self._store_transition(self.replay_buffer, self._stored_actions, *self._explored.result)
        return rollout

    def _restart_episodes(self) -> None:
        if not self.exploration.reader.first.all():
            end_episodes(self.replay_buffer)
        super()._restart_episodes()

    def _sample_action(self, *arguments: Any, **named: Any) -> tuple[np.ndarray, np.ndarray]:
        exploration, actions = self.exploration, None
        while actions is None and (exploration.player != "learner" or exploration.begin_turn()):
            if not exploration.turn_steps:
                self._restart_episodes()
            if (actions := exploration.act()) is None:
                self._restart_episodes()
        if actions is None:
            actions, self._stored_actions = super()._sample_action(*arguments, **named)
        else:
            self.explorer_steps += self.n_envs
            self._stored_actions = (
                self.policy.scale_action(actions) if exploration.spec.actions.is_box else actions
            )
        return actions, self._stored_actions

    def _store_transition(self, replay_buffer: Any, *step: Any) -> None:
        if self.reward_model is not None:
            replay_buffer.note(*self._explored.latest)
        super()._store_transition(replay_buffer, *step)

    def train(self, *arguments: Any, **named: Any) -> None:
        super().train(*arguments, **named)
        self._teach()


def _without_index_axes(space: spaces.Space, batch: Observations) -> Observations:
    """A replay buffer gives each Discrete observation an axis of length 1."""
    if isinstance(space, spaces.Dict):
        return {name: _without_index_axes(part, batch[name]) for name, part in space.items()}
    return batch.reshape(len(batch), *space.shape or ())


def with_explorer(
    algorithm: type[A],
    explorer: Explorer | Guide | str = "auto",
    reward_model: RewardModel | str | None = None,
    *,
    imitation: bool = True,
    explorer_share: float | None = None,
) -> type[A]:
    """A subclass of an algorithm, which explores with `explorer`. Its policy then acts alone.

    The explorer plays whole episodes, in turns that are few while the learner improves and many
    while it is stuck. Its steps count as timesteps. An off-policy algorithm learns from them, and
    an on-policy one never sees them. What it finds is taught to the policy, once a trial has shown
    that it is better. The class's first model gets the very plug-ins given here, and each later
    one a fresh copy.

    Args:
        algorithm: The class of an on-policy or off-policy algorithm, such as PPO or DQN.
        explorer: An `Explorer`, a `Guide`, or the name of either.
        reward_model: As for `RewardModelWrapper`. A monitored env gets one by default.
        imitation: False switches the teaching off.
        explorer_share: A fixed share of all steps for the explorer, in place of one that follows
            need.

    Example:
        >>> from stable_baselines3 import PPO
        >>> model = agents.sb3.with_explorer(PPO)("MlpPolicy", "MountainCar-v0", n_steps=64)
        >>> model.learn(256).explorer_steps > 0
        True
    """
    kinds = {OffPolicyAlgorithm: _OffPolicy, OnPolicyAlgorithm: _OnPolicy}
    is_class = isinstance(algorithm, type)
    mixins = [mixin for base, mixin in kinds.items() if is_class and issubclass(algorithm, base)]
    if not mixins or issubclass(algorithm, Exploring):
        raise TypeError(
            "with_explorer needs the class of an on-policy or off-policy algorithm that has no "
            f"explorer yet, such as PPO or DQN, not {algorithm!r}"
        )
    members = {
        "supply": Supply(as_explorer(explorer), reward_model),
        "imitates": imitation,
        "fixed_share": checked_share(explorer_share),
        "__doc__": algorithm.__doc__,
    }
    return type(algorithm.__name__, (mixins[0], algorithm), members)
