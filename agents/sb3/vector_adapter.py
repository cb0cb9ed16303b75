"""A Gymnasium vector env as a Stable-Baselines3 VecEnv."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvObs, VecEnvStepReturn

from agents.core.batches import merged, snapshot, take
from agents.core.layers import autoreset_mode, info_of_each, layers, vector_attribute
from agents.wrappers.partial_resets import reset_some, with_partial_resets

# Calling these on every env does no harm where only some were asked.
_READ_ONLY_METHODS = ("get_wrapper_attr", "compute_reward", "action_masks")


class VectorEnvAdapter(VecEnv):
    """A vector env, in any autoreset mode, as a VecEnv. Add VecMonitor to log returns.

    A native vector env that cannot reset one copy alone, such as Gymnasium's CartPole, is replaced
    by single envs made from its spec.

    Args:
        env: What `gym.make_vec` returns, with or without vector wrappers.

    Example:
        >>> venv = agents.sb3.VectorEnvAdapter(gym.make_vec("MonMDP/Empty-Ask-v0", 3))
        >>> venv.reset()
        array([0, 0, 0])
    """

    def __init__(self, env: VectorEnv) -> None:
        if not isinstance(env, VectorEnv):
            raise TypeError(f"expected a vector env, as gym.make_vec returns, not {env}")
        self._resets_itself = autoreset_mode(env) is AutoresetMode.SAME_STEP
        self.env = env if self._resets_itself else with_partial_resets(env)
        self._base: Any = self.env.unwrapped
        self._has_single_envs = isinstance(self._base, SyncVectorEnv | AsyncVectorEnv)
        statistics = gym.wrappers.vector.RecordEpisodeStatistics
        self._final_keys = [w._stats_key for w in layers(self.env) if isinstance(w, statistics)]
        super().__init__(env.num_envs, env.single_observation_space, env.single_action_space)

    def reset(self) -> VecEnvObs:
        if any(repr(options) != repr(self._options[0]) for options in self._options):
            raise ValueError("a vector env takes one set of reset options for all its envs")
        observations, infos = self.env.reset(seed=self._seeds[0], options=self._options[0] or None)
        self.reset_infos = info_of_each(infos, self.num_envs)
        self._reset_seeds()
        self._reset_options()
        return snapshot(observations)

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, terminated, truncated, batched = self.env.step(self._actions)
        observations, dones = snapshot(observations), terminated | truncated
        infos = info_of_each(batched, self.num_envs)
        reached, firsts = observations, infos
        if dones.any() and not self._resets_itself:
            fresh, batched = reset_some(self.env, dones)
            observations = merged(observations, fresh, dones)
            firsts = info_of_each(batched, self.num_envs)
        for env in np.flatnonzero(dones).tolist():
            self.reset_infos[env] = first = firsts[env]
            last = take(reached, env)
            if self._resets_itself:
                last, infos[env] = first.pop("final_obs"), first.pop("final_info", {})
                infos[env] |= {key: first.pop(key) for key in self._final_keys}
            infos[env]["terminal_observation"] = last
        for info, is_cut_short in zip(infos, (truncated & ~terminated).tolist(), strict=True):
            info["TimeLimit.truncated"] = is_cut_short
        return observations, rewards.astype(np.float32), dones, infos

    def close(self) -> None:
        self.env.close()

    def get_images(self) -> Any:
        return self.env.render()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        chosen = list(self._get_indices(indices))
        if attr_name == "frozen" and (wrappers := self._freezable()):
            return [wrappers[0].frozen] * len(chosen)
        if attr_name in ("factors", "action_parts", "n_states"):  # a vector wrapper may change them
            return [vector_attribute(self.env, attr_name)] * len(chosen)
        if not self._has_single_envs:
            return [getattr(self._base, attr_name)] * len(chosen)
        if not self.has_attr(attr_name):  # asking a worker for what it lacks would kill it
            raise AttributeError(f"the envs have no attribute {attr_name!r}")
        return self.env_method("get_wrapper_attr", attr_name, indices=chosen)

    def has_attr(self, attr_name: str) -> bool:
        if self._has_single_envs:
            return all(self._base.call("has_wrapper_attr", attr_name))
        return hasattr(self._base, attr_name)

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        for wrapper in self._freezable() if attr_name == "frozen" else ():
            self._require_all(indices)
            wrapper.frozen = value
        chosen = list(self._get_indices(indices))
        if isinstance(self._base, SyncVectorEnv):
            for env in chosen:
                self._base.envs[env].set_wrapper_attr(attr_name, value)
        elif isinstance(self._base, AsyncVectorEnv):
            is_all = len(set(chosen)) == self.num_envs
            values = [value] * self.num_envs if is_all else self.get_attr(attr_name)
            self._base.set_attr(
                attr_name, [value if i in chosen else old for i, old in enumerate(values)]
            )
        else:
            self._require_all(indices)
            setattr(self._base, attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        chosen, base = list(self._get_indices(indices)), self._base
        if method_name == "set_wrapper_attr":
            self.set_attr(*args, indices=indices)  # type: ignore[misc]
            return [True] * len(chosen)
        if isinstance(base, SyncVectorEnv):
            return [base.envs[env].get_wrapper_attr(method_name)(*args, **kwargs) for env in chosen]
        if method_name not in _READ_ONLY_METHODS:
            self._require_all(indices)
        if isinstance(base, AsyncVectorEnv):
            answers = base.call(method_name, *args, **kwargs)
            return [answers[env] for env in chosen]
        return [getattr(base, method_name)(*args, **kwargs)] * len(chosen)

    def env_is_wrapped(self, wrapper_class: Any, indices: VecEnvIndices = None) -> list[bool]:
        is_sync = isinstance(self._base, SyncVectorEnv)
        return [
            is_sync and any(isinstance(w, wrapper_class) for w in layers(self._base.envs[env]))
            for env in self._get_indices(indices)
        ]

    def _freezable(self) -> list[Any]:
        return [wrapper for wrapper in layers(self.env) if "plug_ins" in vars(wrapper)]

    def _require_all(self, indices: VecEnvIndices) -> None:
        if len(set(self._get_indices(indices))) < self.num_envs:
            raise NotImplementedError(
                "these envs take a call only all together; to address one, use gym.make_vec's "
                'vectorization_mode="sync"'
            )
