"""EnvPool's envs, seeded by `reset` and seen through an experiment's view."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from agents.core import checks, success
from agents.core.batches import take
from benchmarks.build.views import seen_through, view_of

_SEEDS = 2**31 - 2**16  # EnvPool adds each env's index to a 32-bit seed


class Pool(VectorEnv):
    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}
    heeds_reset_mask = True

    def __init__(self, env: Mapping[str, Any], num_envs: int, seed: int) -> None:
        self._id = env["id"]
        self._arguments = env.get("args", {})
        self.num_envs = num_envs
        self.success_rule = env.get("success")
        self._pool = self._seeded(seed)
        space = _with_true_bounds(self._pool.observation_space)
        self.single_observation_space, self._changes = view_of(env, space)
        self.single_action_space = self._pool.action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.horizon = self._pool.config["max_episode_steps"]

    def _seeded(self, seed: int) -> Any:
        envpool = checks.import_extra("envpool", "suite")
        checks.one_of("EnvPool task", self._id, envpool.list_all_envs())
        return envpool.make_gymnasium(
            self._id, num_envs=self.num_envs, num_threads=1, seed=seed % _SEEDS, **self._arguments
        )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if seed is not None:  # a pool takes its seed only when it is made
            self._pool.close()
            del self._pool  # so that the next reuses its memory, which is 10 MiB for a MuJoCo env
            self._pool = self._seeded(seed)
        return seen_through(self._changes, self._pool.reset(options=options)[0]), {}

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        actions = np.asarray(actions, self.single_action_space.dtype)
        observations, rewards, terminated, truncated, infos = self._pool.step(actions)
        kept = {key: infos[key] for key in success.INFO_KEYS if key in infos}
        return seen_through(self._changes, observations), rewards, terminated, truncated, kept


class PoolOfOne(gym.Env):
    """For checking an experiment, and for scoring."""

    def __init__(self, env: Mapping[str, Any], seed: int) -> None:
        self._pool = Pool(env, 1, seed)
        self.observation_space = self._pool.single_observation_space
        self.action_space = self._pool.single_action_space
        self.horizon = self._pool.horizon

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        return take(self._pool.reset(seed=seed)[0], 0), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = take(self._pool.step([action]), 0)
        return observation, float(reward), bool(terminated), bool(truncated), info


def _with_true_bounds(space: gym.Space) -> gym.Space:
    """Where a number has no bounds, EnvPool declares the least and the greatest positive float."""
    if isinstance(space, spaces.Dict):
        return spaces.Dict({name: _with_true_bounds(part) for name, part in space.items()})
    is_float = isinstance(space, spaces.Box) and space.dtype.kind == "f"
    if is_float and (space.low == np.finfo(space.dtype).tiny).all():  # type: ignore[attr-defined]
        return spaces.Box(-np.inf, np.inf, space.shape, space.dtype.type)  # type: ignore[union-attr]
    return space
