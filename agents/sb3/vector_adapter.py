"""A Gymnasium vector env as a Stable-Baselines3 VecEnv."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvObs, VecEnvStepReturn

from agents.bonuses.vector import info_of, vector_attribute
from agents.sb3.vec_envs import one_of_batch


class VectorEnvAdapter(VecEnv):
    """Takes what `gym.make_vec` returns, in any autoreset mode. Add VecMonitor to log returns."""

    def __init__(self, env: VectorEnv) -> None:
        if not isinstance(env, VectorEnv):
            raise TypeError(f"expected a vector env, as gym.make_vec returns, not {env}")
        self.env = env
        self._resets_itself = env.metadata.get("autoreset_mode") is AutoresetMode.SAME_STEP
        super().__init__(env.num_envs, env.single_observation_space, env.single_action_space)

    def reset(self) -> VecEnvObs:
        observations, infos = self.env.reset(seed=self._seeds[0], options=self._options[0] or None)
        self.reset_infos = [info_of(infos, env) for env in range(self.num_envs)]
        self._reset_seeds()
        self._reset_options()
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, terminated, truncated, batched = self.env.step(self._actions)
        dones = terminated | truncated
        infos = [info_of(batched, env) for env in range(self.num_envs)]
        reached, fresh = observations, batched
        if dones.any() and not self._resets_itself:
            observations, fresh = self.env.reset(options={"reset_mask": dones.copy()})
        for env in np.flatnonzero(dones).tolist():
            self.reset_infos[env] = info_of(fresh, env)
            last = one_of_batch(reached, env)
            if self._resets_itself:
                last = self.reset_infos[env].pop("final_obs")
                infos[env] = self.reset_infos[env].pop("final_info")
            infos[env] |= {"terminal_observation": last, "TimeLimit.truncated": not terminated[env]}
        return observations, rewards.astype(np.float32), dones, infos

    def close(self) -> None:
        self.env.close()

    def get_images(self) -> Any:
        return self.env.render()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        value = vector_attribute(self.env, attr_name)
        if value is None:
            value = getattr(self.env.unwrapped, attr_name)
        return [value for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise NotImplementedError("the envs are one object; set the attribute on `.env`")

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        raise NotImplementedError("the envs are one object; call the method on `.env`")

    def env_is_wrapped(self, wrapper_class: Any, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]
