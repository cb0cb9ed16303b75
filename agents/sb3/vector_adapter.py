"""A Gymnasium vector env as a Stable-Baselines3 VecEnv."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvObs, VecEnvStepReturn

from agents.core.batches import snapshot, take
from agents.core.layers import autoreset_mode, info_of, layers
from agents.sb3.partial_resets import reset_some, with_partial_resets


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
        self.reset_infos = [info_of(infos, env) for env in range(self.num_envs)]
        self._reset_seeds()
        self._reset_options()
        return snapshot(observations)

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, terminated, truncated, batched = self.env.step(self._actions)
        observations, dones = snapshot(observations), terminated | truncated
        infos = [info_of(batched, env) for env in range(self.num_envs)]
        reached = observations
        if dones.any() and not self._resets_itself:
            observations, batched = reset_some(self.env, dones, observations)
        for env in np.flatnonzero(dones).tolist():
            self.reset_infos[env] = fresh = info_of(batched, env)
            last = take(reached, env)
            if self._resets_itself:
                last, infos[env] = fresh.pop("final_obs"), fresh.pop("final_info", {})
                infos[env] |= {key: fresh.pop(key) for key in self._final_keys}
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
        if self._has_single_envs:
            self.env_method("set_wrapper_attr", attr_name, value, indices=indices)
        else:
            self._require_all(indices)
            setattr(self._base, attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        chosen, base = list(self._get_indices(indices)), self._base
        if isinstance(base, SyncVectorEnv):
            return [base.envs[env].get_wrapper_attr(method_name)(*args, **kwargs) for env in chosen]
        if isinstance(base, AsyncVectorEnv):
            # Its `call` goes to every worker, so the others are asked something harmless.
            for env, pipe in enumerate(base.parent_pipes):
                wanted = (method_name, args, kwargs) if env in chosen else ("render_mode", (), {})
                pipe.send(("_call", wanted))
            base._state = gym.vector.async_vector_env.AsyncState.WAITING_CALL
            answers = base.call_wait()
            return [answers[env] for env in chosen]
        self._require_all(indices)
        return [getattr(base, method_name)(*args, **kwargs)] * len(chosen)

    def env_is_wrapped(self, wrapper_class: Any, indices: VecEnvIndices = None) -> list[bool]:
        is_sync = isinstance(self._base, SyncVectorEnv)
        return [
            is_sync and any(isinstance(w, wrapper_class) for w in layers(self._base.envs[env]))
            for env in self._get_indices(indices)
        ]

    def _freezable(self) -> list[Any]:
        return [wrapper for wrapper in layers(self.env) if hasattr(wrapper, "bonus")]

    def _require_all(self, indices: VecEnvIndices) -> None:
        if len(set(self._get_indices(indices))) < self.num_envs:
            raise NotImplementedError(
                "these envs are one object, so none can be addressed alone; use gym.make_vec's "
                'vectorization_mode="sync"'
            )
