"""An explorer as the behaviour policy of an off-policy algorithm."""

from typing import Any, TypeVar

import gymnasium as gym
import numpy as np
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.vec_env import VecTransposeImage

from agents.core.env_spec import read_feedback
from agents.core.plugin import PlugIn, Tracker
from agents.explorers.base import Explorer, no_reward_model_error
from agents.explorers.guided import as_explorer
from agents.reward_models.base import RewardModel, choose_reward_model
from agents.sb3.buffers import as_filling
from agents.sb3.vec_envs import ending, one_of_batch, reset_infos, spec_of
from agents.smtw.bonus import SmtWBonus

A = TypeVar("A")


def with_explorer(
    algorithm: type[A], explorer: Explorer | SmtWBonus, reward_model: RewardModel | None = None
) -> type[A]:
    """A subclass of an off-policy algorithm, such as DQN, in which `explorer` picks the actions.

    The buffer holds the actions really taken. In a monitored env, a sampled batch gets its env
    rewards from the reward model as it then is.
    """
    if not (isinstance(algorithm, type) and issubclass(algorithm, OffPolicyAlgorithm)):
        raise TypeError(
            f"with_explorer needs an off-policy algorithm's class, such as DQN, not {algorithm!r}. "
            "For an on-policy one, such as PPO, wrap the env in agents.ExploreWrapper."
        )
    given = {"explorer": as_explorer(explorer), "reward_model": reward_model}
    return type(algorithm.__name__, (Exploring, algorithm), given)


class Exploring(OffPolicyAlgorithm):
    explorer: Explorer
    reward_model: RewardModel | None
    explorer_steps = 0
    _trackers: list[Tracker] | None = None

    @property
    def plug_ins(self) -> list[PlugIn]:
        return [self.explorer] if self.reward_model is None else [self.explorer, self.reward_model]

    def _setup_model(self) -> None:
        super()._setup_model()
        if self.env is not None:  # a model may be loaded without one
            self._attach()

    def _attach(self) -> None:
        assert self.env is not None
        if self._trackers is None:
            # Stable-Baselines3 moves the channels of pictures first; plug-ins see the env's own.
            is_transposed = isinstance(self.env, VecTransposeImage) and not self.env.skip
            self._given_space = self.env.venv.observation_space if is_transposed else None  # type: ignore[attr-defined]
            spec = spec_of(self.env, self._given_space)
            spec.require_discrete_actions("with_explorer")
            self.explorer.seed = int(np.random.default_rng(self.seed).integers(2**62))
            self._trackers = self.explorer.attach(spec, self.n_envs)
            if spec.is_monitored or self.reward_model is not None:
                self.reward_model = choose_reward_model(self.reward_model, spec)
                self.reward_model.attach(spec)
        if self.reward_model is not None:
            self.replay_buffer = as_filling(self.replay_buffer, self.reward_model, self._as_given)

    def _as_given(self, observation: Any) -> Any:
        return _in_space(
            self._given_space or self.observation_space, observation, self._given_space is not None
        )

    def _setup_learn(
        self,
        total_timesteps: int,
        callback: Any = None,
        reset_num_timesteps: bool = True,
        *rest: Any,
        **named: Any,
    ) -> Any:
        resets = reset_num_timesteps or self._last_obs is None or self._trackers is None
        result = super()._setup_learn(
            total_timesteps, callback, reset_num_timesteps, *rest, **named
        )
        self._attach()
        for env in range(self.n_envs) if resets else ():
            self._begin_episode(env)
        return result

    def _begin_episode(self, env: int) -> None:
        assert self.env is not None and self._trackers is not None
        observations = self._last_original_obs if self._vec_normalize_env else self._last_obs
        observation = self._as_given(one_of_batch(observations, env))
        self._trackers[env].reset(observation, reset_infos(self.env)[env])

    def _sample_action(
        self, learning_starts: int, action_noise: Any = None, n_envs: int = 1
    ) -> Any:
        assert self._trackers is not None
        chosen = self.explorer.act(self._trackers)
        if None in chosen:
            actions = super()._sample_action(learning_starts, action_noise, n_envs)[0]
        else:
            actions = np.zeros(n_envs, np.int64)
        for env, index in enumerate(chosen):
            if index is not None:
                actions[env] = index + self.explorer.layout.first_action
                self.explorer_steps += 1
        return actions, actions

    def _store_transition(
        self,
        replay_buffer: Any,
        buffer_action: Any,
        new_obs: Any,
        reward: Any,
        dones: Any,
        infos: Any,
    ) -> None:
        assert self._trackers is not None
        normaliser = self._vec_normalize_env
        observations, given = new_obs, reward
        if normaliser is not None:
            observations, given = normaliser.get_original_obs(), normaliser.get_original_reward()
        if np.isnan(given).any() and (self.reward_model is None or normaliser is not None):
            raise no_reward_model_error()

        transitions = []
        for env, (tracker, info) in enumerate(zip(self._trackers, infos, strict=True)):
            reached = (
                info["terminal_observation"] if dones[env] else one_of_batch(observations, env)
            )
            if dones[env] and normaliser is not None:
                reached = normaliser.unnormalize_obs(reached)
            outcome = self._as_given(reached), given[env], *ending(dones[env], info)
            transitions.append(tracker.step(buffer_action[env], *outcome, info))
        self.explorer.update(transitions)
        if self.reward_model is not None:
            self.reward_model.update(transitions)
            parts = map(read_feedback, given, infos)
            reward = np.array([part.monitor_reward + part.bonus for part in parts], np.float32)
            replay_buffer.note(transitions, reward)
        super()._store_transition(replay_buffer, buffer_action, new_obs, reward, dones, infos)
        for env in np.flatnonzero(dones).tolist():
            self._begin_episode(env)

    def load_replay_buffer(self, *arguments: Any, **named: Any) -> None:
        super().load_replay_buffer(*arguments, **named)
        if self.env is not None:
            self._attach()

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "reward_model", "_trackers", "_given_space"]


def _in_space(space: gym.Space, observation: Any, was_transposed: bool) -> Any:
    if isinstance(space, gym.spaces.Dict):
        return {
            name: _in_space(part, observation[name], was_transposed) for name, part in space.items()
        }
    if isinstance(space, gym.spaces.Discrete):
        return int(np.asarray(observation).item())
    return (
        observation.transpose(1, 2, 0) if was_transposed and is_image_space(space) else observation
    )
